package e2e_test

import (
	"encoding/json"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/test/harness"
)

// plannedDeletions names what a plan says that it deletes.
func (w *world) plannedDeletions(page *harness.Page, verb, name string, options ...string) (names []string) {
	w.Helper()
	status, answer := page.Request("/api/plan", w.intent(verb, "$PLANE", name, options...))
	require.Equal(w, http.StatusOK, status, answer)
	var plan struct{ Deletes []struct{ Name string } }
	require.NoError(w, json.Unmarshal([]byte(answer), &plan))
	for _, doomed := range plan.Deletes {
		names = append(names, doomed.Name)
	}
	return names
}

func TestServerListsWhatASyncMakesAgain(t *testing.T) {
	w := newWorld(t)
	page := w.signInAs("operator")
	force := argo("sync-options", "Force=true")
	version := func(value, role string) files {
		return files{"a/all.yaml": join(
			configMap("always", "1", argo("sync-options", "Force=true,Replace=true")),
			configMap("immutable", value, "immutable: true", force),
			configMap("immutable-same", "1", "immutable: true", force),
			configMap("mutable", value, force),
			configMap("replaced", value, argo("sync-options", "Replace=true")),
			configMap("plain", value),
			`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: binding},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: `+role+`}}`,
		)}
	}
	refs := map[string]string{"binding": "rolebindings/binding"}
	for _, name := range []string{"always", "immutable", "immutable-same", "mutable", "replaced", "plain"} {
		refs[name] = "configmaps/" + name
	}
	// deletesWhatItLists holds the plan against what the controller then does.
	deletesWhatItLists := func(verb string, want ...string) {
		t.Helper()
		before := map[string]types.UID{}
		for name, ref := range refs {
			before[name] = w.uid(ref)
		}
		assert.ElementsMatch(t, want, w.plannedDeletions(page, verb, "a"))
		status, answer := page.Request("/api/do", w.planned(page, verb, "a"))
		require.Equal(t, http.StatusOK, status, answer)
		w.app("a", idle, operation(v1alpha1.OperationSucceeded))
		var recreated []string
		for name, ref := range refs {
			if w.uid(ref) != before[name] {
				recreated = append(recreated, name)
			}
		}
		assert.ElementsMatch(t, want, recreated)
	}

	w.deploy("a", version("1", "view"), manual, "operation: {sync: {}}", syncOptions("Force=true"))
	deletesWhatItLists("sync", "always")

	w.app("a", outOfSync, at(w.push(version("2", "edit"))))
	assert.Empty(t, w.plannedDeletions(page, "sync", "a", `"dryRun": true`))
	assert.Equal(t, []string{"immutable"}, w.plannedDeletions(page, "sync", "a", `"only": [":ConfigMap:$NS/immutable", ":ConfigMap:$NS/plain"]`))
	deletesWhatItLists("sync", "always", "immutable", "binding")
	deletesWhatItLists("rollback", "always", "immutable", "binding")

	w.plane.edit("applications/a", syncOptions("Replace=true"))
	w.settle("a")
	deletesWhatItLists("sync", "always", "immutable", "immutable-same", "mutable", "binding")

	w.plane.edit("applications/a", paused)
	w.plane.edit("applications/a", "spec: {syncPolicy: {syncOptions: null, automated: {}}}")
	w.app("a", outOfSync, at(w.push(version("3", "edit"))))
	assert.ElementsMatch(t, []string{"always", "immutable"}, w.plannedDeletions(page, "resume", "a"))

	// An operation that another client wrote has options of its own.
	w.plane.edit("applications/a", "operation: {sync: {syncStrategy: {apply: {force: true}}, syncOptions: [Replace=true]}}")
	assert.Subset(t, w.plannedDeletions(page, "resume", "a"), []string{"immutable-same", "plain", "binding"})
}

func TestServerListsAForcedObjectWhoseDryRunFailsForAnotherCause(t *testing.T) {
	w := newWorld(t)
	page := w.signInAs("operator")
	force := argo("sync-options", "Force=true")
	w.deploy("a", files{"a/c.yaml": configMap("forced", "1", force)}, manual, "operation: {sync: {}}")

	w.app("a", outOfSync, at(w.push(files{"a/c.yaml": configMap("forced", "2", force, "metadata: {labels: {tier: 'not a label'}}")})))

	assert.Equal(t, []string{"forced"}, w.plannedDeletions(page, "sync", "a"))
}

func TestServerOverrulesOnlyTheFreezeThatItShowed(t *testing.T) {
	w := newWorld(t)
	page := w.signInAs("operator")
	w.plane.apply(project("team"))
	w.deploy("a", files{"a/c.yaml": configMap("a", "1")}, inTeam, manual, "operation: {sync: {}}")
	const overrule = `"overruleFreeze": true`
	refusal := func(intent string) string {
		_, answer := page.Request("/api/do", intent)
		return answer
	}

	require.JSONEq(t, "{}", refusal(w.planned(page, "sync", "a", overrule)))
	for _, info := range w.app("a", idle).Status.OperationState.Operation.Info {
		assert.NotEqual(t, v1alpha1.InfoOverrulesFreeze, info.Name, "there was no freeze to overrule")
	}

	for _, reason := range []string{"an outage", "another outage"} {
		shownEarlier := w.planned(page, "sync", "a", overrule)
		w.plane.edit("appprojects/team", "metadata: {annotations: {flotilla.dev/freeze: "+reason+"}}")
		assert.Contains(t, refusal(shownEarlier), "has changed since it was shown")
	}
	assert.Contains(t, refusal(w.planned(page, "sync", "a")), "another outage")
	assert.JSONEq(t, "{}", refusal(w.planned(page, "sync", "a", overrule)))
}

func TestServerListsWhatAutomationPrunesAfterARollback(t *testing.T) {
	w := newWorld(t)
	page := w.signInAs("operator")
	first := w.deploy("web", files{"web/old.yaml": configMap("old", "1")}).Status.Sync.Revision
	w.app("web", synced, idle, at(w.push(files{"web/new.yaml": configMap("new", "1")})))

	assert.Empty(t, w.plannedDeletions(page, "rollback", "web", `"dryRun": true`))
	assert.Equal(t, []string{"new"}, w.plannedDeletions(page, "sync", "web", `"revision": "`+first+`"`, `"only": [":ConfigMap:$NS/old"]`))
	assert.Equal(t, []string{"new"}, w.plannedDeletions(page, "rollback", "web"))
	status, answer := page.Request("/api/do", w.planned(page, "rollback", "web"))
	require.Equal(t, http.StatusOK, status, answer)
	w.awaitGone("configmaps/new")
}

func TestServerRollsBackASyncOfChosenObjects(t *testing.T) {
	w := newWorld(t)
	page := w.signInAs("operator")
	version := func(value string) files {
		return files{"a/all.yaml": join(configMap("one", value), configMap("two", value))}
	}
	w.deploy("a", version("1"), manual, "operation: {sync: {}}")
	w.app("a", outOfSync, at(w.push(version("2"))))
	w.plane.edit("applications/a", "operation: {sync: {resources: [{kind: ConfigMap, name: one}]}}")
	w.awaitField("configmaps/one", ".data.value", "2")
	w.app("a", idle)

	status, answer := page.Request("/api/do", w.planned(page, "rollback", "a"))
	require.Equal(t, http.StatusOK, status, answer)
	w.awaitField("configmaps/one", ".data.value", "1")
}
