package cloud

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"golang.org/x/oauth2/google"
)

const (
	googlePlatformScope = "https://www.googleapis.com/auth/cloud-platform"
	googleEmailScope    = "https://www.googleapis.com/auth/userinfo.email"
)

// GKEToken is an access token of the process's application default credentials.
func GKEToken(ctx context.Context) (*Token, error) {
	source, err := google.DefaultTokenSource(withClient(ctx, nil), googlePlatformScope, googleEmailScope)
	if err != nil {
		return nil, err
	}
	token, err := source.Token()
	return token, explainOAuth(err)
}

// GoogleKey is the JSON of a service account, or of another kind of Google credential.
type GoogleKey struct {
	text   []byte
	fields googleKeyFields
}

// googleKeyFields are those that say what a key may read, and where it sends that.
type googleKeyFields struct {
	Type             google.CredentialsType `json:"type"`
	Email            string                 `json:"client_email"`
	TokenURL         string                 `json:"token_url"`
	ImpersonationURL string                 `json:"service_account_impersonation_url"`
	Source           *googleKeyFields       `json:"source_credentials"`
	Subject          struct {
		File        string          `json:"file"`
		URL         string          `json:"url"`
		Environment string          `json:"environment_id"`
		Executable  json.RawMessage `json:"executable"`
	} `json:"credential_source"`
}

// ParseGoogleKey refuses a key that would run a program, or send one of the controller's files to anyone but Google.
func ParseGoogleKey(text string) (*GoogleKey, error) {
	key := &GoogleKey{text: []byte(text)}
	// The decoder's own error may quote the key.
	if json.Unmarshal(key.text, &key.fields) != nil {
		return nil, errors.New("it must be the JSON file of a key")
	}
	for fields := &key.fields; fields != nil; fields = fields.Source {
		if err := fields.check(key.UsesOwnIdentity()); err != nil {
			return nil, err
		}
	}
	return key, nil
}

func (f *googleKeyFields) check(usesOwnIdentity bool) error {
	if usesOwnIdentity && f.ImpersonationURL != "" {
		if err := googleAPIHosts.Check(f.ImpersonationURL); err != nil {
			return fmt.Errorf("service_account_impersonation_url: %w", err)
		}
	}

	switch f.Type {
	case google.ServiceAccount, google.AuthorizedUser, google.ImpersonatedServiceAccount:
		return nil
	case google.ExternalAccount:
		subject := f.Subject
		if subject.File == "" || subject.URL != "" || subject.Environment != "" || subject.Executable != nil {
			return errors.New("its credential_source must be a file, such as a projected service account token")
		}
		if err := googleAPIHosts.Check(f.TokenURL); err != nil {
			return fmt.Errorf("token_url: %w", err)
		}
		return nil
	}
	return errors.New("its type must be service_account, authorized_user, impersonated_service_account or external_account")
}

// UsesOwnIdentity reports whether the key holds no secret, and logs in with a file of the controller's.
func (k *GoogleKey) UsesOwnIdentity() bool {
	for fields := &k.fields; fields != nil; fields = fields.Source {
		if fields.Type == google.ExternalAccount {
			return true
		}
	}
	return false
}

// User goes with the key's tokens, in basic authentication.
func (k *GoogleKey) User() string { return cmp.Or(k.fields.Email, "oauth2accesstoken") }

// Token logs in through a transport.
func (k *GoogleKey) Token(ctx context.Context, transport http.RoundTripper) (*Token, error) {
	credentials, err := google.CredentialsFromJSONWithType(withClient(ctx, transport), k.text, k.fields.Type, googlePlatformScope)
	if err != nil {
		return nil, err
	}
	token, err := credentials.TokenSource.Token()
	return token, explainOAuth(err)
}
