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

// Services answers the generators that ask a service or the cluster. Its answers have passed the generator's filters.
type Services interface {
	Branches(*v1alpha1.SCMProviderGenerator) ([]Branch, error)
	PullRequests(*v1alpha1.PullRequestGenerator) ([]PullRequest, error)
	// Plugin gives a JSON list of objects.
	Plugin(*v1alpha1.PluginGenerator) ([]byte, error)
	Decisions(*v1alpha1.ClusterDecisionGenerator) ([]Decision, error)
}

// Branch is one branch of one repository of an organisation.
type Branch struct {
	Organization, Repository, URL, Name, SHA string
	// RepositoryID is an int64 or a string, as the service has it.
	RepositoryID any
	Labels       []string
}

// PullRequest is a pull or merge request.
type PullRequest struct {
	Number                                   int64
	Title, Author, Branch, TargetBranch, SHA string
	Labels                                   []string
}

func (r *run) scmProvider(g *v1alpha1.SCMProviderGenerator) ([]Row, error) {
	branches, err := r.Services.Branches(g)
	if err != nil {
		return nil, err
	}

	rows := make([]Row, len(branches))
	for i, branch := range branches {
		params := render.Row{
			"organization":     branch.Organization,
			"repository":       branch.Repository,
			"repository_id":    branch.RepositoryID,
			"url":              branch.URL,
			"labels":           strings.Join(branch.Labels, ","),
			"branch":           branch.Name,
			"branchNormalized": render.Normalize(branch.Name),
			"sha":              branch.SHA,
			"short_sha":        fmt.Sprintf("%.8s", branch.SHA),
			"short_sha_7":      fmt.Sprintf("%.7s", branch.SHA),
		}
		rows[i] = Row{Params: r.shaped(params), Origin: fmt.Sprintf("branch %s of %s", branch.Name, branch.Repository)}
	}
	return r.withValues(rows, g.Values), nil
}

func (r *run) pullRequest(g *v1alpha1.PullRequestGenerator) ([]Row, error) {
	requests, err := r.Services.PullRequests(g)
	if err != nil {
		return nil, err
	}

	rows := make([]Row, len(requests))
	for i, request := range requests {
		params := render.Row{
			"number":             strconv.FormatInt(request.Number, 10),
			"title":              request.Title,
			"author":             request.Author,
			"branch":             request.Branch,
			"branch_slug":        branchSlug(request.Branch),
			"target_branch":      request.TargetBranch,
			"target_branch_slug": branchSlug(request.TargetBranch),
			"head_sha":           request.SHA,
			"head_short_sha":     fmt.Sprintf("%.8s", request.SHA),
			"head_short_sha_7":   fmt.Sprintf("%.7s", request.SHA),
		}
		if r.engine.GoTemplate() {
			params["labels"] = append([]string{}, request.Labels...)
		}
		rows[i] = Row{Params: params, Origin: fmt.Sprintf("pull request %d", request.Number)}
	}
	return r.withValues(rows, g.Values), nil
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

	// The input is decoded with the answer, so that its values get the same types.
	encoded, err := json.Marshal(map[string]any{"rows": json.RawMessage(data), "generator": map[string]any{"input": g.Input}})
	if err != nil {
		return nil, err
	}
	decoded, err := document.Parameters(encoded)
	if err != nil {
		return nil, err
	}
	both := decoded.(render.Row)

	var rows []Row
	for i, item := range both["rows"].([]any) {
		params := render.Row{}
		fields, _ := item.(render.Row)
		maps.Copy(params, fields)
		params["generator"] = r.clone(both["generator"])
		rows = append(rows, Row{Params: r.shaped(params), Origin: fmt.Sprintf("row %d of plugin %s", i+1, g.ConfigMapRef.Name)})
	}
	return r.withValues(rows, g.Values), nil
}
