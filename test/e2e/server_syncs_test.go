package e2e_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/test/harness"
)

func (w *world) signInAs(role string) *harness.Page {
	server := w.startServer("")
	w.plane.grant("staff", role)
	return must(server.SignIn(w.expand("ann+$NS-staff")))
}

func TestServerSyncsWithOptions(t *testing.T) {
	w := newWorld(t)
	page := w.signInAs("operator")
	do := func(verb, name string, options ...string) {
		t.Helper()
		status, answer := page.Request("/api/do", w.planned(page, verb, name, options...))
		require.Equal(t, http.StatusOK, status, answer)
		w.app(name, idle)
	}
	first := w.deploy("a", files{"a/c.yaml": configMap("a", "1"), "a/old.yaml": configMap("old", "1")}).Status.Sync.Revision
	w.app("a", synced, at(w.push(files{"a/c.yaml": configMap("a", "2"), "a/old.yaml": removed})))

	// The revision that the status shows is no longer the newest, and syncing it must not pin the app.
	w.push(files{"elsewhere.txt": "1"})
	do("sync", "a")
	assert.False(t, v1alpha1.IsPinned(w.app("a", operation(v1alpha1.OperationSucceeded))))

	do("sync", "a", `"revision": "`+first[:8]+`"`)
	assert.True(t, v1alpha1.IsPinned(w.app("a", synced)))
	assert.Equal(t, "1", w.value("old"))
	_, plan := page.Request("/api/plan", w.intent("unpin", "$PLANE", "a"))
	assert.Contains(t, plan, w.expand(`"deletes":[{"kind":"ConfigMap","namespace":"$NS","name":"old"}]`))
	do("unpin", "a")
	w.awaitGone("configmaps/old")

	const twoSources = "spec: {source: null, sources: [{repoURL: $REPO, path: b}, {repoURL: $REPO, path: c}]}"
	w.push(files{"b/c.yaml": configMap("b", "1"), "c/c.yaml": configMap("c", "1")})
	w.plane.apply(application("b", manual, twoSources))
	w.app("b", outOfSync)
	do("sync", "b", `"dryRun": true`)
	do("sync", "b", `"only": [":ConfigMap:$NS/c"]`)
	assert.Equal(t, []string{absent, "1"}, []string{w.value("b"), w.value("c")})

	w.plane.edit("applications/b", "metadata: {annotations: {flotilla.dev/proposed: it is new}}")
	_, refusal := page.Request("/api/plan", w.intent("sync", "$PLANE", "b"))
	assert.Contains(t, refusal, "accept it")
	do("accept", "b")
	assert.Equal(t, "1", w.value("b"))
}

func TestServerMasksDecryptedValuesAtEveryRevision(t *testing.T) {
	w := newWorld(t)
	page := w.signInAs("viewer")
	key := harness.NewAgeKey(t)
	w.plane.apply(key.Secret("keys", "default"))
	chart := func(values string) files {
		return files{"a/Chart.yaml": chartYAML, "a/s.yaml": values, "a/templates/t.yaml": join(
			configMap("a", "{{ .Values.word }}"), withContainer("env: [{name: WORD, value: '{{ .Values.word }}'}]"))}
	}
	plain := w.commit(chart("word: plain"))
	w.deploy("a", chart(key.Encrypt("s.yaml", "word: zebra-secret")), manual, "operation: {sync: {}}",
		"spec: {source: {helm: {valueFiles: ['s.yaml']}}}")
	w.apply(with(withContainer("env: [{name: WORD, value: zebra-earlier}]"), "kind: ReplicaSet", w.ownedBy("deployments/web")))
	require.Equal(t, "zebra-secret", w.value("a"))

	showsNoValue := func(parts ...string) {
		t.Helper()
		for _, part := range parts {
			status, answer := page.Request(w.expand("/api/apps/$PLANE/a"+part), "")
			assert.Equal(t, http.StatusOK, status, answer)
			assert.Contains(t, answer, "***", part)
			assert.NotContains(t, answer, "zebra", part)
		}
	}
	live := []string{"/live?object=:ConfigMap:$NS/a", "/live?object=apps:Deployment:$NS/web", "/live?object=apps:ReplicaSet:$NS/web"}
	showsNoValue(append(live, "/desired?object=:ConfigMap:$NS/a")...)

	// Someone who may only look cannot have a revision of their choice rendered with the project's key.
	_, refusal := page.Request(w.expand("/api/apps/$PLANE/a/diff?revision="+plain), "")
	assert.Contains(t, refusal, "only those who may sync")
	_, refusal = page.Request("/api/plan", w.intent("sync", "$PLANE", "a", `"revision": "`+plain+`"`))
	assert.Contains(t, refusal, "only those who may sync")
	w.plane.grant("staff", "operator")
	w.await(func() error {
		_, details := page.Request(w.expand("/api/apps/$PLANE/a"), "")
		return says(details, []string{`"mayOperate":true`})
	})
	showsNoValue("/diff?revision=" + plain)
	w.app("a", at(w.push(chart("word: plain"))))
	showsNoValue(append(live, "/diff")...)
}

func TestServerListsWhatADeletedAppTakesAlong(t *testing.T) {
	w := newIdleWorld(t)
	page := w.signInAs("operator")
	other := w.in("$NS-other").create()
	// deployed makes ConfigMaps with an app's marker, and gives the entries of its status.
	deployed := func(app string, patchByName map[string]string) (listed string) {
		for name, patch := range patchByName {
			w.apply(configMap(name, "1", argo("tracking-id", app+":/ConfigMap:$NS/"+name, "installation-id", "$NS"), patch))
			listed += "{version: v1, kind: ConfigMap, namespace: $NS, name: " + name + "}, "
		}
		return listed
	}
	status := func(listed string) string { return "status: {resources: [" + listed + "]}" }
	ofOuter := func(name string) string {
		return argo("tracking-id", "outer:argoproj.io/Application:"+name, "installation-id", "$NS")
	}
	const nested = "{group: argoproj.io, version: v1alpha1, kind: Application, "
	w.apply(configMap("owner", "1"))
	inner := deployed("inner", map[string]string{
		"deep":          "{}",
		"spared-option": argo("sync-options", "Delete=false"),
		"spared-helm":   "metadata: {annotations: {helm.sh/resource-policy: keep}}",
		"spared-owned":  w.ownedBy("configmaps/owner"),
	})
	inner += deployed("another", map[string]string{"spared-foreign": "{}"}) + "{version: v1, kind: ConfigMap, namespace: $NS, name: spared-absent}"
	other.apply(application("theirs", cascading, ofOuter("$NS-other/theirs"), status(deployed("theirs", map[string]string{"private": "{}"}))))
	w.plane.apply(
		application("inner", cascading, ofOuter("$PLANE/inner"), status(inner)),
		application("keeper", ofOuter("$PLANE/keeper"), status(deployed("keeper", map[string]string{"spared-no-finalizer": "{}"}))),
		application("spared-paused", cascading, paused, ofOuter("$PLANE/spared-paused")),
		application("outer", cascading, paused, status(nested+"namespace: $PLANE, name: inner}, "+nested+"namespace: $PLANE, name: keeper}, "+
			nested+"namespace: $PLANE, name: spared-paused}, "+nested+"namespace: $NS-other, name: theirs}")),
	)
	awaitSight(page.Fleet(), "inner", "keeper", "outer", "spared-paused")
	w.cluster.Kubectl(t, "", "delete", "applications/outer", "-n", w.plane.namespace, "--wait=false")

	_, plan := page.Request("/api/plan", w.intent("resume", "$PLANE", "outer"))
	assert.NoError(t, says(plan, []string{`"name":"deep","note":"with inner"`, `"name":"keeper"`, `"name":"theirs"`, "cannot be shown to you"}))
	assert.NotRegexp(t, "private|spared-", plan)
}

func TestServerNoticesAStoppedController(t *testing.T) {
	w := newIdleWorld(t)
	w.start("--leader-elect")
	fleet := w.signInAs("viewer").Fleet()
	assert.JSONEq(t, `{"complete": true}`, fleet.Stream.Next())
	w.plane.awaitField("leases/flotilla", ".metadata.name", "flotilla")
	w.kill()
	assert.Contains(t, fleet.Stream.Next(), "the controller has stopped")
	w.start("--leader-elect")
	assert.JSONEq(t, `{"complete": true}`, fleet.Stream.Next())
}

func TestServerDiffsAsTheProjectsServiceAccount(t *testing.T) {
	w := newIdleWorld(t)
	w.configure(map[string]string{"application.sync.impersonation.enabled": "true"})
	w.start()
	w.apply(with(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: deployer},
  roleRef: {kind: ClusterRole, name: cluster-admin}, subjects: [{kind: ServiceAccount, name: deployer}]}`))
	w.plane.apply(project("team", "spec: {destinationServiceAccounts: [{server: '*', namespace: '*', defaultServiceAccount: deployer}]}"))
	w.deploy("a", files{"a/c.yaml": configMap("a", "before")}, inTeam, manual, "operation: {sync: {}}")
	w.app("a", outOfSync, at(w.push(files{"a/c.yaml": configMap("a", "after")})))
	server := w.startServer("")
	w.plane.grant("staff", "viewer")
	page := must(server.SignIn(w.expand("ann+$NS-staff")))

	audit := w.cluster.Audit(w, server.User.Name)
	_, answer := page.Request(w.expand("/api/apps/$PLANE/a/diff"), "")
	assert.NoError(t, says(answer, []string{"before", "after", `"approximate":false`}))
	w.await(func() error {
		patchers := sets.New[string]()
		for _, request := range audit.Requests() {
			if request.Verb == "patch" {
				patchers.Insert(request.ImpersonatedUser.Username)
			}
		}
		return expect(strings.Join(sets.List(patchers), ","), w.expand("system:serviceaccount:$NS:deployer"))
	})
	assert.Equal(t, "before", w.value("a"))
}

func TestServerBelievesOnlyTheOwnerThatWouldPruneAnApp(t *testing.T) {
	w := newIdleWorld(t)
	page := w.signInAs("operator")
	w.plane.apply(application("a", paused), application("root", `spec: {syncPolicy: {automated: {prune: true}}}`,
		"status: {resources: [{group: argoproj.io, version: v1alpha1, kind: Application, namespace: $PLANE, name: a, requiresPruning: true}]}"))
	awaitSight(page.Fleet(), "a", "root")
	_, plan := page.Request("/api/plan", w.intent("resume", "$PLANE", "a"))
	assert.NoError(t, says(plan, []string{`"deletes":null`, "could not be confirmed"}))

	w.plane.edit("applications/a", argo("tracking-id", "root:argoproj.io/Application:$PLANE/a", "installation-id", "$NS"))
	_, plan = page.Request("/api/plan", w.intent("resume", "$PLANE", "a"))
	assert.Contains(t, plan, "the app that deploys it no longer has it")
}
