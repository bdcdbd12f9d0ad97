package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// AppProject limits what its Applications may deploy, from where, and to where.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=appproj;appprojs
// +kubebuilder:printcolumn:name="Description",type=string,JSONPath=`.spec.description`
// +kubebuilder:printcolumn:name="Repositories",type=string,JSONPath=`.spec.sourceRepos`,priority=10
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type AppProject struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   AppProjectSpec   `json:"spec"`
	Status AppProjectStatus `json:"status,omitempty,omitzero"`
}

// AppProjectList is a list of AppProjects.
//
// +kubebuilder:object:root=true
type AppProjectList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []AppProject `json:"items"`
}

// AppProjectSpec holds a project's rules.
type AppProjectSpec struct {
	Description string `json:"description,omitempty"`
	// SourceRepos are globs of the permitted repositories. None permits nothing.
	SourceRepos []string `json:"sourceRepos,omitempty"`
	// Destinations are globs of the permitted clusters and namespaces. None permits nothing.
	Destinations                    []ApplicationDestination `json:"destinations,omitempty"`
	PermitOnlyProjectScopedClusters bool                     `json:"permitOnlyProjectScopedClusters,omitempty"`

	// ClusterResourceWhitelist lists the permitted cluster-scoped objects. None permits nothing.
	ClusterResourceWhitelist []ClusterResourceRule `json:"clusterResourceWhitelist,omitempty"`
	ClusterResourceBlacklist []ClusterResourceRule `json:"clusterResourceBlacklist,omitempty"`
	// NamespaceResourceWhitelist permits every kind when absent, and none when empty.
	// +optional
	NamespaceResourceWhitelist []metav1.GroupKind `json:"namespaceResourceWhitelist,omitzero"`
	NamespaceResourceBlacklist []metav1.GroupKind `json:"namespaceResourceBlacklist,omitempty"`

	// SourceNamespaces are where, besides the control plane, the project's Applications may live.
	SourceNamespaces           []string                    `json:"sourceNamespaces,omitempty"`
	SyncWindows                []SyncWindow                `json:"syncWindows,omitempty"`
	SignatureKeys              []SignatureKey              `json:"signatureKeys,omitempty"`
	SourceIntegrity            *SourceIntegrity            `json:"sourceIntegrity,omitempty"`
	OrphanedResources          *OrphanedResources          `json:"orphanedResources,omitempty"`
	DestinationServiceAccounts []DestinationServiceAccount `json:"destinationServiceAccounts,omitempty"`
	// Roles govern Argo CD's API server alone. Flotilla uses Kubernetes RBAC.
	Roles []ProjectRole `json:"roles,omitempty"`
}

// ClusterResourceRule matches cluster-scoped objects. An empty name matches any.
type ClusterResourceRule struct {
	Group string `json:"group"`
	Kind  string `json:"kind"`
	Name  string `json:"name,omitempty"`
}

// SyncWindow allows or denies syncs on a schedule.
type SyncWindow struct {
	Kind         string   `json:"kind,omitempty"`
	Schedule     string   `json:"schedule,omitempty"`
	Duration     string   `json:"duration,omitempty"`
	TimeZone     string   `json:"timeZone,omitempty"`
	Applications []string `json:"applications,omitempty"`
	Namespaces   []string `json:"namespaces,omitempty"`
	Clusters     []string `json:"clusters,omitempty"`
	AndOperator  bool     `json:"andOperator,omitempty"`
	ManualSync   bool     `json:"manualSync,omitempty"`
	SyncOverrun  bool     `json:"syncOverrun,omitempty"`
	Description  string   `json:"description,omitempty"`
}

// SignatureKey is a GnuPG key that may sign the target commit.
type SignatureKey struct {
	KeyID string `json:"keyID"`
}

// SourceIntegrity asks for sources to be verified.
type SourceIntegrity struct {
	Git *GitIntegrity `json:"git,omitempty"`
}

// GitIntegrity holds the policies for git repositories.
type GitIntegrity struct {
	Policies []GitIntegrityPolicy `json:"policies,omitempty"`
}

// GitIntegrityPolicy is the check for some repositories.
type GitIntegrityPolicy struct {
	Repos []GitIntegrityRepo `json:"repos,omitempty"`
	GPG   *GPGPolicy         `json:"gpg,omitempty"`
}

// GitIntegrityRepo is a glob of repository URLs.
type GitIntegrityRepo struct {
	URL string `json:"url"`
}

// GPGPolicy says which commits must be signed (none, head or strict), and by whom.
type GPGPolicy struct {
	Mode string   `json:"mode,omitempty"`
	Keys []string `json:"keys,omitempty"`
}

// OrphanedResources asks for a report of objects that no Application owns.
type OrphanedResources struct {
	Warn   *bool                 `json:"warn,omitempty"`
	Ignore []OrphanedResourceKey `json:"ignore,omitempty"`
}

// OrphanedResourceKey matches objects to leave out of that report.
type OrphanedResourceKey struct {
	Group string `json:"group,omitempty"`
	Kind  string `json:"kind,omitempty"`
	Name  string `json:"name,omitempty"`
}

// DestinationServiceAccount is the identity to sync a destination with.
type DestinationServiceAccount struct {
	Server                string `json:"server"`
	Namespace             string `json:"namespace,omitempty"`
	DefaultServiceAccount string `json:"defaultServiceAccount"`
}

// ProjectRole is a role of Argo CD's API server.
type ProjectRole struct {
	Name        string     `json:"name"`
	Description string     `json:"description,omitempty"`
	Policies    []string   `json:"policies,omitempty"`
	Groups      []string   `json:"groups,omitempty"`
	JWTTokens   []JWTToken `json:"jwtTokens,omitempty"`
}

// JWTToken records a token that was issued for a role.
type JWTToken struct {
	IssuedAt  int64  `json:"iat"`
	ExpiresAt int64  `json:"exp,omitempty"`
	ID        string `json:"id,omitempty"`
}

// AppProjectStatus is kept as Argo CD wrote it.
type AppProjectStatus struct {
	JWTTokensByRole map[string]JWTTokens `json:"jwtTokensByRole,omitempty"`
}

// JWTTokens are the tokens of one role.
type JWTTokens struct {
	Items []JWTToken `json:"items,omitempty"`
}
