package scm

import (
	"cmp"
	"context"
	"net/url"
	"slices"

	"github.com/google/go-github/v60/github"
)

const pageSize = 100

type gitHub struct{ *github.Client }

// gitHubBase adds the path under which an Enterprise server has its API.
func gitHubBase(api string) (*url.URL, error) {
	client, err := github.NewClient(nil).WithEnterpriseURLs(api, api)
	if err != nil {
		return nil, err
	}
	return client.BaseURL, nil
}

func newGitHub(c *connection, owner string) (forge, error) {
	base, err := gitHubBase(c.api)
	if err != nil {
		return nil, err
	}
	// The library changes the client that it is given.
	httpClient := *c.client
	if c.app != nil {
		httpClient.Transport = asInstallation{app: c.app, owner: owner, next: c.client.Transport}
	}
	client := github.NewClient(&httpClient)
	if c.token != "" {
		client = client.WithAuthToken(c.token)
	}
	client.BaseURL = base
	return gitHub{client}, nil
}

func gitHubOptions(page int) github.ListOptions {
	return github.ListOptions{Page: page, PerPage: pageSize}
}

func gitHubPage[T any](items []T, response *github.Response, err error) ([]T, int, error) {
	if err != nil {
		return nil, 0, err
	}
	return items, response.NextPage, nil
}

func (g gitHub) repositories(ctx context.Context, org Organization) ([]Repository, error) {
	unwanted := func(r *github.Repository) bool { return r.GetArchived() && !org.Archived }
	list := func(page int) ([]*github.Repository, int, error) {
		// In order of name, a repository that is made during the scan pushes none off a page that is still to come.
		options := &github.RepositoryListByOrgOptions{Sort: "full_name", ListOptions: gitHubOptions(page)}
		found, next, err := gitHubPage(g.Repositories.ListByOrg(ctx, org.Name, options))
		return slices.DeleteFunc(found, unwanted), next, err
	}
	return allPages(list, func(r *github.Repository) Repository {
		return Repository{
			ID:            r.GetID(),
			Owner:         cmp.Or(r.GetOwner().GetLogin(), org.Name),
			Name:          r.GetName(),
			SSHURL:        r.GetSSHURL(),
			HTTPURL:       r.GetCloneURL(),
			DefaultBranch: r.GetDefaultBranch(),
			Labels:        r.Topics,
		}
	})
}

func gitHubBranch(b *github.Branch) Branch {
	return Branch{Name: b.GetName(), SHA: b.GetCommit().GetSHA()}
}

func (g gitHub) branch(ctx context.Context, in Address, name string) (Branch, error) {
	branch, _, err := g.Repositories.GetBranch(ctx, in.Owner, in.Name, name, 1)
	return gitHubBranch(branch), err
}

func (g gitHub) defaultBranch(ctx context.Context, in Address, name string) ([]Branch, error) {
	return namedBranch(ctx, g, in, name)
}

func (g gitHub) branches(ctx context.Context, in Address) ([]Branch, error) {
	return allPages(func(page int) ([]*github.Branch, int, error) {
		options := &github.BranchListOptions{ListOptions: gitHubOptions(page)}
		return gitHubPage(g.Repositories.ListBranches(ctx, in.Owner, in.Name, options))
	}, gitHubBranch)
}

func (g gitHub) exists(ctx context.Context, in Address, commit, path string) (bool, error) {
	_, _, _, err := g.Repositories.GetContents(ctx, in.Owner, in.Name, path, &github.RepositoryContentGetOptions{Ref: commit})
	return err == nil, err
}

func (g gitHub) pullRequests(ctx context.Context, in Address, _ PullRequestFilter) ([]PullRequest, error) {
	return allPages(func(page int) ([]*github.PullRequest, int, error) {
		options := &github.PullRequestListOptions{State: "open", ListOptions: gitHubOptions(page)}
		return gitHubPage(g.PullRequests.List(ctx, in.Owner, in.Name, options))
	}, gitHubPullRequest)
}

func gitHubPullRequest(p *github.PullRequest) PullRequest {
	request := PullRequest{
		Number:       int64(p.GetNumber()),
		Title:        p.GetTitle(),
		Author:       p.GetUser().GetLogin(),
		Branch:       p.GetHead().GetRef(),
		TargetBranch: p.GetBase().GetRef(),
		SHA:          p.GetHead().GetSHA(),
	}
	for _, label := range p.Labels {
		request.Labels = append(request.Labels, label.GetName())
	}
	return request
}
