package scm

import (
	"context"
	"fmt"
	"path"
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
	return fmt.Sprintf("the %s repositories of %s", q.Service, q.Organization.Name)
}

func (q Repositories) ask(ctx context.Context, c *Cache) ([]Repository, error) {
	return withForge(ctx, c, q.Account, func(f forge) ([]Repository, error) {
		return f.repositories(ctx, q.Organization)
	})
}

// Branches asks for all branches, or for the one that is named.
type Branches struct {
	Account
	In   Address
	All  bool
	Name string
}

func (q Branches) String() string { return fmt.Sprintf("the branches of %s/%s", q.In.Owner, q.In.Name) }

func (q Branches) ask(ctx context.Context, c *Cache) ([]Branch, error) {
	return withForge(ctx, c, q.Account, func(f forge) ([]Branch, error) {
		if q.All {
			return f.branches(ctx, q.In)
		}
		return namedBranch(ctx, f, q.In, q.Name)
	})
}

// Exists asks whether a commit has a file or folder.
type Exists struct {
	Account
	In           Address
	Commit, Path string
}

func (q Exists) String() string { return fmt.Sprintf("%s in %s/%s", q.Path, q.In.Owner, q.In.Name) }

func (q Exists) ask(ctx context.Context, c *Cache) (bool, error) {
	return withForge(ctx, c, q.Account, func(f forge) (bool, error) {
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
	In    Address
	State string
}

func (q PullRequests) String() string {
	return fmt.Sprintf("the %s pull requests of %s", q.Service, path.Join(q.In.Owner, q.In.Name))
}

func (q PullRequests) ask(ctx context.Context, c *Cache) ([]PullRequest, error) {
	return withForge(ctx, c, q.Account, func(f forge) ([]PullRequest, error) {
		return f.pullRequests(ctx, q.In, q.State)
	})
}
