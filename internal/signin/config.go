// Package signin signs people in to the shared dashboard by OpenID Connect, and remembers who they are.
package signin

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

// Config is the key oidc.config of argocd-cm, and that ConfigMap's url.
type Config struct {
	// URL is where people open the dashboard.
	URL *url.URL `json:"-"`

	Name                   string          `json:"name"`
	Issuer                 string          `json:"issuer"`
	ClientID               string          `json:"clientID"`
	ClientSecret           string          `json:"clientSecret"`
	RequestedScopes        []string        `json:"requestedScopes"`
	RequestedIDTokenClaims json.RawMessage `json:"requestedIDTokenClaims"`
	EnableUserInfoGroups   bool            `json:"enableUserInfoGroups"`
	UserInfoBaseURL        string          `json:"userInfoBaseURL"`
	UserInfoPath           string          `json:"userInfoPath"`
	LogoutURL              string          `json:"logoutURL"`
	RootCA                 string          `json:"rootCA"`
	DomainHint             string          `json:"domainHint"`
	Azure                  struct {
		UseWorkloadIdentity bool `json:"useWorkloadIdentity"`
	} `json:"azure"`
}

// ReadConfig reads the control plane's settings. address, if it is given, goes before the url of argocd-cm.
func ReadConfig(ctx context.Context, core typedcorev1.CoreV1Interface, namespace, address string) (*Config, error) {
	configMap, err := core.ConfigMaps(namespace).Get(ctx, "argocd-cm", metav1.GetOptions{})
	if client.IgnoreNotFound(err) != nil {
		return nil, err
	}
	config, err := parseConfig(configMap.Data, address)
	if err != nil {
		return nil, fmt.Errorf("ConfigMap %s/argocd-cm: %w", namespace, err)
	}
	for _, field := range []*string{&config.Issuer, &config.ClientID, &config.ClientSecret, &config.RootCA, &config.LogoutURL} {
		*field, err = resolve(ctx, core.Secrets(namespace), *field)
		if err != nil {
			return nil, fmt.Errorf("oidc.config of ConfigMap %s/argocd-cm: %w", namespace, err)
		}
	}
	if _, err := parseSecureURL(config.Issuer); err != nil {
		return nil, fmt.Errorf("the issuer in oidc.config of ConfigMap %s/argocd-cm %w", namespace, err)
	}
	return config, nil
}

func parseConfig(data map[string]string, address string) (*Config, error) {
	text := data["oidc.config"]
	switch {
	case strings.TrimSpace(text) != "":
	case data["dex.config"] != "":
		return nil, errors.New("it has dex.config, and Flotilla has no Dex of its own: run Dex, and name it in oidc.config: see docs/sign-in.md")
	default:
		return nil, errors.New("it has no oidc.config, and the server does not run without sign-in: see docs/sign-in.md")
	}

	config := &Config{}
	// The parser's message could quote the client's secret.
	if yaml.Unmarshal([]byte(text), config) != nil {
		return nil, errors.New("oidc.config is not YAML with the expected fields: see docs/sign-in.md")
	}
	if config.Issuer == "" || config.ClientID == "" {
		return nil, errors.New("oidc.config needs an issuer and a clientID")
	}
	if config.Azure.UseWorkloadIdentity {
		return nil, errors.New("oidc.config has azure.useWorkloadIdentity, which is not supported: give it a clientSecret")
	}

	var err error
	config.URL, err = parseSecureURL(strings.TrimSuffix(strings.TrimSpace(cmp.Or(address, data["url"])), "/"))
	if err != nil {
		return nil, fmt.Errorf("the dashboard's address, which is its url or else --url, %w", err)
	}
	if config.URL.Path != "" {
		return nil, fmt.Errorf("the dashboard's address has the path %s: give it a host of its own, with --url", config.URL.Path)
	}
	return config, nil
}

// parseSecureURL allows plain HTTP only on loopback, where nobody can listen in.
func parseSecureURL(text string) (*url.URL, error) {
	parsed, err := url.Parse(text)
	if err != nil || parsed.Host == "" || (parsed.Scheme != "https" && (parsed.Scheme != "http" || !IsLoopback(parsed.Host))) {
		return nil, fmt.Errorf("is %q: give one that starts with https://", text)
	}
	return parsed, nil
}

// IsLoopback reports whether a host, with or without a port, is this machine.
func IsLoopback(address string) bool {
	host := (&url.URL{Host: address}).Hostname()
	ip, _ := netip.ParseAddr(host)
	return host == "localhost" || ip.IsLoopback()
}

// resolve follows $KEY into argocd-secret, and $NAME:KEY into another Secret that is labelled for it.
func resolve(ctx context.Context, secrets typedcorev1.SecretInterface, value string) (string, error) {
	const partOf = "app.kubernetes.io/part-of"
	reference, isReference := strings.CutPrefix(value, "$")
	if !isReference {
		return value, nil
	}
	name, key, namesSecret := strings.Cut(reference, ":")
	if !namesSecret {
		name, key = "argocd-secret", reference
	}
	secret, err := secrets.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return "", fmt.Errorf("a value that starts with $ refers to a Secret: %w", err)
	}
	if namesSecret && secret.Labels[partOf] != "argocd" {
		return "", fmt.Errorf("the Secret %s lacks the label %s=argocd", name, partOf)
	}
	found, hasKey := secret.Data[key]
	if !hasKey {
		return "", fmt.Errorf("the Secret %s has no key %s", name, key)
	}
	return strings.TrimSpace(string(found)), nil
}
