package v1alpha1

// SCMProviderGenerator gives an organisation's repositories and branches.
type SCMProviderGenerator struct {
	GitHub          *SCMProviderGitHub          `json:"github,omitempty"`
	GitLab          *SCMProviderGitLab          `json:"gitlab,omitempty"`
	Gitea           *SCMProviderGitea           `json:"gitea,omitempty"`
	Bitbucket       *SCMProviderBitbucket       `json:"bitbucket,omitempty"`
	BitbucketServer *SCMProviderBitbucketServer `json:"bitbucketServer,omitempty"`
	AzureDevOps     *SCMProviderAzureDevOps     `json:"azureDevOps,omitempty"`
	AWSCodeCommit   *SCMProviderAWSCodeCommit   `json:"awsCodeCommit,omitempty"`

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

// SCMProviderBitbucket is a workspace of Bitbucket Cloud.
type SCMProviderBitbucket struct {
	Owner          string     `json:"owner"`
	User           string     `json:"user"`
	AppPasswordRef *SecretRef `json:"appPasswordRef"`
	AllBranches    bool       `json:"allBranches,omitempty"`
}

// SCMProviderBitbucketServer is a project of Bitbucket Server or Data Center.
type SCMProviderBitbucketServer struct {
	Project     string           `json:"project"`
	API         string           `json:"api"`
	BasicAuth   *BasicAuth       `json:"basicAuth,omitempty"`
	BearerToken *BearerToken     `json:"bearerToken,omitempty"`
	AllBranches bool             `json:"allBranches,omitempty"`
	Insecure    bool             `json:"insecure,omitempty"`
	CARef       *ConfigMapKeyRef `json:"caRef,omitempty"`
}

// SCMProviderAzureDevOps is a project of Azure DevOps.
type SCMProviderAzureDevOps struct {
	Organization   string     `json:"organization"`
	TeamProject    string     `json:"teamProject"`
	API            string     `json:"api,omitempty"`
	AccessTokenRef *SecretRef `json:"accessTokenRef"`
	AllBranches    bool       `json:"allBranches,omitempty"`
}

// SCMProviderAWSCodeCommit is the repositories of an AWS account in one region.
type SCMProviderAWSCodeCommit struct {
	Region string `json:"region,omitempty"`
	// Role is assumed with the controller's own credentials.
	Role        string      `json:"role,omitempty"`
	TagFilters  []TagFilter `json:"tagFilters,omitempty"`
	AllBranches bool        `json:"allBranches,omitempty"`
}

// TagFilter matches a tag. A repository needs every key, each with any of the values that are given for it.
type TagFilter struct {
	Key   string `json:"key"`
	Value string `json:"value,omitempty"`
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
	GitHub          *PullRequestGitHub          `json:"github,omitempty"`
	GitLab          *PullRequestGitLab          `json:"gitlab,omitempty"`
	Gitea           *PullRequestGitea           `json:"gitea,omitempty"`
	Bitbucket       *PullRequestBitbucket       `json:"bitbucket,omitempty"`
	BitbucketServer *PullRequestBitbucketServer `json:"bitbucketServer,omitempty"`
	AzureDevOps     *PullRequestAzureDevOps     `json:"azuredevops,omitempty"`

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

// PullRequestBitbucket is a repository of Bitbucket Cloud.
type PullRequestBitbucket struct {
	Owner       string       `json:"owner"`
	Repo        string       `json:"repo"`
	API         string       `json:"api,omitempty"`
	BasicAuth   *BasicAuth   `json:"basicAuth,omitempty"`
	BearerToken *BearerToken `json:"bearerToken,omitempty"`
}

// PullRequestBitbucketServer is a repository of Bitbucket Server or Data Center.
type PullRequestBitbucketServer struct {
	Project     string           `json:"project"`
	Repo        string           `json:"repo"`
	API         string           `json:"api"`
	BasicAuth   *BasicAuth       `json:"basicAuth,omitempty"`
	BearerToken *BearerToken     `json:"bearerToken,omitempty"`
	Insecure    bool             `json:"insecure,omitempty"`
	CARef       *ConfigMapKeyRef `json:"caRef,omitempty"`
}

// PullRequestAzureDevOps is a repository of Azure DevOps.
type PullRequestAzureDevOps struct {
	Organization string     `json:"organization"`
	Project      string     `json:"project"`
	Repo         string     `json:"repo"`
	API          string     `json:"api,omitempty"`
	TokenRef     *SecretRef `json:"tokenRef,omitempty"`
	Labels       []string   `json:"labels,omitempty"`
}

// BasicAuth is a user and a password.
type BasicAuth struct {
	Username    string     `json:"username"`
	PasswordRef *SecretRef `json:"passwordRef"`
}

// BearerToken is a token, which goes before a password.
type BearerToken struct {
	TokenRef *SecretRef `json:"tokenRef"`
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
