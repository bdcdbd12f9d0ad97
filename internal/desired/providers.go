package desired

import (
	"errors"
	"strings"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/scm"
)

// organizationProvider is what an scmProvider generator says, whichever provider it names.
type organizationProvider struct {
	login        login
	organization scm.Organization
	allBranches  bool
}

func readOrganizationProvider(g *v1alpha1.SCMProviderGenerator) (organizationProvider, error) {
	switch {
	case g.GitHub != nil:
		p := g.GitHub
		return organizationProvider{
			login:        login{service: scm.GitHub, api: p.API, token: p.TokenRef, appSecret: p.AppSecretName},
			organization: scm.Organization{Name: p.Organization, Archived: !p.ExcludeArchivedRepos},
			allBranches:  p.AllBranches,
		}, nil
	case g.GitLab != nil:
		p := g.GitLab
		return organizationProvider{
			login: login{service: scm.GitLab, api: p.API, token: p.TokenRef, ca: p.CARef, insecure: p.Insecure},
			organization: scm.Organization{
				Name:      p.Group,
				Topic:     p.Topic,
				Subgroups: p.IncludeSubgroups,
				Shared:    p.IncludeSharedProjects == nil || *p.IncludeSharedProjects,
				Archived:  p.IncludeArchivedRepos,
			},
			allBranches: p.AllBranches,
		}, nil
	case g.Gitea != nil:
		p := g.Gitea
		return organizationProvider{
			login:        login{service: scm.Gitea, api: p.API, token: p.TokenRef, insecure: p.Insecure},
			organization: scm.Organization{Name: p.Owner, Archived: !p.ExcludeArchivedRepos},
			allBranches:  p.AllBranches,
		}, nil
	case g.Bitbucket != nil:
		p := g.Bitbucket
		return organizationProvider{
			login:        login{service: scm.Bitbucket, user: p.User, token: p.AppPasswordRef},
			organization: scm.Organization{Name: p.Owner},
			allBranches:  p.AllBranches,
		}, required(map[string]bool{"user": p.User != "", "appPasswordRef": p.AppPasswordRef != nil})
	case g.BitbucketServer != nil:
		p := g.BitbucketServer
		l, err := login{service: scm.BitbucketServer, api: p.API, ca: p.CARef, insecure: p.Insecure}.withBitbucketAuth(p.BearerToken, p.BasicAuth)
		return organizationProvider{login: l, organization: scm.Organization{Name: p.Project}, allBranches: p.AllBranches}, err
	case g.AzureDevOps != nil:
		p := g.AzureDevOps
		return organizationProvider{
			login:        login{service: scm.AzureDevOps, api: p.API, token: p.AccessTokenRef},
			organization: scm.Organization{Name: p.Organization, Project: p.TeamProject},
			allBranches:  p.AllBranches,
		}, required(map[string]bool{"teamProject": p.TeamProject != "", "accessTokenRef": p.AccessTokenRef != nil})
	case g.AWSCodeCommit != nil:
		p := g.AWSCodeCommit
		return organizationProvider{
			login:        login{service: scm.CodeCommit, region: p.Region, role: p.Role},
			organization: scm.Organization{Tags: readTags(p.TagFilters)},
			allBranches:  p.AllBranches,
		}, nil
	}
	return organizationProvider{},
		errors.New("name a provider: github, gitlab, gitea, bitbucket, bitbucketServer, azureDevOps or awsCodeCommit")
}

func readTags(filters []v1alpha1.TagFilter) scm.Tags {
	wanted := map[string][]string{}
	for _, filter := range filters {
		values := wanted[filter.Key]
		if filter.Value != "" {
			values = append(values, filter.Value)
		}
		wanted[filter.Key] = values
	}
	return scm.NewTags(wanted)
}

// pullRequestProvider is what a pullRequest generator says, whichever provider it names.
type pullRequestProvider struct {
	login      login
	repository scm.Address
	filter     scm.PullRequestFilter
	// labels are those that a request must all have.
	labels []string
}

func readPullRequestProvider(g *v1alpha1.PullRequestGenerator) (pullRequestProvider, error) {
	switch {
	case g.GitHub != nil:
		p := g.GitHub
		return pullRequestProvider{
			login:      login{service: scm.GitHub, api: p.API, token: p.TokenRef, appSecret: p.AppSecretName},
			repository: scm.Address{Owner: p.Owner, Name: p.Repo},
			labels:     p.Labels,
		}, nil
	case g.GitLab != nil:
		p := g.GitLab
		return pullRequestProvider{
			login:      login{service: scm.GitLab, api: p.API, token: p.TokenRef, ca: p.CARef, insecure: p.Insecure},
			repository: scm.Address{Name: p.Project},
			filter:     scm.PullRequestFilter{State: p.PullRequestState, Labels: strings.Join(p.Labels, ",")},
		}, nil
	case g.Gitea != nil:
		p := g.Gitea
		return pullRequestProvider{
			login:      login{service: scm.Gitea, api: p.API, token: p.TokenRef, insecure: p.Insecure},
			repository: scm.Address{Owner: p.Owner, Name: p.Repo},
			labels:     p.Labels,
		}, nil
	case g.Bitbucket != nil:
		p := g.Bitbucket
		l, err := login{service: scm.Bitbucket, api: p.API}.withBitbucketAuth(p.BearerToken, p.BasicAuth)
		return pullRequestProvider{login: l, repository: scm.Address{Owner: p.Owner, Name: p.Repo}}, err
	case g.BitbucketServer != nil:
		p := g.BitbucketServer
		l, err := login{service: scm.BitbucketServer, api: p.API, ca: p.CARef, insecure: p.Insecure}.withBitbucketAuth(p.BearerToken, p.BasicAuth)
		return pullRequestProvider{login: l, repository: scm.Address{Owner: p.Project, Name: p.Repo}}, err
	case g.AzureDevOps != nil:
		p := g.AzureDevOps
		return pullRequestProvider{
			login:      login{service: scm.AzureDevOps, api: p.API, token: p.TokenRef},
			repository: scm.Address{Owner: p.Organization, Project: p.Project, Name: p.Repo},
			labels:     p.Labels,
		}, required(map[string]bool{"project": p.Project != ""})
	}
	return pullRequestProvider{}, errors.New("name a provider: github, gitlab, gitea, bitbucket, bitbucketServer or azuredevops")
}
