package v1alpha1

// Well-known values.
const (
	// DefaultProject is the project of an Application that names none.
	DefaultProject = "default"
	// InClusterServer is the address that stands for the controller's own cluster.
	InClusterServer = "https://kubernetes.default.svc"
	// InClusterName is that cluster's name, unless a Secret gives another.
	InClusterName = "in-cluster"
)

// Annotations on Applications and ApplicationSets.
const (
	AnnotationRefresh          = "argocd.argoproj.io/refresh"
	AnnotationSetRefresh       = "argocd.argoproj.io/application-set-refresh"
	AnnotationHydrate          = "argocd.argoproj.io/hydrate"
	AnnotationSkipReconcile    = "argocd.argoproj.io/skip-reconcile"
	AnnotationDeletionApproved = "argocd.argoproj.io/deletion-approved"
	AnnotationMigrationManager = "argocd.argoproj.io/client-side-apply-migration-manager"
	AnnotationGeneratePaths    = "argocd.argoproj.io/manifest-generate-paths"
	AnnotationNotified         = "notified.notifications.argoproj.io"

	AnnotationMaxDeletions      = "flotilla.dev/max-deletions"
	AnnotationApproveDeletion   = "flotilla.dev/approve-deletion"
	AnnotationTemplateNamespace = "flotilla.dev/template-namespace"
	AnnotationDependsOn         = "flotilla.dev/depends-on"
	AnnotationPaused            = "flotilla.dev/paused"
	AnnotationInputs            = "flotilla.dev/inputs"
	AnnotationBroken            = "flotilla.dev/broken"
	// AnnotationMemo lets a new process see that an app is at rest, without rendering it.
	AnnotationMemo = "flotilla.dev/memo"
	// AnnotationReport holds, as JSON, what other replicas need to know about an app, and its status does not say.
	AnnotationReport = "flotilla.dev/report"
	// AnnotationListedAt is written to one app of a large fleet as a process starts. Only the write matters, and nothing reads the value.
	AnnotationListedAt = "flotilla.dev/listed-at"
	// AnnotationSkipPlugins keeps plugins from the sources that have no plugin block, even if one rendered them last.
	AnnotationSkipPlugins = "flotilla.dev/skip-plugins"
	// AnnotationSkipDecryption has an app's SOPS files applied as they are.
	AnnotationSkipDecryption = "flotilla.dev/skip-decryption"
	// AnnotationPin holds a Pin.
	AnnotationPin = "flotilla.dev/pin"
	// AnnotationOutbox holds, as JSON, the notifications that are yet to be delivered.
	AnnotationOutbox = "flotilla.dev/outbox"
	// AnnotationCommitStatus, on a set or a source, asks for a status on each commit that touches its apps.
	AnnotationCommitStatus = "flotilla.dev/commit-status"
	// AnnotationOpenStatuses holds, as JSON, the commit statuses that may yet change.
	AnnotationOpenStatuses = "flotilla.dev/open-statuses"
	// AnnotationAncestry holds an Ancestry.
	AnnotationAncestry = "flotilla.dev/ancestry"
	// AnnotationHeldDeletion holds, as JSON, the mass deletion that waits for approval.
	AnnotationHeldDeletion = "flotilla.dev/held-deletion"
	// AnnotationAwaitsParent names, as Kind/name, the parent of a child that was restored from a backup before that parent was.
	AnnotationAwaitsParent = "flotilla.dev/awaits-parent"
	// AnnotationConfinedTo is put on all that descends from a confined project, and names that project.
	AnnotationConfinedTo = "flotilla.dev/confined-to"
)

// Annotations on AppProjects.
const (
	AnnotationParent  = "flotilla.dev/parent"
	AnnotationConfine = "flotilla.dev/confine"
	// AnnotationFreeze holds a Freeze.
	AnnotationFreeze = "flotilla.dev/freeze"
	// AnnotationSource names the AppsSource that made the project for one of its environments.
	AnnotationSource = "flotilla.dev/source"
)

// Entries in the info of an operation.
const (
	// InfoPin asks that the app be pinned to what the operation deploys. Its value is the reason.
	InfoPin = "Pin"
	// InfoRollback holds the ID of the history's entry that a rollback goes back to.
	InfoRollback = "Rollback to"
	// InfoOverrulesFreeze lets a person's sync go ahead under a freeze.
	InfoOverrulesFreeze = "Overrules freeze"
	// InfoRefused is in the recorded state of an operation that a freeze or a window kept from starting.
	InfoRefused = "flotilla.dev/refused"
)

// Annotations on deployed objects.
const (
	AnnotationTrackingID        = "argocd.argoproj.io/tracking-id"
	AnnotationInstallationID    = "argocd.argoproj.io/installation-id"
	AnnotationSyncOptions       = "argocd.argoproj.io/sync-options"
	AnnotationCompareOptions    = "argocd.argoproj.io/compare-options"
	AnnotationSyncWave          = "argocd.argoproj.io/sync-wave"
	AnnotationHook              = "argocd.argoproj.io/hook"
	AnnotationHookDeletePolicy  = "argocd.argoproj.io/hook-delete-policy"
	AnnotationIgnoreHealthCheck = "argocd.argoproj.io/ignore-healthcheck"

	// AnnotationHookRun names the attempt that created a hook, so that a
	// restarted controller recognises it and does not run it again.
	AnnotationHookRun = "flotilla.dev/hook-run"
	// AnnotationAppliedFields names the fields that git declared when the object was last written.
	AnnotationAppliedFields = "flotilla.dev/applied-fields"
)

// LabelSecretType marks a Secret as a repository, credential template or cluster.
const LabelSecretType = "argocd.argoproj.io/secret-type" //nolint:gosec // A label's name.

// LabelSOPSProject marks a Secret as holding SOPS keys, and names the project that they belong to.
const LabelSOPSProject = "flotilla.dev/sops-project"

// LabelParentUID names the parent of a child in another namespace, where an owner reference cannot reach.
const LabelParentUID = "flotilla.dev/parent-uid"

// Labels on namespaces. Both hold the name of a control plane.
const (
	LabelServedBy  = "argocd.argoproj.io/managed-by-cluster-argocd"
	LabelManagedBy = "argocd.argoproj.io/managed-by"
)

// Finalizers.
const (
	FinalizerResources           = "resources-finalizer.argocd.argoproj.io"
	FinalizerResourcesForeground = FinalizerResources + "/foreground"
	FinalizerResourcesBackground = FinalizerResources + "/background"
	FinalizerPreDelete           = "pre-delete-finalizer.argocd.argoproj.io"
	FinalizerPreDeleteCleanup    = FinalizerPreDelete + "/cleanup"
	FinalizerPostDelete          = "post-delete-finalizer.argocd.argoproj.io"
	FinalizerPostDeleteCleanup   = FinalizerPostDelete + "/cleanup"
	FinalizerHook                = "argocd.argoproj.io/hook-finalizer"
	// FinalizerChildren holds a source, or a set that places children in other namespaces, until its children are dealt with.
	FinalizerChildren = "flotilla.dev/children"
)

// Types of an Application's conditions.
const (
	ConditionInvalidSpecError        = "InvalidSpecError"
	ConditionComparisonError         = "ComparisonError"
	ConditionSyncError               = "SyncError"
	ConditionDeletionError           = "DeletionError"
	ConditionUnknownError            = "UnknownError"
	ConditionSharedResourceWarning   = "SharedResourceWarning"
	ConditionRepeatedResourceWarning = "RepeatedResourceWarning"
	ConditionExcludedResourceWarning = "ExcludedResourceWarning"
	ConditionOrphanedResourceWarning = "OrphanedResourceWarning"

	// ConditionSelfHealWarning says that self-heal is backing off from a fight.
	ConditionSelfHealWarning = "SelfHealWarning"
	// ConditionSyncBlocked says what an automated sync is waiting for.
	ConditionSyncBlocked = "SyncBlocked"
	// ConditionPaused says that the app has the annotation flotilla.dev/paused.
	ConditionPaused = "Paused"
	// ConditionPinned says what an app runs instead of its spec's sources, and who chose that.
	ConditionPinned = "Pinned"
	// ConditionDeletionHeld is also a condition of an ApplicationSet.
	ConditionDeletionHeld = "DeletionHeld"
	// ConditionDuplicateEntryWarning says that a list in a manifest has one key twice.
	ConditionDuplicateEntryWarning = "DuplicateEntryWarning"
	// ConditionNotificationWarning says why a notification is not delivered. Sets and sources have it too.
	ConditionNotificationWarning = "NotificationWarning"
	// ConditionKeptResourceWarning names an object that has left its chart, and has asked to stay.
	ConditionKeptResourceWarning = "KeptResourceWarning"
)

// Types of an ApplicationSet's conditions.
const (
	ConditionErrorOccurred       = "ErrorOccurred"
	ConditionParametersGenerated = "ParametersGenerated"
	ConditionResourcesUpToDate   = "ResourcesUpToDate"
	ConditionRolloutProgressing  = "RolloutProgressing"
	// ConditionCommitStatusWarning says why a commit status is not posted. Sources have it too.
	ConditionCommitStatusWarning = "CommitStatusWarning"
)

// Reasons of an ApplicationSet's conditions.
const (
	ReasonErrorOccurred           = "ErrorOccurred"
	ReasonParametersGenerated     = "ParametersGenerated"
	ReasonUpToDate                = "ApplicationSetUpToDate"
	ReasonGenerationError         = "ApplicationGenerationFromParamsError"
	ReasonRenderTemplateError     = "RenderTemplateParamsError"
	ReasonValidationError         = "ApplicationValidationError"
	ReasonCreateApplicationError  = "CreateApplicationError"
	ReasonUpdateApplicationError  = "UpdateApplicationError"
	ReasonDeleteApplicationError  = "DeleteApplicationError"
	ReasonRefreshApplicationError = "RefreshApplicationError"
	ReasonModified                = "ApplicationSetModified"
	ReasonRolloutComplete         = "ApplicationSetRolloutComplete"
)
