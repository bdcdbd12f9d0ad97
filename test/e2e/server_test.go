package e2e_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flotilla-cd/flotilla/internal/operate"
	"github.com/flotilla-cd/flotilla/test/harness"
	"github.com/flotilla-cd/flotilla/test/localcluster"
	"github.com/flotilla-cd/flotilla/test/scope"
)

func (w *world) startServer(extraConfig string, flags ...string) *harness.Server {
	server, err := w.installation.StartServer(w.cluster, extraConfig, flags...)
	if err != nil {
		w.Skip(err)
	}
	w.Cleanup(func() {
		if log := scope.ReadFile(w, server.LogFile); w.Failed() || strings.Contains(log, "panic") {
			w.Errorf("the server's log:\n%s", log)
		}
	})
	return server
}

// grant binds shipped roles to a group of the provider. The group has $NS before its name, since the tests share a cluster.
func (p place) grant(group string, roles ...string) {
	for _, role := range roles {
		p.apply(fmt.Sprintf(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: %[1]s-%[2]s},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: flotilla-$PLANE-%[2]s},
  subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: "sso:$NS-%[1]s"}]}`, group, role))
	}
}

// intent takes its options as members of a JSON object.
func (w *world) intent(verb, namespace, name string, options ...string) string {
	target := fmt.Sprintf(`"verb": %q, "kind": "Application", "namespace": %q, "name": %q`, verb, namespace, name)
	return w.expand("{" + strings.Join(append(options, target), ", ") + "}")
}

// planned gives an intent about an app of the control plane, with the digest of its plan.
func (w *world) planned(page *harness.Page, verb, name string, options ...string) string {
	w.Helper()
	intent := w.intent(verb, "$PLANE", name, options...)
	status, answer := page.Request("/api/plan", intent)
	require.Equal(w, http.StatusOK, status, answer)
	var plan struct{ Digest string }
	require.NoError(w, json.Unmarshal([]byte(answer), &plan))
	return fmt.Sprintf(`{"digest": %q, %s`, plan.Digest, intent[1:])
}

// awaitSight reads updates until a page has exactly these nodes.
func awaitSight(fleet *harness.Fleet, names ...string) {
	for {
		var seen []string
		for _, node := range fleet.Next() {
			seen = append(seen, node.Name)
		}
		if slices.Sort(seen); slices.Equal(seen, names) {
			return
		}
	}
}

// startTeam gives a team a namespace, a project that allows only that, and an app with a pod and a Secret.
func (w *world) startTeam(team, app string) place {
	home := w.in("$NS-" + team).create()
	w.plane.apply(fmt.Sprintf(`{apiVersion: argoproj.io/v1alpha1, kind: AppProject, metadata: {name: %s}, spec: {sourceRepos: ["*"],
  sourceNamespaces: [%[2]s], destinations: [{server: "*", namespace: %[2]s}, {server: "*", namespace: $NS}]}}`, team, home.namespace))
	w.push(files{app + "/all.yaml": join(deployment(app), secretWith(team+"-password"), configMap("copy", team+"-password"))})
	home.apply(application(app, fmt.Sprintf("spec: {project: %s, destination: {namespace: %s}}", team, home.namespace)))
	home.awaitApp(app, synced)
	home.runPods(app, app+"-1")
	home.grant(team, "operator", "logs", "actions")
	return home
}

func newTeamsWorld(t *testing.T) (w *world, server *harness.Server, shop, blog place) {
	w = newIdleWorld(t)
	w.start(w.expand("--application-namespaces=$NS-shop,$NS-blog"))
	w.serveKubelet()
	server = w.startServer("")
	return w, server, w.startTeam("shop", "cart"), w.startTeam("blog", "news")
}

func TestPeopleOfTwoTeamsSignIn(t *testing.T) {
	w, server, shop, blog := newTeamsWorld(t)
	audit := w.cluster.Audit(w, server.User.Name)

	b := w.openBrowser(server.URL + w.expand("/apps/$NS-shop/cart?tab=logs"))
	b.signIn("ann+$NS-shop")
	b.shows(".log", "cart-1/main")
	b.press("main", "Objects")
	b.press(".virtual", "Deployment cart")
	b.press(".panel", "Restart")
	b.confirm("Restart")
	b.press(".page-head", "Sync")
	b.shows("dialog .diff", "The cluster matches")
	b.confirm("Sync")
	shop.awaitField("applications/cart", ".status.operationState.operation.initiatedBy.username", "sso:ann@example.com")
	var written []string
	for _, request := range audit.Requests() {
		if request.IsWrite() && !strings.HasPrefix(request.ObjectRef.Resource, "selfsubject") {
			written = append(written, request.ObjectRef.Resource+" by "+request.ImpersonatedUser.Username)
		}
	}
	assert.Equal(t, []string{"deployments by sso:ann@example.com", "applications by sso:ann@example.com"}, slices.Compact(written))

	b.press(".top", "Applications")
	b.shows(".tiles", "1 All")
	assert.NotContains(t, b.text("body"), "news")
	b.open("/apps/$NS-blog/news")
	b.shows("main", "There is no app")
	b.press(".top", "Account")
	b.shows(".account", "sso:ann@example.com", "sso:$NS-shop")
	b.review("account")
	b.press(".top", "Sign out")
	b.shows("main", "You are signed out")

	b = w.openBrowser(server.URL)
	b.signIn("ben+$NS-blog")
	b.shows(".virtual", "news")
	assert.NotContains(t, b.text("body"), "cart")
	blog.delete("rolebindings/blog-operator")
	b.shows("main", "There is no app that you may see", "sso:ben@example.com")
}

func TestTeamsSeeOnlyTheirOwn(t *testing.T) {
	w, server, shop, blog := newTeamsWorld(t)
	ann := must(server.SignIn(w.expand("ann+$NS-shop")))
	fleet := ann.Fleet()
	awaitSight(fleet, "cart")
	blog.edit("applications/news", paused)
	shop.apply(application("till", "spec: {project: shop}"))
	awaitSight(fleet, "cart", "till")
	assert.NotContains(t, fleet.Received.String(), "blog")

	about := func(app, part, object string) string {
		return w.expand("/api/apps/" + app + part + "?object=" + url.QueryEscape(w.expand(object)))
	}
	const restart, theirs, ours = `{"action": "restart"}`, "$NS-blog/news", "$NS-shop/cart"
	for _, part := range []string{"", "/diff", "/live", "/desired"} {
		status, refusal := ann.Request(about(theirs, part, "apps:Deployment:"+theirs), "")
		assert.Equal(t, http.StatusForbidden, status, part)
		_, absent := ann.Request(about("$NS-blog/none", part, ""), "")
		assert.Equal(t, refusal, strings.ReplaceAll(absent, "none", "news"), "a refusal does not say whether the app exists")
	}
	for _, part := range []string{"/objects", "/logs", "/events", "/freeze"} {
		assert.Regexp(t, `^{"error":".*is forbidden`, ann.Open(about(theirs, part, "")).Next())
	}
	status, _ := ann.Request(about(theirs, "/action", "apps:Deployment:"+theirs), restart)
	assert.Equal(t, http.StatusForbidden, status)
	for verb := range strings.FieldsSeq("sync accept rollback confirm approve refresh pause resume unpin promote freeze thaw") {
		for _, path := range []string{"/api/plan", "/api/do"} {
			status, _ := ann.Request(path, w.intent(verb, "$NS-blog", "news"))
			assert.Equal(t, http.StatusForbidden, status, verb)
		}
	}

	// Her own app's secrets are masked, and naming someone else's object in git does not show it.
	w.apply(configMap("unowned", "private-value"), deployment("unowned"))
	w.runPods("unowned", "unowned-1")
	shop.edit("applications/cart", manual)
	shop.awaitApp("cart", at(w.push(files{"cart/grab.yaml": configMap("unowned", "mine", "metadata: {namespace: $NS}")})))
	for _, path := range []string{
		about(ours, "/diff", ""), about(ours, "/live", ":Secret:$NS-shop/login"),
		about(ours, "/live", ":ConfigMap:$NS-shop/copy"), about(ours, "/desired", ":ConfigMap:$NS-shop/copy"),
	} {
		status, answer := ann.Request(path, "")
		assert.Equal(t, http.StatusOK, status, answer)
		assert.Regexp(t, `\*\*\*|its content is not shown`, answer)
		assert.NotRegexp(t, "shop-password|c2hvcC1w|private-value", answer)
	}

	// A team can write its own app's status. With the controller stopped, nothing puts that right.
	w.kill()
	shop.edit("applications/cart", `status: {controllerNamespace: $NS-shop, resources: [
  {group: apps, version: v1, kind: Deployment, namespace: $NS-blog, name: news}, {version: v1, kind: Pod, namespace: $NS-blog, name: news-1},
  {group: apps, version: v1, kind: Deployment, namespace: $NS, name: unowned}, {version: v1, kind: Secret, namespace: $PLANE, name: provider}]}`)
	tree := ann.Open(about(ours, "/objects", "")).Next()
	assert.NoError(t, says(tree, []string{"not permitted", "does not belong to this app"}))
	assert.NotRegexp(t, `ReplicaSet|unowned-1|"version"`, tree)
	for _, object := range []string{"apps:Deployment:" + theirs, ":Pod:$NS-blog/news-1", "apps:Deployment:$NS/unowned", ":Secret:$PLANE/provider"} {
		for part, body := range map[string]string{"/live": "", "/action": restart} {
			_, answer := ann.Request(about(ours, part, object), body)
			assert.Regexp(t, "not permitted|does not belong", answer, part)
		}
		for _, part := range []string{"/logs", "/events"} {
			assert.Regexp(t, "not permitted|does not belong", ann.Open(about(ours, part, object)).Next(), part)
		}
	}
	shop.edit("applications/cart", "spec: {project: blog}")
	assert.Contains(t, ann.Open(about(ours, "/objects", "")).Next(), "does not admit Applications")

	// Nor does the server lend its rights to a namespace that the controller does not serve.
	w.plane.edit("appprojects/shop", `spec: {sourceNamespaces: ["*"]}`)
	w.grant("shop", "operator")
	w.apply(application("cart", "spec: {project: shop}", "status: {controllerNamespace: $PLANE}"))
	_, answer := ann.Request(about("$NS/cart", "/diff", ""), "")
	assert.Contains(t, answer, "does not serve the namespace")
}

func TestLookingLogsAndActionsAreSeparateRights(t *testing.T) {
	w := newWorld(t)
	there, token := w.remote("ClusterRoleBinding")
	w.register(clusterConfig{"bearerToken": token}, "")
	there.serveKubelet()
	w.deploy("a", files{"a/web.yaml": deployment("web")}, toRemote)
	there.runPods("web", "web-1")
	server := w.startServer("")
	w.plane.grant("audit", "viewer")
	page := must(server.SignIn(w.expand("cy+$NS-audit")))
	app, object := w.expand("/api/apps/$PLANE/a"), w.expand("?object=apps:Deployment:$NS/web")

	assert.Contains(t, page.Open(app+"/objects").Next(), "web-1")
	assert.Contains(t, page.Open(app+"/logs").Next(), `User \"sso:cy@example.com\" cannot get resource \"pods/log\"`)
	_, answer := page.Request(app+"/action"+object, `{"action": "restart"}`)
	assert.Contains(t, answer, `User "sso:cy@example.com" cannot patch`)
	for _, verb := range []string{"sync", "pause", "refresh"} {
		status, _ := page.Request("/api/do", w.planned(page, verb, "a"))
		assert.Equal(t, http.StatusForbidden, status, verb)
	}

	there.apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: flotilla-$PLANE-logs},
  rules: [{apiGroups: [""], resources: [pods/log], verbs: [get]}]}`)
	there.grant("audit", "logs")
	var log *harness.Stream
	w.await(func() error {
		log = page.Open(app + "/logs")
		return says(log.Next(), []string{"web-1/main?follow"})
	})
	assert.Contains(t, log.Next(), "Ready")

	// No watch tells the server of this one.
	there.delete("rolebindings/audit-logs")
	assert.Contains(t, log.Next(), "may no longer read the logs")

	there.grant("audit", "logs")
	w.await(func() error {
		log = page.Open(app + "/logs")
		return says(log.Next(), []string{"web-1/main?follow"})
	})
	assert.Contains(t, log.Next(), "Ready")
	w.plane.delete("rolebindings/audit-viewer")
	assert.Contains(t, log.Next(), "is forbidden")
}

func TestServerGuardsItsSessions(t *testing.T) {
	w := newIdleWorld(t)
	assert.Contains(t, w.flotilla(1, "server"), "does not run without sign-in")
	server := w.startServer("enableUserInfoGroups: true", "--sign-in-prefix=")
	w.plane.apply(application("a"))
	w.plane.grant("ops", "operator")

	_, err := server.SignIn("system:admin")
	assert.ErrorContains(t, err, "reserved for Kubernetes")
	stranger, err := server.SignIn("unverified")
	assert.ErrorContains(t, err, "has not verified")
	status, _ := stranger.Request("/api/session", "")
	assert.Equal(t, http.StatusUnauthorized, status)
	status, _ = stranger.Request("/auth/callback?state=made-up&code=made-up", "")
	assert.Equal(t, http.StatusForbidden, status)

	climber := must(server.SignIn("dee+system:masters+info-extra"))
	_, session := climber.Request("/api/session", "")
	assert.JSONEq(t, `{"user": "dee@example.com", "groups": ["flotilla:signed-in", "info-extra"]}`, session)
	assert.Empty(t, climber.Fleet().Next())

	page := must(server.SignIn(w.expand("eli+sso:$NS-ops")))
	fleet := page.Fleet()
	awaitSight(fleet, "a")
	intent := w.planned(page, "pause", "a")
	for header, value := range map[string]string{"Origin": "https://other.example.com", "Sec-Fetch-Site": "same-site"} {
		status, _ = page.Request("/api/do", intent, func(r *http.Request) { r.Header.Del("Origin"); r.Header.Set(header, value) })
		assert.Equal(t, http.StatusForbidden, status, header)
	}
	_, err = page.Dial("/api/fleet", "https://other.example.com")
	assert.ErrorContains(t, err, "403")

	// A header of the browser's never reaches the API server.
	audit := w.cluster.Audit(w, server.User.Name)
	status, _ = climber.Request(w.expand("/api/apps/$PLANE/a"), "", func(r *http.Request) { r.Header.Set("Impersonate-Group", w.expand("sso:$NS-ops")) })
	assert.Equal(t, http.StatusForbidden, status)
	w.await(func() error {
		isDee := func(r localcluster.Request) bool {
			return r.ImpersonatedUser.Username == "dee@example.com" && r.Verb == "get"
		}
		return expect(slices.ContainsFunc(audit.Requests(), isDee), true)
	})

	page.Request("/auth/logout", "{}")
	assert.Empty(t, fleet.Stream.Next(), "signing out ends the streams")
	status, _ = page.Request("/api/do", intent)
	assert.Equal(t, http.StatusUnauthorized, status)
	assert.Empty(t, w.plane.field("applications/a", pausedField))
}

func TestTranslatedPolicyShowsEachTeamItsProject(t *testing.T) {
	w := newIdleWorld(t)
	server := w.startServer("")
	w.plane.apply(folderSet(), application("news", "spec: {project: blog}"))
	w.plane.apply(application("cart", "spec: {project: shop}", w.plane.ownedBy("applicationsets/fleet")))
	w.plane.apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: argocd-rbac-cm}, data: {policy.csv:
  "p, role:shop, applications, *, shop/*, allow\np, role:shop, exec, create, shop/*, allow\ng, $NS, role:shop"}}`)
	page := must(server.SignIn(w.expand("ann+$NS")))
	fleet := page.Fleet()
	assert.Empty(t, fleet.Next())

	printed := w.flotilla(0, "check", "--print-rbac")
	assert.Contains(t, printed, "'exec, create, shop/*' is not carried over")
	w.cluster.Apply(t, "", printed)
	nodes := fleet.Next()
	require.Len(t, nodes, 1)
	assert.Equal(t, operate.NodeID("Application", w.plane.namespace, "cart"), nodes[0].ID)
	assert.Empty(t, nodes[0].Parent, "she may not see the set")
	status, _ := page.Request("/api/do", w.planned(page, "pause", "cart"))
	assert.Equal(t, http.StatusOK, status)
	status, _ = page.Request(w.expand("/api/apps/$PLANE/news"), "")
	assert.Equal(t, http.StatusForbidden, status)
}

func TestInstallAndTheChartAddTheServerOnlyOnRequest(t *testing.T) {
	w := newIdleWorld(t)
	assert.NotContains(t, w.flotilla(0, "install")+w.renderChart("{}").Stdout, "flotilla-server")
	chart := w.renderChart("{image: {repository: own}, server: {enabled: true, extraArgs: [--username-claim=sub]}}")
	assert.NoError(t, says(chart.Stdout+chart.Stderr, []string{"--username-claim=sub", w.expand("flotilla-$PLANE-viewer"), "impersonate"}))

	const container = ".spec.template.spec.containers[0]"
	w.flotilla(0, "install", "--server", "--skip-argo-crds", "--image", "own:1", "--apply")
	w.cluster.Kubectl(t, "", "patch", "deployment/flotilla-server", "-n", w.plane.namespace, "--type=json", "-p",
		`[{"op": "add", "path": "/spec/template/spec/containers/0/args/-", "value": "--username-claim=sub"}]`)
	w.flotilla(0, "install", "--skip-argo-crds", "--image", "own:2", "--apply")
	assert.Equal(t, "own:2", w.plane.field("deployments/flotilla-server", container+".image"))
	assert.Equal(t, "--username-claim=sub", w.plane.field("deployments/flotilla-server", container+".args[2]"))
	w.flotilla(0, "uninstall", "--yes")
	w.plane.awaitGone("deployments/flotilla-server", "serviceaccounts/flotilla-server")
}
