package scm

import (
	"cmp"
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

func unlessZero[T comparable](value T) *T {
	if value == *new(T) {
		return nil
	}
	return &value
}

func (g gitLab) repositories(ctx context.Context, org Organization) ([]Repository, error) {
	return allPages(func(page int) ([]*gitlab.Project, int, error) {
		return gitLabPage(g.Groups.ListGroupProjects(org.Name, &gitlab.ListGroupProjectsOptions{
			ListOptions: gitLabOptions(page), IncludeSubGroups: &org.Subgroups, WithShared: &org.Shared, Topic: unlessZero(org.Topic), Archived: unlessZero(org.ArchivedWanted),
		}, gitlab.WithContext(ctx)))
	}, func(p *gitlab.Project) Repository {
		return Repository{
			ID: p.ID, Owner: cmp.Or(p.Namespace, &gitlab.ProjectNamespace{}).FullPath, Name: p.Path,
			SSHURL: p.SSHURLToRepo, HTTPURL: p.HTTPURLToRepo, DefaultBranch: p.DefaultBranch, Labels: p.Topics,
		}
	})
}

func gitLabBranch(b *gitlab.Branch) Branch {
	return Branch{b.Name, cmp.Or(b.Commit, &gitlab.Commit{}).ID}
}

func (g gitLab) branch(ctx context.Context, in Address, name string) (Branch, error) {
	branch, _, err := g.Branches.GetBranch(in.ID, name, gitlab.WithContext(ctx))
	return gitLabBranch(cmp.Or(branch, &gitlab.Branch{})), err
}

func (g gitLab) branches(ctx context.Context, in Address) ([]Branch, error) {
	return allPages(func(page int) ([]*gitlab.Branch, int, error) {
		return gitLabPage(g.Branches.ListBranches(in.ID, &gitlab.ListBranchesOptions{ListOptions: gitLabOptions(page)}, gitlab.WithContext(ctx)))
	}, gitLabBranch)
}

// exists lists the parent, since no one call knows both files and folders.
func (g gitLab) exists(ctx context.Context, in Address, commit, name string) (bool, error) {
	dir, base := path.Split(name)
	names, err := allPages(func(page int) ([]*gitlab.TreeNode, int, error) {
		options := &gitlab.ListTreeOptions{ListOptions: gitLabOptions(page), Ref: &commit, Path: unlessZero(strings.TrimSuffix(dir, "/"))}
		return gitLabPage(g.Repositories.ListTree(in.ID, options, gitlab.WithContext(ctx)))
	}, func(node *gitlab.TreeNode) string { return node.Name })
	return slices.Contains(names, base), err
}

func (g gitLab) pullRequests(ctx context.Context, in Address, state string) ([]PullRequest, error) {
	return allPages(func(page int) ([]*gitlab.BasicMergeRequest, int, error) {
		options := &gitlab.ListProjectMergeRequestsOptions{ListOptions: gitLabOptions(page), State: unlessZero(state)}
		return gitLabPage(g.MergeRequests.ListProjectMergeRequests(in.Name, options, gitlab.WithContext(ctx)))
	}, func(m *gitlab.BasicMergeRequest) PullRequest {
		return PullRequest{
			Number: m.IID, Title: m.Title, Author: cmp.Or(m.Author, &gitlab.BasicUser{}).Username,
			Branch: m.SourceBranch, TargetBranch: m.TargetBranch, SHA: m.SHA, Labels: m.Labels,
		}
	})
}
