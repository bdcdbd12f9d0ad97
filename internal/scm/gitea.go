package scm

import (
	"context"
	"net/http"
	"strconv"
	"strings"

	"code.gitea.io/sdk/gitea"
)

// giteaForge has its context from the start, as the library wants.
type giteaForge struct{ *gitea.Client }

func newGitea(ctx context.Context, c *connection) (forge, error) {
	root := strings.TrimSuffix(strings.TrimRight(c.api, "/"), "/api/v1")
	client, err := gitea.NewClient(root,
		gitea.SetToken(c.token),
		gitea.SetHTTPClient(c.client),
		gitea.SetContext(ctx),
		// An empty version spares the request that asks for the server's.
		gitea.SetGiteaVersion(""),
	)
	if err != nil {
		return nil, err
	}
	return giteaForge{client}, nil
}

// giteaPages goes by the total too, since not every listing has a Link header.
func giteaPages[In, Out any](list func(gitea.ListOptions) ([]In, *gitea.Response, error), convert func(In) Out) ([]Out, error) {
	seen := 0
	return allPages(func(page int) ([]In, int, error) {
		items, response, err := list(gitea.ListOptions{Page: page, PageSize: pageSize})
		if err != nil {
			return nil, 0, err
		}
		total, _ := strconv.Atoi(response.Header.Get("X-Total-Count"))
		seen += len(items)
		if response.NextPage == 0 && seen < total && len(items) > 0 {
			return items, page + 1, nil
		}
		return items, response.NextPage, nil
	}, convert)
}

func labelName(label *gitea.Label) string { return label.Name }

func (g giteaForge) repositories(_ context.Context, org Organization) ([]Repository, error) {
	list := func(page gitea.ListOptions) ([]*gitea.Repository, *gitea.Response, error) {
		return g.ListOrgRepos(org.Name, gitea.ListOrgReposOptions{ListOptions: page})
	}
	found, err := giteaPages(list, unchanged[*gitea.Repository])
	if err != nil {
		return nil, err
	}

	var repositories []Repository
	for _, r := range found {
		if r.Archived && !org.Archived {
			continue
		}
		labels, err := g.labels(org.Name, r)
		if err != nil {
			return nil, err
		}
		repositories = append(repositories, Repository{
			ID:            r.ID,
			Owner:         org.Name,
			Name:          r.Name,
			SSHURL:        r.SSHURL,
			HTTPURL:       r.HTMLURL,
			DefaultBranch: r.DefaultBranch,
			Labels:        labels,
		})
	}
	return repositories, nil
}

func (g giteaForge) labels(owner string, r *gitea.Repository) ([]string, error) {
	list := func(page gitea.ListOptions) ([]*gitea.Label, *gitea.Response, error) {
		return g.ListRepoLabels(owner, r.Name, gitea.ListLabelsOptions{ListOptions: page})
	}
	labels, err := giteaPages(list, labelName)
	// A repository with issues and pull requests turned off has no labels to list.
	if IsNotFound(err) && !r.HasIssues && !r.HasPullRequests {
		return nil, nil
	}
	return labels, err
}

func giteaBranch(b *gitea.Branch) Branch {
	branch := Branch{Name: b.Name}
	if b.Commit != nil {
		branch.SHA = b.Commit.ID
	}
	return branch
}

func (g giteaForge) branch(_ context.Context, in Address, name string) (Branch, error) {
	branch, _, err := g.GetRepoBranch(in.Owner, in.Name, name)
	if err != nil {
		return Branch{}, err
	}
	return giteaBranch(branch), nil
}

func (g giteaForge) defaultBranch(ctx context.Context, in Address, name string) ([]Branch, error) {
	return namedBranch(ctx, g, in, name)
}

func (g giteaForge) branches(_ context.Context, in Address) ([]Branch, error) {
	return giteaPages(func(page gitea.ListOptions) ([]*gitea.Branch, *gitea.Response, error) {
		return g.ListRepoBranches(in.Owner, in.Name, gitea.ListRepoBranchesOptions{ListOptions: page})
	}, giteaBranch)
}

func (g giteaForge) exists(_ context.Context, in Address, commit, path string) (bool, error) {
	// The library calls a folder an error, although the server has answered.
	_, response, err := g.GetContents(in.Owner, in.Name, commit, path)
	if response != nil && response.Response != nil && response.StatusCode == http.StatusOK {
		return true, nil
	}
	return false, err
}

func (g giteaForge) pullRequests(_ context.Context, in Address, _ PullRequestFilter) ([]PullRequest, error) {
	return giteaPages(func(page gitea.ListOptions) ([]*gitea.PullRequest, *gitea.Response, error) {
		return g.ListRepoPullRequests(in.Owner, in.Name, gitea.ListPullRequestsOptions{ListOptions: page, State: gitea.StateOpen})
	}, giteaPullRequest)
}

func giteaPullRequest(p *gitea.PullRequest) PullRequest {
	request := PullRequest{Number: p.Index, Title: p.Title}
	if p.Poster != nil {
		request.Author = p.Poster.UserName
	}
	if p.Head != nil {
		request.Branch = p.Head.Ref
		request.SHA = p.Head.Sha
	}
	if p.Base != nil {
		request.TargetBranch = p.Base.Ref
	}
	for _, label := range p.Labels {
		request.Labels = append(request.Labels, label.Name)
	}
	return request
}
