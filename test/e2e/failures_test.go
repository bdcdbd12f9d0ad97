package e2e_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

// intact gives a check that the apps and their ConfigMaps are the very ones that exist now.
func (w *world) intact(names ...string) func() {
	identities := func() (all []any) {
		for _, name := range names {
			all = append(all, w.plane.uid("applications/"+name), w.uid("configmaps/"+name))
		}
		return all
	}
	before := identities()
	return func() {
		w.Helper()
		assert.Equal(w, before, identities())
	}
}

func TestBadTemplateDeletesNothing(t *testing.T) {
	w := newWorld(t)
	w.launch([]string{"a", "b"})
	defer w.intact("a", "b")()

	w.plane.apply(folderSet(`spec: {template: {metadata: {name: "{{ .path.basename | nosuch }}"}}}`))
	w.plane.awaitSet("fleet", v1alpha1.ConditionErrorOccurred, "nosuch")
	w.plane.awaitEvent("fleet", "nosuch")

	w.plane.apply(folderSet())
	w.plane.awaitSet("fleet", v1alpha1.ConditionResourcesUpToDate)
}

func TestMissingPathDeletesNothing(t *testing.T) {
	w := newWorld(t)
	w.deploy("a", files{"a/config.yaml": configMap("a", "1"), "README.md": "Hello"})
	defer w.intact("a")()

	w.push(files{"a": removed})
	broken := w.app("a", condition(v1alpha1.ConditionComparisonError, "path a does not exist"))
	assert.Equal(t, v1alpha1.SyncStatusUnknown, broken.Status.Sync.Status)

	w.push(files{"a/config.yaml": configMap("a", "2")})
	w.awaitValue("a", "2")
	w.app("a", synced, noConditions)
}

func TestBadManifestDeletesNothing(t *testing.T) {
	w := newWorld(t)
	w.launch([]string{"a", "b"})
	defer w.intact("a", "b")()

	w.push(files{
		"apps/a/config.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata:\n\tname: a",
		"apps/b/config.yaml": configMap("b", "2"),
	})
	w.app("a", condition(v1alpha1.ConditionComparisonError, "config.yaml", "line 4"))
	w.awaitValue("b", "2")
}

func TestEmptyFolderIsNotPrunedUnlessAllowed(t *testing.T) {
	w := newWorld(t)
	w.deploy("a", files{"a/config.yaml": configMap("a", "1"), "a/README.md": "Hello"})

	w.push(files{"a/config.yaml": removed})
	w.app("a", condition(v1alpha1.ConditionSyncError, "allowEmpty"))
	assert.Equal(t, "1", w.value("a"))

	w.plane.edit("applications/a", "spec: {syncPolicy: {automated: {allowEmpty: true}}}")
	w.awaitGone("configmaps/a")
}

func TestWrongPasswordDeletesNothing(t *testing.T) {
	w := newWorld(t)
	login := func(password string) {
		w.secret("login", "repository", map[string]string{"url": "$REPO", "username": "robot", "password": password})
	}
	w.git.RequireLogin("robot", "right-password")
	login("right-password")
	w.launch([]string{"a", "b"})
	defer w.intact("a", "b")()

	login("wrong-password")
	message := w.plane.awaitSet("fleet", v1alpha1.ConditionErrorOccurred, "credentials", "login")
	w.app("a", condition(v1alpha1.ConditionComparisonError, "credentials", "login"))
	assert.NotContains(t, message+w.controller.Log(), "-password")

	w.commit(files{"apps/a/config.yaml": configMap("a", "2")})
	login("right-password")
	w.awaitValue("a", "2")
	w.plane.awaitSet("fleet", v1alpha1.ConditionResourcesUpToDate)
}

func TestGitOutageDeletesNothing(t *testing.T) {
	w := newWorld(t)
	w.launch([]string{"a", "b"})
	defer w.intact("a", "b")()

	w.git.SetDown(true)
	w.push(files{"apps/a/config.yaml": configMap("a", "2")})
	w.plane.awaitSet("fleet", v1alpha1.ConditionErrorOccurred, "503")
	w.app("a", condition(v1alpha1.ConditionComparisonError, "503"))
	w.restart()
	w.plane.refresh("b")

	w.git.SetDown(false)
	w.awaitValue("a", "2")
	w.plane.awaitSet("fleet", v1alpha1.ConditionResourcesUpToDate)
}

func TestWhatIsNotBuiltBlocksTheApp(t *testing.T) {
	w := newWorld(t)
	w.commit(files{"a/config.yaml": configMap("a", "1")})
	for name, patch := range map[string]string{
		"plugin": "spec: {source: {plugin: {name: custom}}}",
		"sourceHydrator": `spec: {sourceHydrator: {drySource: {repoURL: $REPO, path: a, targetRevision: HEAD},
  syncSource: {path: a, targetBranch: main}}}`,
		"file://": "spec: {source: {repoURL: 'file://" + w.repo.Dir + "'}}",
	} {
		w.plane.apply(application("a", patch))
		w.await(func() error {
			return says(w.plane.field("applications/a", ".status.conditions[*].message"), []string{name})
		})
	}
	assert.Equal(t, absent, w.value("a"))
}

func TestEndlessRenderFailsItsAppAlone(t *testing.T) {
	w := newWorld(t, "--render-timeout=5s")
	w.launch([]string{"a", "b"})
	defer w.intact("a", "b")()

	w.push(files{
		"apps/a/Chart.yaml":       chartYAML,
		"apps/a/templates/c.yaml": "{{ range 1000000000000 }}{{ end }}",
		"apps/b/config.yaml":      configMap("b", "2"),
	})
	w.plane.apply(folderSet("metadata: {name: endless}", `spec: {template: {metadata: {name: "{{ range 1000000000000 }}{{ end }}"}}}`))
	w.awaitValue("b", "2")
	w.app("a", condition(v1alpha1.ConditionComparisonError, "--render-timeout"))
	w.plane.awaitSet("endless", v1alpha1.ConditionErrorOccurred, "time limit")
}
