package v1alpha1

import (
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// ApplicationSource is a git folder, chart or OCI artifact, and how to render it.
type ApplicationSource struct {
	RepoURL string `json:"repoURL"`
	Path    string `json:"path,omitempty"`
	// TargetRevision is a branch, tag, commit, version or range. Empty means HEAD.
	TargetRevision string `json:"targetRevision,omitempty"`
	TagPrefix      string `json:"tagPrefix,omitempty"`
	Chart          string `json:"chart,omitempty"`
	// Ref lets other sources read this one's files as $ref/path.
	Ref  string `json:"ref,omitempty"`
	Name string `json:"name,omitempty"`

	Helm      *ApplicationSourceHelm      `json:"helm,omitempty"`
	Kustomize *ApplicationSourceKustomize `json:"kustomize,omitempty"`
	Directory *ApplicationSourceDirectory `json:"directory,omitempty"`
	Plugin    *ApplicationSourcePlugin    `json:"plugin,omitempty"`
}

// SourceType is the tool that renders a source.
type SourceType string

// The tools.
const (
	SourceTypeHelm      SourceType = "Helm"
	SourceTypeKustomize SourceType = "Kustomize"
	SourceTypeDirectory SourceType = "Directory"
	SourceTypePlugin    SourceType = "Plugin"
)

// ApplicationSourceDirectory selects plain manifests and Jsonnet files.
type ApplicationSourceDirectory struct {
	Recurse bool                     `json:"recurse,omitempty"`
	Include string                   `json:"include,omitempty"`
	Exclude string                   `json:"exclude,omitempty"`
	Jsonnet ApplicationSourceJsonnet `json:"jsonnet,omitempty,omitzero"`
}

// ApplicationSourceJsonnet holds the inputs of Jsonnet files.
type ApplicationSourceJsonnet struct {
	ExtVars []JsonnetVar `json:"extVars,omitempty"`
	TLAs    []JsonnetVar `json:"tlas,omitempty"`
	Libs    []string     `json:"libs,omitempty"`
}

// JsonnetVar is a string, or Jsonnet code.
type JsonnetVar struct {
	Name  string `json:"name"`
	Value string `json:"value"`
	Code  bool   `json:"code,omitempty"`
}

// ApplicationSourceHelm holds a chart's values and options.
type ApplicationSourceHelm struct {
	ReleaseName string   `json:"releaseName,omitempty"`
	Namespace   string   `json:"namespace,omitempty"`
	Version     string   `json:"version,omitempty"`
	KubeVersion string   `json:"kubeVersion,omitempty"`
	APIVersions []string `json:"apiVersions,omitempty"`
	ValueFiles  []string `json:"valueFiles,omitempty"`
	Values      string   `json:"values,omitempty"`
	// ValuesObject takes the place of values.
	// +kubebuilder:pruning:PreserveUnknownFields
	ValuesObject   *runtime.RawExtension `json:"valuesObject,omitempty"`
	Parameters     []HelmParameter       `json:"parameters,omitempty"`
	FileParameters []HelmFileParameter   `json:"fileParameters,omitempty"`

	PassCredentials         bool `json:"passCredentials,omitempty"`
	IgnoreMissingValueFiles bool `json:"ignoreMissingValueFiles,omitempty"`
	SkipCrds                bool `json:"skipCrds,omitempty"`
	SkipTests               bool `json:"skipTests,omitempty"`
	SkipSchemaValidation    bool `json:"skipSchemaValidation,omitempty"`
}

// HelmParameter is one --set or --set-string.
type HelmParameter struct {
	Name        string `json:"name,omitempty"`
	Value       string `json:"value,omitempty"`
	ForceString bool   `json:"forceString,omitempty"`
}

// HelmFileParameter is one --set-file.
type HelmFileParameter struct {
	Name string `json:"name,omitempty"`
	Path string `json:"path,omitempty"`
}

// ApplicationSourceKustomize holds edits to the folder's kustomization.
type ApplicationSourceKustomize struct {
	NamePrefix        string             `json:"namePrefix,omitempty"`
	NameSuffix        string             `json:"nameSuffix,omitempty"`
	Namespace         string             `json:"namespace,omitempty"`
	Version           string             `json:"version,omitempty"`
	KubeVersion       string             `json:"kubeVersion,omitempty"`
	APIVersions       []string           `json:"apiVersions,omitempty"`
	Images            []string           `json:"images,omitempty"`
	Components        []string           `json:"components,omitempty"`
	CommonLabels      map[string]string  `json:"commonLabels,omitempty"`
	CommonAnnotations map[string]string  `json:"commonAnnotations,omitempty"`
	Replicas          []KustomizeReplica `json:"replicas,omitempty"`
	Patches           []KustomizePatch   `json:"patches,omitempty"`

	ForceCommonLabels         bool `json:"forceCommonLabels,omitempty"`
	ForceCommonAnnotations    bool `json:"forceCommonAnnotations,omitempty"`
	CommonAnnotationsEnvsubst bool `json:"commonAnnotationsEnvsubst,omitempty"`
	LabelWithoutSelector      bool `json:"labelWithoutSelector,omitempty"`
	LabelIncludeTemplates     bool `json:"labelIncludeTemplates,omitempty"`
	IgnoreMissingComponents   bool `json:"ignoreMissingComponents,omitempty"`
}

// KustomizeReplica sets a workload's replicas.
type KustomizeReplica struct {
	Name  string             `json:"name"`
	Count intstr.IntOrString `json:"count"`
}

// KustomizePatch is an entry of a kustomization's patches.
type KustomizePatch struct {
	Path    string             `json:"path,omitempty"`
	Patch   string             `json:"patch,omitempty"`
	Target  *KustomizeSelector `json:"target,omitempty"`
	Options map[string]bool    `json:"options,omitempty"`
}

// KustomizeSelector picks the objects to patch.
type KustomizeSelector struct {
	Group              string `json:"group,omitempty"`
	Version            string `json:"version,omitempty"`
	Kind               string `json:"kind,omitempty"`
	Name               string `json:"name,omitempty"`
	Namespace          string `json:"namespace,omitempty"`
	LabelSelector      string `json:"labelSelector,omitempty"`
	AnnotationSelector string `json:"annotationSelector,omitempty"`
}

// ApplicationSourcePlugin names a config management plugin. Flotilla runs none.
type ApplicationSourcePlugin struct {
	Name       string            `json:"name,omitempty"`
	Env        []EnvEntry        `json:"env,omitempty"`
	Parameters []PluginParameter `json:"parameters,omitempty"`
}

// EnvEntry is an environment variable.
type EnvEntry struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// PluginParameter is a string, map or list for a plugin.
type PluginParameter struct {
	Name   string            `json:"name,omitempty"`
	String *string           `json:"string,omitempty"`
	Map    map[string]string `json:"map,omitempty"`
	Array  []string          `json:"array,omitempty"`
}

// SourceHydrator asks for rendered manifests to be committed. Flotilla does not do this.
type SourceHydrator struct {
	DrySource  DrySource  `json:"drySource"`
	SyncSource SyncSource `json:"syncSource"`
	HydrateTo  *HydrateTo `json:"hydrateTo,omitempty"`
}

// DrySource is what a hydrator renders.
type DrySource struct {
	RepoURL        string `json:"repoURL"`
	TargetRevision string `json:"targetRevision"`
	Path           string `json:"path"`

	Helm      *ApplicationSourceHelm      `json:"helm,omitempty"`
	Kustomize *ApplicationSourceKustomize `json:"kustomize,omitempty"`
	Directory *ApplicationSourceDirectory `json:"directory,omitempty"`
	Plugin    *ApplicationSourcePlugin    `json:"plugin,omitempty"`
}

// SyncSource is where hydrated manifests are deployed from.
type SyncSource struct {
	RepoURL      string `json:"repoURL,omitempty"`
	TargetBranch string `json:"targetBranch"`
	Path         string `json:"path"`
}

// HydrateTo is the branch that hydrated manifests are pushed to.
type HydrateTo struct {
	TargetBranch string `json:"targetBranch"`
}
