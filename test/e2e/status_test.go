package e2e_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/operate"
	"github.com/flotilla-cd/flotilla/test/harness"
	"github.com/flotilla-cd/flotilla/test/scope"
)

// A family is one app beneath each kind of parent, and the app root above the three parents.
var (
	familyLeaves  = []string{"of-set", "of-source", "of-app"}
	familyParents = []string{"fleet", "shop", "middle", "root"}
)

// leafFiles gives each leaf of a family a file whose content depends on the leaf's name.
func leafFiles(file string, content func(leaf string) string) files {
	return files{
		"apps/of-set/" + file:     content("of-set"),
		"found/of-source/" + file: content("of-source"),
		"of-app/" + file:          content("of-app"),
	}
}

// deployFamily applies the patches to each leaf's Application, and waits until all is well.
func (w *world) deployFamily(patches ...string) {
	w.Helper()
	var leaf struct{ Spec v1alpha1.ApplicationSpec }
	ofApp := application("of-app", patches...)
	require.NoError(w, yaml.Unmarshal([]byte(ofApp), &leaf))
	settings := w.inline(map[string]any{"destination": leaf.Spec.Destination, "syncPolicy": leaf.Spec.SyncPolicy})

	content := leafFiles("c.yaml", func(leaf string) string { return configMap(leaf, "1") })
	content["middle/app.yaml"] = ofApp
	content["root/middle.yaml"] = application("middle", inPlane)
	content["root/set.yaml"] = folderSet("spec: {template: {spec: {destination: null}}}", "spec: {template: {spec: "+settings+"}}")
	content["root/source.yaml"] = appsSource("spec: {path: found, defaults: " + settings + "}")
	w.deploy("root", content, inPlane)
	w.awaitWellFamily()
}

func (w *world) treeNodes() map[string]operate.Node {
	var nodes []operate.Node
	require.NoError(w, json.Unmarshal([]byte(w.flotilla(0, "tree", "-o", "json")), &nodes))
	return nodesByName(nodes)
}

func nodesByName(nodes []operate.Node) map[string]operate.Node {
	byName := map[string]operate.Node{}
	for _, node := range nodes {
		byName[node.Name] = node
	}
	return byName
}

// dashboardNodes gives what a dashboard that starts now sends to its page.
func (w *world) dashboardNodes() map[string]operate.Node {
	page := harness.LocalPage(w, harness.StartDashboard(w, binary, w.cluster.Kubeconfig, "-n", w.plane.namespace))
	return nodesByName(page.Fleet().Next())
}

func (w *world) awaitWellFamily() {
	w.Helper()
	w.await(func() error {
		nodes := w.treeNodes()
		for name, node := range nodes {
			if node.Health != v1alpha1.HealthHealthy || node.Reason != "" {
				return fmt.Errorf("%s is %s: %s", name, node.Health, node.Reason)
			}
		}
		return expect(len(nodes), len(familyLeaves)+len(familyParents))
	})
}

// familyShows checks that every member names the cause, and that every parent is Degraded.
func familyShows(nodes map[string]operate.Node, cause string) error {
	var problems []error
	for _, leaf := range familyLeaves {
		problems = append(problems, says(leaf+": "+nodes[leaf].Reason, []string{cause}))
	}
	for _, parent := range familyParents {
		node := nodes[parent]
		problems = append(problems, says(fmt.Sprintf("%s (%s): %s", parent, node.Health, node.Reason), []string{"(Degraded)", cause}))
	}
	return errors.Join(problems...)
}

// awaitUnwellFamily looks for a cause in every output. mark is the word by which app list shows it on a leaf.
func (w *world) awaitUnwellFamily(cause, mark string) {
	w.Helper()
	w.await(func() error { return familyShows(w.treeNodes(), cause) })
	require.NoError(w, familyShows(w.dashboardNodes(), cause))

	tree := w.flotilla(0, "tree")
	list := w.flotilla(0, "app", "list")
	for _, leaf := range familyLeaves {
		assert.Regexp(w, leaf+` +Application .*`+regexp.QuoteMeta(cause), tree)
		assert.Regexp(w, `\n`+leaf+` .*`+mark, list)
	}
	for _, parent := range familyParents {
		assert.Regexp(w, parent+` +\w+ .* Degraded .*`+regexp.QuoteMeta(cause), tree)
	}
	assert.Regexp(w, `(?s)\nmiddle +\w+ +Degraded.*\nroot +\w+ +Degraded`, list)

	var apps v1alpha1.ApplicationList
	require.NoError(w, json.Unmarshal([]byte(w.flotilla(0, "app", "list", "-o", "json")), &apps))
	require.Len(w, apps.Items, len(familyLeaves)+2)
	for _, app := range apps.Items {
		assert.Contains(w, operate.Reason(&app), cause, app.Name)
	}
}

func TestFailedHookShowsOnEveryParent(t *testing.T) {
	w := newWorld(t)
	w.deployFamily(noRetry)
	w.push(leafFiles("c.yaml", func(leaf string) string { return join(configMap(leaf, "2"), job(leaf, argo("hook", "PostSync"))) }))
	for _, leaf := range familyLeaves {
		w.finishJob(leaf, false)
		w.app(leaf, synced, health(v1alpha1.HealthHealthy), condition(v1alpha1.ConditionSyncError))
	}
	w.awaitUnwellFamily("it broke", "SyncError")
	assert.Contains(t, w.flotilla(1, "app", "wait", "of-app", "--timeout", "1s"), "it broke")
	assert.Equal(t, "0", w.plane.field("appssources/shop", ".status.healthy"))

	require.Equal(t, v1alpha1.OperationSucceeded, w.sync("of-set", "{dryRun: true}").Phase)
	require.Equal(t, v1alpha1.OperationSucceeded, w.sync("of-app", "{resources: [{kind: ConfigMap, name: of-app}]}").Phase)
	w.restart()
	w.settle(familyLeaves...)
	require.NoError(t, familyShows(w.treeNodes(), "it broke"))

	for _, leaf := range familyLeaves {
		failedRun := w.uid("jobs/" + leaf)
		w.plane.edit("applications/"+leaf, "operation: {sync: {}}")
		w.await(func() error {
			run := w.get("jobs/" + leaf)
			return expect(run != nil && run.GetUID() != failedRun, true)
		})
		w.finishJob(leaf, true)
	}
	w.awaitWellFamily()
}

func TestPendingRetryShowsOnEveryParent(t *testing.T) {
	w := newWorld(t)
	w.deployFamily("spec: {syncPolicy: {retry: {limit: 5, backoff: {duration: 1h, maxDuration: 1h}}}}")
	w.push(leafFiles("bad.yaml", func(leaf string) string { return configMap("Bad_"+leaf, "1") }))
	w.awaitUnwellFamily("is being retried", "SyncError")

	w.push(leafFiles("bad.yaml", func(string) string { return "" }))
	w.awaitWellFamily()
}

func TestDegradedObjectShowsOnEveryParent(t *testing.T) {
	w := newWorld(t)
	w.deployFamily()
	w.push(leafFiles("job.yaml", func(leaf string) string { return job(leaf) }))
	for _, leaf := range familyLeaves {
		w.finishJob(leaf, false)
	}
	w.awaitUnwellFamily("it broke", "Degraded")

	w.push(leafFiles("job.yaml", func(string) string { return "" }))
	w.awaitWellFamily()
}

func TestUnreachableClusterShowsOnEveryParent(t *testing.T) {
	w := newWorld(t)
	remote, _ := w.registerFlaky()
	w.deployFamily(toRemote)

	remote.fault.Store(new(func(http.ResponseWriter, *http.Request) bool { panic(http.ErrAbortHandler) }))
	remote.cut()
	w.awaitUnwellFamily("cluster", "ComparisonError")

	remote.fault.Store(nil)
	w.awaitWellFamily()
}

func TestUnreadableSourceShowsOnEveryParent(t *testing.T) {
	w := newWorld(t)
	w.deployFamily()
	w.push(leafFiles("kustomization.yaml", func(string) string { return "resources: [c.yaml, absent.yaml]" }))
	w.awaitUnwellFamily("absent.yaml", "ComparisonError")

	w.push(leafFiles("kustomization.yaml", func(string) string { return "resources: [c.yaml]" }))
	w.awaitWellFamily()
}

func TestFailedManualSyncShowsUntilTheClusterMatchesGit(t *testing.T) {
	w := newWorld(t)
	w.deploy("a", files{"a/c.yaml": configMap("a", "1")}, manual, "operation: {sync: {}}")
	for _, request := range []string{"{}", "{resources: [{kind: ConfigMap, name: Bad_Name}]}"} {
		w.push(files{"a/bad.yaml": configMap("Bad_Name", "1")})
		w.app("a", outOfSync)
		require.Equal(t, v1alpha1.OperationFailed, w.sync("a", request).Phase)
		w.app("a", condition(v1alpha1.ConditionSyncError, "Bad_Name"))

		w.push(files{"a/bad.yaml": removed})
		w.app("a", synced, noConditions)
		w.edit("configmaps/a", "data: {value: drift}")
		require.NoError(t, noConditions(w.app("a", outOfSync)))
		w.sync("a", "{}")
	}
}

func TestWaveWaitsForAChildThatIsRetried(t *testing.T) {
	w := newWorld(t)
	w.commit(files{
		"root/middle.yaml": application("middle", inPlane),
		"root/late.yaml":   configMap("late", "1", argo("sync-wave", "1")),
		"middle/a.yaml":    application("a", "spec: {syncPolicy: {retry: {limit: 5, backoff: {duration: 1h, maxDuration: 1h}}}}"),
		"a/c.yaml":         configMap("Bad_Name", "1"),
	})
	w.plane.apply(application("root", inPlane, noRetry))
	w.app("root", health(v1alpha1.HealthDegraded), waiting("middle"))

	w.push(files{"a/c.yaml": configMap("a", "1")})
	w.plane.awaitValue("late", "1")
	w.app("root", synced, health(v1alpha1.HealthHealthy), noConditions)
	assert.NotContains(t, scope.ReadFile(t, w.controller.LogFile), "the last sync failed", "not even between two syncs")
}

func TestFailedHookHoldsBackADependentApp(t *testing.T) {
	w := newWorld(t)
	w.commit(files{"a/c.yaml": join(configMap("a", "1"), job("check", argo("hook", "PostSync"))), "b/c.yaml": configMap("b", "1")})
	w.plane.apply(application("a", noRetry))
	w.finishJob("check", false)
	w.app("a", synced, condition(v1alpha1.ConditionSyncError))
	w.plane.apply(application("b", "metadata: {annotations: {flotilla.dev/depends-on: a}}"))
	w.app("b", condition(v1alpha1.ConditionSyncBlocked))

	w.push(files{"a/c.yaml": configMap("a", "1")})
	w.awaitValue("b", "1")
}

func TestSetThatItsOwnChildDeploysRecovers(t *testing.T) {
	w := newWorld(t)
	set := folderSet("metadata: {namespace: $PLANE}")
	w.commit(files{"apps/self/set.yaml": set})
	w.launch([]string{"a", "self"})

	w.push(files{"apps/a/config.yaml": "not: [yaml"})
	w.plane.awaitField("applicationsets/fleet", ".status.health.status", "Degraded")
	w.settle("self")

	w.push(folders("a"))
	w.plane.awaitField("applicationsets/fleet", ".status.health.status", "Healthy")
	w.app("self", health(v1alpha1.HealthHealthy))
}

func TestPausedAppSaysSo(t *testing.T) {
	w := newWorld(t)
	w.launch([]string{"a"})
	w.flotilla(0, "app", "pause", "a")
	w.app("a", condition(v1alpha1.ConditionPaused))
	assert.Regexp(t, `\na +Synced +Healthy .* Paused`, w.flotilla(0, "app", "list"))
	assert.Regexp(t, `a +Application +Synced +Healthy +the app is paused`, w.flotilla(0, "tree"))
	w.flotilla(0, "app", "wait", "a")

	w.flotilla(0, "app", "resume", "a")
	w.app("a", noConditions)
	assert.NotContains(t, w.flotilla(0, "app", "list"), "Paused")
}
