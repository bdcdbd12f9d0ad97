package e2e_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/test/gitea"
	"github.com/flotilla-cd/flotilla/test/gitserver"
)

func TestRealGitea(t *testing.T) {
	if _, err := exec.LookPath("gitea"); err != nil {
		t.Skip("gitea is not on PATH: make test installs it")
	}
	w := newWorld(t)
	server := gitea.Start(t)
	commit := func(repository, content, branch string) {
		body := map[string]string{"content": base64.StdEncoding.EncodeToString([]byte(content)), "new_branch": branch}
		server.Call(http.MethodPost, "/api/v1/repos/shop/"+repository+"/contents/deploy/"+branch+"c.yaml", w.inline(body))
	}
	server.Call(http.MethodPost, "/api/v1/orgs", `{"username": "shop"}`)
	for _, name := range []string{"api", "empty", "web"} {
		server.Call(http.MethodPost, "/api/v1/orgs/shop/repos", `{"private": true, "name": "`+name+`"}`)
	}
	commit("api", configMap("api", "1"), "")

	// The manifest of web is in Git LFS.
	large := configMap("web", "from LFS")
	oid, pointer := gitserver.Pointer(large)
	server.Call(http.MethodPut, fmt.Sprintf("/shop/web.git/info/lfs/objects/%s/%d", oid, len(large)), large)
	commit("web", pointer, "")
	assert.Equal(t, "null\n", server.Call(http.MethodGet, "/api/v1/repos/shop/empty/branches", ""), "this is what must pass for no branches")

	w.secret("org", "repo-creds", map[string]string{"url": server.URL, "username": gitea.User, "password": gitea.Password})
	w.secret("web", "repository", map[string]string{"url": server.URL + "/shop/web", "enableLfs": "true"})
	w.secret("forge", "scm-creds", map[string]string{"token": server.Token})
	login := fmt.Sprintf("owner: shop, api: %q, tokenRef: {secretName: forge, key: token}", server.URL)
	w.plane.apply(
		folderSet("spec: {generators: [{scmProvider: {gitea: {"+login+"}, cloneProtocol: https, filters: [{pathsExist: [deploy]}]}}], "+
			"template: {metadata: {name: '{{.repository}}'}, spec: {source: {repoURL: '{{.url}}', path: deploy}}}}"),
		serviceSet("branches", "scmProvider: {gitea: {"+login+", allBranches: true}}", "{{.repository}}-{{.branch}}"),
	)
	w.awaitValue("api", "1")
	w.awaitValue("web", "from LFS")
	w.plane.awaitField("applicationsets/fleet", ".status.resources[*].name", "api web")
	w.plane.awaitField("applicationsets/branches", ".status.resources[*].name", "api-main web-main")
	w.plane.awaitSet("fleet", v1alpha1.ConditionResourcesUpToDate)

	commit("empty", configMap("empty", "no longer"), "")
	w.plane.refreshSet()
	w.awaitValue("empty", "no longer")

	w.commit(files{"a/c.yaml": configMap("preview", "1")})
	previews := serviceSet("previews", "pullRequest: {gitea: {"+login+", repo: api}}", "pr-{{.number}}-{{.branch}}")
	w.plane.apply(with(previews, reportsCommits, "spec: {template: {spec: {syncPolicy: {automated: {}}}}}"))
	w.plane.awaitSet("previews", v1alpha1.ConditionResourcesUpToDate)
	hook := fmt.Sprintf(`{"type": "gitea", "active": true, "events": ["pull_request"], "config": {"url": %q, "content_type": "json"}}`,
		w.controller.WebhookURL)
	server.Call(http.MethodPost, "/api/v1/repos/shop/api/hooks", hook)
	commit("api", configMap("more", "1"), "feature")
	server.Call(http.MethodPost, "/api/v1/repos/shop/api/pulls", `{"title": "More", "head": "feature", "base": "main"}`)
	w.plane.awaitPresent("applications/pr-1-feature")

	// The preview's manifests are in another repository, and it reports on the head of its request.
	awaitStatuses := func(branch, want string) {
		w.await(func() error {
			var statuses []struct{ Status, Context string }
			reply := server.Call(http.MethodGet, "/api/v1/repos/shop/api/commits/"+branch+"/statuses", "")
			require.NoError(t, json.Unmarshal([]byte(reply), &statuses))
			slices.SortFunc(statuses, func(a, b struct{ Status, Context string }) int { return strings.Compare(a.Status, b.Status) })
			return expect(fmt.Sprint(statuses), want)
		})
	}
	awaitStatuses("feature", "[{pending flotilla/previews} {success flotilla/previews}]")

	w.plane.edit("applicationsets/fleet", reportsCommits)
	pushFile := func(name, content string) {
		body := map[string]string{"content": base64.StdEncoding.EncodeToString([]byte(content))}
		server.Call(http.MethodPost, "/api/v1/repos/shop/api/contents/deploy/"+name, w.inline(body))
		w.controller.Pushed(server.URL + "/shop/api")
	}
	w.settle("api")
	pushFile("good.yaml", configMap("good", "1"))
	awaitStatuses("main", "[{pending flotilla/fleet} {success flotilla/fleet}]")
	pushFile("broken.yaml", unfinishedManifest)
	awaitStatuses("main", "[{failure flotilla/fleet} {pending flotilla/fleet}]")
}
