package e2e_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

// The plugin's ConfigMap does not exist, so the matrix fails before its git generator has run.
const failingMatrix = `spec: {generators: [{matrix: {generators: [
  {plugin: {configMapRef: {name: missing}}}, {git: {repoURL: $REPO, revision: HEAD, directories: [{path: apps/*}]}}]}}]}`

// launchAndBreakSet deploys x and y in the app a, beside the app c, whose object has a part of the name of y. Then the set fails as a whole.
func (w *world) launchAndBreakSet() {
	w.Helper()
	w.commit(files{"apps/a/x.yaml": configMap("x", "1"), "apps/a/y.yaml": configMap("c-y", "1")})
	w.launch([]string{"a", "c"})
	w.plane.edit("applicationsets/fleet", failingMatrix)
	w.plane.awaitSet("fleet", "ErrorOccurred", "missing")
}

func TestMoveToANewFolderOfASetThatFailsAsAWholeIsHeld(t *testing.T) {
	withAndWithoutRestart(t, func(w *world, push func(files)) {
		w.launchAndBreakSet()
		survived := w.workloadsSurvive("x")

		push(files{"apps/a/x.yaml": removed, "apps/a/y.yaml": removed, "apps/b/x.yaml": configMap("x", "2")})
		w.awaitGone("configmaps/c-y")
		survived()
		w.app("a", condition(v1alpha1.ConditionDeletionHeld, "/x is held", "apps/b/x.yaml", "ApplicationSet", "/fleet"))

		w.plane.edit("applicationsets/fleet", "spec: {generators: [{git: {repoURL: $REPO, revision: HEAD, directories: [{path: apps/*}]}}]}")
		w.awaitValue("x", "2")
		w.app("a", synced, noConditions)
		survived()
	})
}

func TestSetThatFailsAsAWholeCanBeDeleted(t *testing.T) {
	w := newWorld(t)
	w.launchAndBreakSet()
	w.push(files{"apps/a/x.yaml": removed, "apps/b/x.yaml": configMap("x", "2")})
	w.app("a", condition(v1alpha1.ConditionDeletionHeld, "/x is held"))

	w.plane.delete("applicationsets/fleet")

	w.awaitGone("configmaps/x", "configmaps/c-y", "configmaps/c")
	w.plane.awaitGone("applicationsets/fleet")
}

func TestSetWhoseRepositoryIsDownDoesNotHoldACascade(t *testing.T) {
	w := newWorld(t)
	w.deploy("a", threeConfigMaps, cascading)
	// It has no child, since a broken app would hold the cascade on its own account.
	w.plane.apply(folderSet())
	w.plane.awaitSet("fleet", "ResourcesUpToDate")
	w.git.SetDown(true)
	w.controller.Pushed(w.repo.URL)
	w.plane.awaitSet("fleet", "ErrorOccurred", "503")

	w.plane.delete("applications/a")

	w.awaitGone("configmaps/x")
}

func TestMoveToASetThatFailsAsAWholeIsHeldInAnotherReplica(t *testing.T) {
	c := newEastAndWest(t)
	cluster := c.awayFromLeader("east", "west")
	old := cluster + "-a"
	c.push(files{"apps/" + old + "/moving.yaml": configMap("moving", "1")})
	c.at(cluster).awaitValue("moving", "1")
	uid := c.at(cluster).uid("configmaps/moving")
	c.plane.edit("applicationsets/fleet", "spec: {goTemplateOptions: [typo]}")
	c.plane.awaitSet("fleet", "ErrorOccurred", "typo")

	c.push(files{"apps/" + old + "/moving.yaml": removed, "apps/" + cluster + "-new/moving.yaml": configMap("moving", "2")})
	c.app(old, condition(v1alpha1.ConditionDeletionHeld, "-new/moving.yaml"))

	c.plane.edit("applicationsets/fleet", "spec: {goTemplateOptions: null}")
	c.at(cluster).awaitValue("moving", "2")
	c.app(old, synced, noConditions)
	assert.Equal(t, uid, c.at(cluster).uid("configmaps/moving"))
}

func TestMoveToAParentThatIsYetToBeWrittenIsHeld(t *testing.T) {
	listed := func(elements string) string {
		return folderSet("spec: {generators: [{list: {elements: " + elements + "}}], " +
			`template: {metadata: {name: "{{.name}}"}, spec: {source: {path: "apps/{{.name}}"}}}}`)
	}
	for name, c := range map[string]struct{ before, after string }{
		"a new set":        {after: folderSet()},
		"a new source":     {after: appsSource("spec: {path: apps}")},
		"an edit of a set": {before: listed("[]"), after: listed("[{name: d}]")},
	} {
		t.Run(name, func(t *testing.T) {
			withAndWithoutRestart(t, func(w *world, push func(files)) {
				w.commit(files{"root/parent.yaml": c.before})
				w.deployRootWithA(manual)
				survived := w.workloadsSurvive("x")

				push(files{"root/parent.yaml": c.after, "a/x.yaml": removed, "a/y.yaml": removed, "apps/d/x.yaml": configMap("x", "2")})
				w.awaitGone("configmaps/y")
				survived()
				w.app("a", condition(v1alpha1.ConditionDeletionHeld, "/x is held", "apps/d/x.yaml", "/root"))

				w.sync("root", "{}")
				w.awaitValue("x", "2")
				w.app("a", synced, noConditions)
				survived()
			})
		})
	}
}

func TestMoveToASetThatTheAPIServerRefusesIsHeld(t *testing.T) {
	w := newWorld(t)
	w.deployRootWithA(noRetry)
	survived := w.workloadsSurvive("x")

	mistyped := folderSet("spec: {goTemplate: 'yes'}")
	w.push(files{"root/set.yaml": mistyped, "a/x.yaml": removed, "a/y.yaml": removed, "apps/d/x.yaml": configMap("x", "2")})

	w.awaitGone("configmaps/y")
	survived()
	w.app("a", condition(v1alpha1.ConditionDeletionHeld, "/x is held", "apps/d/x.yaml", "/root"))
}

func TestParentThatAwaitsOnlyALabelHoldsNothing(t *testing.T) {
	for name, parent := range map[string]string{
		"a set": folderSet(`spec: {generators: [{list: {elements: [{name: b, team: shop}]}}],
  template: {metadata: {name: "{{.name}}"}, spec: {source: {path: "apps/{{.name}}"}}}}`),
		"a source": appsSource("spec: {path: apps, exclude: ['**']}"),
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.commit(files{"root/parent.yaml": parent, "apps/retired/x.yaml": configMap("x", "old")})
			w.commit(folders("b"))
			w.deployRootWithA(manual)

			w.push(files{"root/parent.yaml": with(parent, "metadata: {labels: {team: shop}}"), "a/x.yaml": removed})

			w.app("root", outOfSync)
			w.awaitGone("configmaps/x")
		})
	}
}
