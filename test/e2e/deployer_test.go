package e2e_test

import (
	"errors"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

const looksInBoth = "spec: {generators: [{git: {repoURL: $REPO, revision: HEAD, directories: [{path: apps/*}, {path: deploy/*}]}}]}"

// deployParent has the app-of-apps root deploy a parent of the apps a and b. It gives a check that a and its object are still the same.
func (w *world) deployParent(parent string) (survived func()) {
	w.Helper()
	w.commit(folders("a", "b"))
	w.deploy("root", files{"root/parent.yaml": parent}, inPlane)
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
	c.join(1)
	c.awaitApart("east", "in-cluster")
	// The leader keeps the set, so it must not serve root. A replica that starts again does not lead.
	c.await(func() error {
		if c.awayFromLeader("east", "in-cluster") == "in-cluster" {
			return nil
		}
		_ = c.stop(c.leader(), os.Interrupt)
		c.join(1)
		c.awaitApart("east", "in-cluster")
		return errors.New("the leader serves root")
	})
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
