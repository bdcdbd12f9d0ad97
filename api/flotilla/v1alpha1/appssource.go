package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	argo "github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

// What a source writes on its children.
const (
	// AnnotationGuessed marks a child whose folder was not named explicitly, and so may not be meant as an app.
	AnnotationGuessed = "flotilla.dev/guessed"
	// AnnotationProposed says why a child is not synced until someone accepts it.
	AnnotationProposed = "flotilla.dev/proposed"
	// AnnotationEvidence names the object in the repository that a child's settings were taken from.
	AnnotationEvidence = "flotilla.dev/evidence"
	// LabelEnvironment names a child's environment.
	LabelEnvironment = "flotilla.dev/environment"
	// AnnotationFollows names the Application that must prove a commit before this child runs it.
	AnnotationFollows = "flotilla.dev/follows"
	// AnnotationSoak and AnnotationManual pass an environment's promotion on to its children.
	AnnotationSoak   = "flotilla.dev/promotion-soak"
	AnnotationManual = "flotilla.dev/promotion-manual"
	// AnnotationLeaving says since when such a child has no longer been generated.
	AnnotationLeaving = "flotilla.dev/leaving"
)

// The annotations and conditions of an Application that follows another.
const (
	// AnnotationPromotion holds, as JSON, what it runs and what waits to be promoted.
	AnnotationPromotion = "flotilla.dev/promotion"
	// AnnotationPromote is a person's request, which the controller removes.
	AnnotationPromote = "flotilla.dev/promote"
	// ConditionPromotionPending says what a newer commit waits for.
	ConditionPromotionPending = "PromotionPending"
	// ConditionPromotionError says why a newer commit cannot be promoted.
	ConditionPromotionError = "PromotionError"
)

// ConditionReady is true while every app that was found has its Application. A source also has a set's ErrorOccurred and DeletionHeld.
const ConditionReady = "Ready"

// AppsSource finds the apps in a repository, or in all of an organisation's, and makes an Application for each.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=appsrc
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Health",type=string,JSONPath=`.status.health.status`
// +kubebuilder:printcolumn:name="Apps",type=integer,JSONPath=`.status.resourcesCount`
// +kubebuilder:printcolumn:name="Synced",type=integer,JSONPath=`.status.synced`
// +kubebuilder:printcolumn:name="Healthy",type=integer,JSONPath=`.status.healthy`
// +kubebuilder:printcolumn:name="Failed",type=integer,JSONPath=`.status.failed`
// +kubebuilder:printcolumn:name="Proposed",type=integer,JSONPath=`.status.proposed`
// +kubebuilder:printcolumn:name="Repository",type=string,JSONPath=`.spec.repoURL`,priority=10
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.health.message`,priority=10
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type AppsSource struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   AppsSourceSpec   `json:"spec"`
	Status AppsSourceStatus `json:"status,omitempty,omitzero"`
}

// AppsSourceList is a list of AppsSources.
//
// +kubebuilder:object:root=true
type AppsSourceList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []AppsSource `json:"items"`
}

// AppsSourceSpec says where to look, and what the apps have in common. Its patterns are doublestar, and relative to path.
//
// +kubebuilder:validation:XValidation:rule="has(self.repoURL) != has(self.scmProvider)",message="give either repoURL or scmProvider"
type AppsSourceSpec struct {
	// RepoURL is the git repository to scan.
	RepoURL string `json:"repoURL,omitempty"`
	// SCMProvider scans every repository of an organisation instead, as in an ApplicationSet.
	SCMProvider *argo.SCMProviderGenerator `json:"scmProvider,omitempty"`
	// Revision is HEAD by default.
	Revision string `json:"revision,omitempty"`
	// Path is the folder to scan, by default the root.
	Path string `json:"path,omitempty"`
	// Include selects folders and all below them, by default everything.
	Include []string `json:"include,omitempty"`
	// Exclude beats include.
	Exclude []string `json:"exclude,omitempty"`
	// NamePrefix starts the name of every app that is discovered.
	NamePrefix string `json:"namePrefix,omitempty"`
	// Project is that of the apps, unless something else chooses one.
	Project string `json:"project,omitempty"`
	// Projects assigns projects by path. The first match wins, and no file can override it.
	Projects []ProjectRule `json:"projects,omitempty"`
	// AllowedProjects are globs of what else a file may choose.
	AllowedProjects []string `json:"allowedProjects,omitempty"`
	// Order makes the apps of each entry wait for those of the one before.
	Order []string `json:"order,omitempty"`
	// ApplicationFiles match files of whole Applications, by default **/argoapp.yaml.
	ApplicationFiles []string `json:"applicationFiles,omitempty"`
	// ApplicationFilesOnly leaves out the folders that have no .argocd-app. It is the default with scmProvider.
	ApplicationFilesOnly *bool `json:"applicationFilesOnly,omitempty"`
	// Defaults are settings for all apps, with the keys of .argocd-app.
	// +kubebuilder:pruning:PreserveUnknownFields
	Defaults *runtime.RawExtension `json:"defaults,omitempty"`
	// Environments makes each app once for each.
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=1000
	Environments []Environment `json:"environments,omitempty"`
	// ProjectPerEnvironment makes one AppProject for each environment, which permits only that environment's cluster.
	ProjectPerEnvironment bool `json:"projectPerEnvironment,omitempty"`
	// IgnoreApplicationDifferences names the fields of the Applications that others may edit, as in an ApplicationSet.
	IgnoreApplicationDifferences []argo.IgnoreApplicationDifferences `json:"ignoreApplicationDifferences,omitempty"`
	// PreservedFields names the labels and annotations of the Applications that others may set, as in an ApplicationSet.
	PreservedFields *argo.PreservedFields `json:"preservedFields,omitempty"`
}

// ProjectRule gives a project to the apps at or below a pattern.
type ProjectRule struct {
	Path    string `json:"path"`
	Project string `json:"project"`
}

// Environment is one place where the apps run.
type Environment struct {
	// Name also claims the folders of that name for this environment alone.
	// +kubebuilder:validation:MinLength=1
	Name string `json:"name"`
	// Revision replaces the source's.
	Revision string `json:"revision,omitempty"`
	// Follows names another environment, instead of a revision. Each app then runs the newest commit
	// at which the same app was Synced and Healthy there.
	Follows string `json:"follows,omitempty"`
	// Promotion adds conditions to follows.
	Promotion *Promotion `json:"promotion,omitempty"`
	// Project replaces the source's.
	Project string `json:"project,omitempty"`
	// Include replaces the source's.
	Include []string `json:"include,omitempty"`
	// Exclude adds to the source's.
	Exclude []string `json:"exclude,omitempty"`
	// Defaults are merged over the source's. No file can change a cluster that they set.
	// +kubebuilder:pruning:PreserveUnknownFields
	Defaults *runtime.RawExtension `json:"defaults,omitempty"`
}

// Promotion says what else a commit must pass before it reaches an environment.
type Promotion struct {
	// Soak is how long the app must stay Synced and Healthy in the environment that is followed, such as 30m.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$`
	Soak *metav1.Duration `json:"soak,omitempty"`
	// Manual makes each app wait for flotilla promote.
	Manual bool `json:"manual,omitempty"`
}

// AppsSourceStatus says what was found and what failed. Its lists are cut short to keep it small, and its counts are not.
type AppsSourceStatus struct {
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// Health is Degraded while anything fails, and otherwise the worst of the apps'.
	Health argo.HealthStatus `json:"health,omitempty,omitzero"`
	// ResourcesCount is the number of Applications.
	ResourcesCount int64 `json:"resourcesCount"`
	// Synced counts the Applications that are.
	Synced int64 `json:"synced"`
	// Healthy counts the Applications that are.
	Healthy int64 `json:"healthy"`
	// Failed counts the source's own failures, such as a file that cannot be read. An app that fails shows in Health.
	Failed int64 `json:"failed"`
	// Proposed counts the Applications that wait for someone to accept them.
	// +optional
	Proposed int64 `json:"proposed"`
	// Warnings lists the first files that could not be read as evidence, and the apps that differ from the evidence.
	Warnings []string `json:"warnings,omitempty"`
	// Apps lists the first Applications by name.
	Apps []FoundApp `json:"apps,omitempty"`
	// Failures lists the first, each with its file and its cause.
	Failures []string `json:"failures,omitempty"`
}

// FoundApp is one Application and its folder.
type FoundApp struct {
	Name string `json:"name"`
	Path string `json:"path,omitempty"`
}
