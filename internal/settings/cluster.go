package settings

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

// ErrUnknownCluster marks a destination that no Secret registers.
var ErrUnknownCluster = errors.New("is not registered")

// Cluster is a place to deploy to. Its Config holds secrets: never print it.
type Cluster struct {
	// Secret names the Secret that it came from. It is empty for the built-in local cluster.
	Secret              string
	Name                string
	Server              string
	Project             string
	Labels, Annotations map[string]string
	// Namespaces, if any, are the only ones that may be managed.
	Namespaces []string
	// ClusterResources permits cluster-scoped objects although Namespaces is set.
	ClusterResources bool
	Config           ClusterConfig
	// Err says why the Secret cannot be used to connect.
	Err error
}

// ClusterConfig is the config key of a cluster Secret.
type ClusterConfig struct {
	Username           string      `json:"username"`
	Password           string      `json:"password"`
	BearerToken        string      `json:"bearerToken"`
	ProxyURL           string      `json:"proxyUrl"`
	DisableCompression bool        `json:"disableCompression"`
	TLS                TLSConfig   `json:"tlsClientConfig"`
	AWS                *AWSConfig  `json:"awsAuthConfig"`
	Exec               *ExecConfig `json:"execProviderConfig"`
}

// TLSConfig is a cluster's trust and client certificate.
type TLSConfig struct {
	Insecure   bool   `json:"insecure"`
	ServerName string `json:"serverName"`
	CAData     []byte `json:"caData"`
	CertData   []byte `json:"certData"`
	KeyData    []byte `json:"keyData"`
}

// AWSConfig is an EKS identity.
type AWSConfig struct {
	ClusterName string `json:"clusterName"`
	RoleARN     string `json:"roleARN"`
	Profile     string `json:"profile"`
}

// ExecConfig is a credential plugin.
type ExecConfig struct {
	Command            string            `json:"command"`
	Args               []string          `json:"args"`
	Env                map[string]string `json:"env"`
	APIVersion         string            `json:"apiVersion"`
	InstallHint        string            `json:"installHint"`
	ProvideClusterInfo bool              `json:"provideClusterInfo"`
	Config             json.RawMessage   `json:"config"`
}

func readCluster(secret *corev1.Secret, data secretData) Cluster {
	var problems []error
	cluster := Cluster{
		Secret: secret.Name, Name: data.word("name"), Server: strings.TrimRight(data.word("server"), "/"),
		Project: data.word("project"), Labels: secret.Labels, Annotations: secret.Annotations,
		Namespaces:       splitList(data["namespaces"]),
		ClusterResources: parseKey(data, "clusterResources", "true or false", strconv.ParseBool, &problems),
	}
	if cluster.Server == "" {
		problems = append(problems, errors.New("key server is missing"))
	}
	// The decoder's own error may quote the credentials.
	if text := data.word("config"); text != "" && json.Unmarshal([]byte(text), &cluster.Config) != nil {
		problems = append(problems, errors.New("key config must be a JSON object, with certificates in base64"))
	}
	if len(problems) > 0 {
		cluster.Err = fmt.Errorf("cluster Secret %q: %w", secret.Name, errors.Join(problems...))
	}
	return cluster
}

// Clusters lists the clusters by the names of their Secrets. The built-in
// local cluster comes last, unless a Secret or argocd-cm takes its place.
func (s *Settings) Clusters() []Cluster {
	isLocal := func(c Cluster) bool { return c.Server == v1alpha1.InClusterServer }
	clusters := slices.Clone(s.clusters)
	if !s.Config.InClusterEnabled {
		return slices.DeleteFunc(clusters, isLocal)
	}
	if slices.ContainsFunc(clusters, isLocal) {
		return clusters
	}
	return append(clusters, Cluster{Name: v1alpha1.InClusterName, Server: v1alpha1.InClusterServer})
}

// Cluster resolves a destination to exactly one cluster.
func (s *Settings) Cluster(destination v1alpha1.ApplicationDestination) (Cluster, error) {
	server, name := strings.TrimRight(destination.Server, "/"), destination.Name
	if (server == "") == (name == "") {
		return Cluster{}, errors.New("spec.destination needs exactly one of server and name")
	}
	var found []Cluster
	for _, cluster := range s.Clusters() {
		if server != "" && cluster.Server == server {
			return cluster, nil
		}
		if name != "" && cluster.Name == name {
			found = append(found, cluster)
		}
	}
	if len(found) == 0 {
		return Cluster{}, fmt.Errorf("cluster %q %w: add a Secret labelled %s=cluster in namespace %s, or correct spec.destination",
			server+name, ErrUnknownCluster, v1alpha1.LabelSecretType, s.Namespace)
	}
	for _, other := range found[1:] {
		if other.Server != found[0].Server {
			return Cluster{}, fmt.Errorf("cluster name %q is given by both Secret %q and Secret %q: rename one, or use spec.destination.server",
				name, found[0].Secret, other.Secret)
		}
	}
	return found[0], nil
}

// ManagesClusterScope reports whether cluster-scoped objects may be managed.
func (c *Cluster) ManagesClusterScope() bool { return len(c.Namespaces) == 0 || c.ClusterResources }
