package scm

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"code.gitea.io/sdk/gitea"
)

// giteaForge has its context from the start, as the library wants.
type giteaForge struct{ *gitea.Client }

func newGitea(ctx context.Context, c *connection) (forge, error) {
	root := strings.TrimSuffix(strings.TrimRight(c.api, "/"), "/api/v1")
	client, err := gitea.NewClient(root, gitea.SetToken(c.token), gitea.SetHTTPClient(c.client), gitea.SetContext(ctx), gitea.SetGiteaVersion(""))
	return giteaForge{client}, err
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
		if seen += len(items); response.NextPage == 0 && seen < total && len(items) > 0 {
			return items, page + 1, nil
		}
		return items, response.NextPage, nil
	}, convert)
}

func labelName(label *gitea.Label) string { return label.Name }

func (g giteaForge) repositories(_ context.Context, org Organization) ([]Repository, error) {
	found, err := giteaPages(func(page gitea.ListOptions) ([]*gitea.Repository, *gitea.Response, error) {
		return g.ListOrgRepos(org.Name, gitea.ListOrgReposOptions{ListOptions: page})
	}, func(r *gitea.Repository) *gitea.Repository { return r })
	var repositories []Repository
	for _, r := range slices.DeleteFunc(found, func(r *gitea.Repository) bool { return r.Archived && !org.Archived }) {
		labels, err := giteaPages(func(page gitea.ListOptions) ([]*gitea.Label, *gitea.Response, error) {
			return g.ListRepoLabels(org.Name, r.Name, gitea.ListLabelsOptions{ListOptions: page})
		}, labelName)
		// A repository with issues and pull requests turned off has no labels to list.
		if err != nil && (r.HasIssues || r.HasPullRequests || !IsNotFound(err)) {
			return nil, err
		}
		repositories = append(repositories, Repository{ID: r.ID, Owner: org.Name, Name: r.Name, SSHURL: r.SSHURL, HTTPURL: r.HTMLURL, DefaultBranch: r.DefaultBranch, Labels: labels})
	}
	return repositories, err
}

func giteaBranch(b *gitea.Branch) Branch {
	return Branch{b.Name, cmp.Or(b.Commit, &gitea.PayloadCommit{}).ID}
}

func (g giteaForge) branch(_ context.Context, in Address, name string) (Branch, error) {
	branch, _, err := g.GetRepoBranch(in.Owner, in.Name, name)
	return giteaBranch(cmp.Or(branch, &gitea.Branch{})), err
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

func (g giteaForge) pullRequests(_ context.Context, in Address, _ string) ([]PullRequest, error) {
	return giteaPages(func(page gitea.ListOptions) ([]*gitea.PullRequest, *gitea.Response, error) {
		return g.ListRepoPullRequests(in.Owner, in.Name, gitea.ListPullRequestsOptions{ListOptions: page, State: gitea.StateOpen})
	}, func(p *gitea.PullRequest) PullRequest {
		head, base := cmp.Or(p.Head, &gitea.PRBranchInfo{}), cmp.Or(p.Base, &gitea.PRBranchInfo{})
		request := PullRequest{Number: p.Index, Title: p.Title, Author: cmp.Or(p.Poster, &gitea.User{}).UserName, Branch: head.Ref, TargetBranch: base.Ref, SHA: head.Sha}
		for _, label := range p.Labels {
			request.Labels = append(request.Labels, labelName(label))
		}
		return request
	})
}
