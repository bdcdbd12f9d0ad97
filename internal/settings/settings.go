// Package settings reads the control plane's ConfigMaps and Secrets into typed
// values. It does no I/O: the CLI hands it objects from files, and the
// controller objects from its cache.
package settings

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

// The ConfigMaps and the Secret that are read by name.
const (
	configName     = "argocd-cm"
	tlsCertsName   = "argocd-tls-certs-cm"
	knownHostsName = "argocd-ssh-known-hosts-cm"
	gpgKeysName    = "argocd-gpg-keys-cm"
	secretName     = "argocd-secret"
)

// MemoKeySecret is the Secret that the controller makes for itself, to seal what it notes on Applications. It is no setting.
const MemoKeySecret = "flotilla-memo-key" //nolint:gosec // It is only the name.

// Settings is one immutable reading of the control plane. A malformed object
// fails only what would use it.
type Settings struct {
	// Namespace is the control plane.
	Namespace string
	// Config is argocd-cm.
	Config Config
	// Params is argocd-cmd-params-cm. Config.Err includes its error.
	Params Params
	// Keyring is argocd-gpg-keys-cm.
	Keyring       *Keyring
	Notifications Notifications

	repositories   []Repository
	templates      []Repository
	clusters       []Cluster
	clusterIndex   clusterIndex
	tlsCerts       map[string]string
	knownHosts     string
	decryptionKeys []DecryptionKey
	// partOfArgoCD holds argocd-secret and the Secrets that it may refer to.
	partOfArgoCD map[string]secretData
}

// New reads the control plane's objects. Those that it does not know are ignored.
func New(namespace string, configMaps []corev1.ConfigMap, secrets []corev1.Secret) *Settings {
	s := &Settings{
		Namespace:    namespace,
		Config:       readConfig(nil),
		Params:       ReadParams(nil),
		Keyring:      newKeyring(nil),
		partOfArgoCD: map[string]secretData{},
	}
	for i := range configMaps {
		s.addConfigMap(&configMaps[i])
	}
	s.Config.Err = cmp.Or(s.Config.Err, s.Params.Err)

	// The order decides which of two Secrets for one URL or server is used.
	byName := func(a, b corev1.Secret) int { return cmp.Compare(a.Name, b.Name) }
	for _, secret := range slices.SortedFunc(slices.Values(secrets), byName) {
		s.addSecret(&secret)
	}
	s.clusterIndex = s.indexClusters()
	return s
}

func (s *Settings) addConfigMap(configMap *corev1.ConfigMap) {
	switch configMap.Name {
	case configName:
		s.Config = readConfig(configMap.Data)
		s.Config.Version = fmt.Sprintf("%.16x", sha256.Sum256(fmt.Appendf(nil, "%q", configMap.Data)))
	case ParamsName:
		s.Params = ReadParams(configMap.Data)
	case gpgKeysName:
		s.Keyring = newKeyring(configMap.Data)
	case NotificationsConfigMap:
		s.Notifications.Data = configMap.Data
	case tlsCertsName:
		s.tlsCerts = configMap.Data
	case knownHostsName:
		s.knownHosts = configMap.Data["ssh_known_hosts"]
	}
}

func (s *Settings) addSecret(secret *corev1.Secret) {
	data := secretData(SecretData(secret))
	switch secret.Labels[v1alpha1.LabelSecretType] {
	case "repository":
		s.repositories = append(s.repositories, readRepository(secret.Name, data))
	case "repo-creds":
		s.templates = append(s.templates, readRepository(secret.Name, data))
	case "cluster":
		s.clusters = append(s.clusters, readCluster(secret, data))
	}
	if project := secret.Labels[v1alpha1.LabelSOPSProject]; project != "" {
		s.addDecryptionKeys(secret.Name, project, data)
	}
	if secret.Name == NotificationsSecret {
		s.Notifications.Secrets = data
	}
	if secret.Name == secretName || isPartOfArgoCD(secret) {
		s.partOfArgoCD[secret.Name] = data
	}
}

// IsSetting reports whether New may have a use for a ConfigMap or a Secret.
func IsSetting(object metav1.Object) bool {
	if _, isSecret := object.(*corev1.Secret); isSecret {
		labels := object.GetLabels()
		isLabelled := labels[v1alpha1.LabelSecretType] != "" || labels[v1alpha1.LabelSOPSProject] != ""
		return object.GetName() == secretName || object.GetName() == NotificationsSecret ||
			isLabelled || isPartOfArgoCD(object)
	}
	return slices.Contains([]string{configName, ParamsName, tlsCertsName, knownHostsName, gpgKeysName, NotificationsConfigMap}, object.GetName())
}

func isPartOfArgoCD(object metav1.Object) bool {
	return object.GetLabels()["app.kubernetes.io/part-of"] == "argocd"
}

// TLSCertificates is the PEM of the private authorities trusted for a host name.
func (s *Settings) TLSCertificates(hostname string) string { return s.tlsCerts[hostname] }

// KnownHosts is the trusted SSH host keys, in OpenSSH's format.
func (s *Settings) KnownHosts() string { return s.knownHosts }

func splitList(text string) []string {
	var items []string
	for item := range strings.SplitSeq(text, ",") {
		item = strings.TrimSpace(item)
		if item != "" {
			items = append(items, item)
		}
	}
	return items
}

// RoleName is the name of the Role and the RoleBinding that the controller gives itself in each served namespace.
func RoleName(controlPlane string) string { return "flotilla-" + controlPlane }
