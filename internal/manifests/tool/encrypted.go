package tool

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/decrypt"
	"github.com/flotilla-cd/flotilla/internal/settings"
)

// errNoKeyring is the Host's answer in a preview that has no key, and may do without.
var errNoKeyring = errors.New("there is no key")

// forOperator matches a SopsSecret, which an operator decrypts once it is in the cluster.
var forOperator = regexp.MustCompile(`apiVersion"?:\s*["']?isindir\.github\.com/`)

// decrypted returns a file's content in the clear. A file that is not encrypted comes back as it is.
func (s *session) decrypted(name string, data []byte) ([]byte, error) {
	if s.SkipDecryption || !decrypt.HoldsCiphertext(data) || forOperator.Match(data) {
		return data, nil
	}
	if text, found := s.plaintexts[string(data)]; found {
		return text, nil
	}
	name = settings.DisplayURL(name)
	opened, err := s.openEncrypted(name, data)
	if err != nil {
		return nil, fmt.Errorf("%s cannot be decrypted: %w", name, err)
	}
	s.plaintexts[string(data)] = opened.Text
	for _, value := range opened.Values {
		s.output.Decrypted = append(s.output.Decrypted, value)
		s.output.Decrypted = append(s.output.Decrypted, insideBase64(value)...)
	}
	return opened.Text, nil
}

func (s *session) openEncrypted(name string, data []byte) (decrypt.Opened, error) {
	file, err := decrypt.Parse(name, data)
	if file == nil {
		return decrypt.Opened{Text: data}, err
	}
	opened, err := file.Decrypt(s.unwrap)
	if errors.Is(err, errNoKeyring) {
		s.output.Unopened = append(s.output.Unopened, name)
		return file.StandIns()
	}
	return opened, err
}

// unwrap leaves the private keys with the Host, because this process goes on to serve other projects.
func (s *session) unwrap(group []decrypt.WrappedKey) ([]byte, error) {
	answer := s.host(Question{Topic: AskDataKey, Recipients: &group})
	if answer.Absent {
		return nil, errNoKeyring
	}
	return answer.Data, answer.err()
}

// insideBase64 gives the three ways in which a value can show when a longer text is encoded, as with user:password.
func insideBase64(value string) []string {
	const shortest, longest = 8, 1024
	if len(value) < shortest || len(value) > longest {
		return nil
	}
	var spellings []string
	for skipped := range 3 {
		whole := (len(value) - skipped) / 3 * 3
		spellings = append(spellings, base64.StdEncoding.EncodeToString([]byte(value[skipped:skipped+whole])))
	}
	return spellings
}

// refuseCiphertext is the last check, for whatever reached an object by a way that decrypts nothing.
func (s *session) refuseCiphertext(object Object) error {
	if s.SkipDecryption || !holdsCiphertext(object.JSON) {
		return nil
	}
	var header struct {
		APIVersion, Kind string
		Metadata         struct{ Name string }
	}
	_ = json.Unmarshal(object.JSON, &header) // Malformed metadata is reported later.
	if strings.HasPrefix(header.APIVersion, "isindir.github.com/") {
		return nil
	}
	return fmt.Errorf("%s %s in %s holds SOPS ciphertext, which is never applied: keep it in a file that `sops encrypt` wrote, "+
		"as a manifest or a value file. If it is meant to reach the cluster encrypted, annotate the app with %s: \"true\"",
		header.Kind, header.Metadata.Name, object.File, v1alpha1.AnnotationSkipDecryption)
}

func holdsCiphertext(object []byte) bool {
	if decrypt.HoldsCiphertext(object) {
		return true
	}
	// The values that are valid base64 are decoded whatever the others are.
	var secret struct{ Data map[string][]byte }
	if bytes.Contains(object, []byte(`"Secret"`)) {
		_ = json.Unmarshal(object, &secret)
	}
	var configMap struct{ BinaryData map[string][]byte }
	if bytes.Contains(object, []byte(`"binaryData"`)) {
		_ = json.Unmarshal(object, &configMap)
	}
	decoded := slices.AppendSeq(slices.Collect(maps.Values(secret.Data)), maps.Values(configMap.BinaryData))
	return slices.ContainsFunc(decoded, decrypt.HoldsCiphertext)
}

// withoutSecretsScheme strips helm-secrets' notation from a value file. The key that it may name is not read:
// a file is opened with its project's keys, or not at all.
func withoutSecretsScheme(entry string) (file string, optional bool, err error) {
	scheme, rest, found := strings.Cut(entry, "://")
	if !found || (scheme != "secrets" && !strings.HasPrefix(scheme, "secrets+")) {
		return entry, false, nil
	}
	withKey := []string{"secrets+age-import", "secrets+gpg-import", "secrets+age-import-kubernetes", "secrets+gpg-import-kubernetes"}
	if slices.Contains(withKey, scheme) {
		_, rest, _ = strings.Cut(rest, "?")
	} else if scheme != "secrets" {
		rest = ""
	}
	rest, optional = strings.CutPrefix(rest, "?")
	rest = strings.TrimPrefix(rest, "sops!")
	if rest == "" || strings.HasPrefix(rest, "vals!") {
		return "", false, fmt.Errorf("an entry with %s:// names no SOPS file: write secrets://FILE, or run helm-secrets as a plugin", scheme)
	}
	return rest, optional, nil
}
