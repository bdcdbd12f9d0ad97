package e2e_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

func TestPhasesAndWavesWaitForEachOther(t *testing.T) {
	w := newWorld(t)
	w.commit(files{"a/all.yaml": join(
		job("before", argo("hook", "PreSync")),
		job("after", argo("hook", "PostSync", "hook-delete-policy", "HookSucceeded")),
		job("on-failure", argo("hook", "SyncFail")),
		configMap("skipped", "1", argo("hook", "Skip")),
		deployment("database", argo("sync-wave", "-1")),
		configMap("late", "1", argo("sync-wave", "2")),
	)})
	w.plane.apply(application("a"))
	w.app("a", waiting("PreSync", "before"))
	assert.Nil(t, w.get("deployments/database"))

	w.finishJob("before", true)
	w.app("a", waiting("database", "healthy"))
	assert.Equal(t, absent, w.value("late"))

	w.makeReady("database")
	w.app("a", waiting("PostSync", "after"))
	assert.Equal(t, "1", w.value("late"))

	w.finishJob("after", true)
	app := w.app("a", synced, operation(v1alpha1.OperationSucceeded), health(v1alpha1.HealthHealthy))
	w.awaitGone("jobs/after", "jobs/on-failure", "configmaps/skipped")
	assert.Empty(t, w.get("jobs/before").GetFinalizers())
	assert.Len(t, app.Status.History, 1)

	// The default policy makes the hook anew at the next sync.
	first := w.uid("jobs/before")
	w.plane.edit("applications/a", "operation: {sync: {}}")
	w.app("a", waiting("PreSync", "before"))
	assert.NotEqual(t, first, w.uid("jobs/before"))
}

func TestFailedHookStopsTheSyncAndRunsSyncFail(t *testing.T) {
	w := newWorld(t)
	w.commit(files{"a/all.yaml": join(
		job("check", argo("hook", "PreSync", "hook-delete-policy", "HookFailed")),
		job("alarm", argo("hook", "SyncFail")),
		configMap("a", "1"),
	)})
	w.plane.apply(application("a", noRetry))

	w.finishJob("check", false)
	w.finishJob("alarm", true)
	w.app("a", operation(v1alpha1.OperationFailed, "check", "it broke"), condition(v1alpha1.ConditionSyncError))
	w.awaitGone("jobs/check")
	assert.Equal(t, absent, w.value("a"))
	assert.Empty(t, w.settle("a").Status.History)
	w.plane.awaitEvent("a", "it broke")
}

func TestHelmHooks(t *testing.T) {
	w := newWorld(t)
	helm := func(annotations string) string { return "metadata: {annotations: {" + annotations + "}}" }
	w.commit(files{"a/Chart.yaml": chartYAML, "a/templates/all.yaml": join(
		job("second", helm("helm.sh/hook: 'pre-install,pre-upgrade', helm.sh/hook-weight: '5'")),
		job("first", helm("helm.sh/hook: pre-install, helm.sh/hook-delete-policy: hook-succeeded")),
		job("test", helm("helm.sh/hook: test")),
		configMap("a", "1"),
		configMap("x", "1", argo("hook", "PostSync"), "metadata: {name: null, generateName: note-}"),
	)})
	w.plane.apply(application("a"))
	w.app("a", waiting("first"))
	assert.Nil(t, w.get("jobs/second"))

	w.finishJob("first", true)
	w.finishJob("second", true)
	results := w.app("a", synced).Status.OperationState.SyncResult.Resources
	w.awaitGone("jobs/first", "jobs/test")
	assert.Regexp(t, `^note-[0-9a-f]{7}-postsync-\d+$`, results[len(results)-1].Name)
}

func TestDeleteHooksOutliveTheFolder(t *testing.T) {
	w := newWorld(t)
	w.commit(files{"apps/a/hooks.yaml": join(
		job("drain", argo("hook", "PreDelete")),
		job("sweep", argo("hook", "PostDelete", "hook-delete-policy", "HookSucceeded")),
	)})
	w.launch([]string{"a", "b"})
	assert.Contains(t, w.app("a").Finalizers, v1alpha1.FinalizerPreDelete)
	assert.Nil(t, w.get("jobs/drain"))

	w.push(files{"apps/a": removed})
	w.awaitPresent("jobs/drain")
	assert.Equal(t, "1", w.value("a"))
	w.restart()
	w.finishJob("drain", true)
	w.awaitPresent("jobs/sweep")
	assert.Equal(t, absent, w.value("a"))

	w.finishJob("sweep", true)
	w.plane.awaitGone("applications/a")
	w.awaitGone("jobs/sweep")
}

func TestFailedDeleteHookNamesTheWayOut(t *testing.T) {
	w := newWorld(t)
	hooks := join(job("drain", argo("hook", "PreDelete")), job("sweep", argo("hook", "PostDelete")))
	w.deploy("a", files{"a/all.yaml": join(hooks, configMap("a", "1"))}, cascading)

	w.plane.delete("applications/a")
	w.finishJob("drain", false)
	w.app("a", condition(v1alpha1.ConditionDeletionError, "drain", v1alpha1.FinalizerPreDelete))
	assert.Equal(t, "1", w.value("a"))

	// The message is the same at each turn of the retries, so that they cost no write.
	w.flotilla(0, "app", "refresh", "a")
	assert.Equal(t, "it is being deleted, and waits for a hook that has failed", w.app("a").Status.Health.Message)

	// The failure is over once its stage is.
	remaining := slices.DeleteFunc(w.app("a").Finalizers, func(name string) bool { return name == v1alpha1.FinalizerPreDelete })
	w.plane.edit("applications/a", "metadata: {finalizers: ["+strings.Join(remaining, ", ")+"]}")
	w.awaitPresent("jobs/sweep")
	w.flotilla(0, "app", "refresh", "a")
	assert.Contains(t, w.app("a", noConditions).Status.Health.Message, "waits for the hook Job")
}

func TestDeleteHookIsTriedAgainWhileAnotherKeepsFailing(t *testing.T) {
	w := newWorld(t)
	w.deploy("a", files{"a/all.yaml": join(job("drain", argo("hook", "PreDelete")), job("flush", argo("hook", "PreDelete")), configMap("a", "1"))},
		cascading)
	w.plane.delete("applications/a")
	w.awaitPresent("jobs/flush")
	firstFlush := w.uid("jobs/flush")

	var failedDrain types.UID
	failEachDrain := func() {
		drain := w.get("jobs/drain")
		if drain != nil && drain.GetUID() != failedDrain {
			failedDrain = drain.GetUID()
			w.finishJob("drain", false)
		}
	}
	failEachDrain()
	w.finishJob("flush", false)

	w.await(func() error {
		failEachDrain()
		flush := w.get("jobs/flush")
		return expect(flush != nil && flush.GetUID() != firstFlush, true)
	})
}

func TestPruningGoesInReverseOrder(t *testing.T) {
	w := newWorld(t)
	w.deploy("a", files{"a/kept.yaml": configMap("kept", "1"), "a/old.yaml": join(
		configMap("early", "1"),
		configMap("late", "1", argo("sync-wave", "1"), "metadata: {finalizers: [example.com/slow]}"),
	)})

	w.push(files{"a/old.yaml": removed})
	w.app("a", waiting("late", "deleted"))
	w.uid("configmaps/early")

	w.edit("configmaps/late", "metadata: {finalizers: null}")
	w.awaitGone("configmaps/early")
	w.app("a", synced)
}

func TestCRDAndItsObjectsInOneSync(t *testing.T) {
	w := newWorld(t)
	app := w.deploy("a", files{"a/all.yaml": join(widget(), with(widgetCRD))}, noRetry)
	require.NoError(t, operation(v1alpha1.OperationSucceeded)(app))
	assert.Equal(t, "1", w.field("widgets.$NS.example.com/one", ".spec.size"))
}

func TestNewerCommitReplacesAWaitingSync(t *testing.T) {
	w := newWorld(t)
	w.commit(files{"a/web.yaml": deployment("never-ready"), "a/c.yaml": configMap("a", "1", argo("sync-wave", "1"))})
	w.plane.apply(application("a"))
	started := w.app("a", waiting("never-ready")).Status.OperationState

	w.push(files{"README.md": "Hello"})
	assert.Equal(t, started, w.plane.refresh("a").Status.OperationState, "a commit that leaves the app alone")

	revision := w.push(files{"a/web.yaml": removed})
	w.awaitValue("a", "1")
	w.app("a", synced, at(revision))
}
