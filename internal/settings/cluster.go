package settings

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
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
	r := &secretReader{data: data}
	cluster := Cluster{
		Secret:           secret.Name,
		Name:             data.word("name"),
		Server:           strings.TrimRight(data.word("server"), "/"),
		Project:          data.word("project"),
		Labels:           secret.Labels,
		Annotations:      secret.Annotations,
		Namespaces:       splitList(data["namespaces"]),
		ClusterResources: r.boolean("clusterResources"),
	}
	if cluster.Server == "" {
		r.fail("server", "is missing")
	}
	if config := data.word("config"); config != "" {
		// The decoder's own error may quote the credentials.
		if err := json.Unmarshal([]byte(config), &cluster.Config); err != nil {
			r.fail("config", "must be a JSON object, with certificates in base64")
		}
	}

	if err := errors.Join(r.problems...); err != nil {
		cluster.Err = fmt.Errorf("cluster Secret %q: %w", secret.Name, err)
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
	server := strings.TrimRight(destination.Server, "/")
	switch {
	case server != "" && destination.Name == "":
		return s.clusterAt(server)
	case server == "" && destination.Name != "":
		return s.clusterNamed(destination.Name)
	}
	return Cluster{}, errors.New("spec.destination needs exactly one of server and name")
}

// clusterIndex holds the clusters in the order of Clusters. Each reconcile looks one up several times.
type clusterIndex struct{ byServer, byName map[string][]Cluster }

func (s *Settings) indexClusters() clusterIndex {
	index := clusterIndex{byServer: map[string][]Cluster{}, byName: map[string][]Cluster{}}
	for _, cluster := range s.Clusters() {
		index.byServer[cluster.Server] = append(index.byServer[cluster.Server], cluster)
		index.byName[cluster.Name] = append(index.byName[cluster.Name], cluster)
	}
	return index
}

func (s *Settings) clusterAt(server string) (Cluster, error) {
	found := s.clusterIndex.byServer[server]
	if len(found) == 0 {
		return Cluster{}, s.unknownCluster(server)
	}
	return found[0], nil
}

func (s *Settings) clusterNamed(name string) (Cluster, error) {
	named := s.clusterIndex.byName[name]
	if len(named) == 0 {
		return Cluster{}, s.unknownCluster(name)
	}
	first := named[0]
	for _, other := range named[1:] {
		if other.Server != first.Server {
			return Cluster{}, fmt.Errorf("cluster name %q is given by both Secret %q and Secret %q: "+
				"rename one, or use spec.destination.server", name, first.Secret, other.Secret)
		}
	}
	return first, nil
}

func (s *Settings) unknownCluster(serverOrName string) error {
	return fmt.Errorf("cluster %q %w: add a Secret labelled %s=cluster in namespace %s, or correct spec.destination",
		serverOrName, ErrUnknownCluster, v1alpha1.LabelSecretType, s.Namespace)
}

// ManagesClusterScope reports whether cluster-scoped objects may be managed.
func (c *Cluster) ManagesClusterScope() bool { return len(c.Namespaces) == 0 || c.ClusterResources }
