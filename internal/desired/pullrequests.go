package desired

import (
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/generators"
	"github.com/flotilla-cd/flotilla/internal/scm"
)

// pullRequestProvider is what a pullRequest generator says, whichever provider it names.
type pullRequestProvider struct {
	login      login
	repository scm.Address
	state      string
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
			state:      p.PullRequestState,
			labels:     p.Labels,
		}, nil
	case g.Gitea != nil:
		p := g.Gitea
		return pullRequestProvider{
			login:      login{service: scm.Gitea, api: p.API, token: p.TokenRef, insecure: p.Insecure},
			repository: scm.Address{Owner: p.Owner, Name: p.Repo},
			labels:     p.Labels,
		}, nil
	}
	return pullRequestProvider{}, unsupportedProvider(map[string]bool{
		"azuredevops":     g.AzureDevOps != nil,
		"bitbucket":       g.Bitbucket != nil,
		"bitbucketServer": g.BitbucketServer != nil,
	})
}

// PullRequests implements generators.Services.
func (b *builder) PullRequests(g *v1alpha1.PullRequestGenerator) ([]generators.PullRequest, error) {
	provider, err := readPullRequestProvider(g)
	if err != nil {
		return nil, err
	}
	account, err := b.account(provider.login)
	if err != nil {
		return nil, err
	}
	b.MayEmpty = true

	question := scm.PullRequests{Account: account, In: provider.repository, State: provider.state}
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
