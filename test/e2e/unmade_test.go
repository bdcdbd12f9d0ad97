package e2e_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/test/gitserver"
)

const projectPerFolder = `spec: {template: {spec: {project: "p-{{.path.basename}}"}}}`

// launchWithOneProject deploys x and y in the app a. The child of any other folder is invalid.
func (w *world) launchWithOneProject(more files) {
	w.plane.apply(project("p-a"))
	w.commit(files{"apps/a/x.yaml": configMap("x", "1"), "apps/a/y.yaml": configMap("y", "1")})
	if more != nil {
		w.commit(more)
	}
	w.launch([]string{"a"}, projectPerFolder)
}

func TestMoveToAnInvalidChildIsHeld(t *testing.T) {
	for name, before := range map[string]files{"new folder": nil, "existing folder": folders("b")} {
		t.Run(name, func(t *testing.T) {
			withAndWithoutRestart(t, func(w *world, push func(files)) {
				w.launchWithOneProject(before)
				survived := w.workloadsSurvive("x")

				push(files{"apps/a/x.yaml": removed, "apps/a/y.yaml": removed, "apps/b/x.yaml": configMap("x", "2")})
				w.app("a", condition(v1alpha1.ConditionDeletionHeld, "/x is held", "apps/b/x.yaml", "ApplicationSet", "/fleet"))
				w.awaitGone("configmaps/y")
				survived()

				w.plane.apply(project("p-b"))
				w.awaitValue("x", "2")
				w.app("a", synced, noConditions)
				survived()
			})
		})
	}
}

func TestMoveToAFolderWhoseRowFailsIsHeld(t *testing.T) {
	withAndWithoutRestart(t, func(w *world, push func(files)) {
		w.commit(files{"apps/a/app.conf": "{}", "apps/a/x.yaml": configMap("x", "1"), "apps/a/y.yaml": configMap("y", "1")})
		w.launch([]string{"a"}, `spec: {generators: [{git: {repoURL: "$REPO", revision: HEAD, files: [{path: apps/*/app.conf}]}}]}`)
		survived := w.workloadsSurvive("x")

		push(files{"apps/a/x.yaml": removed, "apps/a/y.yaml": removed, "apps/b/x.yaml": configMap("x", "2"), "apps/b/app.conf": "{typo"})
		w.app("a", condition(v1alpha1.ConditionDeletionHeld, "/x is held", "apps/b/x.yaml", "ApplicationSet", "/fleet"))
		w.awaitGone("configmaps/y")
		survived()

		push(files{"apps/b/app.conf": "{}"})
		w.awaitValue("x", "2")
		w.app("a", synced, noConditions)
		survived()
	})
}

func TestHoldForAnInvalidChildEndsWithItsFile(t *testing.T) {
	w := newWorld(t)
	w.launchWithOneProject(folders("b"))
	w.push(files{"apps/a/x.yaml": removed, "apps/b/x.yaml": configMap("x", "2")})
	w.app("a", condition(v1alpha1.ConditionDeletionHeld, "apps/b/x.yaml"), idle)
	assert.Regexp(t, "the controller is holding a deletion: .*apps/b/x.yaml", w.flotilla(0, "app", "diff", "a"))

	w.push(files{"apps/b/x.yaml": removed})
	w.awaitGone("configmaps/x")
}

func TestMoveToAnInvalidChildIsHeldInAnotherReplica(t *testing.T) {
	c := newEastAndWest(t)
	cluster := c.awayFromLeader("east", "west")
	old, invalid := cluster+"-a", cluster+"-B"
	c.push(files{"apps/" + old + "/moving.yaml": configMap("moving", "1")})
	c.at(cluster).awaitValue("moving", "1")
	uid := c.at(cluster).uid("configmaps/moving")

	c.push(files{"apps/" + old + "/moving.yaml": removed, "apps/" + invalid + "/moving.yaml": configMap("moving", "2")})
	c.app(old, condition(v1alpha1.ConditionDeletionHeld, invalid+"/moving.yaml"))

	c.push(files{"apps/" + invalid: removed, "apps/" + cluster + "-b/moving.yaml": configMap("moving", "2")})
	c.at(cluster).awaitValue("moving", "2")
	c.app(old, synced, noConditions)
	assert.Equal(t, uid, c.at(cluster).uid("configmaps/moving"))
}

func TestMoveToTheChildOfABrokenAppOfAppsIsHeld(t *testing.T) {
	withAndWithoutRestart(t, func(w *world, push func(files)) {
		w.deployRootWithA()
		survived := w.workloadsSurvive("x")
		w.push(files{"root/d.yaml": application("d") + "\t- typo"})
		w.app("root", condition(v1alpha1.ConditionComparisonError), hasSettledMark)

		push(files{"a/x.yaml": removed, "a/y.yaml": removed, "d/x.yaml": configMap("x", "2")})
		w.app("a", condition(v1alpha1.ConditionDeletionHeld, "/x is held", "d/x.yaml", "/root"))
		w.awaitGone("configmaps/y")
		survived()

		push(files{"root/d.yaml": application("d")})
		w.awaitValue("x", "2")
		w.app("a", synced, noConditions)
		survived()
	})
}

func TestMoveToTheChildOfABrokenAppOfAppsIsHeldInAnotherReplica(t *testing.T) {
	c := newCrew(t)
	c.addClusters("east")
	c.addresses["in-cluster"] = v1alpha1.InClusterServer
	c.join(2)
	c.commit(threeConfigMaps)
	c.deploy("root", files{"root/a.yaml": application("a", toCluster("east"))}, inPlane)
	c.app("a", synced)
	c.awaitApart("east", "in-cluster")
	uid := c.at("east").uid("configmaps/x")

	c.push(files{"root/d.yaml": application("d", toCluster("east")) + "\t- typo", "a/x.yaml": removed, "d/x.yaml": configMap("x", "2")})
	c.app("a", condition(v1alpha1.ConditionDeletionHeld, "d/x.yaml"))

	c.push(files{"root/d.yaml": application("d", toCluster("east"))})
	c.at("east").awaitValue("x", "2")
	c.app("a", synced, noConditions)
	assert.Equal(t, uid, c.at("east").uid("configmaps/x"))
}

func TestMoveToAChildWithADuplicateNameHoldsACascade(t *testing.T) {
	w := newWorld(t)
	w.deploy("a", threeConfigMaps, "metadata: {finalizers: [resources-finalizer.argocd.argoproj.io]}")
	w.launch([]string{"b"}, "spec: {template: {metadata: {name: b}}}")
	survived := w.workloadsSurvive("x")
	w.push(files{"apps/twin/x.yaml": configMap("x", "2")})
	w.plane.awaitSet("fleet", "ErrorOccurred", "comes from both")

	w.plane.delete("applications/a")
	w.app("a", condition(v1alpha1.ConditionDeletionHeld, "/x is held", "apps/twin/x.yaml"))
	survived()

	w.push(files{"apps/twin": removed})
	w.awaitGone("configmaps/x")
}

func TestInvalidChildDoesNotHoldAnAppWhoseBranchIsGone(t *testing.T) {
	w := newWorld(t)
	w.commit(threeConfigMaps)
	w.repo.Git("branch", "preview")
	w.deploy("a", nil, cascading, "spec: {source: {targetRevision: preview}}")
	w.commit(folders("b"))
	w.plane.apply(folderSet(projectPerFolder))
	w.plane.awaitSet("fleet", "ErrorOccurred", "p-b")

	w.repo.Git("branch", "-D", "preview")
	w.push(files{"README.md": "merged"})
	w.app("a", condition(v1alpha1.ConditionComparisonError, "preview"))
	w.plane.delete("applications/a")

	w.awaitGone("configmaps/x")
	w.plane.awaitGone("applications/a")
}

func TestHoldOutlastsAnOutageOfTheRepositoryOfABrokenAppOfApps(t *testing.T) {
	w := newWorld(t)
	configServer := gitserver.Start(w)
	config := configServer.NewRepo("config")
	config.Commit(files{"root/d.yaml": w.expand(application("d")) + "\t- typo"})
	w.deploy("a", threeConfigMaps)
	survived := w.workloadsSurvive("x")
	w.plane.apply(application("root", inPlane, "spec: {source: {repoURL: '"+config.URL+"'}}"))
	w.app("root", condition(v1alpha1.ConditionComparisonError, "d.yaml"))

	configServer.SetDown(true)
	w.controller.Pushed(config.URL)
	w.app("root", condition(v1alpha1.ConditionComparisonError, "503"))

	w.push(files{"a/x.yaml": removed, "a/y.yaml": removed, "d/x.yaml": configMap("x", "2")})
	w.awaitGone("configmaps/y")
	survived()
	w.app("a", condition(v1alpha1.ConditionDeletionHeld, "/x is held", "d/x.yaml", "/root"))
}

// deployRootWithA has the app-of-apps root deploy the app a, with x and y. Its patches apply once that is done.
func (w *world) deployRootWithA(patches ...string) {
	w.Helper()
	w.commit(threeConfigMaps)
	w.deploy("root", files{"root/a.yaml": application("a")}, inPlane)
	w.app("a", synced)
	for _, patch := range patches {
		w.plane.edit("applications/root", patch)
	}
	w.app("root", synced, idle)
}

func TestMoveToTheChildOfAManualAppOfAppsIsHeldUntilThatIsSynced(t *testing.T) {
	withAndWithoutRestart(t, func(w *world, push func(files)) {
		w.deployRootWithA(manual)
		survived := w.workloadsSurvive("x")

		push(files{"root/d.yaml": application("d"), "a/x.yaml": removed, "a/y.yaml": removed, "d/x.yaml": configMap("x", "2")})
		w.awaitGone("configmaps/y")
		survived()
		w.app("a", condition(v1alpha1.ConditionDeletionHeld, "/x is held", "d/x.yaml", "/root"))

		w.sync("root", "{}")
		w.awaitValue("x", "2")
		w.app("a", synced, noConditions)
		survived()
	})
}

func TestMoveToAChildThatTheAPIServerRefusesIsHeld(t *testing.T) {
	w := newWorld(t)
	w.deployRootWithA("spec: {syncPolicy: {retry: {limit: 0}}}")
	survived := w.workloadsSurvive("x")

	misnamed := application("d", "metadata: {name: Not_A_Name}")
	w.push(files{"root/d.yaml": misnamed, "a/x.yaml": removed, "a/y.yaml": removed, "d/x.yaml": configMap("x", "2")})
	w.app("root", idle, condition(v1alpha1.ConditionSyncError))
	w.awaitGone("configmaps/y")
	survived()

	w.push(files{"root/d.yaml": application("d")})
	w.awaitValue("x", "2")
	w.app("a", synced, noConditions)
	survived()
}

// The object comes from a base, so that no search of the child's folder can hold it.
func TestMoveIsHeldBetweenTwoSyncsOfAnAppOfApps(t *testing.T) {
	w := newWorld(t)
	w.deployRootWithA()
	survived := w.workloadsSurvive("x")
	w.push(files{
		"root/slow.yaml":          deployment("slow"),
		"root/d.yaml":             application("d", argo("sync-wave", "1")),
		"a/x.yaml":                removed,
		"d/kustomization.yaml":    "resources: [../base]",
		"base/kustomization.yaml": "resources: [x.yaml]",
		"base/x.yaml":             configMap("x", "2"),
	})
	w.app("a", idle, condition(v1alpha1.ConditionDeletionHeld, "/root has yet to write"))

	// Each commit replaces the sync that is under way.
	for _, value := range []string{"1", "2", "3"} {
		w.push(files{"root/note.yaml": configMap("note", value)})
		w.plane.awaitValue("note", value)
		w.plane.refresh("a")
		survived()
	}

	// The sync goes on with what it began with.
	w.push(files{"root/note.yaml": configMap("note", "4") + "\t- typo"})
	w.app("root", condition(v1alpha1.ConditionComparisonError))
	w.plane.refresh("a")
	survived()

	// A new process cannot tell which children are written.
	w.restart()
	w.plane.refresh("root")
	w.plane.refresh("a")
	w.app("a", idle, condition(v1alpha1.ConditionDeletionHeld, "/root has yet to write"))
	survived()

	w.push(files{"root/note.yaml": removed})
	w.plane.makeReady("slow")
	w.awaitValue("x", "2")
	w.app("a", synced, noConditions)
	survived()
}

func TestHoldForAChildOfAnotherRepositoryOutlastsARestart(t *testing.T) {
	w := newWorld(t)
	config := gitserver.Start(w).NewRepo("config")
	config.Commit(files{"root/d.yaml": w.expand(application("d"))})
	w.deploy("a", threeConfigMaps)
	survived := w.workloadsSurvive("x")
	w.plane.apply(application("root", inPlane, manual, "spec: {source: {repoURL: '"+config.URL+"'}}"))
	w.app("root", outOfSync)
	w.push(files{"a/x.yaml": removed, "d/x.yaml": configMap("x", "2")})
	w.app("a", idle, condition(v1alpha1.ConditionDeletionHeld, "/x is held", "d/x.yaml", "/root"))

	// The waiting commit has the new process sync the app a before it looks at root.
	w.kill()
	w.commit(files{"a/y.yaml": configMap("y", "2")})
	w.start()
	w.awaitValue("y", "2")
	w.plane.refresh("a")
	survived()
}

func TestMoveToAChildThatAPinPutsOffIsHeld(t *testing.T) {
	w := newWorld(t)
	w.deployRootWithA()
	w.app("root", at(w.push(files{"root/note.yaml": configMap("note", "1")})), synced)
	w.flotilla(0, "app", "rollback", "root")
	survived := w.workloadsSurvive("x")

	w.push(files{"root/d.yaml": application("d"), "a/x.yaml": removed, "a/y.yaml": removed, "d/x.yaml": configMap("x", "2")})
	w.awaitGone("configmaps/y")
	survived()

	w.flotilla(0, "app", "unpin", "root")
	w.awaitValue("x", "2")
	survived()
}
