package settings_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/flotilla-cd/flotilla/internal/settings"
)

// signWithNewKey returns the key's fingerprint, its armored public part, and the signature.
func signWithNewKey(t *testing.T, payload string) (fingerprint, publicKey, signature string) {
	key, err := openpgp.NewEntity("Test", "", "test@example.com", &packet.Config{Algorithm: packet.PubKeyAlgoEdDSA})
	require.NoError(t, err)

	var public, signed strings.Builder
	writer, err := armor.Encode(&public, openpgp.PublicKeyType, nil)
	require.NoError(t, err)
	require.NoError(t, key.Serialize(writer))
	require.NoError(t, writer.Close())
	require.NoError(t, openpgp.ArmoredDetachSign(&signed, key, strings.NewReader(payload), nil))
	return fmt.Sprintf("%X", key.PrimaryKey.Fingerprint), public.String(), signed.String()
}

func TestKeyring(t *testing.T) {
	fingerprint, publicKey, signature := signWithNewKey(t, "commit")
	_, _, strangersSignature := signWithNewKey(t, "commit")
	keyring := settings.New("argocd", []corev1.ConfigMap{{
		ObjectMeta: metav1.ObjectMeta{Name: "argocd-gpg-keys-cm"},
		Data:       data{"good": publicKey, "unreadable": "text"},
	}}, nil).Keyring

	fingerprints, err := keyring.Signer([]byte("commit"), signature)
	require.NoError(t, err)
	assert.Equal(t, fingerprint, fingerprints[0])

	_, err = keyring.Signer([]byte("another commit"), signature)
	assert.ErrorContains(t, err, "does not verify")
	_, err = keyring.Signer([]byte("commit"), strangersSignature)
	assert.ErrorContains(t, err, "does not verify")
	_, err = keyring.Signer([]byte("commit"), "")
	assert.ErrorContains(t, err, "not signed")
}
