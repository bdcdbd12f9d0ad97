package e2e_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/test/gitserver"
	"github.com/flotilla-cd/flotilla/test/localcluster"
)

const reportsCommits = "metadata: {annotations: {flotilla.dev/commit-status: 'true'}}"

// asGitHub serves the test's repository at an address that also takes statuses, as GitHub Enterprise does.
func (w *world) asGitHub() (repoURL string, statuses *inbox) {
	statuses = &inbox{w: w}
	mux := http.NewServeMux()
	mux.Handle("/org/", http.StripPrefix("/org", w.git))
	mux.HandleFunc("POST /api/v3/repos/org/{repo}/statuses/{commit}", func(out http.ResponseWriter, r *http.Request) {
		var status struct{ State, Context, Description string }
		switch {
		case statuses.status.Load() != 0:
			out.WriteHeader(int(statuses.status.Load()))
		case r.Header.Get("Authorization") != "Bearer hidden-token" || json.NewDecoder(r.Body).Decode(&status) != nil:
			out.WriteHeader(http.StatusUnauthorized)
		default:
			statuses.add(fmt.Sprint(r.PathValue("commit"), " ", status.Context, " ", status.State, ": ", status.Description))
			out.WriteHeader(http.StatusCreated)
		}
	})
	return localcluster.Listen(w, mux).URL + "/org" + must(url.Parse(w.repo.URL)).Path, statuses
}

func TestCommitStatusFollowsACommitThroughItsEnvironments(t *testing.T) {
	p := newPipeline(t)
	repoURL, statuses := p.asGitHub()
	push := func(changes files) string {
		commit := p.commit(changes)
		p.controller.Pushed(repoURL)
		return commit
	}
	first := p.commit(folders("a", "b"))
	p.plane.apply(with(`{apiVersion: flotilla.dev/v1alpha1, kind: AppsSource, metadata: {name: shop}, spec: {repoURL: "`+repoURL+`",
  environments: [`+environment("staging", "")+", "+environment("prod", "follows: staging, promotion: {manual: true}")+`]}}`, reportsCommits))
	warning := func(words string) {
		p.await(func() error {
			return says(p.plane.field("appssources/shop", ".status.conditions[?(@.type=='CommitStatusWarning')].message"), []string{words})
		})
	}
	warning("it has no token")
	p.secret("repo", "repository", map[string]string{"url": repoURL, "password": "hidden-token"})
	statuses.await(first + " flotilla/shop/staging success: Live: 2 apps changed")
	statuses.await(first+" flotilla/shop/prod pending", "flotilla promote a --to prod")
	p.flotilla(0, "promote", "--all", "--to", "prod")
	statuses.await(first + " flotilla/shop/prod success")
	p.plane.awaitField("appssources/shop", `.metadata.annotations.flotilla\.dev/open-statuses`, "")

	bad := push(files{"apps/b/config.yaml": configMap("b", "bad")})
	statuses.await(bad+" flotilla/shop/staging failure: b-staging", "it is bad")

	// A host that is down holds no sync back, and a crash leaves no status pending.
	statuses.status.Store(http.StatusBadGateway)
	good := push(files{"apps/a/config.yaml": configMap("a", "2")})
	p.staging.awaitValue("a", "2")
	warning("502")
	p.kill()
	statuses.status.Store(0)
	untouching := p.commit(files{"README.md": "Hello"})
	p.start()
	statuses.await(good + " flotilla/shop/staging success: Live: 1 app changed")

	fix := push(files{"apps/b/config.yaml": configMap("b", "mended")})
	statuses.await(fix + " flotilla/shop/staging success")
	statuses.await(bad + " flotilla/shop/prod error: Overtaken by " + fix[:7])
	p.plane.edit("appssources/shop", "metadata: {annotations: {flotilla.dev/commit-status: null}}")
	statuses.await(fix+" flotilla/shop/prod error", "no longer reports")
	statuses.await(good+" flotilla/shop/prod error", "no longer reports")

	assert.Empty(t, statuses.matching(untouching))
	assert.Empty(t, statuses.matching(bad+" flotilla/shop/staging success"))
	assert.Equal(t, []string{
		fix + " flotilla/shop/staging pending: Deploying", fix + " flotilla/shop/staging success: Live: 1 app changed",
	}, statuses.matching(fix+" flotilla/shop/staging"))
}

func TestCommitStatusCoversAppsThatComeAndGo(t *testing.T) {
	w := newWorld(t)
	repoURL, statuses := w.asGitHub()
	w.secret("repo", "repository", map[string]string{"url": repoURL, "password": "hidden-token"})
	first := w.commit(folders(strings.Fields("a b c d e f g h i j k l")...))
	w.plane.apply(strings.ReplaceAll(folderSet(reportsCommits), "$REPO", repoURL))
	statuses.await(first + " flotilla/fleet success: Live: 12 apps changed")
	assert.Len(t, statuses.all(), 2)

	changes := folders("new")
	changes["apps/a"] = gitserver.Removed
	second := w.commit(changes)
	w.controller.Pushed(repoURL)
	statuses.await(second + " flotilla/fleet success: Live: 2 apps changed")
	assert.Equal(t, []string{absent, "1"}, []string{w.value("a"), w.value("new")})
	assert.Len(t, statuses.all(), 4)
	w.plane.awaitSet("fleet", v1alpha1.ConditionResourcesUpToDate)
}
