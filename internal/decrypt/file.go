// Package decrypt reads files that SOPS has encrypted, with SOPS's own parsers, cipher and MAC.
//
// It never calls SOPS's key services, which would try the process's environment, its home folder,
// a GnuPG agent and cloud identities. A data key comes from the caller's Unwrap, and from nowhere else.
package decrypt

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/getsops/sops/v3"
	"github.com/getsops/sops/v3/aes"
	"github.com/getsops/sops/v3/config"
	"github.com/getsops/sops/v3/shamir"
	dotenvstore "github.com/getsops/sops/v3/stores/dotenv"
	inistore "github.com/getsops/sops/v3/stores/ini"
	jsonstore "github.com/getsops/sops/v3/stores/json"
	yamlstore "github.com/getsops/sops/v3/stores/yaml"

	"github.com/flotilla-cd/flotilla/internal/document"
)

const (
	valuePrefix   = "ENC[AES256_GCM,"
	maxRecipients = 256
	remedy        = "restore the file from git, and change it only with `sops edit`"
)

var (
	encryptedValue = regexp.MustCompile(`ENC\[AES256_GCM,data:[^,]*,iv:[^,]{16,},tag:`)
	// metadataStart matches SOPS's own entry in YAML, JSON, dotenv and INI.
	metadataStart = regexp.MustCompile(`(?m)^sops:|"sops"\s*:|^sops_mac=|^\[sops\]`)
)

// HoldsCiphertext reports whether a text has a value that SOPS has encrypted.
func HoldsCiphertext(text []byte) bool {
	return bytes.Contains(text, []byte(valuePrefix)) && encryptedValue.Match(text)
}

// File is an encrypted file. It can be opened once.
type File struct {
	name  string
	store sops.Store
	tree  sops.Tree
}

// Opened is a file's content.
type Opened struct {
	Text []byte
	// Values are those that were encrypted, but for the kind and the name of a manifest.
	Values []string
}

// Unwrap returns the data key, or the share of it, that one of a group of recipients holds.
type Unwrap func(group []WrappedKey) ([]byte, error)

// Parse returns nil for a file that SOPS has not written.
func Parse(name string, data []byte) (*File, error) {
	if !HoldsCiphertext(data) {
		return nil, nil
	}
	text, err := document.Text(data)
	if err != nil || !metadataStart.Match(text) {
		return nil, err
	}
	text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))

	store := storeFor(name, text)
	tree, err := store.LoadEncryptedFile(text)
	if errors.Is(err, sops.MetadataNotFound) {
		return nil, nil
	}
	if err != nil {
		// The library's error is left out, because it may quote a line that someone added in the clear.
		return nil, fmt.Errorf("SOPS cannot read it as %s: %s", store.Name(), remedy)
	}
	if tree.Metadata.MasterKeyCount() > maxRecipients {
		return nil, fmt.Errorf("its recipients exceed the limit of %d: remove some with `sops updatekeys`", maxRecipients)
	}
	return &File{name: name, store: store, tree: tree}, nil
}

// storeFor goes by content, because names such as .dockerconfigjson and env.enc say nothing of the format.
func storeFor(name string, text []byte) sops.Store {
	stores := config.NewStoresConfig()
	var fields map[string]json.RawMessage
	isJSON := json.Unmarshal(text, &fields) == nil
	switch {
	case isJSON && len(fields) == 2 && bytes.HasPrefix(fields["data"], []byte(`"`)) && path.Ext(name) != ".json":
		return jsonstore.NewBinaryStore(&stores.JSONBinary)
	case isJSON:
		return jsonstore.NewStore(&stores.JSON)
	case bytes.Contains(text, []byte("\nsops_mac=")):
		return dotenvstore.NewStore(&stores.Dotenv)
	case bytes.Contains(text, []byte("\n[sops]")):
		return inistore.NewStore(&stores.INI)
	}
	return yamlstore.NewStore(&stores.YAML)
}

// Decrypt checks the MAC too. No error quotes a value.
func (f *File) Decrypt(unwrap Unwrap) (Opened, error) {
	key, err := f.dataKey(unwrap)
	if err != nil {
		return Opened{}, err
	}
	cipher := aes.NewCipher()
	recorder := &recorder{Cipher: cipher, inManifests: !slices.ContainsFunc(f.tree.Branches, isNoManifest)}
	mac, err := f.tree.Decrypt(key, recorder)
	if err != nil {
		return Opened{}, fmt.Errorf("%s cannot be decrypted, so it was changed after the file was encrypted: %s", recorder.culprit(), remedy)
	}

	metadata := &f.tree.Metadata
	storedMAC, err := cipher.Decrypt(metadata.MessageAuthenticationCode, key, metadata.LastModified.Format(time.RFC3339))
	if err != nil || storedMAC != mac {
		return Opened{}, errors.New("its MAC does not match, so it was changed after it was encrypted: " + remedy)
	}
	text, err := f.emit()
	return Opened{Text: text, Values: recorder.values}, err
}

func (f *File) dataKey(unwrap Unwrap) ([]byte, error) {
	groups := f.tree.Metadata.KeyGroups
	var shares [][]byte
	failure := errors.New("it has too few key groups: encrypt it again")
	for _, group := range groups {
		wrapped := make([]WrappedKey, len(group))
		for i, key := range group {
			wrapped[i] = WrappedKey{Type: key.TypeToIdentifier(), Recipient: key.ToString(), Data: key.EncryptedDataKey()}
		}
		share, err := unwrap(wrapped)
		if err != nil {
			failure = err
			continue
		}
		shares = append(shares, share)
	}

	if len(groups) == 1 && len(shares) == 1 {
		return shares[0], nil
	}
	if len(shares) < max(f.tree.Metadata.ShamirThreshold, 2) {
		return nil, failure
	}
	return shamir.Combine(shares)
}

func (f *File) emit() ([]byte, error) {
	text, err := f.store.EmitPlainFile(f.tree.Branches)
	if err != nil {
		return nil, fmt.Errorf("SOPS cannot write its content as %s: check it with `sops decrypt`", f.store.Name())
	}
	return text, nil
}

// identityPaths say which object a manifest is. Status and logs cannot do without them.
var identityPaths = []string{"apiVersion:", "kind:", "metadata:name:", "metadata:namespace:"}

// recorder notes each value that passes through a cipher.
type recorder struct {
	sops.Cipher
	inManifests bool
	values      []string
	failedAt    string
}

// Decrypt gets the keys that lead to the value, each with a colon after it.
func (r *recorder) Decrypt(ciphertext string, key []byte, keyPath string) (any, error) {
	value, err := r.Cipher.Decrypt(ciphertext, key, keyPath)
	if err != nil {
		r.failedAt = keyPath
		return nil, err
	}
	// SOPS goes on after a comment that is not encrypted.
	r.failedAt = ""
	if r.inManifests && slices.Contains(identityPaths, keyPath) {
		return value, nil
	}
	text, err := sops.ToBytes(value)
	r.values = append(r.values, string(text))
	switch value.(type) {
	case bool, float64:
		// Go prints these differently than SOPS does.
		r.values = append(r.values, fmt.Sprint(value))
	}
	return value, err
}

func (r *recorder) culprit() string {
	if r.failedAt == "" {
		return "a value"
	}
	return "the value of " + strings.ReplaceAll(strings.TrimSuffix(r.failedAt, ":"), ":", ".")
}

func isNoManifest(branch sops.TreeBranch) bool {
	return valueOf(branch, "apiVersion") == nil || valueOf(branch, "kind") == nil || valueOf(branch, "metadata") == nil
}

func valueOf(branch sops.TreeBranch, key string) any {
	for _, item := range branch {
		if item.Key == key {
			return item.Value
		}
	}
	return nil
}
