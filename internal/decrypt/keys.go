package decrypt

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"filippo.io/age"
	agearmor "filippo.io/age/armor"
	"github.com/ProtonMail/go-crypto/openpgp"
	pgparmor "github.com/ProtonMail/go-crypto/openpgp/armor"

	"github.com/flotilla-cd/flotilla/internal/settings"
)

const (
	// maxWrappedBytes is far above the size of one recipient's entry, and maxKeyBytes above that of a data key.
	maxWrappedBytes = 16 << 10
	maxKeyBytes     = 256
	recipientsShown = 3
)

// WrappedKey is a file's data key, as it was encrypted for one recipient.
type WrappedKey struct {
	// Type is SOPS's name for the kind of key, such as age, pgp or kms.
	Type      string
	Recipient string
	Data      []byte
}

// Keyring holds private keys.
type Keyring struct {
	age []age.Identity
	pgp openpgp.EntityList
	// problems describes the keys that could not be read. They fail only the files that no other key opens.
	problems []string
}

// NewKeyring reads keys.
func NewKeyring(keys []settings.DecryptionKey) *Keyring {
	ring := &Keyring{}
	for _, key := range keys {
		if err := ring.add(key); err != nil {
			ring.problems = append(ring.problems, fmt.Sprintf("%s in Secret %s %v", key.Name, key.Secret, err))
		}
	}
	return ring
}

// add leaves out the libraries' errors, which may quote a part of the key.
func (k *Keyring) add(key settings.DecryptionKey) error {
	var text bytes.Buffer
	for line := range strings.Lines(strings.TrimPrefix(key.Text, "\ufeff")) {
		text.WriteString(strings.TrimSpace(line) + "\n")
	}

	switch {
	case strings.HasSuffix(key.Name, ".agekey"):
		identities, err := age.ParseIdentities(&text)
		if err != nil {
			return errors.New("is not what age-keygen writes")
		}
		k.age = append(k.age, identities...)
	case strings.HasSuffix(key.Name, ".asc"):
		entities, err := openpgp.ReadArmoredKeyRing(&text)
		if err != nil || len(entities.DecryptionKeys()) == 0 {
			return errors.New("is not what `gpg --export-secret-keys --armor` writes")
		}
		k.pgp = append(k.pgp, entities...)
		if slices.ContainsFunc(entities.DecryptionKeys(), func(key openpgp.Key) bool { return key.PrivateKey.Encrypted }) {
			return errors.New("has a passphrase, which must be removed")
		}
	default:
		return errors.New("is ignored, because its name ends in neither .agekey nor .asc")
	}
	return nil
}

// Unwrap opens the first entry that one of the keys fits.
func (k *Keyring) Unwrap(group []WrappedKey) ([]byte, error) {
	for _, wrapped := range group {
		plain, err := k.open(wrapped)
		if err != nil {
			continue
		}
		key, err := io.ReadAll(io.LimitReader(plain, maxKeyBytes))
		if err == nil {
			return key, nil
		}
	}
	return nil, errors.New(strings.Join(append([]string{describeRecipients(group)}, k.problems...), ", and "))
}

func (k *Keyring) open(wrapped WrappedKey) (io.Reader, error) {
	data := io.LimitReader(bytes.NewReader(wrapped.Data), maxWrappedBytes)
	switch wrapped.Type {
	case "age":
		return age.Decrypt(agearmor.NewReader(data), k.age...)
	case "pgp":
		block, err := pgparmor.Decode(data)
		if err != nil {
			return nil, err
		}
		message, err := openpgp.ReadMessage(block.Body, k.pgp, nil, nil)
		if err != nil {
			return nil, err
		}
		return message.UnverifiedBody, nil
	}
	return nil, errors.ErrUnsupported
}

func describeRecipients(group []WrappedKey) string {
	var recipients, otherTypes []string
	for _, wrapped := range group {
		if wrapped.Type == "age" || wrapped.Type == "pgp" {
			recipients = append(recipients, fmt.Sprintf("%.80s", wrapped.Recipient))
		} else if !slices.Contains(otherTypes, wrapped.Type) {
			otherTypes = append(otherTypes, wrapped.Type)
		}
	}
	if len(recipients) == 0 {
		return "it is encrypted only with " + strings.Join(otherTypes, " and ") + ", and Flotilla uses only age and OpenPGP"
	}
	if len(recipients) > recipientsShown {
		recipients = append(recipients[:recipientsShown], "others")
	}
	return "it is encrypted for " + strings.Join(recipients, ", ")
}
