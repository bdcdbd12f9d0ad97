package e2e_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

const looksInBoth = "spec: {generators: [{git: {repoURL: $REPO, revision: HEAD, directories: [{path: apps/*}, {path: deploy/*}]}}]}"

const anyDestination = `spec: {destinations: [{server: "*", namespace: "*"}]}`

// deployParent has the app-of-apps root deploy a parent of the apps a and b. It gives a check that a and its object are still the same.
func (w *world) deployParent(parent string, patchesOfRoot ...string) (survived func()) {
	w.Helper()
	w.commit(folders("a", "b"))
	w.deploy("root", files{"root/parent.yaml": parent}, append(patchesOfRoot, inPlane)...)
	w.app("a", synced)
	w.app("b", synced)
	uid := w.plane.uid("applications/a")
	objectSurvived := w.workloadsSurvive("a")
	return func() {
		w.Helper()
		assert.Equal(w, uid, w.plane.uid("applications/a"))
		assert.Empty(w, w.plane.field("applications/a", ".metadata.deletionTimestamp"))
		objectSurvived()
	}
}

// moveA is a commit that moves the folder of the app a, and edits its parent.
func moveA(parent string) files {
	return files{"root/parent.yaml": parent, "apps/a": removed, "deploy/a/config.yaml": configMap("a", "2")}
}

func TestFolderThatMovesWithAnEditOfItsParentKeepsItsApp(t *testing.T) {
	for name, c := range map[string]struct{ before, after string }{
		"a set":    {folderSet(), folderSet(looksInBoth)},
		"a source": {appsSource("spec: {include: [apps/*]}"), appsSource("spec: {include: [apps/*, deploy/*]}")},
	} {
		t.Run(name, func(t *testing.T) {
			withAndWithoutRestart(t, func(w *world, push func(files)) {
				survived := w.deployParent(c.before)

				push(moveA(c.after))

				w.awaitValue("a", "2")
				survived()
			})
		})
	}
}

func TestSetKeepsAChildUntilItsEditIsSynced(t *testing.T) {
	withAndWithoutRestart(t, func(w *world, push func(files)) {
		survived := w.deployParent(folderSet())
		w.plane.edit("applications/root", manual)

		push(moveA(folderSet(looksInBoth)))
		w.plane.awaitSet("fleet", "DeletionHeld", "git has another spec", "/root")
		survived()

		w.sync("root", "{}")
		w.awaitValue("a", "2")
		survived()
	})
}

func TestSetDeletesAChildOnceItsEditIsReverted(t *testing.T) {
	w := newWorld(t)
	w.deployParent(folderSet())
	w.plane.edit("applications/root", manual)
	w.push(moveA(folderSet(looksInBoth)))
	w.plane.awaitSet("fleet", "DeletionHeld", "git has another spec")

	w.push(files{"root/parent.yaml": folderSet()})

	w.plane.awaitGone("applications/a")
}

func TestSetKeepsAChildWhileItsAppOfAppsIsBroken(t *testing.T) {
	withAndWithoutRestart(t, func(w *world, push func(files)) {
		survived := w.deployParent(folderSet())

		push(moveA(folderSet(looksInBoth) + "\t- typo"))
		w.plane.awaitSet("fleet", "DeletionHeld", "/root deploys the parent and fails to render")
		survived()

		push(files{"root/parent.yaml": folderSet(looksInBoth), "apps/b": removed})
		w.awaitValue("a", "2")
		w.plane.awaitGone("applications/b")
		survived()
	})
}

func TestSetKeepsAChildWhoseEditIsUnwrittenInAnotherReplica(t *testing.T) {
	c := newCrew(t)
	c.addClusters("east")
	c.addresses["in-cluster"] = v1alpha1.InClusterServer
	c.join(1)
	inEast := "spec: {template: {" + toCluster("east") + "}}"
	c.commit(folders("a", "b"))
	c.deploy("root", files{"root/parent.yaml": folderSet(inEast)}, inPlane)
	c.app("a", synced)
	c.app("b", synced)
	// With these, root's cluster is the larger one, and so goes to the replica that joins. The leader keeps the set.
	c.deploy("second", files{"second/c.yaml": configMap("second", "1")})
	c.deploy("third", files{"third/c.yaml": configMap("third", "1")})
	c.join(1)
	require.Equal(t, "in-cluster", c.awayFromLeader("east", "in-cluster"))
	c.plane.edit("applications/root", manual)
	uid := c.plane.uid("applications/a")

	c.push(moveA(folderSet(inEast, looksInBoth)))
	c.plane.awaitSet("fleet", "DeletionHeld", "git has another spec")

	c.sync("root", "{}")
	c.at("east").awaitValue("a", "2")
	assert.Equal(t, uid, c.plane.uid("applications/a"))
	c.push(files{"apps/b": removed})
	c.plane.awaitGone("applications/b")
}

func TestSetKeepsAChildWhenItsAppOfAppsIsMendedWithNoCommit(t *testing.T) {
	w := newWorld(t)
	w.plane.apply(project("team", anyDestination))
	survived := w.deployParent(folderSet(), inTeam)
	w.plane.edit("appprojects/team", "spec: {destinations: []}")
	w.app("root", condition(v1alpha1.ConditionInvalidSpecError))
	w.push(moveA(folderSet(looksInBoth)))
	w.plane.awaitSet("fleet", "DeletionHeld", "/root deploys the parent")

	w.plane.edit("appprojects/team", anyDestination)

	w.awaitValue("a", "2")
	survived()
}

func TestSetKeepsAChildWhileItsAppOfAppsIsPinned(t *testing.T) {
	w := newWorld(t)
	survived := w.deployParent(folderSet())
	w.app("root", at(w.push(files{"root/note.yaml": configMap("note", "1")})), synced)
	w.flotilla(0, "app", "rollback", "root")

	w.push(moveA(folderSet(looksInBoth)))
	w.plane.awaitSet("fleet", "DeletionHeld", "git has another spec")
	survived()

	w.flotilla(0, "app", "unpin", "root")
	w.awaitValue("a", "2")
	survived()
}

func TestSetKeepsAChildWhoseEditComesFromFurtherUp(t *testing.T) {
	for name, maker := range map[string]func(folder string) string{
		"an app-of-apps": func(folder string) string { return application("mid", inPlane, "spec: {source: {path: "+folder+"}}") },
		"a set": func(folder string) string {
			return folderSet("metadata: {name: upper}", "spec: {generators: [{list: {elements: [{}]}}], "+
				"template: {metadata: {name: mid}, spec: {source: {path: "+folder+"}, destination: {namespace: $PLANE}}}}")
		},
	} {
		t.Run(name, func(t *testing.T) {
			withAndWithoutRestart(t, func(w *world, push func(files)) {
				w.commit(files{"old/set.yaml": folderSet(), "new/set.yaml": folderSet(looksInBoth)})
				survived := w.deployParent(maker("old"))

				push(moveA(maker("new")))

				w.awaitValue("a", "2")
				survived()
			})
		})
	}
}

func TestSetKeepsAChildWhileItPassesToAnotherAppOfApps(t *testing.T) {
	w := newWorld(t)
	w.commit(files{"root/note.yaml": configMap("note", "1")})
	survived := w.deployParent(folderSet())
	w.deploy("heir", files{"heir/c.yaml": configMap("heir", "1")}, inPlane)
	w.plane.edit("applications/heir", manual)

	changes := moveA(removed)
	changes["heir/parent.yaml"] = folderSet(looksInBoth)
	w.push(changes)
	w.plane.awaitSet("fleet", "DeletionHeld", "git has another spec")
	survived()

	w.sync("heir", "{}")
	w.awaitValue("a", "2")
	survived()
}

func TestSetThatOnlyAwaitsItsPruneStillDeletesChildren(t *testing.T) {
	w := newWorld(t)
	// Nothing else would be left of root, so a guard holds the prune of the set.
	w.deployParent(folderSet())
	w.push(files{"root/parent.yaml": removed, "root/README.md": "empty"})
	w.app("root", condition(v1alpha1.ConditionSyncError, "allowEmpty"))

	w.push(files{"apps/a": removed})

	w.plane.awaitGone("applications/a")
}

func TestSetKeepsAChildUntilItsAppOfAppsHasEditedItself(t *testing.T) {
	w := newWorld(t)
	rootIn := func(folder string) string {
		return application("root", inPlane, manual, "spec: {source: {path: "+folder+"}}")
	}
	w.commit(files{"root/self.yaml": application("root", inPlane), "new/self.yaml": rootIn("new"), "new/parent.yaml": folderSet(looksInBoth)})
	survived := w.deployParent(folderSet())
	w.app("root", at(w.push(files{"root/self.yaml": rootIn("root")})), synced)

	changes := moveA(folderSet())
	changes["root/self.yaml"] = rootIn("new")
	w.push(changes)

	w.plane.awaitSet("fleet", "DeletionHeld", "git has another spec")
	survived()
}
