package e2e_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

func TestNamespaceOfABrokenAppIsSparedAfterARestart(t *testing.T) {
	w := newWorld(t)
	w.deploy("platform", files{"platform/ns.yaml": namespace("$NS-shop"), "platform/c.yaml": configMap("platform", "1")})
	w.deploy("shop", files{"shop/c.yaml": configMap("shop", "1")}, "spec: {destination: {namespace: $NS-shop}}")
	w.plane.edit("applications/shop", argo("skip-reconcile", "true"))
	w.restart()

	w.push(files{"platform/ns.yaml": removed})
	w.app("platform", condition(v1alpha1.ConditionDeletionHeld, "holds objects of Application", "/shop"))
	assert.NotEmpty(t, w.in("$NS-shop").uid("configmaps/shop"))
}

func TestNamespaceThatIsAHookIsNeverDeletedToRunAgain(t *testing.T) {
	w := newWorld(t)
	shop := w.in("$NS-shop").create()
	shop.apply(configMap("by-hand", "1"))
	hook := with(namespace("$NS-shop"), argo("hook", "PreSync", "hook-delete-policy", "BeforeHookCreation,HookSucceeded"))
	w.deploy("a", files{"a/ns.yaml": hook, "a/c.yaml": configMap("a", "1")})

	w.push(files{"a/c.yaml": configMap("a", "2")})
	w.awaitValue("a", "2")
	w.app("a", synced, operation(v1alpha1.OperationSucceeded))
	assert.NotEmpty(t, w.uid("namespaces/$NS-shop"))
	assert.Equal(t, "1", shop.value("by-hand"))
}

func TestHookDoesNotReplaceAnObjectThatOnlySharesItsName(t *testing.T) {
	w := newWorld(t)
	w.apply(configMap("setup", "by hand"))
	w.commit(files{"a/hook.yaml": configMap("setup", "hook", argo("hook", "PreSync")), "a/c.yaml": configMap("a", "1")})
	w.plane.apply(application("a", noRetry))
	w.app("a", operation(v1alpha1.OperationFailed, "setup", "neither a hook nor this Application's"))
	assert.Equal(t, "by hand", w.value("setup"))
}

func TestHandWrittenSyncObeysTheAppsPruneOption(t *testing.T) {
	w := newWorld(t)
	w.deploy("a", files{"a/x.yaml": configMap("x", "1"), "a/y.yaml": configMap("y", "1")}, syncOptions("Prune=false"))
	w.push(files{"a/x.yaml": removed})
	w.app("a", outOfSync)

	w.sync("a", "{prune: true}")
	assert.Equal(t, "1", w.value("x"))
	w.sync("a", "{prune: true, syncOptions: [Prune=true]}")
	w.awaitGone("configmaps/x")
}

func TestPrunedSetLeavesAPausedChildThatHasNoFinalizer(t *testing.T) {
	w := newWorld(t)
	w.commit(folders("a", "b"))
	set := folderSet("spec: {syncPolicy: {preserveResourcesOnDeletion: true}}")
	w.deploy("root", files{"root/set.yaml": set, "root/c.yaml": configMap("root", "1")}, inPlane,
		"metadata: {annotations: {flotilla.dev/max-deletions: '10'}}")
	w.app("a", synced)
	w.app("b", synced)
	w.plane.edit("applications/a", paused)
	before := w.plane.uid("applications/a")
	w.plane.refreshSet()

	w.push(files{"root/set.yaml": removed, "root/other.yaml": folderSet("metadata: {name: other}", "spec: {generators: []}")})
	w.plane.awaitGone("applicationsets/fleet", "applications/b")
	assert.Equal(t, before, w.plane.uid("applications/a"))
}

// rolloutWaitsOnAHook leaves dev-1 in a sync that is to prune the ConfigMap x, once the Job gate has ended.
func (w *world) rolloutWaitsOnAHook() {
	content := folders(stages...)
	content["apps/dev-1/x.yaml"] = configMap("x", "1")
	w.commit(content)
	w.plane.apply(folderSet(rolling))
	w.app("prod-2", synced)
	w.push(files{"apps/dev-1/x.yaml": removed, "apps/dev-1/gate.yaml": job("gate", argo("hook", "PreSync"))})
	w.app("dev-1", waiting("gate"))
}

func TestRevertEndsARolloutsSyncOfTheRevertedCommit(t *testing.T) {
	w := newWorld(t)
	w.rolloutWaitsOnAHook()
	before := w.uid("configmaps/x")

	w.push(files{"apps/dev-1/x.yaml": configMap("x", "1"), "apps/dev-1/gate.yaml": removed})
	w.app("dev-1", synced, operation(v1alpha1.OperationFailed, "replaced"))
	assert.Equal(t, before, w.uid("configmaps/x"))
}

func TestRolloutOfAnOlderCommitSparesWhatANewerOneBroughtBack(t *testing.T) {
	w := newWorld(t)
	w.rolloutWaitsOnAHook()
	before := w.uid("configmaps/x")

	// The set may start no sync now, so the old one runs to its end.
	w.plane.edit("applicationsets/fleet", "spec: {strategy: {rollingSync: {steps: [{matchExpressions: [], maxUpdate: 0}]}}}")
	w.plane.refreshSet()
	revision := w.push(files{"apps/dev-1/x.yaml": configMap("x", "2")})
	w.app("dev-1", at(revision))
	w.finishJob("gate", true)
	w.app("dev-1", idle, operation(v1alpha1.OperationSucceeded))
	assert.Equal(t, before, w.uid("configmaps/x"))
}

func TestRevertOfACommittedHotfixIsDeployedWithoutSelfHeal(t *testing.T) {
	w := newWorld(t)
	w.deploy("a", files{"a/c.yaml": configMap("a", "1")}, noSelfHeal)
	w.edit("configmaps/a", "data: {value: hotfix}")
	w.app("a", outOfSync)
	w.app("a", at(w.push(files{"a/c.yaml": configMap("a", "hotfix")})), synced)

	w.restart()
	w.push(files{"a/c.yaml": configMap("a", "1")})
	w.awaitValue("a", "1")
}
