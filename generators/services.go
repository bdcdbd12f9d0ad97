package generators

import (
	"encoding/json"
	"fmt"
	"maps"
	"strconv"
	"strings"

	"github.com/gosimple/slug"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/document"
	"github.com/flotilla-cd/flotilla/render"
)

// Services answers the generators that ask over HTTP. Its answers have passed the generator's filters.
type Services interface {
	Branches(*v1alpha1.SCMProviderGenerator) ([]Branch, error)
	PullRequests(*v1alpha1.PullRequestGenerator) ([]PullRequest, error)
	// Plugin gives a JSON list of objects.
	Plugin(*v1alpha1.PluginGenerator) ([]byte, error)
}

// Branch is one branch of one repository of an organisation.
type Branch struct {
	Organization, Repository, URL, Name, SHA string
	RepositoryID                             int64
	Labels                                   []string
}

// PullRequest is a pull or merge request.
type PullRequest struct {
	Number                                   int64
	Title, Author, Branch, TargetBranch, SHA string
	Labels                                   []string
}

func (r *run) scmProvider(g *v1alpha1.SCMProviderGenerator) ([]Row, error) {
	branches, err := r.Services.Branches(g)
	rows := make([]Row, len(branches))
	for i, b := range branches {
		rows[i] = Row{Origin: fmt.Sprintf("branch %s of %s", b.Name, b.Repository), Params: r.shaped(render.Row{
			"organization": b.Organization, "repository": b.Repository, "repository_id": b.RepositoryID, "url": b.URL, "labels": strings.Join(b.Labels, ","),
			"branch": b.Name, "branchNormalized": render.Normalize(b.Name), "sha": b.SHA, "short_sha": fmt.Sprintf("%.8s", b.SHA), "short_sha_7": fmt.Sprintf("%.7s", b.SHA),
		})}
	}
	return r.withValues(rows, g.Values), err
}

func (r *run) pullRequest(g *v1alpha1.PullRequestGenerator) ([]Row, error) {
	requests, err := r.Services.PullRequests(g)
	rows := make([]Row, len(requests))
	for i, p := range requests {
		rows[i] = Row{Origin: fmt.Sprintf("pull request %d", p.Number), Params: render.Row{
			"number": strconv.FormatInt(p.Number, 10), "title": p.Title, "author": p.Author,
			"branch": p.Branch, "branch_slug": branchSlug(p.Branch), "target_branch": p.TargetBranch, "target_branch_slug": branchSlug(p.TargetBranch),
			"head_sha": p.SHA, "head_short_sha": fmt.Sprintf("%.8s", p.SHA), "head_short_sha_7": fmt.Sprintf("%.7s", p.SHA),
		}}
		if r.engine.GoTemplate() {
			rows[i].Params["labels"] = append([]string{}, p.Labels...)
		}
	}
	return r.withValues(rows, g.Values), err
}

// branchSlug shortens by itself, since the library's length is a global variable.
func branchSlug(branch string) string {
	const limit = 50
	text := slug.Make(strings.ReplaceAll(branch, "_", "-"))
	if len(text) <= limit {
		return text
	}
	if dash := strings.LastIndex(text[:limit+1], "-"); dash > 0 {
		return text[:dash]
	}
	return text[:limit]
}

func (r *run) plugin(g *v1alpha1.PluginGenerator) ([]Row, error) {
	data, err := r.Services.Plugin(g)
	if err != nil {
		return nil, err
	}
	encoded, err := json.Marshal(map[string]any{"rows": json.RawMessage(data), "generator": map[string]any{"input": g.Input}})
	if err != nil {
		return nil, err
	}
	decoded, err := document.Parameters(encoded)
	if err != nil {
		return nil, err
	}
	var rows []Row
	for i, item := range decoded.(render.Row)["rows"].([]any) {
		params := render.Row{}
		fields, _ := item.(render.Row)
		maps.Copy(params, fields)
		params["generator"] = r.clone(decoded.(render.Row)["generator"])
		rows = append(rows, Row{Params: r.shaped(params), Origin: fmt.Sprintf("row %d of plugin %s", i+1, g.ConfigMapRef.Name)})
	}
	return r.withValues(rows, g.Values), nil
}
