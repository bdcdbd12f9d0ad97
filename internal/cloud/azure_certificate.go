package cloud

import (
	"crypto/rand"
	"crypto/sha1" //nolint:gosec // Azure finds a certificate by this fingerprint.
	"crypto/tls"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"os"
	"time"

	"github.com/golang-jwt/jwt/v4"
	"software.sslmate.com/src/go-pkcs12"
)

const assertionLife = 10 * time.Minute

// certificateAssertion proves that the client holds its certificate's key.
func (c AzureClient) certificateAssertion(audience string) (string, error) {
	certificate, key, err := readCertificate(c.CertificateFile, c.CertificatePassword)
	if err != nil {
		return "", fmt.Errorf("%s must hold a certificate and its key, as PEM or PKCS #12: %w", c.CertificateFile, err)
	}

	now := time.Now()
	assertion := jwt.NewWithClaims(jwt.SigningMethodRS256, jwt.MapClaims{
		"aud": audience,
		"iss": c.ID,
		"sub": c.ID,
		"jti": rand.Text(),
		"nbf": now.Unix(),
		"exp": now.Add(assertionLife).Unix(),
	})
	fingerprint := sha1.Sum(certificate) //nolint:gosec // It only names the certificate.
	assertion.Header["x5t"] = base64.RawURLEncoding.EncodeToString(fingerprint[:])
	return assertion.SignedString(key)
}

func readCertificate(file, password string) (certificate []byte, key any, err error) {
	content, err := os.ReadFile(file) //nolint:gosec // An admin named it.
	if err != nil {
		return nil, nil, err
	}
	if block, _ := pem.Decode(content); block != nil {
		pair, err := tls.X509KeyPair(content, content)
		if err != nil {
			return nil, nil, err
		}
		return pair.Certificate[0], pair.PrivateKey, nil
	}

	key, leaf, _, err := pkcs12.DecodeChain(content, password)
	if err != nil {
		return nil, nil, err
	}
	return leaf.Raw, key, nil
}
