package e2e_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

func TestIncidentIsRolledBackAndThenMended(t *testing.T) {
	w := newWorld(t)
	good := w.commit(folders("a", "b"))
	w.plane.apply(folderSet())
	w.app("a", synced)
	w.push(files{"apps/a/config.yaml": configMap("a", "bad"), "apps/a/extra.yaml": configMap("extra", "1")})
	w.awaitValue("a", "bad")
	w.app("a", synced)

	assert.Contains(t, w.flotilla(0, "app", "rollback", "a", "--reason", "errors doubled"), "pinned to "+good[:7])
	assert.Equal(t, "1", w.value("a"))
	w.awaitGone("configmaps/extra")
	w.app("a", synced, condition(v1alpha1.ConditionPinned, good, " by ", "errors doubled"))
	assert.Contains(t, w.flotilla(0, "app", "list"), "Pinned")
	assert.Contains(t, w.flotilla(0, "tree"), "errors doubled")
	assert.Contains(t, w.flotilla(0, "app", "diff", "a", "--exit-code"), "pinned")

	// Neither a restart, its parent, a commit nor an edit by hand moves it.
	w.restart()
	w.plane.edit("applicationsets/fleet", "spec: {template: {metadata: {labels: {tier: web}}}}")
	w.plane.awaitField("applications/a", ".metadata.labels.tier", "web")
	w.push(files{"apps/a/config.yaml": configMap("a", "mended"), "apps/b/config.yaml": configMap("b", "2")})
	w.awaitValue("b", "2")
	w.edit("configmaps/a", "data: {value: by-hand}")
	w.awaitValue("a", "1")
	assert.True(t, v1alpha1.IsPinned(w.settle("a")))

	w.flotilla(0, "app", "unpin", "a")
	w.awaitValue("a", "mended")
	w.app("a", synced, noConditions)
}

func TestSyncOfAnOldRevisionPinsAnAutomatedApp(t *testing.T) {
	w := newWorld(t)
	first := w.deploy("a", files{"a/c.yaml": configMap("a", "1")}).Status.Sync.Revision
	second := w.push(files{"a/c.yaml": configMap("a", "2")})
	w.app("a", synced, at(second))

	w.flotilla(0, "app", "sync", "a", "--revision", second)
	assert.False(t, v1alpha1.IsPinned(w.settle("a")), "the newest commit is no rollback")
	w.flotilla(0, "app", "sync", "a", "--revision", first, "--dry-run")
	assert.False(t, v1alpha1.IsPinned(w.settle("a")))
	w.flotilla(1, "app", "sync", "a", "--revision", "no-such-branch")
	assert.False(t, v1alpha1.IsPinned(w.settle("a")))

	assert.Contains(t, w.flotilla(0, "app", "sync", "a", "--revision", first), "does not follow git")
	assert.True(t, v1alpha1.IsPinned(w.settle("a")))
	assert.Equal(t, "1", w.value("a"))

	w.plane.edit("applications/a", `metadata: {annotations: {flotilla.dev/pin: "{broken"}}`)
	w.app("a", condition(v1alpha1.ConditionInvalidSpecError, "flotilla.dev/pin cannot be read"))
	assert.Equal(t, "1", w.value("a"), "a pin that cannot be read does not let git back in")
	w.plane.edit("applications/a", `metadata: {annotations: {flotilla.dev/pin: "`+second+`"}}`)
	w.awaitValue("a", "2")
}

func TestRollbackReplacesAStuckSync(t *testing.T) {
	w := newWorld(t)
	w.deploy("a", files{"a/c.yaml": configMap("a", "1")})
	w.push(files{"a/c.yaml": configMap("a", "2")})
	w.awaitValue("a", "2")
	w.push(files{"a/c.yaml": configMap("a", "3"), "a/check.yaml": job("check", argo("hook", "PostSync"))})
	w.awaitValue("a", "3")
	w.awaitPresent("jobs/check")

	w.flotilla(0, "app", "rollback", "a")
	assert.Equal(t, "2", w.value("a"), "it goes back to the last sync that succeeded")
	w.app("a", synced, condition(v1alpha1.ConditionPinned))
}

func TestPinnedChildIsNotDeletedAndHoldsARolloutBack(t *testing.T) {
	w := newWorld(t)
	w.launch(stages, rolling)
	w.push(files{"apps/dev-1/config.yaml": configMap("dev-1", "bad")})
	w.awaitValue("dev-1", "bad")
	w.app("dev-1", synced)
	w.flotilla(0, "app", "rollback", "dev-1")

	w.push(files{"apps/prod-1/config.yaml": configMap("prod-1", "bad")})
	w.plane.awaitField("applicationsets/fleet", ".status.applicationStatus[*].status", "Waiting Waiting Healthy")
	w.settle("prod-1")
	assert.Equal(t, "1 1", w.value("dev-1")+" "+w.value("prod-1"))

	w.push(files{"apps/dev-1": removed})
	w.plane.awaitSet("fleet", v1alpha1.ConditionDeletionHeld, "dev-1", "pinned")
	assert.Equal(t, "1", w.value("dev-1"))
	w.flotilla(0, "app", "unpin", "dev-1")
	w.awaitGone("configmaps/dev-1")
}

func TestWaitDoesNotPassOnTheCommitBeforeAPush(t *testing.T) {
	w := newWorld(t)
	w.deploy("a", files{"a/c.yaml": configMap("a", "1")})
	// These commits come with no webhook.
	w.commit(files{"a/c.yaml": configMap("a", "2")})
	w.flotilla(0, "app", "wait", "a")
	assert.Equal(t, "2", w.value("a"))

	untouched := w.commit(files{"elsewhere.txt": "1"})
	w.flotilla(0, "app", "refresh", "a", "--hard")
	assert.Equal(t, untouched, w.plane.field("applications/a", ".status.sync.revision"))
	assert.Contains(t, w.flotilla(1, "app", "refresh", "absent"), "there is no Application")
}

func TestObjectThatMovesIntoAPinnedAppIsKept(t *testing.T) {
	w := newWorld(t)
	w.deploy("from", files{"from/c.yaml": configMap("from", "1"), "from/data.yaml": configMap("data", "1")})
	pinnedAt := w.deploy("to", files{"to/c.yaml": configMap("to", "1"), "from/old.yaml": configMap("old", "1")}).Status.Sync.Revision
	w.push(files{"to/c.yaml": configMap("to", "2")})
	w.awaitValue("old", "1")
	w.awaitValue("to", "2")
	w.app("to", synced)
	w.flotilla(0, "app", "sync", "to", "--revision", pinnedAt)
	uid := w.uid("configmaps/data")

	w.push(files{"from/data.yaml": removed, "to/data.yaml": configMap("data", "2"), "from/old.yaml": removed})
	w.app("from", condition(v1alpha1.ConditionDeletionHeld, "data", "pinned"))
	w.awaitGone("configmaps/old")
	w.restart()
	w.settle("from")

	w.flotilla(0, "app", "unpin", "to")
	w.awaitValue("data", "2")
	w.app("from", synced, noConditions)
	assert.Equal(t, uid, w.uid("configmaps/data"))
}

func TestFailedRollbackIsTriedAgain(t *testing.T) {
	w := newWorld(t)
	w.commit(files{"a/c.yaml": configMap("a", "good"), "a/check.yaml": job("check", argo("hook", "PreSync"))})
	w.plane.apply(application("a", "spec: {syncPolicy: {retry: {limit: 0}}}"))
	w.finishJob("check", true)
	good := w.app("a", synced).Status.Sync.Revision
	w.push(files{"a/c.yaml": configMap("a", "bad"), "a/check.yaml": removed})
	w.awaitValue("a", "bad")
	w.app("a", synced)

	for _, hookSucceeds := range []bool{false, true} {
		w.delete("jobs/check")
		w.awaitGone("jobs/check")
		w.flotilla(0, "app", "rollback", "a", "--async")
		w.finishJob("check", hookSucceeds)
		w.app("a", idle, condition(v1alpha1.ConditionPinned, good))
	}
	assert.Equal(t, "good", w.value("a"))
}
