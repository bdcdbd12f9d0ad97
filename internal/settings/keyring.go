package settings

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/ProtonMail/go-crypto/openpgp"
	"k8s.io/utils/lru"
)

const rememberedSignatures = 1000

// Keyring holds the public keys that may sign commits. It is safe for concurrent use.
type Keyring struct {
	// Digest is equal for equal keys.
	Digest string

	keys func() openpgp.EntityList
	// verified spares the arithmetic when many apps ask about one commit.
	verified *lru.Cache
}

func newKeyring(armored map[string]string) *Keyring {
	return &Keyring{
		Digest:   fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", armored))),
		keys:     sync.OnceValue(func() openpgp.EntityList { return readKeys(armored) }),
		verified: lru.New(rememberedSignatures),
	}
}

// readKeys leaves out a key that cannot be read, which therefore verifies nothing.
func readKeys(armored map[string]string) openpgp.EntityList {
	var all openpgp.EntityList
	for _, text := range armored {
		keys, _ := openpgp.ReadArmoredKeyRing(strings.NewReader(text))
		all = append(all, keys...)
	}
	return all
}

// signedPayload is the key under which a verified signature is remembered.
type signedPayload struct{ payload, signature string }

// Signer checks a detached signature, and gives the fingerprints of its key: the primary one, then the subkeys.
func (k *Keyring) Signer(payload []byte, signature string) ([]string, error) {
	if signature == "" {
		return nil, errors.New("it is not signed")
	}
	signed := signedPayload{payload: string(payload), signature: signature}
	if known, found := k.verified.Get(signed); found {
		return known.([]string), nil
	}

	signer, err := openpgp.CheckArmoredDetachedSignature(k.keys(), bytes.NewReader(payload), strings.NewReader(signature), nil)
	if err != nil {
		return nil, fmt.Errorf("its signature does not verify with any key in ConfigMap %s: %w", gpgKeysName, err)
	}
	fingerprints := []string{fmt.Sprintf("%X", signer.PrimaryKey.Fingerprint)}
	for _, subkey := range signer.Subkeys {
		fingerprints = append(fingerprints, fmt.Sprintf("%X", subkey.PublicKey.Fingerprint))
	}
	k.verified.Add(signed, fingerprints)
	return fingerprints, nil
}
