package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Operation is a request to sync.
type Operation struct {
	Sync        *SyncOperation     `json:"sync,omitempty"`
	InitiatedBy OperationInitiator `json:"initiatedBy,omitempty,omitzero"`
	Info        []Info             `json:"info,omitempty"`
	Retry       RetryStrategy      `json:"retry,omitempty,omitzero"`
}

// OperationInitiator says who asked.
type OperationInitiator struct {
	Username  string `json:"username,omitempty"`
	Automated bool   `json:"automated,omitempty"`
}

// SyncOperation says what to sync. It inherits no option from the spec.
type SyncOperation struct {
	Revision     string              `json:"revision,omitempty"`
	Revisions    []string            `json:"revisions,omitempty"`
	Source       *ApplicationSource  `json:"source,omitempty"`
	Sources      []ApplicationSource `json:"sources,omitempty"`
	Prune        bool                `json:"prune,omitempty"`
	DryRun       bool                `json:"dryRun,omitempty"`
	SyncOptions  []string            `json:"syncOptions,omitempty"`
	SyncStrategy *SyncStrategy       `json:"syncStrategy,omitempty"`
	// Resources limits the sync to these objects, and skips hooks.
	Resources []SyncOperationResource `json:"resources,omitempty"`
	// Manifests are synced in place of the sources.
	Manifests             []string `json:"manifests,omitempty"`
	AutoHealAttemptsCount int64    `json:"autoHealAttemptsCount,omitempty"`
}

// SyncStrategy is apply, which skips hooks, or hook, the default.
type SyncStrategy struct {
	Apply *SyncStrategyOptions `json:"apply,omitempty"`
	Hook  *SyncStrategyOptions `json:"hook,omitempty"`
}

// SyncStrategyOptions are the options of either strategy.
type SyncStrategyOptions struct {
	// Force recreates an object that cannot be updated in place.
	Force bool `json:"force,omitempty"`
}

// SyncOperationResource names one object of a partial sync.
type SyncOperationResource struct {
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Name      string `json:"name"`
	Namespace string `json:"namespace,omitempty"`
}

// OperationPhase is how far an operation or a hook has come.
type OperationPhase string

// The phases. Setting OperationTerminating aborts a running operation.
const (
	OperationRunning     OperationPhase = "Running"
	OperationTerminating OperationPhase = "Terminating"
	OperationSucceeded   OperationPhase = "Succeeded"
	OperationFailed      OperationPhase = "Failed"
	OperationError       OperationPhase = "Error"
)

// Completed reports whether the phase is final.
func (p OperationPhase) Completed() bool {
	return p == OperationSucceeded || p == OperationFailed || p == OperationError
}

// OperationState is the progress of the running or last operation.
type OperationState struct {
	Operation  Operation            `json:"operation"`
	Phase      OperationPhase       `json:"phase"`
	Message    string               `json:"message,omitempty"`
	StartedAt  metav1.Time          `json:"startedAt"`
	FinishedAt *metav1.Time         `json:"finishedAt,omitempty"`
	RetryCount int64                `json:"retryCount,omitempty"`
	SyncResult *SyncOperationResult `json:"syncResult,omitempty"`
}

// SyncOperationResult is what an operation synced.
type SyncOperationResult struct {
	Revision                 string                    `json:"revision"`
	Revisions                []string                  `json:"revisions,omitempty"`
	Source                   *ApplicationSource        `json:"source,omitempty"`
	Sources                  []ApplicationSource       `json:"sources,omitempty"`
	ManagedNamespaceMetadata *ManagedNamespaceMetadata `json:"managedNamespaceMetadata,omitempty"`
	Resources                []ResourceResult          `json:"resources,omitempty"`
}

// ResultCode is what an operation did to one object.
type ResultCode string

// The result codes.
const (
	ResultSynced       ResultCode = "Synced"
	ResultSyncFailed   ResultCode = "SyncFailed"
	ResultPruned       ResultCode = "Pruned"
	ResultPruneSkipped ResultCode = "PruneSkipped"
)

// SyncPhase is a part of a sync, or the moment at which a hook runs.
type SyncPhase string

// The sync phases.
const (
	PhasePreSync    SyncPhase = "PreSync"
	PhaseSync       SyncPhase = "Sync"
	PhasePostSync   SyncPhase = "PostSync"
	PhaseSyncFail   SyncPhase = "SyncFail"
	PhasePreDelete  SyncPhase = "PreDelete"
	PhasePostDelete SyncPhase = "PostDelete"
)

// ResourceResult is the outcome for one object or hook.
type ResourceResult struct {
	Group     string         `json:"group"`
	Version   string         `json:"version"`
	Kind      string         `json:"kind"`
	Namespace string         `json:"namespace"`
	Name      string         `json:"name"`
	Status    ResultCode     `json:"status,omitempty"`
	Message   string         `json:"message,omitempty"`
	HookType  SyncPhase      `json:"hookType,omitempty"`
	HookPhase OperationPhase `json:"hookPhase,omitempty"`
	SyncPhase SyncPhase      `json:"syncPhase,omitempty"`
	Images    []string       `json:"images,omitempty"`
}
