package e2e_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

func succeeded(t *testing.T, state *v1alpha1.OperationState) {
	t.Helper()
	require.Equal(t, v1alpha1.OperationSucceeded, state.Phase, state.Message)
}

func TestManualSyncs(t *testing.T) {
	w := newWorld(t)
	first := w.commit(files{
		"a/one.yaml":  configMap("one", "1"),
		"a/two.yaml":  configMap("two", "1"),
		"a/hook.yaml": configMap("hook", "1", argo("hook", "PreSync")),
	})
	w.plane.apply(application("a", manual, "spec: {revisionHistoryLimit: 2}"))
	w.app("a", outOfSync, health(v1alpha1.HealthMissing))
	values := func() []string { return []string{w.value("one"), w.value("two"), w.value("hook")} }

	succeeded(t, w.sync("a", "{dryRun: true}"))
	assert.Equal(t, []string{absent, absent, absent}, values())

	succeeded(t, w.sync("a", "{resources: [{kind: ConfigMap, name: one}]}"))
	assert.Equal(t, []string{"1", absent, absent}, values())
	assert.Empty(t, w.app("a").Status.History)

	succeeded(t, w.sync("a", "{syncStrategy: {apply: {}}}"))
	assert.Equal(t, []string{"1", "1", absent}, values())

	// No webhook is sent: a sync looks for itself.
	second := w.commit(files{"a/one.yaml": configMap("one", "2"), "a/two.yaml": removed})
	succeeded(t, w.sync("a", "{}"))
	assert.Equal(t, []string{"2", "1", "1"}, values())

	succeeded(t, w.sync("a", "{prune: true}"))
	w.awaitGone("configmaps/two")

	w.push(files{"a/one.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: [broken"})
	assert.Equal(t, v1alpha1.OperationError, w.sync("a", "{}").Phase)

	succeeded(t, w.sync("a", fmt.Sprintf("{revision: %q}", first)))
	assert.Equal(t, []string{"1", "1", "1"}, values())
	history := w.app("a").Status.History
	require.Len(t, history, 2)
	assert.Equal(t, int64(2), history[0].ID)
	assert.Equal(t, second, history[0].Revision)
	assert.Equal(t, int64(3), history[1].ID)
	assert.Equal(t, first, history[1].Revision)
	assert.Equal(t, "tester", history[1].InitiatedBy.Username)

	succeeded(t, w.sync("a", "{manifests: ["+w.inline(configMap("one", "given"))+"]}"))
	assert.Equal(t, "given", w.value("one"))
}

func TestManualSyncKeepsItsRevisionWhileItWaits(t *testing.T) {
	w := newWorld(t)
	late := func(value string) files { return files{"a/c.yaml": configMap("a", value, argo("sync-wave", "1"))} }
	w.commit(files{"a/web.yaml": deployment("web")})
	w.commit(late("1"))
	w.plane.apply(application("a", manual, "operation: {sync: {}}"))
	w.app("a", waiting("web"))

	w.push(late("2"))
	w.restart()
	w.makeReady("web")
	w.app("a", operation(v1alpha1.OperationSucceeded), outOfSync)
	assert.Equal(t, "1", w.value("a"))
}

func TestTermination(t *testing.T) {
	for name, patch := range map[string]string{
		"phase":   "status: {operationState: {phase: Terminating}}",
		"removal": "operation: null",
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.commit(files{"a/all.yaml": join(job("slow", argo("hook", "PreSync")), configMap("a", "1"))})
			w.plane.apply(application("a"))
			w.app("a", waiting("slow"))

			w.plane.edit("applications/a", patch)
			w.app("a", operation(v1alpha1.OperationFailed, "terminated"), idle)
			w.awaitGone("jobs/slow")
			require.NoError(t, operation(v1alpha1.OperationFailed)(w.settle("a")))
			assert.Equal(t, absent, w.value("a"))
		})
	}
}

func TestDeletingAnAppFreesItsRunningHook(t *testing.T) {
	w := newWorld(t)
	w.commit(files{"a/all.yaml": join(job("slow", argo("hook", "PreSync")), configMap("a", "1"))})
	w.plane.apply(application("a"))
	w.app("a", waiting("slow"))
	w.plane.delete("applications/a")
	w.awaitField("jobs/slow", ".metadata.finalizers", "")
}

func TestRetry(t *testing.T) {
	w := newWorld(t)
	w.commit(files{"a/c.yaml": configMap("a", "1"), "b/c.yaml": configMap("b", "1")})
	retrying := `spec: {destination: {namespace: $NS-late},
  syncPolicy: {retry: {limit: %d, backoff: {duration: 10ms, factor: 2, maxDuration: 50ms}}}}`
	w.plane.apply(application("a", fmt.Sprintf(retrying, 2)), application("b", fmt.Sprintf(retrying, -1)))
	failed := w.app("a", operation(v1alpha1.OperationFailed, "not found", "retried 2 times"), condition(v1alpha1.ConditionSyncError))
	assert.EqualValues(t, 2, failed.Status.OperationState.RetryCount)

	late := w.in("$NS-late").create()
	late.awaitValue("b", "1")
	w.settle("a")
	assert.Equal(t, absent, late.value("a"), "a failed sync waits for a new commit")
	w.push(files{"a/c.yaml": configMap("a", "2")})
	late.awaitValue("a", "2")
}

func TestRefreshAnnotations(t *testing.T) {
	w := newWorld(t)
	w.deploy("a", files{"a/c.yaml": configMap("a", "1")})
	w.commit(files{"a/c.yaml": configMap("a", "2")})
	w.settle("a")
	assert.Equal(t, "2", w.value("a"))

	const renders = `flotilla_renders_total{result="success"}`
	before := w.metric(renders)
	w.settle("a")
	assert.Equal(t, before, w.metric(renders))

	w.plane.edit("applications/a", argo("refresh", "hard"))
	w.plane.awaitField("applications/a", `.metadata.annotations.argocd\.argoproj\.io/refresh`, "")
	assert.Equal(t, before+1, w.metric(renders))
}

func TestRejectedChangeWritesNothing(t *testing.T) {
	w := newWorld(t)
	w.deploy("a", files{"a/c.yaml": configMap("a", "1"), "a/web.yaml": deployment("web")}, noRetry)

	w.push(files{"a/c.yaml": configMap("a", "2"), "a/web.yaml": deployment("web", "spec: {replicas: -1}")})
	w.app("a", operation(v1alpha1.OperationFailed, "spec.replicas"))
	assert.Equal(t, "1", w.value("a"))
}

func TestPruneOptions(t *testing.T) {
	w := newWorld(t)
	option := func(value string) string { return argo("sync-options", value) }
	w.deploy("a", files{
		"a/kept.yaml":  configMap("kept", "1"),
		"a/never.yaml": configMap("never", "1", option("Prune=false")),
		"a/asks.yaml":  configMap("asks", "1", option("Prune=confirm")),
		"a/last.yaml":  configMap("last", "1", option("PruneLast=true")),
	}, syncOptions("PrunePropagationPolicy=orphan"))

	owner := w.uid("configmaps/last")
	ownedByLast := fmt.Sprintf("metadata: {ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: last, uid: %s}]}", owner)
	w.apply(configMap("dependant", "1", ownedByLast))
	w.push(files{"a/last.yaml": removed, "a/web.yaml": deployment("web")})
	w.app("a", waiting("web"))
	w.uid("configmaps/last")
	w.makeReady("web")
	w.awaitGone("configmaps/last")
	assert.Empty(t, w.get("configmaps/dependant").GetOwnerReferences())

	w.push(files{"a/asks.yaml": removed})
	w.app("a", waiting("asks", "deletion-approved"))
	w.plane.edit("applications/a", argo("deletion-approved", "2020-01-01T00:00:00Z"))
	require.NoError(t, waiting("asks")(w.plane.refresh("a")))
	w.plane.edit("applications/a", argo("deletion-approved", time.Now().UTC().Format(time.RFC3339)))
	w.awaitGone("configmaps/asks")

	w.push(files{"a/never.yaml": removed})
	require.NoError(t, outOfSync(w.settle("a")))
	w.edit("configmaps/never", argo("compare-options", "IgnoreExtraneous"))
	w.app("a", synced)
	assert.Equal(t, "1", w.value("never"))
}

func TestDeleteConfirm(t *testing.T) {
	w := newWorld(t)
	w.deploy("a", files{"a/c.yaml": configMap("a", "1")}, cascading, syncOptions("Delete=confirm"))
	w.plane.delete("applications/a")
	w.app("a", condition(v1alpha1.ConditionDeletionHeld, "deletion-approved"))
	w.uid("configmaps/a")

	w.plane.edit("applications/a", argo("deletion-approved", time.Now().UTC().Format(time.RFC3339)))
	w.plane.awaitGone("applications/a")
	assert.Equal(t, absent, w.value("a"))
}

func TestReplaceAndForce(t *testing.T) {
	w := newWorld(t)
	content := func(value string) files {
		return files{"a/all.yaml": join(
			configMap("replaced", value, argo("sync-options", "Replace=true")),
			configMap("forced", value, "immutable: true", argo("sync-options", "Force=true")),
		)}
	}
	w.deploy("a", content("1"), noRetry)
	w.edit("configmaps/replaced", "data: {added: by hand}")
	replaced := w.uid("configmaps/replaced")
	forced := w.uid("configmaps/forced")

	revision := w.push(content("2"))
	w.app("a", at(revision), synced)
	assert.Equal(t, `{"value":"2"}`, w.field("configmaps/replaced", ".data"))
	assert.Equal(t, replaced, w.uid("configmaps/replaced"))
	assert.Equal(t, "2", w.value("forced"))
	assert.NotEqual(t, forced, w.uid("configmaps/forced"))
}

func TestValidateOption(t *testing.T) {
	w := newWorld(t)
	w.commit(files{"a/c.yaml": configMap("a", "1", "misspelt: true")})
	w.plane.apply(application("a", noRetry))
	w.app("a", operation(v1alpha1.OperationFailed, "misspelt"))

	w.plane.edit("applications/a", syncOptions("Validate=false", "ServerSideApply=true", "ApplyOutOfSyncOnly=true", "Typo=true"))
	succeeded(t, w.sync("a", "{syncOptions: [Validate=false]}"))
	w.app("a", synced)
	w.plane.awaitEvent("a", `"Typo=true" is unknown`)
}

func TestSkipDryRunOnMissingResource(t *testing.T) {
	w := newWorld(t)
	w.commit(files{"a/all.yaml": join(deployment("operator"), widget(argo("sync-wave", "1")))})
	w.plane.apply(application("a", manual))
	assert.Contains(t, w.sync("a", "{}").Message, "Widget")
	assert.Nil(t, w.get("deployments/operator"))

	w.plane.edit("applications/a", `operation: {sync: {syncOptions: [SkipDryRunOnMissingResource=true]},
  retry: {limit: -1, backoff: {duration: 10ms}}}`)
	w.app("a", waiting("operator"))
	w.apply(with(widgetCRD))
	w.makeReady("operator")
	w.app("a", synced, operation(v1alpha1.OperationSucceeded))
}

func TestManagedNamespaceMetadata(t *testing.T) {
	w := newWorld(t)
	w.deploy("a", files{"a/c.yaml": configMap("a", "1")}, syncOptions("CreateNamespace=true"),
		"spec: {syncPolicy: {managedNamespaceMetadata: {labels: {team: red}}}}")
	assert.Equal(t, "red", w.field("namespaces/$NS", ".metadata.labels.team"))

	w.plane.edit("applications/a", "spec: {syncPolicy: {managedNamespaceMetadata: {labels: {team: blue}}}}")
	w.awaitField("namespaces/$NS", ".metadata.labels.team", "blue")
	w.app("a", synced)
}

func TestObjectThatTwoAppsDeclare(t *testing.T) {
	w := newWorld(t)
	w.deploy("a", files{"a/c.yaml": configMap("shared", "1"), "a/own.yaml": configMap("a", "1")})
	shared := w.get("configmaps/shared")
	w.deploy("b", files{"b/c.yaml": configMap("shared", "1")}, noRetry)
	w.app("b", condition(v1alpha1.ConditionSharedResourceWarning, "shared", "/a"))

	w.push(files{"b/c.yaml": configMap("shared", "2")})
	w.app("b", outOfSync)
	assert.Contains(t, w.sync("b", "{syncOptions: [FailOnSharedResource=true]}").Message, "FailOnSharedResource")
	succeeded(t, w.sync("b", "{}"))
	assert.Equal(t, shared, w.get("configmaps/shared"))

	w.push(files{"a/c.yaml": removed})
	w.awaitValue("shared", "2")
	w.app("b", synced, noConditions)
	assert.Equal(t, shared.GetUID(), w.uid("configmaps/shared"))
}
