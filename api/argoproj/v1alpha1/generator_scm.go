package v1alpha1

import "k8s.io/apimachinery/pkg/runtime"

// SCMProviderGenerator gives an organisation's repositories and branches.
type SCMProviderGenerator struct {
	GitHub *SCMProviderGitHub `json:"github,omitempty"`
	GitLab *SCMProviderGitLab `json:"gitlab,omitempty"`
	Gitea  *SCMProviderGitea  `json:"gitea,omitempty"`
	// +kubebuilder:pruning:PreserveUnknownFields
	Bitbucket *runtime.RawExtension `json:"bitbucket,omitempty"`
	// +kubebuilder:pruning:PreserveUnknownFields
	BitbucketServer *runtime.RawExtension `json:"bitbucketServer,omitempty"`
	// +kubebuilder:pruning:PreserveUnknownFields
	AzureDevOps *runtime.RawExtension `json:"azureDevOps,omitempty"`
	// +kubebuilder:pruning:PreserveUnknownFields
	AWSCodeCommit *runtime.RawExtension `json:"awsCodeCommit,omitempty"`

	Filters             []SCMProviderFilter `json:"filters,omitempty"`
	CloneProtocol       string              `json:"cloneProtocol,omitempty"`
	Values              map[string]string   `json:"values,omitempty"`
	RequeueAfterSeconds *int64              `json:"requeueAfterSeconds,omitempty"`

	GeneratorTemplate `json:",inline"`
}

// SCMProviderGitHub is a GitHub organisation.
type SCMProviderGitHub struct {
	Organization         string     `json:"organization"`
	API                  string     `json:"api,omitempty"`
	TokenRef             *SecretRef `json:"tokenRef,omitempty"`
	AppSecretName        string     `json:"appSecretName,omitempty"`
	AllBranches          bool       `json:"allBranches,omitempty"`
	ExcludeArchivedRepos bool       `json:"excludeArchivedRepos,omitempty"`
}

// SCMProviderGitLab is a GitLab group.
type SCMProviderGitLab struct {
	Group                 string           `json:"group"`
	API                   string           `json:"api,omitempty"`
	TokenRef              *SecretRef       `json:"tokenRef,omitempty"`
	AllBranches           bool             `json:"allBranches,omitempty"`
	IncludeSubgroups      bool             `json:"includeSubgroups,omitempty"`
	IncludeSharedProjects *bool            `json:"includeSharedProjects,omitempty"`
	IncludeArchivedRepos  bool             `json:"includeArchivedRepos,omitempty"`
	Topic                 string           `json:"topic,omitempty"`
	Insecure              bool             `json:"insecure,omitempty"`
	CARef                 *ConfigMapKeyRef `json:"caRef,omitempty"`
}

// SCMProviderGitea is a Gitea owner.
type SCMProviderGitea struct {
	Owner                string     `json:"owner"`
	API                  string     `json:"api"`
	TokenRef             *SecretRef `json:"tokenRef,omitempty"`
	AllBranches          bool       `json:"allBranches,omitempty"`
	Insecure             bool       `json:"insecure,omitempty"`
	ExcludeArchivedRepos bool       `json:"excludeArchivedRepos,omitempty"`
}

// SCMProviderFilter keeps the repositories and branches that meet all of its conditions.
type SCMProviderFilter struct {
	RepositoryMatch *string  `json:"repositoryMatch,omitempty"`
	LabelMatch      *string  `json:"labelMatch,omitempty"`
	BranchMatch     *string  `json:"branchMatch,omitempty"`
	PathsExist      []string `json:"pathsExist,omitempty"`
	PathsDoNotExist []string `json:"pathsDoNotExist,omitempty"`
}

// PullRequestGenerator gives a repository's pull requests.
type PullRequestGenerator struct {
	GitHub *PullRequestGitHub `json:"github,omitempty"`
	GitLab *PullRequestGitLab `json:"gitlab,omitempty"`
	Gitea  *PullRequestGitea  `json:"gitea,omitempty"`
	// +kubebuilder:pruning:PreserveUnknownFields
	Bitbucket *runtime.RawExtension `json:"bitbucket,omitempty"`
	// +kubebuilder:pruning:PreserveUnknownFields
	BitbucketServer *runtime.RawExtension `json:"bitbucketServer,omitempty"`
	// +kubebuilder:pruning:PreserveUnknownFields
	AzureDevOps *runtime.RawExtension `json:"azuredevops,omitempty"`

	Filters                     []PullRequestFilter `json:"filters,omitempty"`
	Values                      map[string]string   `json:"values,omitempty"`
	ContinueOnRepoNotFoundError bool                `json:"continueOnRepoNotFoundError,omitempty"`
	RequeueAfterSeconds         *int64              `json:"requeueAfterSeconds,omitempty"`

	GeneratorTemplate `json:",inline"`
}

// PullRequestGitHub is a GitHub repository.
type PullRequestGitHub struct {
	Owner         string     `json:"owner"`
	Repo          string     `json:"repo"`
	API           string     `json:"api,omitempty"`
	TokenRef      *SecretRef `json:"tokenRef,omitempty"`
	AppSecretName string     `json:"appSecretName,omitempty"`
	Labels        []string   `json:"labels,omitempty"`
}

// PullRequestGitLab is a GitLab project.
type PullRequestGitLab struct {
	Project          string           `json:"project"`
	API              string           `json:"api,omitempty"`
	TokenRef         *SecretRef       `json:"tokenRef,omitempty"`
	Labels           []string         `json:"labels,omitempty"`
	PullRequestState string           `json:"pullRequestState,omitempty"`
	Insecure         bool             `json:"insecure,omitempty"`
	CARef            *ConfigMapKeyRef `json:"caRef,omitempty"`
}

// PullRequestGitea is a Gitea repository.
type PullRequestGitea struct {
	Owner    string     `json:"owner"`
	Repo     string     `json:"repo"`
	API      string     `json:"api"`
	TokenRef *SecretRef `json:"tokenRef,omitempty"`
	Labels   []string   `json:"labels,omitempty"`
	Insecure bool       `json:"insecure,omitempty"`
}

// PullRequestFilter keeps the pull requests that meet all of its conditions.
type PullRequestFilter struct {
	BranchMatch       *string `json:"branchMatch,omitempty"`
	TargetBranchMatch *string `json:"targetBranchMatch,omitempty"`
	TitleMatch        *string `json:"titleMatch,omitempty"`
}

// SecretRef is a key of a Secret in the set's namespace.
type SecretRef struct {
	SecretName string `json:"secretName"`
	Key        string `json:"key"`
}

// ConfigMapKeyRef is a key of a ConfigMap in the set's namespace.
type ConfigMapKeyRef struct {
	ConfigMapName string `json:"configMapName"`
	Key           string `json:"key"`
}
