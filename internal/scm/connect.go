package scm

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/bradleyfalzon/ghinstallation/v2"
	corev1 "k8s.io/api/core/v1"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/settings"
	"github.com/flotilla-cd/flotilla/internal/source"
)

// connectionLife is how long credentials are used before their Secret is read again.
const connectionLife = 10 * time.Second

// Objects reads Secrets and ConfigMaps.
type Objects interface {
	Secret(ctx context.Context, namespace, name string) (*corev1.Secret, error)
	ConfigMap(ctx context.Context, namespace, name string) (map[string]string, error)
}

// connection is an account with its credentials read.
type connection struct {
	client     *http.Client
	api, token string
	madeAt     time.Time
}

func (s *session) open(ctx context.Context, account Account, options Options) (forge, error) {
	s.mu.Lock()
	c := s.connection
	s.mu.Unlock()
	if c == nil || time.Since(c.madeAt) > connectionLife {
		var err error
		if c, err = s.connect(ctx, account, options); err != nil {
			return nil, err
		}
		s.mu.Lock()
		s.connection = c
		s.mu.Unlock()
	}
	switch account.Service {
	case GitLab:
		return newGitLab(c)
	case Gitea:
		return newGitea(ctx, c)
	}
	return newGitHub(c)
}

var publicAPIs = map[Service]string{GitHub: "https://api.github.com", GitLab: "https://gitlab.com"}

func (s *session) connect(ctx context.Context, account Account, options Options) (c *connection, err error) {
	c = &connection{api: account.API, madeAt: time.Now()}
	var app map[string]string
	switch {
	case account.App != "":
		if app, err = options.secret(ctx, account.Namespace, account.App); account.Ambient {
			c.api = cmp.Or(c.api, strings.TrimSpace(app["githubAppEnterpriseBaseUrl"]))
		}
	case account.Token != Key{}:
		c.token, err = readKey(ctx, options.tokenSecret, account.Namespace, account.Token)
	case account.Ambient:
		c.token = os.Getenv(strings.ToUpper(string(account.Service)) + "_TOKEN")
	}
	if err != nil {
		return nil, err
	}
	c.api = cmp.Or(c.api, publicAPIs[account.Service])
	trust := &tls.Config{MinVersion: tls.VersionTLS12, InsecureSkipVerify: account.Insecure} //nolint:gosec // The generator asks for it.
	if account.Authority != (Key{}) {
		certificates, err := readKey(ctx, options.Objects.ConfigMap, account.Namespace, account.Authority)
		if trust.RootCAs = x509.NewCertPool(); err != nil || !trust.RootCAs.AppendCertsFromPEM([]byte(certificates)) {
			return nil, cmp.Or(err, fmt.Errorf("key %s of ConfigMap %s holds no PEM certificate", account.Authority.Key, account.Authority.Name))
		}
	}
	home, err := parseAPI(c.api)
	if err != nil {
		return nil, err
	}
	c.client = &http.Client{Transport: &transport{session: s, home: home, next: source.NewTransport(trust)}}
	if app != nil {
		if c.client.Transport, err = asGitHubApp(c, app); err != nil {
			return nil, fmt.Errorf("correct githubAppID, githubAppInstallationID and githubAppPrivateKey in Secret %s: %w", account.App, err)
		}
	}
	return c, nil
}

func (o Options) secret(ctx context.Context, namespace, name string) (map[string]string, error) {
	secret, err := o.Objects.Secret(ctx, namespace, name)
	if err != nil {
		return nil, err
	}
	return settings.SecretData(secret), nil
}

func (o Options) tokenSecret(ctx context.Context, namespace, name string) (map[string]string, error) {
	const secretType = "scm-creds" //nolint:gosec // A label's value.
	secret, err := o.Objects.Secret(ctx, namespace, name)
	if err != nil {
		return nil, err
	}
	if o.StrictTokens && secret.Labels[v1alpha1.LabelSecretType] != secretType {
		return nil, fmt.Errorf("--token-ref-strict-mode refuses Secret %s: give it the label %s: %s", name, v1alpha1.LabelSecretType, secretType)
	}
	return settings.SecretData(secret), nil
}

func parseAPI(address string) (*url.URL, error) {
	home, err := url.Parse(address)
	if err != nil || home.Host == "" || (home.Scheme != "https" && home.Scheme != "http") {
		return nil, errors.New("its address must be an https:// or http:// URL")
	}
	return home, nil
}

func readKey(ctx context.Context, read func(context.Context, string, string) (map[string]string, error), namespace string, key Key) (string, error) {
	data, err := read(ctx, namespace, key.Name)
	value := strings.TrimSpace(data[key.Key])
	if err == nil && value == "" {
		err = fmt.Errorf("%s in namespace %s has no key %s: add it, or correct the reference", key.Name, namespace, key.Key)
	}
	return value, err
}

func asGitHubApp(c *connection, secret map[string]string) (http.RoundTripper, error) {
	// A number that cannot be read is zero, which GitHub refuses. The parser's error would quote the Secret.
	id, _ := strconv.ParseInt(strings.TrimSpace(secret["githubAppID"]), 10, 64)
	installation, _ := strconv.ParseInt(strings.TrimSpace(secret["githubAppInstallationID"]), 10, 64)
	if id == 0 || installation == 0 {
		return nil, errors.New("the IDs must be whole numbers")
	}
	app, err := ghinstallation.New(c.client.Transport, id, installation, []byte(secret["githubAppPrivateKey"]))
	if err != nil {
		return nil, err
	}
	base, err := gitHubBase(c.api)
	if err != nil {
		return nil, err
	}
	app.BaseURL = strings.TrimRight(base.String(), "/")
	return app, nil
}
