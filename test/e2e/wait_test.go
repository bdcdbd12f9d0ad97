package e2e_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

func TestWaitForARevision(t *testing.T) {
	w := newWorld(t)
	old := w.commit(files{"README": "1"})
	w.commit(files{"README": "2"})
	w.deploy("a", files{"a/c.yaml": configMap("a", "1")})
	w.flotilla(0, "app", "wait", "a", "--revision", old)
	w.flotilla(0, "app", "wait", "a", "--revision", old[:8])

	elsewhere := w.commit(files{"README": "3"})
	w.commit(files{"README": "4"})
	w.flotilla(0, "app", "wait", "a", "--revision", elsewhere)
	assert.NotContains(t, w.app("a").Annotations, v1alpha1.AnnotationAncestry)

	unknown := "0123456789012345678901234567890123456789"
	assert.Contains(t, w.flotilla(1, "app", "wait", "a", "--revision", unknown, "--timeout", "8s"), "does not have "+unknown)

	newest := w.commit(files{"a/c.yaml": configMap("a", "2")})
	w.flotilla(0, "app", "wait", "a", "--revision", newest)
	assert.Equal(t, "2", w.value("a"))
	w.flotilla(0, "app", "rollback", "a")
	assert.Contains(t, w.flotilla(1, "app", "wait", "a", "--revision", newest, "--timeout", "1h"), "because it is pinned")
}

func TestWaitCoversTheChildrenThatACommitAddsAndRemoves(t *testing.T) {
	w := newWorld(t)
	w.launch([]string{"a", "b"}, "spec: {template: {metadata: {labels: {team: web}}}}")

	for name, subject := range map[string][]string{"c": {"appset/fleet"}, "d": {"fleet"}, "e": {"-l", "team=web"}, "f": {"f"}} {
		revision := w.commit(folders(name))
		w.flotilla(0, append([]string{"app", "wait", "--revision", revision}, subject...)...)
		assert.Equal(t, "1", w.value(name))
	}
	w.commit(files{"apps/b": removed})
	w.flotilla(0, "app", "wait", "fleet")
	assert.Equal(t, absent, w.value("b"))
	assert.Contains(t, w.flotilla(1, "app", "wait", "nothing"), "there is no Application")
}

func TestWaitFailsEarlyWithTheCause(t *testing.T) {
	w := newIdleWorld(t)
	w.configure(badIsDegraded)
	w.start()
	w.commit(files{"apps/a/row.yaml": "{}"})
	w.launch([]string{"b"}, "spec: {generators: [{git: {repoURL: $REPO, revision: HEAD, files: [{path: apps/*/config.yaml}]}}]}")
	fails := func(change files) string {
		w.commit(change)
		return w.flotilla(1, "app", "wait", "fleet", "--timeout", "1h")
	}

	assert.Contains(t, fails(files{"apps/b/broken.json": "{"}), "broken.json")
	assert.Contains(t, fails(files{"apps/b/broken.json": removed, "apps/b/config.yaml": configMap("b", "bad")}), "it is bad")
	w.commit(files{"apps/b/good.yaml": configMap("good", "1")})
	assert.Contains(t, w.flotilla(0, "app", "wait", "b", "--resource", ":ConfigMap:good", "-o", "json", "--timeout", "60"), `"kind": "Application"`)
	assert.Contains(t, fails(files{"apps/b/config.yaml": configMap("b", "1", "data: {'not a key': x}")}), "not a key")
	assert.Contains(t, fails(files{"apps/b/config.yaml": "{"}), "ApplicationSet "+w.plane.namespace+"/fleet fails")

	w.commit(files{"apps/b/config.yaml": configMap("b", "mended")})
	w.flotilla(0, "app", "wait", "fleet")
	assert.Equal(t, "mended", w.value("b"))
}

func TestWaitFailsWhileAFreezeKeepsARemovedChild(t *testing.T) {
	w := newWorld(t)
	w.commit(files{"apps/a/row.yaml": "{}", "apps/b/row.yaml": "{}"})
	w.launch([]string{"a", "b"}, "spec: {generators: [{git: {repoURL: $REPO, revision: HEAD, files: [{path: apps/*/row.yaml}]}}]}")
	w.flotilla(0, "freeze", "default", "--reason", "an outage")
	w.commit(files{"apps/b/row.yaml": removed})
	assert.Contains(t, w.flotilla(1, "app", "wait", "fleet", "--timeout", "5s"), "an outage")
	w.flotilla(0, "thaw", "default")
	w.flotilla(0, "app", "wait", "fleet")
	assert.Equal(t, absent, w.value("b"))
}
