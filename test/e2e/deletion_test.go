package e2e_test

import (
	"fmt"
	"net/http"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

func numbered(count int) (names []string) {
	for i := range count {
		names = append(names, fmt.Sprint("app-", i))
	}
	return names
}

func without(names ...string) files {
	gone := files{}
	for _, name := range names {
		gone["apps/"+name] = removed
	}
	return gone
}

// approval is the patch that a DeletionHeld message asks for.
func approval(message string) string {
	return fmt.Sprintf("metadata: {annotations: {flotilla.dev/approve-deletion: %q}}", regexp.MustCompile(`approve-deletion=(\w+)`).FindStringSubmatch(message)[1])
}

func TestMassDeletionIsHeld(t *testing.T) {
	w, names := newWorld(t), numbered(8)
	w.launch(names)
	intact := w.intact(names...)

	w.plane.apply(folderSet("spec: {generators: [{git: {repoURL: $REPO, revision: HEAD, directories: [{path: aps/*}]}}]}"))
	w.plane.awaitSet("fleet", v1alpha1.ConditionDeletionHeld, "app-0", "app-7")
	w.plane.apply(folderSet())
	w.plane.awaitField("applicationsets/fleet", ".status.conditions[?(@.type=='DeletionHeld')].status", "")

	w.push(without(names[:6]...))
	six := w.plane.awaitSet("fleet", v1alpha1.ConditionDeletionHeld, "app-5")
	w.push(folders("new"))
	w.awaitValue("new", "1")
	w.restart()
	w.plane.refreshSet()
	assert.Equal(t, six, w.plane.awaitSet("fleet", v1alpha1.ConditionDeletionHeld))

	w.push(without(names[6]))
	seven := w.plane.awaitSet("fleet", v1alpha1.ConditionDeletionHeld, "app-6")
	w.plane.edit("applicationsets/fleet", approval(six))
	w.plane.refreshSet()
	intact()
	w.plane.edit("applicationsets/fleet", approval(seven))
	w.plane.awaitField("applicationsets/fleet", ".status.resources[*].name", "app-7 new")
}

func TestAppOfAppsCountsDescendants(t *testing.T) {
	w := newWorld(t)
	w.commit(folders(numbered(3)...))
	w.deploy("root", files{"root/set.yaml": folderSet(), "root/c.yaml": configMap("root", "1")},
		"{metadata: {annotations: {flotilla.dev/max-deletions: '3'}}, spec: {destination: {namespace: $PLANE}}}")
	w.plane.awaitField("applicationsets/fleet", ".status.resources[*].status", "Synced Synced Synced")
	w.push(files{"root/set.yaml": removed, "root/c.yaml": configMap("root", "2")})
	w.plane.awaitValue("root", "2")
	held := w.app("root", idle, condition(v1alpha1.ConditionDeletionHeld, "fleet", "4 Applications")).Status.Conditions[0].Message
	w.plane.uid("applicationsets/fleet")
	w.plane.edit("applications/root", approval(held))
	w.awaitGone("configmaps/app-0")
	w.app("root", synced, noConditions)
}

// across runs a test twice: with the controller running at the commit, and with it down.
func across(t *testing.T, test func(w *world, push func(files))) {
	t.Run("running", func(t *testing.T) {
		w := newWorld(t)
		test(w, func(changes files) { w.push(changes) })
	})
	t.Run("restarted", func(t *testing.T) {
		w := newWorld(t)
		test(w, func(changes files) {
			w.kill()
			w.commit(changes)
			w.start()
		})
	})
}

func TestRenamedFolderKeepsItsObjects(t *testing.T) {
	across(t, func(w *world, push func(files)) {
		w.commit(files{"apps/old/web.yaml": deployment("web")})
		w.launch([]string{"old", "other"})
		identity := w.field("deployments/web", "['metadata'].uid") + w.field("deployments/web", ".spec")
		push(files{"apps/old": removed, "apps/new/web.yaml": deployment("web")})
		w.plane.awaitGone("applications/old")
		w.app("new", synced, noConditions)
		assert.Equal(w, identity, w.field("deployments/web", "['metadata'].uid")+w.field("deployments/web", ".spec"))
		assert.Contains(w, w.field("deployments/web", trackingID), "new:")
		assert.Equal(w, absent, w.value("old"), "what did not move is deleted")
	})
}

func TestObjectsMoveBetweenAppsInBothDirections(t *testing.T) {
	across(t, func(w *world, push func(files)) {
		w.commit(files{"apps/a/x.yaml": configMap("x", "1"), "apps/b/y.yaml": configMap("y", "1")})
		w.launch([]string{"a", "b"})
		x, y := w.uid("configmaps/x"), w.uid("configmaps/y")
		push(files{"apps/a/x.yaml": removed, "apps/b/y.yaml": removed, "apps/b/x.yaml": configMap("x", "2"), "apps/a/y.yaml": configMap("y", "2")})
		w.awaitValue("x", "2")
		w.awaitValue("y", "2")
		w.app("a", synced, noConditions)
		w.app("b", synced, noConditions)
		assert.Equal(w, []any{x, y}, []any{w.uid("configmaps/x"), w.uid("configmaps/y")})
	})
}

func TestMoveIntoABrokenAppIsHeld(t *testing.T) {
	across(t, func(w *world, push func(files)) {
		w.commit(files{"apps/a/x.yaml": configMap("x", "1")})
		w.launch([]string{"a", "b", "c"})
		x, c := w.uid("configmaps/x"), w.uid("configmaps/c")
		push(files{"apps/a/x.yaml": removed, "apps/b/x.yaml": configMap("x", "2") + "\t- broken"})
		w.app("a", condition(v1alpha1.ConditionDeletionHeld, "ConfigMap", "/b"))
		push(files{"apps/b/x.yaml": configMap("x", "2")})
		w.awaitValue("x", "2")

		push(files{"apps/c": removed, "apps/d/c.yaml": configMap("c", "2") + "\t- broken"})
		w.plane.awaitSet("fleet", v1alpha1.ConditionDeletionHeld, "deleting c", "Application d")
		push(files{"apps/d/c.yaml": configMap("c", "2")})
		w.plane.awaitGone("applications/c")
		w.awaitValue("c", "2")
		assert.Equal(w, []any{x, c}, []any{w.uid("configmaps/x"), w.uid("configmaps/c")})
	})
}

func TestAnOldFailureHoldsOnlyWhatMovesIntoIt(t *testing.T) {
	across(t, func(w *world, push func(files)) {
		w.commit(files{"apps/a/x.yaml": configMap("x", "1"), "apps/a/y.yaml": configMap("y", "1")})
		w.launch([]string{"a", "b", "c"})
		x := w.uid("configmaps/x")
		w.push(files{"apps/b/broken.json": "{"})
		w.app("b", condition(v1alpha1.ConditionComparisonError), func(app *v1alpha1.Application) error {
			return expect(len(app.Annotations[v1alpha1.AnnotationBroken]), 32)
		})

		push(files{"apps/a/y.yaml": removed, "apps/c": removed})
		w.awaitGone("configmaps/y", "configmaps/c")
		w.app("a", synced)

		push(files{"apps/a/x.yaml": removed, "apps/b/x.yaml": configMap("x", "2")})
		w.app("a", condition(v1alpha1.ConditionDeletionHeld, "/b"))
		push(files{"apps/b/z.yaml": configMap("z", "1")})
		push(files{"README.md": "Hello"})
		assert.NoError(w, condition(v1alpha1.ConditionDeletionHeld, "/b")(w.settle("b", "a")))

		push(files{"apps/b/broken.json": removed})
		w.awaitValue("x", "2")
		assert.Equal(w, x, w.uid("configmaps/x"))
		w.app("b", synced, func(app *v1alpha1.Application) error { return expect(app.Annotations[v1alpha1.AnnotationBroken], "") })
	})
}

func TestMoveDuringAnOutageAndARestartIsHeld(t *testing.T) {
	w := newWorld(t)
	w.launch([]string{"a", "b"})
	w.app("a", at(w.push(files{"apps/a/config.yaml": configMap("a", "1.5")})), synced)
	a := w.uid("configmaps/a")
	w.git.SetDown(true)
	w.restart()
	w.app("b", condition(v1alpha1.ConditionComparisonError))
	w.kill()
	w.commit(files{"apps/a": removed, "apps/b/a.yaml": configMap("a", "2"), "apps/b/broken.json": "{"})
	w.git.SetDown(false)
	w.start()
	w.app("a", condition(v1alpha1.ConditionDeletionHeld, "/b"))
	w.push(files{"apps/b/broken.json": removed})
	w.awaitValue("a", "2")
	assert.Equal(t, a, w.uid("configmaps/a"))
}

func TestHeirThatNeverSyncsStillOwnsTheObject(t *testing.T) {
	for _, method := range []string{"annotation", "label", "annotation+label"} {
		t.Run(method, func(t *testing.T) {
			w := newWorld(t)
			w.configure(map[string]string{"application.resourceTrackingMethod": method})
			old, heir := w.namespace+"-old", w.namespace+"-heir"
			w.deploy(old, files{old + "/c.yaml": configMap("c", "1"), heir + "/c.yaml": configMap("c", "2")}, cascading)
			w.plane.apply(application(heir, cascading, "spec: {syncPolicy: null}"))
			w.app(heir, condition(v1alpha1.ConditionSharedResourceWarning))
			w.plane.delete("applications/" + old)
			w.plane.awaitGone("applications/" + old)
			w.app(heir, outOfSync, noConditions)
			assert.Equal(t, "1", w.value("c"))
			w.plane.delete("applications/" + heir)
			w.awaitGone("configmaps/c")
		})
	}
}

func TestNamespaceOutlivesAnyOneOfItsApps(t *testing.T) {
	w, shared := newWorld(t), namespace("$NS-shared")
	w.deploy("a", files{"a/ns.yaml": shared}, cascading)
	w.deploy("b", files{"b/ns.yaml": shared, "b/c.yaml": configMap("b", "1")})
	w.deploy("c", files{"c/c.yaml": configMap("c", "1", "metadata: {namespace: $NS-shared}")}, cascading)
	uid := w.uid("namespaces/$NS-shared")
	w.plane.delete("applications/a")
	w.awaitField("namespaces/$NS-shared", trackingID, "b:/Namespace:$NS/$NS-shared")
	w.push(files{"b/ns.yaml": removed})
	w.app("b", condition(v1alpha1.ConditionDeletionHeld, "holds objects of", "/c"))
	assert.Equal(t, uid, w.uid("namespaces/$NS-shared"))
	w.plane.delete("applications/c")
	w.await(func() error { return expect(w.field("namespaces/$NS-shared", ".status.phase") != "Active", true) })
}

func TestCopiesLeaveTheOriginalUntouched(t *testing.T) {
	w := newWorld(t)
	w.commit(files{"apps/a/config.yaml": configMap("a", "1"), "apps/a/app.yaml": "name: a"})
	w.plane.apply(folderSet("spec: {generators: [{git: {repoURL: $REPO, revision: HEAD, files: [{path: apps/*/app.yaml}]}}], template: {metadata: {name: '{{.name}}'}}}"))
	app, object := w.app("a", synced), w.get("configmaps/a")

	w.push(files{"apps/copy/config.yaml": configMap("a", "copied"), "apps/copy/app.yaml": "name: a"})
	w.plane.awaitSet("fleet", v1alpha1.ConditionErrorOccurred, "apps/a/app.yaml", "apps/copy/app.yaml")
	w.push(files{"apps/copy/app.yaml": "name: copy"})
	w.app("copy", outOfSync, condition(v1alpha1.ConditionSharedResourceWarning, "apps/copy/config.yaml", "/a (apps/a)"))
	assert.Equal(t, app.Spec, w.app("a").Spec)
	assert.Equal(t, object, w.get("configmaps/a"))

	w.commit(files{"root/one.yaml": application("child", manual), "root/two.yaml": application("child")})
	w.plane.apply(application("root", "spec: {destination: {namespace: $PLANE}}"))
	w.app("root", condition(v1alpha1.ConditionComparisonError, "root/one.yaml", "root/two.yaml"))
}

func TestOneBadRowOfAHundredFailsAlone(t *testing.T) {
	w := newWorld(t, "--generate-only")
	configs := func(version string) files {
		all := files{}
		for _, name := range numbered(100) {
			all["apps/"+name+"/app.yaml"] = "version: " + version
		}
		return all
	}
	w.commit(configs("old"))
	w.plane.apply(folderSet("spec: {generators: [{git: {repoURL: $REPO, revision: HEAD, files: [{path: apps/*/app.yaml}]}}], template: {metadata: {labels: {version: '{{.version}}'}}}}"))
	w.plane.awaitField("applicationsets/fleet", ".status.resourcesCount", "100")
	next := configs("new")
	next["apps/app-42/app.yaml"] = "version: [new"
	w.push(next)
	w.plane.awaitSet("fleet", v1alpha1.ConditionErrorOccurred, "apps/app-42/app.yaml")
	assert.Equal(t, "application.argoproj.io/app-42\n", w.cluster.Kubectl(t, "", "get", "apps", "-n", w.plane.namespace, "-l", "version!=new", "-o", "name"))
	w.plane.uid("applications/app-42")
}

func TestPauseOutlastsEditsAndRestarts(t *testing.T) {
	w := newWorld(t)
	w.launch([]string{"a", "b"})
	w.plane.edit("applications/a", "{metadata: {annotations: {flotilla.dev/paused: 'true'}}, spec: {revisionHistoryLimit: 1}}")
	w.settle("a")
	w.edit("configmaps/a", "data: {value: debugging}")
	w.app("a", outOfSync)
	w.plane.apply(folderSet("spec: {template: {metadata: {labels: {edited: 'yes'}}}}"))
	w.plane.awaitField("applications/b", ".metadata.labels.edited", "yes")
	w.push(without("a"))
	w.restart()
	w.plane.refreshSet()
	paused := w.settle("a")
	assert.Empty(t, paused.Labels)
	assert.Nil(t, paused.DeletionTimestamp)
	assert.Equal(t, "debugging", w.value("a"))

	w.push(folders("a"))
	w.plane.edit("applications/a", "metadata: {annotations: {flotilla.dev/paused: null}}")
	w.awaitValue("a", "1")
	w.plane.awaitField("applications/a", ".spec.revisionHistoryLimit", "")
}

func TestClusterSecretWakesOnlyTheSetsThatItAffects(t *testing.T) {
	w := newWorld(t, "--generate-only")
	register := func(name, tier, token string) {
		w.plane.apply(with(fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {name: %[1]s, labels: {argocd.argoproj.io/secret-type: cluster, tier: %[2]s}},
  stringData: {name: %[1]s, server: "https://%[1]s.invalid", config: '{"bearerToken": "%[3]s"}'}}`, name, tier, token)))
	}
	register("one", "gold", "first")
	w.plane.apply(folderSet(`spec: {generators: [{clusters: {selector: {matchLabels: {tier: gold}}}}], template: {metadata: {name: "{{.name}}"}, spec: {source: {path: a}, destination: {server: "{{.server}}"}}}}`))
	w.plane.awaitField("applicationsets/fleet", ".status.resourcesCount", "1")
	const generations = `flotilla_generations_total`
	before := w.metric(generations)

	register("one", "gold", "rotated")
	register("other", "tin", "first")
	register("two", "gold", "first")
	w.plane.awaitPresent("applications/two")
	assert.Equal(t, before+1, w.metric(generations))
	w.plane.delete("secrets/two")
	w.plane.awaitGone("applications/two")
}

func TestDeletionWithItsProjectOrClusterGone(t *testing.T) {
	w := newWorld(t)
	remote, there := w.registerFlaky()
	w.plane.apply(project("team"))
	w.deploy("a", files{"a/c.yaml": configMap("a", "1")}, inTeam, cascading)
	w.deploy("b", files{"b/c.yaml": configMap("b", "1")}, toRemote, cascading)

	w.plane.delete("appprojects/team")
	w.app("a", condition(v1alpha1.ConditionInvalidSpecError))
	w.plane.delete("applications/a")
	w.app("a", condition(v1alpha1.ConditionDeletionError, `"team" does not exist`, "finalizers"))
	w.plane.apply(project("team"))
	w.awaitGone("configmaps/a")

	remote.fault.Store(new(func(http.ResponseWriter, *http.Request) bool { panic(http.ErrAbortHandler) }))
	remote.cut()
	w.plane.delete("applications/b")
	w.app("b", condition(v1alpha1.ConditionDeletionError, "unreachable", "finalizers"))
	w.plane.delete("secrets/remote")
	w.plane.awaitGone("applications/b")
	require.Equal(t, "1", there.value("b"))
}
