package v1alpha1

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// ApplicationStatus is what the controller last saw and did.
type ApplicationStatus struct {
	Sync           SyncStatus             `json:"sync,omitempty,omitzero"`
	Health         AppHealthStatus        `json:"health,omitempty,omitzero"`
	Resources      []ResourceStatus       `json:"resources,omitempty"`
	Conditions     []ApplicationCondition `json:"conditions,omitempty"`
	OperationState *OperationState        `json:"operationState,omitempty"`
	History        []RevisionHistory      `json:"history,omitempty"`
	// ReconciledAt is when the status last changed, or a refresh ended.
	ReconciledAt *metav1.Time `json:"reconciledAt,omitempty"`
	// ObservedAt is obsolete.
	ObservedAt           *metav1.Time       `json:"observedAt,omitempty"`
	SourceType           SourceType         `json:"sourceType,omitempty"`
	SourceTypes          []SourceType       `json:"sourceTypes,omitempty"`
	Summary              ApplicationSummary `json:"summary,omitempty,omitzero"`
	ControllerNamespace  string             `json:"controllerNamespace,omitempty"`
	ResourceHealthSource string             `json:"resourceHealthSource,omitempty"`
	// SourceHydrator is kept as Argo CD wrote it.
	// +kubebuilder:pruning:PreserveUnknownFields
	SourceHydrator *runtime.RawExtension `json:"sourceHydrator,omitempty"`
}

// SyncStatusCode says whether the cluster matches the sources.
type SyncStatusCode string

// The sync statuses.
const (
	SyncStatusSynced    SyncStatusCode = "Synced"
	SyncStatusOutOfSync SyncStatusCode = "OutOfSync"
	SyncStatusUnknown   SyncStatusCode = "Unknown"
)

// SyncStatus is the result of the last comparison.
type SyncStatus struct {
	Status SyncStatusCode `json:"status"`
	// Revision is the revision at which the app last changed, or was refreshed or synced.
	Revision   string     `json:"revision,omitempty"`
	Revisions  []string   `json:"revisions,omitempty"`
	ComparedTo ComparedTo `json:"comparedTo,omitempty,omitzero"`
}

// ComparedTo is the part of the spec that the last comparison used.
type ComparedTo struct {
	Source            *ApplicationSource          `json:"source,omitempty"`
	Sources           []ApplicationSource         `json:"sources,omitempty"`
	Destination       ApplicationDestination      `json:"destination"`
	IgnoreDifferences []ResourceIgnoreDifferences `json:"ignoreDifferences,omitempty"`
}

// HealthStatusCode says whether something works.
type HealthStatusCode string

// The health statuses, best first.
const (
	HealthHealthy     HealthStatusCode = "Healthy"
	HealthSuspended   HealthStatusCode = "Suspended"
	HealthProgressing HealthStatusCode = "Progressing"
	HealthMissing     HealthStatusCode = "Missing"
	HealthDegraded    HealthStatusCode = "Degraded"
	HealthUnknown     HealthStatusCode = "Unknown"
)

// HealthStatus is a health status and its reason.
type HealthStatus struct {
	Status  HealthStatusCode `json:"status,omitempty"`
	Message string           `json:"message,omitempty"`
}

// AppHealthStatus is the worst health among an Application's objects.
type AppHealthStatus struct {
	Status             HealthStatusCode `json:"status,omitempty"`
	Message            string           `json:"message,omitempty"`
	LastTransitionTime *metav1.Time     `json:"lastTransitionTime,omitempty"`
}

// ResourceStatus is the state of one object.
type ResourceStatus struct {
	Group                        string         `json:"group,omitempty"`
	Version                      string         `json:"version,omitempty"`
	Kind                         string         `json:"kind,omitempty"`
	Namespace                    string         `json:"namespace,omitempty"`
	Name                         string         `json:"name,omitempty"`
	Status                       SyncStatusCode `json:"status,omitempty"`
	Health                       *HealthStatus  `json:"health,omitempty"`
	Hook                         bool           `json:"hook,omitempty"`
	SyncWave                     int64          `json:"syncWave,omitempty"`
	RequiresPruning              bool           `json:"requiresPruning,omitempty"`
	RequiresDeletionConfirmation bool           `json:"requiresDeletionConfirmation,omitempty"`
}

// ApplicationCondition is an error or a warning that holds now.
type ApplicationCondition struct {
	Type               string       `json:"type"`
	Message            string       `json:"message"`
	LastTransitionTime *metav1.Time `json:"lastTransitionTime,omitempty"`
}

// IsError tells a failure from a warning or a note.
func (c ApplicationCondition) IsError() bool { return strings.HasSuffix(c.Type, "Error") }

// RevisionHistory records one successful, whole sync.
type RevisionHistory struct {
	ID              int64               `json:"id"`
	Revision        string              `json:"revision,omitempty"`
	Revisions       []string            `json:"revisions,omitempty"`
	Source          *ApplicationSource  `json:"source,omitempty"`
	Sources         []ApplicationSource `json:"sources,omitempty"`
	DeployStartedAt *metav1.Time        `json:"deployStartedAt,omitempty"`
	DeployedAt      metav1.Time         `json:"deployedAt"`
	InitiatedBy     OperationInitiator  `json:"initiatedBy,omitempty,omitzero"`
}

// ApplicationSummary lists what an Application runs.
type ApplicationSummary struct {
	Images       []string `json:"images,omitempty"`
	ExternalURLs []string `json:"externalURLs,omitempty"`
	IsAppOfApps  bool     `json:"isAppOfApps,omitempty"`
}
