package e2e_test

import (
	"testing"
)

// Each credential has a poll of its own. In these tests no webhook comes, and a refresh stands for the first of the polls.

func (w *world) addProjectWithOwnCredentials() {
	w.plane.apply(project("team", anyDestination))
	w.secret("team", "repository", map[string]string{"url": "$REPO", "project": "team", "username": "team", "password": "open-sesame"})
}

func TestMoveBetweenAppsWithDifferentCredentialsKeepsTheObject(t *testing.T) {
	w := newWorld(t)
	w.addProjectWithOwnCredentials()
	w.deploy("a", threeConfigMaps)
	w.deploy("b", files{"b/c.yaml": configMap("b", "1")}, inTeam)
	survived := w.workloadsSurvive("x")

	revision := w.commit(files{"a/x.yaml": removed, "a/y.yaml": removed, "b/x.yaml": configMap("x", "2")})
	w.plane.refresh("a")

	w.app("a", at(revision), synced)
	w.awaitGone("configmaps/y")
	survived()
	w.awaitValue("x", "2")
}

func TestSetAwaitsAnAppOfAppsWithDifferentCredentials(t *testing.T) {
	w := newWorld(t)
	w.addProjectWithOwnCredentials()
	survived := w.deployParent(folderSet(), inTeam)

	w.commit(moveA(folderSet(looksInBoth)))
	w.plane.refreshSet()

	survived()
	w.awaitValue("a", "2")
	survived()
}
