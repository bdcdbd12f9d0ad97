package scm

import (
	"context"
	"path"
	"slices"
	"strings"

	gitlab "gitlab.com/gitlab-org/api/client-go"
)

type gitLab struct{ *gitlab.Client }

func newGitLab(c *connection) (forge, error) {
	client, err := gitlab.NewClient(c.token, gitlab.WithBaseURL(c.api), gitlab.WithHTTPClient(c.client), gitlab.WithoutRetries())
	return gitLab{client}, err
}

func gitLabPage[T any](items []T, response *gitlab.Response, err error) ([]T, int, error) {
	if err != nil {
		return nil, 0, err
	}
	return items, int(response.NextPage), nil
}

func gitLabOptions(page int) gitlab.ListOptions {
	return gitlab.ListOptions{Page: int64(page), PerPage: pageSize}
}

// unlessZero returns nil for a zero value, so that the library leaves the parameter out.
func unlessZero[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}

func (g gitLab) repositories(ctx context.Context, org Organization) ([]Repository, error) {
	return allPages(func(page int) ([]*gitlab.Project, int, error) {
		options := &gitlab.ListGroupProjectsOptions{
			ListOptions:      gitLabOptions(page),
			IncludeSubGroups: &org.Subgroups,
			WithShared:       &org.Shared,
			Topic:            unlessZero(org.Topic),
		}
		// With no parameter archived, GitLab lists both kinds.
		return gitLabPage(g.Groups.ListGroupProjects(org.Name, options, gitlab.WithContext(ctx)))
	}, org.gitLabRepository)
}

func (org Organization) gitLabRepository(p *gitlab.Project) Repository {
	repository := Repository{
		ID:            p.ID,
		Name:          p.Path,
		SSHURL:        p.SSHURLToRepo,
		HTTPURL:       p.HTTPURLToRepo,
		DefaultBranch: p.DefaultBranch,
		Labels:        p.Topics,
	}
	if p.Namespace != nil {
		repository.Owner = p.Namespace.FullPath
	}
	if p.Archived && !org.Archived {
		repository.LeftOut = "is archived, and includeArchivedRepos is not set"
	}
	return repository
}

func gitLabBranch(b *gitlab.Branch) Branch {
	branch := Branch{Name: b.Name}
	if b.Commit != nil {
		branch.SHA = b.Commit.ID
	}
	return branch
}

func (g gitLab) branch(ctx context.Context, in Address, name string) (Branch, error) {
	branch, _, err := g.Branches.GetBranch(in.ID, name, gitlab.WithContext(ctx))
	if err != nil {
		return Branch{}, err
	}
	return gitLabBranch(branch), nil
}

func (g gitLab) defaultBranch(ctx context.Context, in Address, name string) ([]Branch, error) {
	return namedBranch(ctx, g, in, name)
}

func (g gitLab) branches(ctx context.Context, in Address) ([]Branch, error) {
	return allPages(func(page int) ([]*gitlab.Branch, int, error) {
		options := &gitlab.ListBranchesOptions{ListOptions: gitLabOptions(page)}
		return gitLabPage(g.Branches.ListBranches(in.ID, options, gitlab.WithContext(ctx)))
	}, gitLabBranch)
}

// exists lists the parent, since no one call knows both files and folders.
func (g gitLab) exists(ctx context.Context, in Address, commit, name string) (bool, error) {
	dir, base := path.Split(name)
	dir = strings.TrimSuffix(dir, "/")
	names, err := allPages(func(page int) ([]*gitlab.TreeNode, int, error) {
		options := &gitlab.ListTreeOptions{ListOptions: gitLabOptions(page), Ref: &commit, Path: unlessZero(dir)}
		return gitLabPage(g.Repositories.ListTree(in.ID, options, gitlab.WithContext(ctx)))
	}, func(node *gitlab.TreeNode) string { return node.Name })
	return slices.Contains(names, base), err
}

func (g gitLab) pullRequests(ctx context.Context, in Address, filter PullRequestFilter) ([]PullRequest, error) {
	return allPages(func(page int) ([]*gitlab.BasicMergeRequest, int, error) {
		options := &gitlab.ListProjectMergeRequestsOptions{ListOptions: gitLabOptions(page), State: unlessZero(filter.State)}
		if filter.Labels != "" {
			options.Labels = &gitlab.LabelOptions{filter.Labels}
		}
		return gitLabPage(g.MergeRequests.ListProjectMergeRequests(in.Name, options, gitlab.WithContext(ctx)))
	}, gitLabPullRequest)
}

func gitLabPullRequest(m *gitlab.BasicMergeRequest) PullRequest {
	request := PullRequest{
		Number:       m.IID,
		Title:        m.Title,
		Branch:       m.SourceBranch,
		TargetBranch: m.TargetBranch,
		SHA:          m.SHA,
		Labels:       m.Labels,
	}
	if m.Author != nil {
		request.Author = m.Author.Username
	}
	return request
}
