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

var publicAPIs = map[Service]string{GitHub: "https://api.github.com", GitLab: "https://gitlab.com"}

func (s *session) connect(ctx context.Context, account Account, options Options) (*connection, error) {
	login, err := options.credentials(ctx, account)
	if err != nil {
		return nil, err
	}
	trust, err := options.tlsConfig(ctx, account)
	if err != nil {
		return nil, err
	}
	api := cmp.Or(account.API, login.api, publicAPIs[account.Service])
	home, err := parseAPI(api)
	if err != nil {
		return nil, err
	}

	var roundTripper http.RoundTripper = &transport{session: s, home: home, next: source.NewTransport(trust)}
	if login.app != nil {
		roundTripper, err = asGitHubApp(roundTripper, api, login.app)
		if err != nil {
			return nil, fmt.Errorf("correct githubAppID, githubAppInstallationID and githubAppPrivateKey in Secret %s: %w",
				account.App, err)
		}
	}
	return &connection{client: &http.Client{Transport: roundTripper}, api: api, token: login.token, madeAt: time.Now()}, nil
}

// credentials is a token, a GitHub App's Secret, or neither.
type credentials struct {
	token string
	app   map[string]string
	// api is the address that the App's Secret gives, if it may be used.
	api string
}

func (o Options) credentials(ctx context.Context, account Account) (credentials, error) {
	switch {
	case account.App != "":
		app, err := o.secret(ctx, account.Namespace, account.App, anySecretType)
		if err != nil {
			return credentials{}, err
		}
		login := credentials{app: app}
		if account.Ambient {
			login.api = strings.TrimSpace(app["githubAppEnterpriseBaseUrl"])
		}
		return login, nil
	case account.Token != Key{}:
		requiredType := anySecretType
		if o.StrictTokens {
			requiredType = scmSecretType
		}
		token, err := o.secretValue(ctx, account.Namespace, account.Token, requiredType)
		return credentials{token: token}, err
	case account.Ambient:
		return credentials{token: os.Getenv(strings.ToUpper(string(account.Service)) + "_TOKEN")}, nil
	}
	return credentials{}, nil
}

func (o Options) tlsConfig(ctx context.Context, account Account) (*tls.Config, error) {
	config := &tls.Config{
		MinVersion:         tls.VersionTLS12,
		InsecureSkipVerify: account.Insecure, //nolint:gosec // The generator asks for it.
	}
	if account.Authority == (Key{}) {
		return config, nil
	}

	data, err := o.Objects.ConfigMap(ctx, account.Namespace, account.Authority.Name)
	if err != nil {
		return nil, err
	}
	certificates, err := requireKey(data, account.Namespace, account.Authority)
	if err != nil {
		return nil, err
	}
	config.RootCAs = x509.NewCertPool()
	if !config.RootCAs.AppendCertsFromPEM([]byte(certificates)) {
		return nil, fmt.Errorf("key %s of ConfigMap %s holds no PEM certificate", account.Authority.Key, account.Authority.Name)
	}
	return config, nil
}

// These are the values of the secret-type label that a Secret may be required to have.
const (
	anySecretType = ""
	scmSecretType = "scm-creds" //nolint:gosec // It is a label's value.
)

func (o Options) secret(ctx context.Context, namespace, name, requiredType string) (map[string]string, error) {
	secret, err := o.Objects.Secret(ctx, namespace, name)
	if err != nil {
		return nil, err
	}
	if requiredType != anySecretType && secret.Labels[v1alpha1.LabelSecretType] != requiredType {
		return nil, fmt.Errorf("--token-ref-strict-mode refuses Secret %s: give it the label %s: %s",
			name, v1alpha1.LabelSecretType, requiredType)
	}
	return settings.SecretData(secret), nil
}

func (o Options) secretValue(ctx context.Context, namespace string, key Key, requiredType string) (string, error) {
	data, err := o.secret(ctx, namespace, key.Name, requiredType)
	if err != nil {
		return "", err
	}
	return requireKey(data, namespace, key)
}

func requireKey(data map[string]string, namespace string, key Key) (string, error) {
	value := strings.TrimSpace(data[key.Key])
	if value == "" {
		return "", fmt.Errorf("%s in namespace %s has no key %s: add it, or correct the reference", key.Name, namespace, key.Key)
	}
	return value, nil
}

func parseAPI(address string) (*url.URL, error) {
	home, err := url.Parse(address)
	if err != nil || home.Host == "" || (home.Scheme != "https" && home.Scheme != "http") {
		return nil, errors.New("its address must be an https:// or http:// URL")
	}
	return home, nil
}

func asGitHubApp(next http.RoundTripper, api string, secret map[string]string) (http.RoundTripper, error) {
	// A number that cannot be read is zero, which GitHub refuses. The parser's error would quote the Secret.
	id, _ := strconv.ParseInt(strings.TrimSpace(secret["githubAppID"]), 10, 64)
	installation, _ := strconv.ParseInt(strings.TrimSpace(secret["githubAppInstallationID"]), 10, 64)
	if id == 0 || installation == 0 {
		return nil, errors.New("the IDs must be whole numbers")
	}

	app, err := ghinstallation.New(next, id, installation, []byte(secret["githubAppPrivateKey"]))
	if err != nil {
		return nil, err
	}
	base, err := gitHubBase(api)
	if err != nil {
		return nil, err
	}
	app.BaseURL = strings.TrimRight(base.String(), "/")
	return app, nil
}
