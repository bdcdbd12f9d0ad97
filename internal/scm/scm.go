// Package scm asks git hosts, generator plugins and decision resources what exists. An
// answer is whole or an error: no failure is ever read as an empty list.
package scm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"path"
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

	Bitbucket       Service = "Bitbucket"
	BitbucketServer Service = "Bitbucket Server"
	AzureDevOps     Service = "Azure DevOps"
	CodeCommit      Service = "CodeCommit"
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
	// User makes Token the password of a basic authentication.
	User string
	// Region and Role are for CodeCommit.
	Region, Role string
	// Ambient permits the token in the controller's own environment, and its cloud identity.
	Ambient bool
}

// Organization selects repositories.
type Organization struct {
	Name string
	// Topic, Subgroups and Shared are for GitLab.
	Topic     string
	Subgroups bool
	Shared    bool
	// Archived keeps archived repositories on GitHub, GitLab and Gitea.
	Archived bool
	// Project is for Azure DevOps, and Tags for CodeCommit.
	Project string
	Tags    Tags
}

// NoBranch is the LeftOut of a repository in which nothing can be read.
const NoBranch = "has no branch to read, as if it were empty or turned off"

// Repository is one repository of an organisation.
type Repository struct {
	// A service has either a number or a UUID for it.
	ID   int64
	UUID string
	// Project is for Azure DevOps. Slug is set where the API does not take the name.
	Owner, Project, Name, Slug     string
	SSHURL, HTTPURL, DefaultBranch string
	Labels                         []string
	// LeftOut is set for one that still exists and is to give no rows. It says why, after the repository's name.
	LeftOut string
}

// Address identifies a repository to its API.
type Address struct {
	ID                   int64
	Owner, Project, Name string
}

// Address is how to ask about the repository.
func (r *Repository) Address() Address {
	return Address{ID: r.ID, Owner: r.Owner, Project: r.Project, Name: cmp.Or(r.Slug, r.Name)}
}

func (a Address) String() string { return path.Join(a.Owner, a.Project, a.Name) }

// hasName matches project/name, else owner/name, or the name alone if there is neither.
func (a Address) hasName(name string) bool {
	return strings.EqualFold(name, path.Join(cmp.Or(a.Project, a.Owner), a.Name))
}

// Branch is a branch and its commit.
type Branch struct{ Name, SHA string }

// PullRequest is a pull or merge request.
type PullRequest struct {
	Number                                   int64
	Title, Author, Branch, TargetBranch, SHA string
	Labels                                   []string
}

// PullRequestFilter is what GitLab is asked to select by.
type PullRequestFilter struct {
	State string
	// Labels has commas between them. GitLab gives None, Any and scope::* meanings of their own.
	Labels string
}

// forge is what the services have in common.
type forge interface {
	repositories(context.Context, Organization) ([]Repository, error)
	// defaultBranch takes the name that the list of repositories gave. It gives one branch, or none.
	defaultBranch(ctx context.Context, in Address, name string) ([]Branch, error)
	branches(context.Context, Address) ([]Branch, error)
	// exists may also answer with a 404.
	exists(ctx context.Context, in Address, commit, path string) (bool, error)
	pullRequests(ctx context.Context, in Address, filter PullRequestFilter) ([]PullRequest, error)
}

// allPages calls page with 1, and then with each next number that it gives.
func allPages[In, Out any](page func(number int) (items []In, next int, err error), convert func(In) Out) ([]Out, error) {
	all := []Out{}
	number := 1
	for {
		items, next, err := page(number)
		if err != nil && number > 1 {
			// Only the first page can say that the whole is not found.
			return nil, aboutSomethingElse(fmt.Sprintf("page %d", number), err)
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

// branchFinder is a service that can be asked for one branch.
type branchFinder interface {
	branch(ctx context.Context, in Address, name string) (Branch, error)
	branches(context.Context, Address) ([]Branch, error)
}

// namedBranch believes that a branch is missing, as in an empty repository, only if the list of branches agrees.
func namedBranch(ctx context.Context, f branchFinder, in Address, name string) ([]Branch, error) {
	if name != "" {
		branch, err := f.branch(ctx, in, name)
		if err == nil {
			return []Branch{branch}, nil
		}
		// Any 404 will do, since some proxies answer so for a name with a slash.
		if !errors.Is(err, statusError(http.StatusNotFound)) {
			return nil, err
		}
	}

	all, err := f.branches(ctx, in)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(all, func(b Branch) bool { return b.Name != name }), nil
}
