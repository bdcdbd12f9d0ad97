package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// ApplicationSet makes one Application from its template for each row that its generators give.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=appset;appsets
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Apps",type=integer,JSONPath=`.status.resourcesCount`
// +kubebuilder:printcolumn:name="Health",type=string,JSONPath=`.status.health.status`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.health.message`,priority=10
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type ApplicationSet struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   ApplicationSetSpec   `json:"spec"`
	Status ApplicationSetStatus `json:"status,omitempty,omitzero"`
}

// ApplicationSetList is a list of ApplicationSets.
//
// +kubebuilder:object:root=true
type ApplicationSetList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []ApplicationSet `json:"items"`
}

// ApplicationSetSpec holds the generators, the template, and how children are kept.
type ApplicationSetSpec struct {
	Generators []Generator            `json:"generators"`
	Template   ApplicationSetTemplate `json:"template"`
	// GoTemplate selects Go templates in place of plain {{name}} tags.
	GoTemplate        bool     `json:"goTemplate,omitempty"`
	GoTemplateOptions []string `json:"goTemplateOptions,omitempty"`
	// TemplatePatch is rendered for each row, and patches that row's Application.
	TemplatePatch                *string                        `json:"templatePatch,omitempty"`
	SyncPolicy                   *ApplicationSetSyncPolicy      `json:"syncPolicy,omitempty"`
	Strategy                     *ApplicationSetStrategy        `json:"strategy,omitempty"`
	PreservedFields              *PreservedFields               `json:"preservedFields,omitempty"`
	IgnoreApplicationDifferences []IgnoreApplicationDifferences `json:"ignoreApplicationDifferences,omitempty"`
	// ApplyNestedSelectors is ignored: nested selectors always apply.
	ApplyNestedSelectors bool `json:"applyNestedSelectors,omitempty"`
}

// ApplicationSetTemplate is an Application whose strings are templates.
type ApplicationSetTemplate struct {
	Metadata TemplateMetadata `json:"metadata"`
	Spec     ApplicationSpec  `json:"spec"`
}

// TemplateMetadata is the metadata that a template may set.
type TemplateMetadata struct {
	Name        string            `json:"name,omitempty"`
	Namespace   string            `json:"namespace,omitempty"`
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
	Finalizers  []string          `json:"finalizers,omitempty"`
}

// ApplicationsSyncPolicy says what a set may do to its children besides creating them.
//
// +kubebuilder:validation:Enum=sync;create-only;create-update;create-delete
type ApplicationsSyncPolicy string

// The policies.
const (
	PolicySync         ApplicationsSyncPolicy = "sync"
	PolicyCreateOnly   ApplicationsSyncPolicy = "create-only"
	PolicyCreateUpdate ApplicationsSyncPolicy = "create-update"
	PolicyCreateDelete ApplicationsSyncPolicy = "create-delete"
)

// ApplicationSetSyncPolicy limits what a set does to its children.
type ApplicationSetSyncPolicy struct {
	// PreserveResourcesOnDeletion leaves the resources finalizer off the children.
	PreserveResourcesOnDeletion bool                   `json:"preserveResourcesOnDeletion,omitempty"`
	ApplicationsSync            ApplicationsSyncPolicy `json:"applicationsSync,omitempty"`
}

// ApplicationSetStrategy orders the syncs of the children.
type ApplicationSetStrategy struct {
	// Type is AllAtOnce, the default, or RollingSync.
	Type string `json:"type,omitempty"`
	// DeletionOrder is AllAtOnce, the default, or Reverse.
	DeletionOrder string       `json:"deletionOrder,omitempty"`
	RollingSync   *RollingSync `json:"rollingSync,omitempty"`
}

// RollingSync syncs children step by step.
type RollingSync struct {
	Steps []RolloutStep `json:"steps,omitempty"`
}

// RolloutStep selects children by their labels.
type RolloutStep struct {
	MatchExpressions []RolloutExpression `json:"matchExpressions,omitempty"`
	MaxUpdate        *intstr.IntOrString `json:"maxUpdate,omitempty"`
}

// RolloutExpression tests one label with In or NotIn.
type RolloutExpression struct {
	Key      string   `json:"key,omitempty"`
	Operator string   `json:"operator,omitempty"`
	Values   []string `json:"values,omitempty"`
}

// PreservedFields are keys whose live values a set leaves alone.
type PreservedFields struct {
	Annotations []string `json:"annotations,omitempty"`
	Labels      []string `json:"labels,omitempty"`
}

// IgnoreApplicationDifferences names fields of the children that a set leaves alone.
type IgnoreApplicationDifferences struct {
	// Name is one child. Empty means all.
	Name              string   `json:"name,omitempty"`
	JSONPointers      []string `json:"jsonPointers,omitempty"`
	JQPathExpressions []string `json:"jqPathExpressions,omitempty"`
}

// ApplicationSetStatus is what the controller last saw and did.
type ApplicationSetStatus struct {
	Conditions []ApplicationSetCondition `json:"conditions,omitempty"`
	// Resources lists the first 5,000 children by name.
	Resources         []ResourceStatus `json:"resources,omitempty"`
	ResourcesCount    int64            `json:"resourcesCount,omitempty"`
	ApplicationStatus []RolloutStatus  `json:"applicationStatus,omitempty"`
	Health            HealthStatus     `json:"health,omitempty,omitzero"`
}

// ApplicationSetCondition is one aspect of a set's state.
type ApplicationSetCondition struct {
	Type               string                 `json:"type"`
	Status             metav1.ConditionStatus `json:"status"`
	Reason             string                 `json:"reason"`
	Message            string                 `json:"message"`
	LastTransitionTime *metav1.Time           `json:"lastTransitionTime,omitempty"`
}

// RolloutStatus is one child's place in a RollingSync.
type RolloutStatus struct {
	Application string `json:"application"`
	Status      string `json:"status"`
	Step        string `json:"step"`
	Message     string `json:"message"`
	// +optional
	TargetRevisions    []string     `json:"targetRevisions"`
	LastTransitionTime *metav1.Time `json:"lastTransitionTime,omitempty"`
}
