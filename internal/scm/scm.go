// Package scm asks GitHub, GitLab, Gitea and generator plugins what exists. An
// answer is whole or an error: no failure is ever read as an empty list.
package scm

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

const maxItems = 100_000

// Service is a kind of API.
type Service string

// The services.
const (
	GitHub Service = "GitHub"
	GitLab Service = "GitLab"
	Gitea  Service = "Gitea"
)

// Key names one value in a Secret or a ConfigMap.
type Key struct{ Name, Key string }

// Account is an API and a way to log in to it. Equal accounts share their answers and their rate limit.
type Account struct {
	Service Service
	// API is empty for the public service.
	API string
	// Namespace is where Token, App and Authority are read.
	Namespace string
	Token     Key
	App       string
	Authority Key
	Insecure  bool
	// Ambient permits the token in the controller's own environment.
	Ambient bool
}

// Organization selects repositories.
type Organization struct {
	Name string
	// Topic, Subgroups and Shared are for GitLab.
	Topic     string
	Subgroups bool
	Shared    bool
	// Archived keeps archived repositories on GitHub and Gitea.
	Archived bool
	// ArchivedWanted is sent to GitLab as its archived parameter.
	ArchivedWanted bool
}

// Repository is one repository of an organisation.
type Repository struct {
	ID                             int64
	Owner, Name                    string
	SSHURL, HTTPURL, DefaultBranch string
	Labels                         []string
}

// Address identifies a repository to its API.
type Address struct {
	ID          int64
	Owner, Name string
}

// Address is how to ask about the repository.
func (r *Repository) Address() Address { return Address{ID: r.ID, Owner: r.Owner, Name: r.Name} }

// hasName matches owner/name, or the name alone if there is no owner.
func (a Address) hasName(name string) bool {
	return strings.EqualFold(name, strings.TrimPrefix(a.Owner+"/"+a.Name, "/"))
}

// Branch is a branch and its commit.
type Branch struct{ Name, SHA string }

// PullRequest is a pull or merge request.
type PullRequest struct {
	Number                                   int64
	Title, Author, Branch, TargetBranch, SHA string
	Labels                                   []string
}

// forge is what the three services have in common.
type forge interface {
	repositories(context.Context, Organization) ([]Repository, error)
	branch(ctx context.Context, in Address, name string) (Branch, error)
	branches(context.Context, Address) ([]Branch, error)
	// exists may also answer with a 404.
	exists(ctx context.Context, in Address, commit, path string) (bool, error)
	pullRequests(ctx context.Context, in Address, state string) ([]PullRequest, error)
}

// allPages calls page with 1, and then with each next number that it gives.
func allPages[In, Out any](page func(number int) (items []In, next int, err error), convert func(In) Out) ([]Out, error) {
	all := []Out{}
	number := 1
	for {
		items, next, err := page(number)
		if err != nil && number > 1 {
			// The cause is not wrapped, because only the first page can say that the whole is not found.
			return nil, fmt.Errorf("page %d: %s", number, err.Error())
		}
		if err != nil {
			return nil, err
		}

		for _, item := range items {
			all = append(all, convert(item))
		}
		if next == 0 {
			return all, nil
		}
		if next <= number || len(all) > maxItems || number > maxItems {
			return nil, fmt.Errorf("its pages exceed the limit of %d items, or have no end", maxItems)
		}
		number = next
	}
}

// namedBranch believes that a branch is missing, as in an empty repository, only if the list of branches agrees.
func namedBranch(ctx context.Context, f forge, in Address, name string) ([]Branch, error) {
	if name != "" {
		branch, err := f.branch(ctx, in, name)
		if err == nil {
			return []Branch{branch}, nil
		}
		if !IsNotFound(err) {
			return nil, err
		}
	}

	all, err := f.branches(ctx, in)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(all, func(b Branch) bool { return b.Name != name }), nil
}
