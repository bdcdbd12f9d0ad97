package e2e_test

import (
	"fmt"
	"net/http"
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

func TestMassDeletionIsHeld(t *testing.T) {
	w := newWorld(t)
	names := numbered(8)
	w.launch(names)
	intact := w.intact(names...)

	w.plane.apply(folderSet("spec: {generators: [{git: {repoURL: $REPO, revision: HEAD, directories: [{path: aps/*}]}}]}"))
	w.plane.awaitSet("fleet", v1alpha1.ConditionDeletionHeld, "app-0", "app-7")
	w.plane.apply(folderSet())
	w.plane.awaitField("applicationsets/fleet", ".status.conditions[?(@.type=='DeletionHeld')].status", "")

	w.push(without(names[:6]...))
	sixMessage := w.plane.awaitSet("fleet", v1alpha1.ConditionDeletionHeld, "app-5")
	six := w.awaitHold("applicationsets/fleet", 6)
	assert.Contains(t, sixMessage, "approve-deletion="+six.Digest)

	w.push(folders("new"))
	w.awaitValue("new", "1")
	w.restart()
	w.plane.refreshSet()
	assert.Equal(t, sixMessage, w.plane.awaitSet("fleet", v1alpha1.ConditionDeletionHeld))

	w.push(without(names[6]))
	seven := w.awaitHold("applicationsets/fleet", 7)
	w.plane.awaitSet("fleet", v1alpha1.ConditionDeletionHeld, "app-6", "approve-deletion="+seven.Digest)
	w.plane.edit("applicationsets/fleet", approve(six))
	w.plane.refreshSet()
	intact()

	w.plane.edit("applicationsets/fleet", approve(seven))
	w.plane.awaitField("applicationsets/fleet", ".status.resources[*].name", "app-7 new")
}

func TestAppOfAppsCountsDescendants(t *testing.T) {
	w := newWorld(t)
	w.commit(folders(numbered(3)...))
	w.deploy("root", files{"root/set.yaml": folderSet(), "root/c.yaml": configMap("root", "1")},
		"metadata: {annotations: {flotilla.dev/max-deletions: '3'}}", inPlane)
	w.plane.awaitField("applicationsets/fleet", ".status.resources[*].status", "Synced Synced Synced")

	w.push(files{"root/set.yaml": removed, "root/c.yaml": configMap("root", "2")})
	w.plane.awaitValue("root", "2")
	hold := w.awaitHold("applications/root", 4)
	w.app("root", idle, condition(v1alpha1.ConditionDeletionHeld, "fleet", "4 Applications", "approve-deletion="+hold.Digest))
	w.plane.uid("applicationsets/fleet")

	w.plane.edit("applications/root", approve(hold))
	w.awaitGone("configmaps/app-0")
	w.app("root", synced, noConditions)
}

func TestNamespaceOutlivesAnyOneOfItsApps(t *testing.T) {
	w := newWorld(t)
	shared := namespace("$NS-shared")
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
	w.plane.apply(folderSet(`spec: {generators: [{git: {repoURL: $REPO, revision: HEAD, files: [{path: apps/*/app.yaml}]}}],
  template: {metadata: {name: '{{.name}}'}}}`))
	app := w.app("a", synced)
	object := w.get("configmaps/a")

	w.push(files{"apps/copy/config.yaml": configMap("a", "copied"), "apps/copy/app.yaml": "name: a"})
	w.plane.awaitSet("fleet", v1alpha1.ConditionErrorOccurred, "apps/a/app.yaml", "apps/copy/app.yaml")

	w.push(files{"apps/copy/app.yaml": "name: copy"})
	w.app("copy", outOfSync, condition(v1alpha1.ConditionSharedResourceWarning, "apps/copy/config.yaml", "/a (apps/a)"))
	assert.Equal(t, app.Spec, w.app("a").Spec)
	assert.Equal(t, object, w.get("configmaps/a"))

	w.commit(files{"root/one.yaml": application("child", manual), "root/two.yaml": application("child")})
	w.plane.apply(application("root", inPlane))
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
	w.plane.apply(folderSet(`spec: {generators: [{git: {repoURL: $REPO, revision: HEAD, files: [{path: apps/*/app.yaml}]}}],
  template: {metadata: {labels: {version: '{{.version}}'}}}}`))
	w.plane.awaitField("applicationsets/fleet", ".status.resourcesCount", "100")

	next := configs("new")
	next["apps/app-42/app.yaml"] = "version: [new"
	w.push(next)
	w.plane.awaitSet("fleet", v1alpha1.ConditionErrorOccurred, "apps/app-42/app.yaml")
	stale := w.cluster.Kubectl(t, "", "get", "apps", "-n", w.plane.namespace, "-l", "version!=new", "-o", "name")
	assert.Equal(t, "application.argoproj.io/app-42\n", stale)
	w.plane.uid("applications/app-42")
}

func TestPauseOutlastsEditsAndRestarts(t *testing.T) {
	w := newWorld(t)
	w.launch([]string{"a", "b"})
	w.plane.edit("applications/a", with(paused, "spec: {revisionHistoryLimit: 1}"))
	w.settle("a")
	w.edit("configmaps/a", "data: {value: debugging}")
	w.app("a", outOfSync)

	w.plane.apply(folderSet("spec: {template: {metadata: {labels: {edited: 'yes'}}}}"))
	w.plane.awaitField("applications/b", ".metadata.labels.edited", "yes")
	w.push(without("a"))
	w.restart()
	w.plane.refreshSet()
	app := w.settle("a")
	assert.Empty(t, app.Labels)
	assert.Nil(t, app.DeletionTimestamp)
	assert.Equal(t, "debugging", w.value("a"))

	w.push(folders("a"))
	w.plane.edit("applications/a", "metadata: {annotations: {flotilla.dev/paused: null}}")
	w.awaitValue("a", "1")
	w.plane.awaitField("applications/a", ".spec.revisionHistoryLimit", "")
}

func TestClusterSecretWakesOnlyTheSetsThatItAffects(t *testing.T) {
	w := newWorld(t, "--generate-only")
	register := func(name, tier, token string) {
		w.plane.apply(with(fmt.Sprintf(`{apiVersion: v1, kind: Secret,
  metadata: {name: %[1]s, labels: {argocd.argoproj.io/secret-type: cluster, tier: %[2]s}},
  stringData: {name: %[1]s, server: "https://%[1]s.invalid", config: '{"bearerToken": "%[3]s"}'}}`, name, tier, token)))
	}

	register("one", "gold", "first")
	w.plane.apply(folderSet(`spec: {generators: [{clusters: {selector: {matchLabels: {tier: gold}}}}],
  template: {metadata: {name: "{{.name}}"}, spec: {source: {path: a}, destination: {server: "{{.server}}"}}}}`))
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

func TestAppWhoseDeletionIsStuckSaysWhy(t *testing.T) {
	w := newWorld(t)
	for _, name := range []string{"asked", "unasked"} {
		slow := configMap(name, "1", "metadata: {finalizers: [example.com/slow]}")
		w.deploy(name, files{name + "/c.yaml": join(slow, configMap(name+"-quick", "1"))}, cascading)
		w.plane.delete("applications/" + name)
		w.awaitGone("configmaps/" + name + "-quick")
	}
	cause := func(name string) string { return "waits for ConfigMap " + w.namespace + "/" + name + " to go" }

	assert.Contains(t, w.flotilla(0, "app", "refresh", "asked"), "OutOfSync, Progressing: it is being deleted, and "+cause("asked"))
	w.flotilla(1, "app", "wait", "asked", "--operation", "--timeout", "2s")
	status := w.app("unasked", outOfSync, health(v1alpha1.HealthProgressing)).Status
	assert.Contains(t, status.Health.Message, cause("unasked"))
	assert.Equal(t, v1alpha1.HealthProgressing, status.Resources[0].Health.Status)
	assert.Equal(t, v1alpha1.HealthMissing, status.Resources[1].Health.Status)

	// An object that is not the app's to delete, as a CRD is not, shows neither its own health nor Missing.
	w.apply(deployment("stranger"))
	forged := "{group: apps, version: v1, kind: Deployment, namespace: $NS, name: stranger, health: {status: Healthy}}"
	w.plane.edit("applications/asked", "status: {resources: ["+forged+", {version: v1, kind: ConfigMap, namespace: $NS, name: asked}]}")
	w.flotilla(0, "app", "refresh", "asked")
	assert.Nil(t, w.app("asked").Status.Resources[0].Health)

	w.edit("configmaps/unasked", "metadata: {finalizers: null}")
	w.plane.awaitGone("applications/unasked")
}
