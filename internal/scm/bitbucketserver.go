package scm

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"strings"
)

// bitbucketServer is Bitbucket Server, and Data Center.
type bitbucketServer struct{ restClient }

func newBitbucketServer(c *connection) forge {
	root := strings.TrimSuffix(strings.TrimRight(c.api, "/"), "/rest")
	header := http.Header{"X-Atlassian-Token": {"no-check"}}
	return bitbucketServer{restClient{connection: c, base: root + "/rest/api/1.0/projects", header: header}}
}

func bitbucketServerPages[In, Out any](ctx context.Context, b bitbucketServer, convert func(In) Out, path ...string) ([]Out, error) {
	return allCursors(func(start string) ([]In, string, error) {
		var page struct {
			Values        []In
			IsLastPage    bool
			NextPageStart int
		}
		_, err := b.get(ctx, b.url(url.Values{"limit": {"100"}, "start": {cmp.Or(start, "0")}}, path...), &page)
		if page.IsLastPage {
			return page.Values, "", err
		}
		return page.Values, strconv.Itoa(page.NextPageStart), err
	}, convert)
}

type bitbucketServerRepository struct {
	ID         int64
	Name, Slug string
	Project    struct{ Key string }
	Links      cloneLinks
}

func (b bitbucketServer) repositories(ctx context.Context, org Organization) ([]Repository, error) {
	return bitbucketServerPages(ctx, b, func(r bitbucketServerRepository) Repository {
		return Repository{
			ID:      r.ID,
			Owner:   r.Project.Key,
			Name:    r.Name,
			Slug:    r.Slug,
			SSHURL:  r.Links.named("ssh"),
			HTTPURL: r.Links.named("http"),
		}
	}, org.Name, "repos")
}

type bitbucketServerRef struct {
	DisplayID, LatestCommit string
	IsDefault               bool
}

func (r bitbucketServerRef) convert() Branch { return Branch{Name: r.DisplayID, SHA: r.LatestCommit} }

// defaultBranch ignores the name, which the list of repositories does not give.
// An empty repository answers 204 or 404, by the server's version.
func (b bitbucketServer) defaultBranch(ctx context.Context, in Address, _ string) ([]Branch, error) {
	var named bitbucketServerRef
	_, err := b.get(ctx, b.url(nil, in.Owner, "repos", in.Name, "branches/default"), &named)
	if err == nil {
		return []Branch{named.convert()}, nil
	}
	if !IsNotFound(err) && !errors.Is(err, errNoContent) {
		return nil, err
	}

	all, err := bitbucketServerPages(ctx, b, unchanged[bitbucketServerRef], in.Owner, "repos", in.Name, "branches")
	found := []Branch{}
	for _, ref := range all {
		if ref.IsDefault {
			found = append(found, ref.convert())
		}
	}
	return found, err
}

func (b bitbucketServer) branches(ctx context.Context, in Address) ([]Branch, error) {
	return bitbucketServerPages(ctx, b, bitbucketServerRef.convert, in.Owner, "repos", in.Name, "branches")
}

func (b bitbucketServer) exists(ctx context.Context, in Address, commit, path string) (bool, error) {
	return b.isThere(ctx, b.url(url.Values{"at": {commit}, "type": {"true"}}, in.Owner, "repos", in.Name, "browse", path))
}

type bitbucketServerPullRequest struct {
	ID             int64
	Title          string
	Author         struct{ User struct{ Name string } }
	FromRef, ToRef bitbucketServerRef
}

func (b bitbucketServer) pullRequests(ctx context.Context, in Address, _ PullRequestFilter) ([]PullRequest, error) {
	return bitbucketServerPages(ctx, b, func(p bitbucketServerPullRequest) PullRequest {
		return PullRequest{
			Number:       p.ID,
			Title:        p.Title,
			Author:       p.Author.User.Name,
			Branch:       p.FromRef.DisplayID,
			TargetBranch: p.ToRef.DisplayID,
			SHA:          p.FromRef.LatestCommit,
		}
	}, in.Owner, "repos", in.Name, "pull-requests")
}
