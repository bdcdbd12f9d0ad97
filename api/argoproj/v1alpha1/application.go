package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Application deploys what its sources render to into one cluster.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=app;apps
// +kubebuilder:printcolumn:name="Sync Status",type=string,JSONPath=`.status.sync.status`
// +kubebuilder:printcolumn:name="Health Status",type=string,JSONPath=`.status.health.status`
// +kubebuilder:printcolumn:name="Revision",type=string,JSONPath=`.status.sync.revision`,priority=10
// +kubebuilder:printcolumn:name="Project",type=string,JSONPath=`.spec.project`,priority=10
// +kubebuilder:printcolumn:name="Problem",type=string,JSONPath=`.status.conditions[0].message`,priority=10
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type Application struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec ApplicationSpec `json:"spec"`
	// Operation asks for a sync. The controller removes it when the sync ends.
	Operation *Operation        `json:"operation,omitempty"`
	Status    ApplicationStatus `json:"status,omitempty,omitzero"`
}

// ApplicationList is a list of Applications.
//
// +kubebuilder:object:root=true
type ApplicationList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Application `json:"items"`
}

// ApplicationSpec says what to deploy, where, and when.
type ApplicationSpec struct {
	// Project is the AppProject whose rules apply. Empty means "default".
	// +optional
	Project     string                 `json:"project"`
	Destination ApplicationDestination `json:"destination"`
	Source      *ApplicationSource     `json:"source,omitempty"`
	// Sources are rendered in order, and take the place of source.
	Sources           []ApplicationSource         `json:"sources,omitempty"`
	SourceHydrator    *SourceHydrator             `json:"sourceHydrator,omitempty"`
	SyncPolicy        *SyncPolicy                 `json:"syncPolicy,omitempty"`
	IgnoreDifferences []ResourceIgnoreDifferences `json:"ignoreDifferences,omitempty"`
	Info              []Info                      `json:"info,omitempty"`
	// RevisionHistoryLimit is the number of history entries kept, 10 by default.
	RevisionHistoryLimit *int64 `json:"revisionHistoryLimit,omitempty"`
}

// ApplicationDestination is a cluster, by server or by name, and a namespace.
type ApplicationDestination struct {
	Server string `json:"server,omitempty"`
	Name   string `json:"name,omitempty"`
	// Namespace is given to namespaced objects that have none.
	Namespace string `json:"namespace,omitempty"`
}

// SyncPolicy says when and how an Application is synced.
type SyncPolicy struct {
	Automated *SyncPolicyAutomated `json:"automated,omitempty"`
	// SyncOptions are Key=value pairs, such as CreateNamespace=true.
	SyncOptions              []string                  `json:"syncOptions,omitempty"`
	Retry                    *RetryStrategy            `json:"retry,omitempty"`
	ManagedNamespaceMetadata *ManagedNamespaceMetadata `json:"managedNamespaceMetadata,omitempty"`
}

// SyncPolicyAutomated syncs an Application whenever its sources change.
type SyncPolicyAutomated struct {
	// Enabled turns automated syncs off when it is false.
	Enabled *bool `json:"enabled,omitempty"`
	// Prune deletes objects that have left the sources.
	Prune bool `json:"prune,omitempty"`
	// SelfHeal undoes edits made in the cluster.
	SelfHeal bool `json:"selfHeal,omitempty"`
	// AllowEmpty permits a sync that prunes every object.
	AllowEmpty bool `json:"allowEmpty,omitempty"`
}

// RetryStrategy says how a failed sync is tried again.
type RetryStrategy struct {
	// Limit is the number of retries. A negative number means no limit.
	Limit int64 `json:"limit,omitempty"`
	// Refresh makes each retry use the newest revision.
	Refresh bool     `json:"refresh,omitempty"`
	Backoff *Backoff `json:"backoff,omitempty"`
}

// Backoff spaces retries out. A duration without a unit is in seconds.
type Backoff struct {
	Duration    string `json:"duration,omitempty"`
	Factor      *int64 `json:"factor,omitempty"`
	MaxDuration string `json:"maxDuration,omitempty"`
}

// ManagedNamespaceMetadata is put on the namespace that CreateNamespace makes.
type ManagedNamespaceMetadata struct {
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
}

// ResourceIgnoreDifferences names fields that do not make an object OutOfSync.
type ResourceIgnoreDifferences struct {
	Group                 string   `json:"group,omitempty"`
	Kind                  string   `json:"kind"`
	Name                  string   `json:"name,omitempty"`
	Namespace             string   `json:"namespace,omitempty"`
	JSONPointers          []string `json:"jsonPointers,omitempty"`
	JQPathExpressions     []string `json:"jqPathExpressions,omitempty"`
	ManagedFieldsManagers []string `json:"managedFieldsManagers,omitempty"`
}

// Info is a note for people.
type Info struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// ProjectName is the project, with the default filled in.
func (s *ApplicationSpec) ProjectName() string {
	if s.Project == "" {
		return DefaultProject
	}
	return s.Project
}

// HasMultipleSources reports whether the plural fields of the status apply.
func (s *ApplicationSpec) HasMultipleSources() bool {
	return s.SourceHydrator == nil && len(s.Sources) > 0
}

// AllSources is sources if there are any, and otherwise source.
func (s *ApplicationSpec) AllSources() []ApplicationSource {
	return SourceList(s.Source, s.Sources)
}

// Automated is the automated policy, or nil if it is absent or turned off.
func (s *ApplicationSpec) Automated() *SyncPolicyAutomated {
	if s.SyncPolicy == nil {
		return nil
	}
	automated := s.SyncPolicy.Automated
	if automated == nil || (automated.Enabled != nil && !*automated.Enabled) {
		return nil
	}
	return automated
}

// InstanceName is the name that marks the Application's objects. Neither a
// namespace nor a name can hold an underscore, so it is unambiguous.
func (a *Application) InstanceName(controlPlane string) string {
	if a.Namespace == "" || a.Namespace == controlPlane {
		return a.Name
	}
	return a.Namespace + "_" + a.Name
}

// OnlyLendsFiles is true of a source that renders nothing itself. The app's other sources read its files as $ref.
func (s *ApplicationSource) OnlyLendsFiles() bool { return s.Path == "" && s.Chart == "" }
