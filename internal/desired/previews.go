package desired

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/generators"
	"github.com/flotilla-cd/flotilla/internal/source"
)

// pullRequestRepository is the address of the repository whose requests a generator lists.
// It is empty for a provider that takes no commit status from Flotilla.
func pullRequestRepository(g *v1alpha1.PullRequestGenerator) string {
	webRoot := func(api, suffix string) string { return strings.TrimSuffix(strings.TrimRight(api, "/"), suffix) }
	switch {
	case g.GitHub != nil:
		root := strings.Replace(webRoot(cmp.Or(g.GitHub.API, "https://github.com"), "/api/v3"), "://api.", "://", 1)
		return root + "/" + g.GitHub.Owner + "/" + g.GitHub.Repo
	case g.GitLab != nil:
		return webRoot(cmp.Or(g.GitLab.API, "https://gitlab.com"), "/api/v4") + "/" + g.GitLab.Project
	case g.Gitea != nil:
		return webRoot(g.Gitea.API, "/api/v1") + "/" + g.Gitea.Owner + "/" + g.Gitea.Repo
	}
	return ""
}

// noteHeads remembers where the head of each pull request is, for the children that are made from them.
func (b *builder) noteHeads(g *v1alpha1.PullRequestGenerator, requests []generators.PullRequest) {
	url := pullRequestRepository(g)
	set, isSet := b.parent.(*v1alpha1.ApplicationSet)
	if url == "" || !isSet {
		return
	}
	project := projectOfSet(set)
	if b.checkRead(url, project) != nil {
		return
	}

	b.PullRequestRepositories = append(b.PullRequestRepositories, source.Ref{URL: url, Project: project})
	if b.heads == nil {
		b.heads = map[string]source.Ref{}
	}
	for _, request := range requests {
		b.heads[request.SHA] = source.Ref{URL: url, Project: project, Revision: request.SHA}
	}
}

// notePreview links a child to the head of its pull request. One that follows the request's branch finds its commits itself.
func (b *builder) notePreview(app *v1alpha1.Application, row generators.Row) {
	commit, _ := row.Params["head_sha"].(string)
	branch, _ := row.Params["branch"].(string)
	head, isKnown := b.heads[commit]
	followsBranch := func(from v1alpha1.ApplicationSource) bool { return from.TargetRevision == branch }
	if !isKnown || slices.ContainsFunc(app.Spec.AllSources(), followsBranch) {
		return
	}
	if b.Previews == nil {
		b.Previews = map[types.NamespacedName]source.Ref{}
	}
	b.Previews[types.NamespacedName{Namespace: app.Namespace, Name: app.Name}] = head
}
