package scm

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

const (
	// azureAPIVersion is also served by Azure DevOps Server, since its release 2019.1.
	azureAPIVersion = "5.1"
	branchPrefix    = "refs/heads/"
)

type azureDevOps struct{ restClient }

func newAzureDevOps(c *connection) forge {
	// Without this header, a wrong token is answered with a redirect to a login page.
	header := http.Header{"X-Tfs-Fedauthredirect": {"Suppress"}}
	return azureDevOps{restClient{connection: c, base: strings.TrimRight(c.api, "/"), header: header}}
}

func (a azureDevOps) route(query url.Values, in Address, path ...string) string {
	query.Set("api-version", azureAPIVersion)
	return a.url(query, append([]string{in.Owner, in.Project, "_apis/git/repositories"}, path...)...)
}

func azureList[In, Out any](ctx context.Context, a azureDevOps, convert func(In) Out, query url.Values, in Address, path ...string) ([]Out, error) {
	return allCursors(func(cursor string) ([]In, string, error) {
		if cursor != "" {
			query.Set("continuationToken", cursor)
		}
		var page struct{ Value []In }
		header, err := a.get(ctx, a.route(query, in, path...), &page)
		return page.Value, header.Get("X-Ms-Continuationtoken"), err
	}, convert)
}

type azureRepository struct {
	ID, Name, DefaultBranch, RemoteURL string
	IsDisabled                         bool
}

func (a azureDevOps) repositories(ctx context.Context, org Organization) ([]Repository, error) {
	all, err := azureList(ctx, a, unchanged[azureRepository], url.Values{}, Address{Owner: org.Name, Project: org.Project})
	var repositories []Repository
	for _, r := range all {
		var leftOut string
		// An empty repository has no default branch, and a disabled one answers no other request.
		if r.DefaultBranch == "" || r.IsDisabled {
			leftOut = NoBranch
		}
		repositories = append(repositories, Repository{
			UUID:    r.ID,
			Owner:   org.Name,
			Project: org.Project,
			Name:    r.Name,
			// Argo CD gives this address for both protocols, and users' credentials are stored for it.
			SSHURL:        r.RemoteURL,
			HTTPURL:       r.RemoteURL,
			DefaultBranch: strings.TrimPrefix(r.DefaultBranch, branchPrefix),
			LeftOut:       leftOut,
		})
	}
	return repositories, err
}

type azureRef struct{ Name, ObjectID string }

// branchesStarting lists refs, because the statistics of branches fail for a repository that has none.
func (a azureDevOps) branchesStarting(ctx context.Context, in Address, prefix string) ([]Branch, error) {
	convert := func(ref azureRef) Branch {
		return Branch{Name: strings.TrimPrefix(ref.Name, branchPrefix), SHA: ref.ObjectID}
	}
	return azureList(ctx, a, convert, url.Values{"filter": {"heads/" + prefix}}, in, in.Name, "refs")
}

func (a azureDevOps) defaultBranch(ctx context.Context, in Address, name string) ([]Branch, error) {
	found, err := a.branchesStarting(ctx, in, name)
	return slices.DeleteFunc(found, func(b Branch) bool { return b.Name != name }), err
}

func (a azureDevOps) branches(ctx context.Context, in Address) ([]Branch, error) {
	return a.branchesStarting(ctx, in, "")
}

func (a azureDevOps) exists(ctx context.Context, in Address, commit, path string) (bool, error) {
	query := url.Values{
		"path":                          {"/" + path},
		"versionDescriptor.version":     {commit},
		"versionDescriptor.versionType": {"commit"},
		"$format":                       {"json"},
	}
	found, err := a.isThere(ctx, a.route(query, in, in.Name, "items"))
	if exceptionOf(err) == "GitItemNotFoundException" {
		return false, nil
	}
	return found, aboutSomethingElse("the commit", err)
}

type azurePullRequest struct {
	PullRequestID                       int64
	Title, SourceRefName, TargetRefName string
	CreatedBy                           struct{ UniqueName string }
	LastMergeSourceCommit               struct{ CommitID string }
	Labels                              []struct{ Name string }
}

func (p azurePullRequest) convert() PullRequest {
	author, _, _ := strings.Cut(p.CreatedBy.UniqueName, "@")
	request := PullRequest{
		Number:       p.PullRequestID,
		Title:        p.Title,
		Author:       author,
		Branch:       strings.TrimPrefix(p.SourceRefName, branchPrefix),
		TargetBranch: strings.TrimPrefix(p.TargetRefName, branchPrefix),
		SHA:          p.LastMergeSourceCommit.CommitID,
	}
	for _, label := range p.Labels {
		request.Labels = append(request.Labels, label.Name)
	}
	return request
}

// pullRequests reads on until a page is empty, since a reply does not say whether more follow.
func (a azureDevOps) pullRequests(ctx context.Context, in Address, _ PullRequestFilter) ([]PullRequest, error) {
	seen := 0
	all, err := allCursors(func(skip string) ([]azurePullRequest, string, error) {
		query := url.Values{"searchCriteria.status": {"active"}, "$top": {"100"}, "$skip": {cmp.Or(skip, "0")}}
		var page struct{ Value []azurePullRequest }
		_, err := a.get(ctx, a.route(query, in, in.Name, "pullrequests"), &page)
		if len(page.Value) == 0 {
			return page.Value, "", err
		}
		seen += len(page.Value)
		return page.Value, strconv.Itoa(seen), err
	}, azurePullRequest.convert)
	// A request has no commit until Azure has tried to merge it.
	return slices.DeleteFunc(all, func(p PullRequest) bool { return p.SHA == "" }), err
}
