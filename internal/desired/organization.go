package desired

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/generators"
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
				Name:           p.Group,
				Topic:          p.Topic,
				Subgroups:      p.IncludeSubgroups,
				Shared:         p.IncludeSharedProjects == nil || *p.IncludeSharedProjects,
				ArchivedWanted: p.IncludeArchivedRepos,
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
	}
	return organizationProvider{}, unsupportedProvider(map[string]bool{
		"awsCodeCommit":   g.AWSCodeCommit != nil,
		"azureDevOps":     g.AzureDevOps != nil,
		"bitbucket":       g.Bitbucket != nil,
		"bitbucketServer": g.BitbucketServer != nil,
	})
}

// Branches implements generators.Services.
func (b *builder) Branches(g *v1alpha1.SCMProviderGenerator) ([]generators.Branch, error) {
	provider, err := readOrganizationProvider(g)
	if err != nil {
		return nil, err
	}
	if provider.organization.Name == "" {
		return nil, errors.New("name the organization, group or owner")
	}
	if !slices.Contains([]string{"", "ssh", "https"}, g.CloneProtocol) {
		return nil, fmt.Errorf("cloneProtocol is %q: use ssh or https", g.CloneProtocol)
	}
	account, err := b.account(provider.login)
	if err != nil {
		return nil, err
	}

	s := &scan{
		matcher:     newMatcher(),
		builder:     b,
		account:     account,
		period:      Seconds(g.RequeueAfterSeconds, defaultScanPeriod),
		allBranches: provider.allBranches,
		overHTTPS:   g.CloneProtocol == "https",
	}
	s.repositoryFilters, s.branchFilters = groupFilters(g.Filters)
	return s.run(provider.organization)
}

// groupFilters sorts filters into the two groups, of which a row must satisfy each.
func groupFilters(filters []v1alpha1.SCMProviderFilter) (ofRepositories, ofBranches []v1alpha1.SCMProviderFilter) {
	for _, f := range filters {
		switch {
		case f.BranchMatch != nil || len(f.PathsExist) > 0 || len(f.PathsDoNotExist) > 0:
			ofBranches = append(ofBranches, f)
		case f.RepositoryMatch != nil || f.LabelMatch != nil:
			ofRepositories = append(ofRepositories, f)
		}
	}
	return ofRepositories, ofBranches
}

// scan is one look at an organisation. It goes on past a failure, so that all its questions are asked together.
type scan struct {
	*matcher
	builder     *builder
	account     scm.Account
	period      time.Duration
	allBranches bool
	overHTTPS   bool

	repositoryFilters, branchFilters []v1alpha1.SCMProviderFilter
}

func (s *scan) run(organization scm.Organization) ([]generators.Branch, error) {
	repositories, err := ask[[]scm.Repository](s.builder, scm.Repositories{Account: s.account, Organization: organization}, s.period)
	s.noteError(err)

	var found []generators.Branch
	for i := range repositories {
		found = append(found, s.selectedBranches(&repositories[i])...)
	}
	if s.err != nil {
		return nil, s.err
	}
	return found, nil
}

func (s *scan) selectedBranches(repository *scm.Repository) []generators.Branch {
	// A branch filter may rule out a whole repository, which saves listing its branches.
	repositoryPasses := func(f v1alpha1.SCMProviderFilter) bool {
		return s.matches(f.RepositoryMatch, repository.Name) && s.matches(f.LabelMatch, repository.Labels...)
	}
	if !satisfies(s.repositoryFilters, repositoryPasses) || !satisfies(s.branchFilters, repositoryPasses) {
		return nil
	}

	url := repository.SSHURL
	if s.overHTTPS {
		url = repository.HTTPURL
	}

	question := scm.Branches{Account: s.account, In: repository.Address(), All: s.allBranches, Name: repository.DefaultBranch}
	branches, err := ask[[]scm.Branch](s.builder, question, s.period)
	s.noteError(err)

	var selected []generators.Branch
	for _, branch := range branches {
		passes := func(f v1alpha1.SCMProviderFilter) bool {
			return repositoryPasses(f) && s.branchPasses(f, repository, branch)
		}
		if !satisfies(s.branchFilters, passes) {
			continue
		}
		selected = append(selected, generators.Branch{
			Organization: repository.Owner,
			Repository:   repository.Name,
			RepositoryID: repository.ID,
			URL:          url,
			Name:         branch.Name,
			SHA:          branch.SHA,
			Labels:       repository.Labels,
		})
	}
	return selected
}

func (s *scan) branchPasses(f v1alpha1.SCMProviderFilter, repository *scm.Repository, branch scm.Branch) bool {
	exists := func(path string) bool {
		question := scm.Exists{Account: s.account, In: repository.Address(), Commit: branch.SHA, Path: strings.Trim(path, "/")}
		// A commit never changes, so the answer is not renewed.
		found, err := ask[bool](s.builder, question, 0)
		s.noteError(err)
		return found
	}
	isAbsent := func(path string) bool { return !exists(path) }

	return s.matches(f.BranchMatch, branch.Name) &&
		!slices.ContainsFunc(f.PathsExist, isAbsent) &&
		!slices.ContainsFunc(f.PathsDoNotExist, exists)
}
