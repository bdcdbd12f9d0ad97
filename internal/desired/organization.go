package desired

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/generators"
	"github.com/flotilla-cd/flotilla/internal/scm"
)

// Branches implements generators.Services.
func (b *builder) Branches(g *v1alpha1.SCMProviderGenerator) ([]generators.Branch, error) {
	provider, err := readOrganizationProvider(g)
	if err != nil {
		return nil, err
	}
	isCodeCommit := provider.login.service == scm.CodeCommit
	if provider.organization.Name == "" && !isCodeCommit {
		return nil, errors.New("name the organization, group, project or owner")
	}
	overFIPS := isCodeCommit && g.CloneProtocol == "https-fips"
	if !slices.Contains([]string{"", "ssh", "https"}, g.CloneProtocol) && !overFIPS {
		return nil, fmt.Errorf("cloneProtocol is %q: use ssh or https, or for CodeCommit https-fips", g.CloneProtocol)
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
		protocol:    g.CloneProtocol,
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
	protocol    string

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

	if repository.LeftOut != "" {
		s.builder.addCaution(leftOutCaution(repository, repository.LeftOut))
		return nil
	}

	question := scm.Branches{Account: s.account, In: repository.Address(), All: s.allBranches, Name: repository.DefaultBranch}
	branches, err := ask[[]scm.Branch](s.builder, question, s.period)
	s.noteError(err)
	if err == nil && len(branches) == 0 {
		s.builder.addCaution(leftOutCaution(repository, scm.NoBranch))
	}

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
			RepositoryID: idOf(repository),
			URL:          s.cloneURL(repository),
			Name:         branch.Name,
			SHA:          branch.SHA,
			Labels:       repository.Labels,
		})
	}
	return selected
}

var notInWord = regexp.MustCompile(`[^a-z0-9]+`)

// asWords spells a name as it is after any of the usual ways of fitting it into another.
func asWords(text string) string {
	return notInWord.ReplaceAllString("-"+strings.ToLower(text)+"-", "-")
}

// leftOutCaution keeps a repository that is still there from losing its apps unasked.
// A child does not record its row, so any that mentions the repository is taken to have come from it.
func leftOutCaution(repository *scm.Repository, why string) caution {
	name := repository.Name
	id := fmt.Sprint(idOf(repository))
	return func(app *v1alpha1.Application) string {
		encoded, _ := json.Marshal([]any{app.Name, app.Spec.Destination.Namespace, app.Spec.AllSources()}) // They were decoded from JSON.
		// A number says too little anywhere but in the child's name.
		if !strings.Contains(asWords(string(encoded)), asWords(name)) && !strings.Contains(asWords(app.Name), asWords(id)) {
			return ""
		}
		return fmt.Sprintf("the repository %s is still there, but %s", name, why)
	}
}

// idOf keeps the type that the service gives.
func idOf(repository *scm.Repository) any {
	if repository.UUID != "" {
		return repository.UUID
	}
	return repository.ID
}

func (s *scan) cloneURL(repository *scm.Repository) string {
	switch s.protocol {
	case "https":
		return repository.HTTPURL
	case "https-fips":
		return strings.Replace(repository.HTTPURL, "://git-codecommit.", "://git-codecommit-fips.", 1)
	}
	return repository.SSHURL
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
