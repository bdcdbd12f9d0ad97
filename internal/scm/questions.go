package scm

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// Question is a comparable value whose answer is a T.
type Question[T any] interface {
	comparable
	fmt.Stringer
	ask(context.Context, *Cache) (T, error)
}

// Repositories asks for those of an organisation.
type Repositories struct {
	Account
	Organization Organization
}

func (q Repositories) String() string {
	return strings.TrimSuffix(fmt.Sprintf("the %s repositories of %s", q.Service, q.Organization.Name), " of ")
}

func (q Repositories) ask(ctx context.Context, c *Cache) ([]Repository, error) {
	return withForge(ctx, c, q.Account, q.Organization.Name, func(f forge) ([]Repository, error) {
		found, err := f.repositories(ctx, q.Organization)
		return unlessBlank(found, err, func(r Repository) bool { return r.Name == "" })
	})
}

// unlessBlank refuses JSON of another shape, which decodes to items that have nothing in them.
func unlessBlank[T any](items []T, err error, isBlank func(T) bool) ([]T, error) {
	if err == nil && slices.ContainsFunc(items, isBlank) {
		return nil, errMalformed
	}
	return items, err
}

// Branches asks for all branches, or for the default one. Name is what the list of repositories calls that, and may be empty.
type Branches struct {
	Account
	In   Address
	All  bool
	Name string
}

func (q Branches) String() string { return "the branches of " + q.In.String() }

func (q Branches) ask(ctx context.Context, c *Cache) ([]Branch, error) {
	return withForge(ctx, c, q.Account, q.In.Owner, func(f forge) ([]Branch, error) {
		found, err := q.list(ctx, f)
		// Together these mean that a GitLab project has its repository turned off. A token that may not read it gets 403.
		if q.Service == GitLab && q.Name == "" && IsNotFound(err) {
			return []Branch{}, nil
		}
		return unlessBlank(found, err, func(b Branch) bool { return b.Name == "" })
	})
}

func (q Branches) list(ctx context.Context, f forge) ([]Branch, error) {
	if q.All {
		return f.branches(ctx, q.In)
	}
	return f.defaultBranch(ctx, q.In, q.Name)
}

// Exists asks whether a commit has a file or folder.
type Exists struct {
	Account
	In           Address
	Commit, Path string
}

func (q Exists) String() string { return fmt.Sprintf("%s in %s", q.Path, q.In) }

func (q Exists) ask(ctx context.Context, c *Cache) (bool, error) {
	return withForge(ctx, c, q.Account, q.In.Owner, func(f forge) (bool, error) {
		found, err := f.exists(ctx, q.In, q.Commit, q.Path)
		// A 404 speaks of the path only if the repository itself still answers.
		if IsNotFound(err) {
			_, err = f.branches(ctx, q.In)
		}
		return found, err
	})
}

// PullRequests asks for those of a repository. For GitLab, In.Name is the project's ID or path.
type PullRequests struct {
	Account
	In     Address
	Filter PullRequestFilter
}

func (q PullRequests) String() string {
	return fmt.Sprintf("the %s pull requests of %s", q.Service, q.In)
}

func (q PullRequests) ask(ctx context.Context, c *Cache) ([]PullRequest, error) {
	return withForge(ctx, c, q.Account, q.In.Owner, func(f forge) ([]PullRequest, error) {
		found, err := f.pullRequests(ctx, q.In, q.Filter)
		return unlessBlank(found, err, func(p PullRequest) bool { return p.Number == 0 })
	})
}
