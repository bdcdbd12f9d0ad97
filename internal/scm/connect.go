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
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/settings"
	"github.com/flotilla-cd/flotilla/internal/source"
)

// Objects reads from the control plane's cluster.
type Objects interface {
	Secret(ctx context.Context, namespace, name string) (*corev1.Secret, error)
	ConfigMap(ctx context.Context, namespace, name string) (map[string]string, error)
	List(
		ctx context.Context, resource schema.GroupVersionResource, namespace string, options metav1.ListOptions,
	) ([]unstructured.Unstructured, error)
}

// connection is an account with its credentials read.
type connection struct {
	credentials
	client *http.Client
	api    string
	// basic sends the token as the password of user, who may be empty.
	basic bool
	user  string

	// These are nil for other ways to log in.
	app        *gitHubApp
	codeCommit *codeCommit
}

var (
	publicAPIs = map[Service]string{
		GitHub:      "https://api.github.com",
		GitLab:      "https://gitlab.com",
		Bitbucket:   "https://api.bitbucket.org/2.0",
		AzureDevOps: "https://dev.azure.com",
	}
	tokenVariables = map[Service]string{GitHub: "GITHUB_TOKEN", GitLab: "GITLAB_TOKEN", Gitea: "GITEA_TOKEN"}
)

func (s *session) connect(ctx context.Context, account Account, login credentials) (*connection, error) {
	if account.Service == CodeCommit {
		service, err := s.connectCodeCommit(ctx, account)
		return &connection{credentials: login, codeCommit: service}, err
	}

	trust, err := tlsConfig(account, login.authorities)
	if err != nil {
		return nil, err
	}
	api := cmp.Or(account.API, login.appAPI, publicAPIs[account.Service])
	home, err := parseAPI(api)
	if err != nil {
		return nil, err
	}
	c := &connection{
		credentials: login,
		client:      &http.Client{Transport: &transport{session: s, home: home, next: source.NewTransport(trust)}},
		api:         api,
		basic:       account.User != "" || account.Service == AzureDevOps,
		user:        account.User,
	}
	if login.appSecret == nil {
		return c, nil
	}

	c.app, err = newGitHubApp(c.client.Transport, api, login.appSecret)
	if err != nil {
		return nil, fmt.Errorf("correct githubAppID, githubAppInstallationID and githubAppPrivateKey in Secret %s: %w", account.App, err)
	}
	return c, nil
}

func (c *connection) open(ctx context.Context, service Service, owner string) (forge, error) {
	switch service {
	case GitLab:
		return newGitLab(c)
	case Gitea:
		return newGitea(ctx, c)
	case Bitbucket:
		return newBitbucket(c), nil
	case BitbucketServer:
		return newBitbucketServer(c), nil
	case AzureDevOps:
		return newAzureDevOps(c), nil
	case CodeCommit:
		return c.codeCommit, nil
	}
	return newGitHub(c, owner)
}

// credentials is all that an account names in Secrets and ConfigMaps: a token, a GitHub App's Secret or neither, and whom to trust.
type credentials struct {
	token     string
	appSecret map[string]string
	// appAPI is the address that the App's Secret gives, if it may be used.
	appAPI      string
	authorities string
}

func (o Options) credentials(ctx context.Context, account Account) (credentials, error) {
	login, err := o.login(ctx, account)
	if err != nil || account.Authority == (Key{}) {
		return login, err
	}
	data, err := o.Objects.ConfigMap(ctx, account.Namespace, account.Authority.Name)
	if err != nil {
		return credentials{}, err
	}
	login.authorities, err = requireKey(data, account.Namespace, account.Authority)
	return login, err
}

func (o Options) login(ctx context.Context, account Account) (credentials, error) {
	switch {
	case account.App != "":
		app, err := o.secret(ctx, account.Namespace, account.App, anySecretType)
		if err != nil {
			return credentials{}, err
		}
		login := credentials{appSecret: app}
		if account.Ambient {
			login.appAPI = strings.TrimSpace(app["githubAppEnterpriseBaseUrl"])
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
		return credentials{token: os.Getenv(tokenVariables[account.Service])}, nil
	}
	return credentials{}, nil
}

func tlsConfig(account Account, authorities string) (*tls.Config, error) {
	config := &tls.Config{
		MinVersion:         tls.VersionTLS12,
		InsecureSkipVerify: account.Insecure, //nolint:gosec // The generator asks for it.
	}
	if authorities == "" {
		return config, nil
	}
	config.RootCAs = x509.NewCertPool()
	if !config.RootCAs.AppendCertsFromPEM([]byte(authorities)) {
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
