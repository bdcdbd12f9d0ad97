package scm

import (
	"cmp"
	"context"
	"net/url"
	"strings"
)

// bitbucket is Bitbucket Cloud.
type bitbucket struct{ restClient }

func newBitbucket(c *connection) forge {
	return bitbucket{restClient{connection: c, base: strings.TrimRight(c.api, "/") + "/repositories"}}
}

// cloneLinks are a repository's addresses, in both kinds of Bitbucket.
type cloneLinks struct {
	Clone []struct{ Name, Href string }
}

func (l cloneLinks) named(name string) string {
	for _, link := range l.Clone {
		if link.Name == name {
			return link.Href
		}
	}
	return ""
}

func bitbucketPages[In, Out any](ctx context.Context, b bitbucket, first string, convert func(In) Out) ([]Out, error) {
	return allCursors(func(next string) ([]In, string, error) {
		var page struct {
			Values []In
			Next   string
		}
		_, err := b.get(ctx, cmp.Or(next, first), &page)
		return page.Values, page.Next, err
	}, convert)
}

type bitbucketRepository struct {
	UUID, Slug string
	MainBranch struct{ Name string }
	Links      cloneLinks
}

func (b bitbucket) repositories(ctx context.Context, org Organization) ([]Repository, error) {
	first := b.url(url.Values{"role": {"member"}, "pagelen": {"100"}}, org.Name)
	return bitbucketPages(ctx, b, first, func(r bitbucketRepository) Repository {
		return Repository{
			UUID:          r.UUID,
			Owner:         org.Name,
			Name:          r.Slug,
			SSHURL:        r.Links.named("ssh"),
			HTTPURL:       r.Links.named("https"),
			DefaultBranch: r.MainBranch.Name,
		}
	})
}

type bitbucketBranch struct {
	Name   string
	Target struct{ Hash string }
}

func (b bitbucketBranch) convert() Branch { return Branch{Name: b.Name, SHA: b.Target.Hash} }

func (b bitbucket) branch(ctx context.Context, in Address, name string) (Branch, error) {
	var branch bitbucketBranch
	_, err := b.get(ctx, b.url(nil, in.Owner, in.Name, "refs/branches", name), &branch)
	return branch.convert(), err
}

func (b bitbucket) defaultBranch(ctx context.Context, in Address, name string) ([]Branch, error) {
	return namedBranch(ctx, b, in, name)
}

func (b bitbucket) branches(ctx context.Context, in Address) ([]Branch, error) {
	return bitbucketPages(ctx, b, b.url(url.Values{"pagelen": {"100"}}, in.Owner, in.Name, "refs/branches"), bitbucketBranch.convert)
}

func (b bitbucket) exists(ctx context.Context, in Address, commit, path string) (bool, error) {
	return b.isThere(ctx, b.url(url.Values{"format": {"meta"}}, in.Owner, in.Name, "src", commit, path))
}

type bitbucketPullRequest struct {
	ID                  int64
	Title               string
	Author              struct{ Nickname string }
	Source, Destination struct {
		Branch struct{ Name string }
		Commit struct{ Hash string }
	}
}

func (b bitbucket) pullRequests(ctx context.Context, in Address, _ PullRequestFilter) ([]PullRequest, error) {
	// Bitbucket refuses longer pages of pull requests.
	first := b.url(url.Values{"state": {"OPEN"}, "pagelen": {"50"}}, in.Owner, in.Name, "pullrequests")
	return bitbucketPages(ctx, b, first, func(p bitbucketPullRequest) PullRequest {
		return PullRequest{
			Number:       p.ID,
			Title:        p.Title,
			Author:       p.Author.Nickname,
			Branch:       p.Source.Branch.Name,
			TargetBranch: p.Destination.Branch.Name,
			SHA:          p.Source.Commit.Hash,
		}
	})
}
