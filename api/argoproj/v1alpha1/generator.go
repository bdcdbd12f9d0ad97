package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Generator gives rows of parameters. Unknown keys are kept, so that the
// controller can name them in an error.
//
// +kubebuilder:pruning:PreserveUnknownFields
type Generator struct {
	List                    *ListGenerator            `json:"list,omitempty"`
	Clusters                *ClusterGenerator         `json:"clusters,omitempty"`
	Git                     *GitGenerator             `json:"git,omitempty"`
	Matrix                  *MatrixGenerator          `json:"matrix,omitempty"`
	Merge                   *MergeGenerator           `json:"merge,omitempty"`
	SCMProvider             *SCMProviderGenerator     `json:"scmProvider,omitempty"`
	PullRequest             *PullRequestGenerator     `json:"pullRequest,omitempty"`
	Plugin                  *PluginGenerator          `json:"plugin,omitempty"`
	ClusterDecisionResource *ClusterDecisionGenerator `json:"clusterDecisionResource,omitempty"`
	// Selector keeps only the rows that match.
	Selector *metav1.LabelSelector `json:"selector,omitempty"`

	// A generator that does not fit this type is kept as raw, with its problem.
	raw     string `json:"-"`
	problem string `json:"-"`
	// writtenTemplates is a JSON list of the entry's templates, with the fields that decoding loses.
	writtenTemplates string `json:"-"`
}

// GeneratorTemplate is embedded in every generator.
type GeneratorTemplate struct {
	// Template overrides the set's template, field by field. Its schema is left
	// out, which keeps the CRD small enough for a client-side kubectl apply.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	Template *ApplicationSetTemplate `json:"template,omitempty"`
}

// ListGenerator gives its elements.
type ListGenerator struct {
	// +kubebuilder:validation:items:XPreserveUnknownFields
	Elements []runtime.RawExtension `json:"elements,omitempty"`
	// ElementsYaml holds more elements, as a YAML list.
	ElementsYaml string `json:"elementsYaml,omitempty"`

	GeneratorTemplate `json:",inline"`
}

// ClusterGenerator gives the registered clusters.
type ClusterGenerator struct {
	Selector metav1.LabelSelector `json:"selector,omitempty,omitzero"`
	Values   map[string]string    `json:"values,omitempty"`
	// FlatList gives one row, which lists the clusters.
	FlatList bool `json:"flatList,omitempty"`

	GeneratorTemplate `json:",inline"`
}

// GitGenerator gives a repository's directories, or the contents of its files.
type GitGenerator struct {
	RepoURL             string            `json:"repoURL"`
	Revision            string            `json:"revision"`
	Directories         []GitPathPattern  `json:"directories,omitempty"`
	Files               []GitPathPattern  `json:"files,omitempty"`
	PathParamPrefix     string            `json:"pathParamPrefix,omitempty"`
	Values              map[string]string `json:"values,omitempty"`
	RequeueAfterSeconds *int64            `json:"requeueAfterSeconds,omitempty"`

	GeneratorTemplate `json:",inline"`
}

// GitPathPattern includes or excludes paths. Any exclusion beats any inclusion.
type GitPathPattern struct {
	Path    string `json:"path"`
	Exclude bool   `json:"exclude,omitempty"`
}

// NestedGenerators is embedded in the generators that combine others.
type NestedGenerators struct {
	// Generators may nest to any depth, which a CRD's schema cannot express.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:pruning:PreserveUnknownFields
	Generators []Generator `json:"generators"`
}

// MatrixGenerator gives every combination of its generators' rows.
type MatrixGenerator struct {
	NestedGenerators  `json:",inline"`
	GeneratorTemplate `json:",inline"`
}

// MergeGenerator gives the first generator's rows, overridden by later rows with equal keys.
type MergeGenerator struct {
	MergeKeys []string `json:"mergeKeys"`

	NestedGenerators  `json:",inline"`
	GeneratorTemplate `json:",inline"`
}

// PluginGenerator asks an HTTP service for rows.
type PluginGenerator struct {
	ConfigMapRef        PluginConfigMapRef `json:"configMapRef"`
	Input               PluginInput        `json:"input,omitempty,omitzero"`
	Values              map[string]string  `json:"values,omitempty"`
	RequeueAfterSeconds *int64             `json:"requeueAfterSeconds,omitempty"`

	GeneratorTemplate `json:",inline"`
}

// PluginConfigMapRef names the ConfigMap that describes a plugin.
type PluginConfigMapRef struct {
	Name string `json:"name"`
}

// PluginInput is sent to a plugin.
type PluginInput struct {
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	Parameters map[string]runtime.RawExtension `json:"parameters,omitempty"`
}

// ClusterDecisionGenerator gives the clusters that another resource's status lists.
type ClusterDecisionGenerator struct {
	ConfigMapRef        string               `json:"configMapRef"`
	Name                string               `json:"name,omitempty"`
	LabelSelector       metav1.LabelSelector `json:"labelSelector,omitempty,omitzero"`
	Values              map[string]string    `json:"values,omitempty"`
	RequeueAfterSeconds *int64               `json:"requeueAfterSeconds,omitempty"`

	GeneratorTemplate `json:",inline"`
}
