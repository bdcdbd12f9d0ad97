package e2e_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

func TestSetFollowsItsFolders(t *testing.T) {
	w := newWorld(t)
	w.launch([]string{"a", "b"})
	a := w.app("a", health(v1alpha1.HealthHealthy))
	assert.Equal(t, []string{v1alpha1.FinalizerResources}, a.Finalizers)
	assert.Equal(t, w.plane.set("fleet").UID, a.OwnerReferences[0].UID)
	w.plane.awaitSet("fleet", v1alpha1.ConditionResourcesUpToDate)
	w.plane.awaitField("applicationsets/fleet", ".status.resources[*].status", "Synced Synced")
	w.plane.awaitEvent("fleet", "created a, b")

	w.push(files{"apps/b": removed, "apps/c/config.yaml": configMap("c", "1")})
	w.app("c", synced)
	w.plane.awaitGone("applications/b")
	assert.Equal(t, absent, w.value("b"))
	w.plane.awaitField("applicationsets/fleet", ".status.resources[*].name", "a c")

	w.plane.delete("applications/a")
	w.await(func() error { return expect(w.app("a", synced).UID != a.UID, true) })

	w.plane.delete("applicationsets/fleet")
	w.awaitGone("configmaps/a", "configmaps/c")
}

func TestCommitCostsOnlyTheAppThatItTouches(t *testing.T) {
	w := newWorld(t)
	w.launch([]string{"a", "b", "c"})
	untouched := w.settle("a", "c", "b")
	renders := w.metric(`flotilla_renders_total{result="success"}`)
	audit := w.audit()

	revision := w.push(files{"apps/a/config.yaml": configMap("a", "2"), "README.md": "Hello"})
	w.app("a", at(revision), synced)
	assert.Equal(t, "2", w.value("a"))
	assert.Equal(t, renders+1, w.metric(`flotilla_renders_total{result="success"}`))
	assert.Equal(t, untouched.ResourceVersion, w.app("b").ResourceVersion)
	assert.Len(t, writes(audit), 1)
	assert.Equal(t, revision, w.settle("b").Status.Sync.Revision, "a refresh brings the revision up to date")
}

func TestUntouchedAppsCatchUpWhenAsked(t *testing.T) {
	w := newWorld(t, "--revision-catch-up-rate=20")
	w.launch([]string{"a", "b"})
	w.settle("a", "b")
	renders := w.metric(`flotilla_renders_total{result="success"}`)
	audit := w.audit()

	revision := w.push(files{"README.md": "Hello"})
	w.app("a", at(revision), synced)
	w.app("b", at(revision), synced)
	assert.Equal(t, renders, w.metric(`flotilla_renders_total{result="success"}`))
	assert.Empty(t, writes(audit))

	w.kill()
	revision = w.commit(files{"README.md": "Hello again"})
	w.restart()
	w.app("a", at(revision), synced)
	w.app("b", at(revision), synced)
}

func TestGeneratorsCombineOnACluster(t *testing.T) {
	w := newWorld(t)
	w.secret("local", "cluster", map[string]string{"name": "home", "server": v1alpha1.InClusterServer})
	w.plane.edit("secrets/local", "metadata: {labels: {tier: gold}}")
	w.commit(files{
		"envs/dev.yaml":   "env: dev\nsize: 1",
		"envs/prod.yaml":  "env: prod\nsize: 1",
		"envs/old.yaml":   "env: old",
		"app/config.yaml": configMap("c", "1"),
	})
	w.plane.apply(folderSet(`
spec:
  generators:
  - selector: {matchExpressions: [{key: env, operator: NotIn, values: [old]}]}
    merge:
      mergeKeys: [env]
      generators:
      - matrix:
          generators:
          - git: {repoURL: $REPO, revision: HEAD, files: [{path: envs/*.yaml}]}
          - clusters: {selector: {matchLabels: {tier: gold}}, values: {where: "at-{{.name}}"}}
      - list: {elements: [{env: prod, size: 9}]}
  templatePatch: 'metadata: {labels: {size: "{{.size}}"}}'
  template:
    metadata: {name: "{{.env}}-{{.values.where}}"}
    spec: {source: {path: app}, syncPolicy: null}`))
	assert.Equal(t, "1", w.app("dev-at-home").Labels["size"])
	assert.Equal(t, "9", w.app("prod-at-home").Labels["size"])
	w.plane.awaitField("applicationsets/fleet", ".status.resourcesCount", "2")

	w.push(files{"envs/dev.yaml": "env: dev\nsize: 12345678"})
	w.plane.awaitField("applications/dev-at-home", ".metadata.labels.size", "12345678")
}

func TestUnknownPlainTagIsReported(t *testing.T) {
	w := newWorld(t)
	w.commit(folders("a"))
	w.plane.apply(folderSet(`spec: {goTemplate: false,
  template: {metadata: {name: "{{path.basename}}", annotations: {note: "{{typo}}"}},
  spec: {source: {path: "{{path}}"}}}}`))
	assert.Equal(t, "{{typo}}", w.app("a", synced).Annotations["note"])
	w.plane.awaitEvent("fleet", "typo")
}

func TestApplicationsSync(t *testing.T) {
	for policy, may := range map[string]struct{ update, delete bool }{
		"sync":          {update: true, delete: true},
		"create-only":   {},
		"create-update": {update: true},
		"create-delete": {delete: true},
	} {
		t.Run(policy, func(t *testing.T) {
			w := newWorld(t)
			chosen := "spec: {syncPolicy: {applicationsSync: " + policy + "}}"
			w.launch([]string{"a", "b"}, chosen)

			w.commit(files{"apps/b": removed})
			w.plane.apply(folderSet(chosen, "spec: {template: {metadata: {labels: {edited: 'yes'}}}}"))
			w.plane.refreshSet()
			assert.Equal(t, may.update, w.app("a").Labels["edited"] == "yes")
			b := w.plane.get("applications/b")
			assert.Equal(t, may.delete, b == nil || b.GetDeletionTimestamp() != nil)
		})
	}
}

func TestSetLeavesPreservedAndIgnoredFieldsAlone(t *testing.T) {
	w := newWorld(t)
	w.launch([]string{"a"}, `spec: {preservedFields: {annotations: [kept], labels: [kept]},
  ignoreApplicationDifferences: [{jsonPointers: [/spec/source/targetRevision]}]}`)

	w.plane.edit("applications/a", `{metadata: {annotations: {kept: a, stray: a}, labels: {kept: a}},
  spec: {revisionHistoryLimit: 1, source: {targetRevision: main}}}`)
	a := w.app("a", func(app *v1alpha1.Application) error { return expect(app.Spec.RevisionHistoryLimit, nil) })
	assert.Equal(t, map[string]string{"kept": "a"}, withoutMemo(a))
	assert.Equal(t, map[string]string{"kept": "a"}, a.Labels)
	assert.Equal(t, "main", a.Spec.Source.TargetRevision)
}

func TestPreserveResourcesOnDeletion(t *testing.T) {
	w := newWorld(t)
	w.launch([]string{"a", "b"}, "spec: {syncPolicy: {preserveResourcesOnDeletion: true}}")
	w.push(files{"apps/b": removed})
	w.plane.awaitGone("applications/b")
	assert.Equal(t, "1", w.value("b"))
}

func TestDeletedSetOrphansChildrenThatItMayNotDelete(t *testing.T) {
	w := newWorld(t)
	w.launch([]string{"a"}, cascading, "spec: {syncPolicy: {applicationsSync: create-update}}")
	w.plane.delete("applicationsets/fleet")
	w.plane.awaitGone("applicationsets/fleet")
	assert.Empty(t, w.settle("a").OwnerReferences)
	assert.Equal(t, "1", w.value("a"))
}

func TestSetCannotTakeAnotherSetsChild(t *testing.T) {
	w := newWorld(t)
	w.launch([]string{"a"})
	w.plane.apply(folderSet("metadata: {name: copy}"))
	w.plane.awaitSet("copy", v1alpha1.ConditionErrorOccurred, `"a"`, "belongs to ApplicationSet fleet")
	assert.Equal(t, "fleet", w.app("a").OwnerReferences[0].Name)
}

func TestGenerateOnlyNeedsNoRightToDeploy(t *testing.T) {
	w := newIdleWorld(t)
	w.delete("clusterrolebindings/flotilla-$PLANE")
	w.start("--generate-only", "--leader-elect")
	w.commit(folders("a", "b"))
	w.plane.apply(folderSet())
	w.app("b")

	// This is what Argo CD's controller would write.
	w.plane.edit("applications/a", "status: {sync: {status: OutOfSync}, health: {status: Missing}}")
	w.plane.awaitField("applicationsets/fleet", ".status.resources[0].health.status", "Missing")

	w.push(files{"apps/b": removed})
	w.app("b", func(app *v1alpha1.Application) error { return expect(app.DeletionTimestamp != nil, true) })
	assert.Nil(t, w.app("a").Status.ReconciledAt)
	assert.Equal(t, absent, w.value("a"))
	assert.NotContains(t, w.controller.Log(), "forbidden")
}
