package harness

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
	"github.com/ProtonMail/go-crypto/openpgp/packet"

	"github.com/flotilla-cd/flotilla/test/scope"
)

// Key encrypts files with the real sops.
type Key struct {
	// Name is the one for its entry in a Secret.
	Name, Private, Recipient string

	t    scope.T
	flag string
	// home is all that sops sees of the user.
	home string
}

// NewAgeKey runs age-keygen.
func NewAgeKey(t scope.T) *Key {
	k := &Key{Name: "team.agekey", t: t, flag: "--age", home: t.TempDir()}
	k.run("age-keygen", "--output", "key.txt")
	k.Private = scope.ReadFile(t, k.home, "key.txt")
	k.Recipient = strings.TrimSpace(k.run("age-keygen", "-y", "key.txt"))
	return k
}

// NewPGPKey makes an OpenPGP key, which sops finds without GnuPG.
func NewPGPKey(t scope.T) *Key {
	entity, err := openpgp.NewEntity("Flotilla", "", "flotilla@example.com", &packet.Config{Algorithm: packet.PubKeyAlgoEdDSA})
	scope.Check(t, err)
	var public, private bytes.Buffer
	scope.Check(t, entity.Serialize(&public))
	armored, err := armor.Encode(&private, openpgp.PrivateKeyType, nil)
	scope.Check(t, err)
	scope.Check(t, entity.SerializePrivate(armored, nil))
	scope.Check(t, armored.Close())

	fingerprint := fmt.Sprintf("%X", entity.PrimaryKey.Fingerprint)
	k := &Key{Name: "team.asc", Private: private.String(), Recipient: fingerprint, t: t, flag: "--pgp", home: t.TempDir()}
	scope.WriteFile(t, k.home, "pubring.gpg", public.String())
	return k
}

// Encrypt takes the format from the file's name.
func (k *Key) Encrypt(name, content string, flags ...string) string {
	k.t.Helper()
	file := scope.WriteFile(k.t, k.home, name, content)
	return k.run("sops", append(append([]string{"encrypt", k.flag, k.Recipient}, flags...), file)...)
}

// EncryptData leaves a manifest's kind and metadata readable.
func (k *Key) EncryptData(manifest string) string {
	k.t.Helper()
	return k.Encrypt("manifest.yaml", manifest, "--encrypted-regex", "^(data|stringData|spec)$")
}

// EncryptByRules uses the creation rules of a .sops.yaml.
func (k *Key) EncryptByRules(rules, manifest string) string {
	k.t.Helper()
	config := scope.WriteFile(k.t, k.home, "rules.yaml", rules)
	return k.run("sops", "--config", config, "encrypt", scope.WriteFile(k.t, k.home, "manifest.yaml", manifest))
}

// Set changes one value of an encrypted YAML file. It needs an age key.
func (k *Key) Set(encrypted, index, jsonValue string) string {
	k.t.Helper()
	file := scope.WriteFile(k.t, k.home, "changed.yaml", encrypted)
	k.run("sops", "set", file, index, jsonValue)
	return scope.ReadFile(k.t, file)
}

// Secret is the manifest that gives the key to a project.
func (k *Key) Secret(name, project string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: Secret\nmetadata: {name: %s, labels: {flotilla.dev/sops-project: %s}}\nstringData: {%s: %q}\n",
		name, project, k.Name, k.Private)
}

func (k *Key) run(program string, args ...string) string {
	k.t.Helper()
	if _, err := exec.LookPath(program); err != nil {
		k.t.Fatalf("%s is not on PATH: run this through make, which installs it", program)
	}
	var stderr strings.Builder
	command := exec.CommandContext(k.t.Context(), program, args...)
	command.Dir = k.home
	command.Stderr = &stderr
	command.Env = []string{
		"HOME=" + k.home, "GNUPGHOME=" + k.home, "SOPS_AGE_KEY_FILE=" + filepath.Join(k.home, "key.txt"),
		"SOPS_GPG_EXEC=" + os.DevNull, "SOPS_DISABLE_VERSION_CHECK=true",
	}
	output, err := command.Output()
	if err != nil {
		k.t.Fatalf("%s %s: %v\n%s", program, strings.Join(args, " "), err, stderr.String())
	}
	return string(output)
}
