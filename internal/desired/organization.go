package desired

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/generators"
	"github.com/flotilla-cd/flotilla/internal/scm"
)

// scan is one look at an organisation. It goes on past a failure, so that all its questions are asked together.
type scan struct {
	*matcher
	brood       *brood
	account     scm.Account
	period      time.Duration
	allBranches bool
}

// Branches implements generators.Services.
func (b *brood) Branches(g *v1alpha1.SCMProviderGenerator) (found []generators.Branch, err error) {
	s := &scan{matcher: newMatcher(), brood: b, period: Seconds(g.RequeueAfterSeconds, defaultScanPeriod)}
	l, org, err := s.provider(g)
	if protocol := g.CloneProtocol; err == nil && protocol != "" && protocol != "ssh" && protocol != "https" {
		err = fmt.Errorf("cloneProtocol is %q: use ssh or https", protocol)
	}
	if err == nil {
		s.account, err = b.account(l)
	}
	if err != nil {
		return nil, err
	}
	repositories, err := ask[[]scm.Repository](b, scm.Repositories{Account: s.account, Organization: org}, s.period)
	ofRepositories, ofBranches := groupFilters(g.Filters)
	for _, repository := range repositories {
		fits := func(f v1alpha1.SCMProviderFilter) bool { return s.fitsRepository(f, &repository) }
		if !satisfies(ofRepositories, fits) || !satisfies(ofBranches, fits) {
			continue
		}
		url := repository.SSHURL
		if g.CloneProtocol == "https" {
			url = repository.HTTPURL
		}
		for _, branch := range s.branches(&repository) {
			if satisfies(ofBranches, func(f v1alpha1.SCMProviderFilter) bool { return fits(f) && s.fitsBranch(f, &repository, branch) }) {
				found = append(found, generators.Branch{
					Organization: repository.Owner, Repository: repository.Name, RepositoryID: repository.ID, URL: url, Name: branch.Name, SHA: branch.SHA, Labels: repository.Labels,
				})
			}
		}
	}
	if err = cmp.Or(err, s.err); err != nil {
		return nil, err
	}
	return found, nil
}

func (s *scan) provider(g *v1alpha1.SCMProviderGenerator) (l login, org scm.Organization, err error) {
	switch {
	case g.GitHub != nil:
		p := g.GitHub
		l, s.allBranches = login{service: scm.GitHub, api: p.API, token: p.TokenRef, app: p.AppSecretName}, p.AllBranches
		org = scm.Organization{Name: p.Organization, Archived: !p.ExcludeArchivedRepos}
	case g.GitLab != nil:
		p := g.GitLab
		l, s.allBranches = login{service: scm.GitLab, api: p.API, token: p.TokenRef, ca: p.CARef, insecure: p.Insecure}, p.AllBranches
		org = scm.Organization{Name: p.Group, Topic: p.Topic, Subgroups: p.IncludeSubgroups, Shared: *cmp.Or(p.IncludeSharedProjects, new(true)), ArchivedWanted: p.IncludeArchivedRepos}
	case g.Gitea != nil:
		p := g.Gitea
		l, s.allBranches = login{service: scm.Gitea, api: p.API, token: p.TokenRef, insecure: p.Insecure}, p.AllBranches
		org = scm.Organization{Name: p.Owner, Archived: !p.ExcludeArchivedRepos}
	default:
		err = unsupportedProvider(map[string]bool{
			"bitbucket": g.Bitbucket != nil, "bitbucketServer": g.BitbucketServer != nil, "azureDevOps": g.AzureDevOps != nil, "awsCodeCommit": g.AWSCodeCommit != nil,
		})
	}
	if err == nil && org.Name == "" {
		err = errors.New("name the organization, group or owner")
	}
	return l, org, err
}

// groupFilters sorts filters into the two groups, of which a row must satisfy each.
func groupFilters(filters []v1alpha1.SCMProviderFilter) (ofRepositories, ofBranches []v1alpha1.SCMProviderFilter) {
	for _, f := range filters {
		if f.BranchMatch != nil || len(f.PathsExist)+len(f.PathsDoNotExist) > 0 {
			ofBranches = append(ofBranches, f)
		} else if f.RepositoryMatch != nil || f.LabelMatch != nil {
			ofRepositories = append(ofRepositories, f)
		}
	}
	return ofRepositories, ofBranches
}

func satisfies(group []v1alpha1.SCMProviderFilter, fits func(v1alpha1.SCMProviderFilter) bool) bool {
	return len(group) == 0 || slices.ContainsFunc(group, fits)
}

func (s *scan) fitsRepository(f v1alpha1.SCMProviderFilter, repository *scm.Repository) bool {
	return s.matches(f.RepositoryMatch, repository.Name) && s.matches(f.LabelMatch, repository.Labels...)
}

func (s *scan) branches(repository *scm.Repository) []scm.Branch {
	branches, err := ask[[]scm.Branch](s.brood, scm.Branches{Account: s.account, In: repository.Address(), All: s.allBranches, Name: repository.DefaultBranch}, s.period)
	s.err = cmp.Or(s.err, err)
	return branches
}

func (s *scan) fitsBranch(f v1alpha1.SCMProviderFilter, repository *scm.Repository, branch scm.Branch) bool {
	exists := func(path string) bool {
		// A commit never changes, so the answer is not renewed.
		found, err := ask[bool](s.brood, scm.Exists{Account: s.account, In: repository.Address(), Commit: branch.SHA, Path: strings.Trim(path, "/")}, 0)
		s.err = cmp.Or(s.err, err)
		return found
	}
	lacks := func(path string) bool { return !exists(path) }
	return s.matches(f.BranchMatch, branch.Name) && !slices.ContainsFunc(f.PathsExist, lacks) && !slices.ContainsFunc(f.PathsDoNotExist, exists)
}
