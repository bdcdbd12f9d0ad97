package source

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"oras.land/oras-go/v2/registry/remote/auth"

	"github.com/flotilla-cd/flotilla/internal/cloud"
)

// renewBefore leaves a token time for a whole fetch.
const renewBefore = 5 * time.Minute

// cloudLogin keeps a token from a cloud's identity service until it is about to expire.
type cloudLogin struct {
	// key and secret name what asked for the login.
	key, secret string
	logIn       func(context.Context) (*cloud.Token, error)

	mu   sync.Mutex
	held *cloud.Token
}

func (l *cloudLogin) token(ctx context.Context) (string, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.held == nil || time.Until(l.held.Expiry) < renewBefore {
		token, err := l.logIn(ctx)
		if err != nil {
			return "", l.explain(err)
		}
		l.held = token
	}
	return l.held.AccessToken, nil
}

func (l *cloudLogin) explain(err error) error {
	// The cause is not wrapped, because its status would be taken for the repository's own.
	return fmt.Errorf("cannot log in with %s of Secret %q: %s", l.key, l.secret, err.Error())
}

func (l *cloudLogin) asBearer(r *http.Request) error {
	token, err := l.token(r.Context())
	r.Header.Set("Authorization", "Bearer "+token)
	return err
}

// checkOwnIdentity makes sure that nobody but the cloud's own service can see a token of the controller's identity.
func (l *cloudLogin) checkOwnIdentity(a access, hosts cloud.Hosts) error {
	if a.Insecure || a.InsecureOCIForceHTTP {
		return l.explain(errors.New("the controller's identity is not sent over a connection that is not verified: " +
			"remove insecure and insecureOCIForceHttp"))
	}
	if err := hosts.Check(a.URL); err != nil {
		return l.explain(err)
	}
	return nil
}

// usesOwnIdentity reports whether the Secret lends the controller's identity, where others hold a secret of their own.
func (a access) usesOwnIdentity() bool {
	if a.GCPServiceAccountKey == "" {
		return a.UseAzureWorkloadIdentity
	}
	key, err := cloud.ParseGoogleKey(a.GCPServiceAccountKey)
	return err != nil || key.UsesOwnIdentity()
}

// newCloudAuthorizer is for git. It returns nil if the Secret names no cloud identity.
func newCloudAuthorizer(a access, base http.RoundTripper) (func(*http.Request) error, error) {
	switch principal := a.AzureServicePrincipal; {
	case a.GCPServiceAccountKey != "":
		return newGoogleAuthorizer(a, base)
	case a.UseAzureWorkloadIdentity:
		login := newAzureDevOpsLogin("useAzureWorkloadIdentity", a, cloud.OwnAzureClient(), base)
		return login.asBearer, login.checkOwnIdentity(a, cloud.AzureDevOpsHosts)
	case principal.Secret != "":
		client := cloud.AzureClient{Authority: principal.Authority, Tenant: principal.Tenant, ID: principal.Client, Secret: principal.Secret}
		return newAzureDevOpsLogin("azureServicePrincipalClientSecret", a, client, base).asBearer, nil
	}
	return nil, nil
}

func newAzureDevOpsLogin(key string, a access, client cloud.AzureClient, base http.RoundTripper) *cloudLogin {
	logIn := func(ctx context.Context) (*cloud.Token, error) { return client.Token(ctx, base, cloud.AzureDevOps) }
	return &cloudLogin{key: key, secret: a.Secret, logIn: logIn}
}

func newGoogleAuthorizer(a access, base http.RoundTripper) (func(*http.Request) error, error) {
	login := &cloudLogin{key: "gcpServiceAccountKey", secret: a.Secret}
	key, err := cloud.ParseGoogleKey(a.GCPServiceAccountKey)
	if err != nil {
		return nil, login.explain(err)
	}
	if key.UsesOwnIdentity() {
		if err := login.checkOwnIdentity(a, cloud.GoogleSourceHosts); err != nil {
			return nil, err
		}
	}

	login.logIn = func(ctx context.Context) (*cloud.Token, error) { return key.Token(ctx, base) }
	return func(r *http.Request) error {
		token, err := login.token(r.Context())
		r.SetBasicAuth(key.User(), token)
		return err
	}, nil
}

// registryCredential gives a registry's host the Secret's own credentials, or else a password for the controller's Azure identity.
func registryCredential(a access, host string, base http.RoundTripper) (auth.CredentialFunc, error) {
	if !a.UseAzureWorkloadIdentity || a.Password != "" || a.BearerToken != "" {
		return auth.StaticCredential(host, auth.Credential{Username: a.Username, Password: a.Password, AccessToken: a.BearerToken}), nil
	}

	logIn := func(ctx context.Context) (*cloud.Token, error) {
		return cloud.OwnAzureClient().RegistryPassword(ctx, base, host)
	}
	login := &cloudLogin{key: "useAzureWorkloadIdentity", secret: a.Secret, logIn: logIn}
	return func(ctx context.Context, asking string) (auth.Credential, error) {
		if asking != host {
			return auth.EmptyCredential, nil
		}
		password, err := login.token(ctx)
		return auth.Credential{Username: cloud.AzureRegistryUser, Password: password}, err
	}, login.checkOwnIdentity(a, cloud.AzureRegistryHosts)
}
