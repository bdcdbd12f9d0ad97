package desired

import (
	"errors"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/generators"
	"github.com/flotilla-cd/flotilla/internal/scm"
)

// PullRequests implements generators.Services.
func (b *builder) PullRequests(g *v1alpha1.PullRequestGenerator) ([]generators.PullRequest, error) {
	provider, err := readPullRequestProvider(g)
	if err != nil {
		return nil, err
	}
	// A name that is missing would get a 404, which may be taken to mean no pull requests.
	lacksOwner := provider.repository.Owner == "" && provider.login.service != scm.GitLab
	if provider.repository.Name == "" || lacksOwner {
		return nil, errors.New("name the repository, and its owner, project or organization")
	}
	account, err := b.account(provider.login)
	if err != nil {
		return nil, err
	}
	b.MayEmpty = true

	question := scm.PullRequests{Account: account, In: provider.repository, Filter: provider.filter}
	requests, err := ask[[]scm.PullRequest](b, question, Seconds(g.RequeueAfterSeconds, defaultScanPeriod))
	if g.ContinueOnRepoNotFoundError && scm.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}

	m := newMatcher()
	var kept []generators.PullRequest
	for _, request := range requests {
		passes := func(f v1alpha1.PullRequestFilter) bool {
			return m.matches(f.BranchMatch, request.Branch) &&
				m.matches(f.TargetBranchMatch, request.TargetBranch) &&
				m.matches(f.TitleMatch, request.Title)
		}
		if sets.New(request.Labels...).HasAll(provider.labels...) && satisfies(g.Filters, passes) {
			kept = append(kept, generators.PullRequest(request))
		}
	}
	b.noteHeads(g, kept)
	return kept, m.err
}
