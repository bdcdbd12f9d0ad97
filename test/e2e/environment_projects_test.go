package e2e_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/test/harness"
)

// These are patches for a source.
const (
	onlyProd    = "spec: {environments: [{name: prod}]}"
	ownProjects = "spec: {projectPerEnvironment: true}"
)

func TestEnvironmentProjectsComeAndGoWithoutTouchingWorkloads(t *testing.T) {
	w := newWorld(t)
	w.commit(folders("web"))
	// The credentials serve the source's project alone, and must go on serving its apps.
	w.git.RequireLogin("shop", "open-sesame")
	w.secret("repo", "repository", map[string]string{"url": w.repo.URL, "project": "base", "username": "shop", "password": "open-sesame"})
	w.plane.apply(project("base", "spec: {clusterResourceWhitelist: [{group: '*', kind: '*'}]}"))
	w.plane.apply(appsSource(onlyProd, "spec: {project: base}"))
	w.app("web-prod", synced, idle)
	audit := w.audit()

	w.plane.edit("appssources/shop", ownProjects)
	w.plane.awaitField("applications/web-prod", ".spec.project", "shop-prod")
	assert.Equal(t, "base", w.plane.field("appprojects/shop-prod", `.metadata.annotations.flotilla\.dev/parent`))
	assert.Empty(t, w.plane.get("appprojects/shop-prod").GetOwnerReferences(), "the garbage collector must have no say")
	refreshed := w.plane.refresh("web-prod")
	require.NoError(t, errors.Join(synced(refreshed), noConditions(refreshed)))

	w.plane.delete("appprojects/shop-prod")
	w.plane.awaitPresent("appprojects/shop-prod")
	w.plane.edit("appprojects/shop-prod", `{metadata: {annotations: {note: mine}}, spec: {destinations: [{server: "*", namespace: "*"}],
  syncWindows: [{kind: deny, schedule: "0 0 1 1 *", duration: 1h, applications: [other]}]}}`)
	w.plane.awaitField("appprojects/shop-prod", ".spec.destinations[*].server", v1alpha1.InClusterServer)
	assert.Equal(t, "mine", w.plane.field("appprojects/shop-prod", ".metadata.annotations.note"))
	assert.Equal(t, "deny", w.plane.field("appprojects/shop-prod", ".spec.syncWindows[*].kind"))

	w.plane.apply(application("guest", manual, "spec: {project: shop-prod}"))
	w.plane.edit("appssources/shop", "spec: {projectPerEnvironment: false}")
	w.plane.awaitField("applications/web-prod", ".spec.project", "base")
	w.plane.awaitField("appssources/shop", ".status.observedGeneration", "3")
	w.plane.uid("appprojects/shop-prod")

	w.plane.delete("applications/guest")
	w.plane.awaitGone("appprojects/shop-prod")
	w.plane.awaitEvent("shop", "Deleted AppProject")
	w.app("web-prod", synced, noConditions)
	for _, request := range writes(audit) {
		assert.NotEqual(t, w.namespace, request.ObjectRef.Namespace, request)
	}
}

func TestEnvironmentProjectsFollowTheirSourcesDeletion(t *testing.T) {
	w := newWorld(t)
	w.commit(folders("web"))
	w.plane.apply(appsSource(onlyProd, ownProjects))
	w.app("web-prod", synced, idle)
	survived := w.workloadsSurvive("web")
	uid := w.plane.uid("appprojects/shop-prod")

	w.kubectl("", "delete", "appssource", "shop", "--cascade=orphan")
	w.plane.awaitEvent("shop", "Left AppProject")
	w.plane.apply(appsSource(onlyProd, ownProjects))
	w.awaitChild("web-prod", "appssources/shop")
	assert.Equal(t, uid, w.plane.uid("appprojects/shop-prod"), "a source with a new UID takes its project back")
	survived()

	w.plane.delete("appssources/shop")
	w.plane.awaitGone("appssources/shop", "applications/web-prod", "appprojects/shop-prod")
	w.awaitGone("configmaps/web")
}

func TestEnvironmentProjectSurvivesARestore(t *testing.T) {
	w := newWorld(t)
	w.commit(folders("web"))
	w.plane.apply(appsSource(onlyProd, ownProjects))
	w.app("web-prod", synced, idle)
	survived := w.workloadsSurvive("web")
	w.kill()
	backup := w.kubectl("", "get", "appprojects/shop-prod", "applications/web-prod", "appssources/shop", "-o", "yaml")
	w.loseControlPlane()
	w.plane.delete("appprojects/shop-prod")

	w.kubectl(backup, "apply", "-f", "-")
	restored := w.plane.uid("appprojects/shop-prod")
	w.await(func() error { return expect(w.plane.get("applications/web-prod").GetDeletionTimestamp() != nil, true) })
	w.start()

	w.awaitChild("web-prod", "appssources/shop")
	w.app("web-prod", synced, noConditions)
	assert.Equal(t, restored, w.plane.uid("appprojects/shop-prod"))
	survived()
}

func TestEnvironmentProjectWaitsForAHeldDeletion(t *testing.T) {
	w := newWorld(t)
	w.commit(folders("a", "b"))
	w.plane.apply(appsSource(ownProjects, "spec: {environments: [{name: prod}, {name: idle, include: [nothing]}]}"))
	w.app("a-prod", synced)
	w.app("b-prod", synced)

	w.plane.edit("appssources/shop", "spec: {environments: [{name: next, include: [nothing]}]}")
	hold := w.awaitHold("appssources/shop", 2)
	w.plane.awaitSource(v1alpha1.ConditionDeletionHeld)
	w.plane.uid("appprojects/shop-prod")
	w.plane.uid("appprojects/shop-idle")

	w.plane.edit("appssources/shop", approve(hold))
	w.plane.awaitGone("appprojects/shop-prod", "appprojects/shop-idle")
	w.awaitGone("configmaps/a", "configmaps/b")
}

func TestSourcesThatRaceForAName(t *testing.T) {
	for name, c := range map[string]struct{ first, second, child, ownerField string }{
		"of an Application": {
			appsSource(), appsSource("metadata: {name: shop-eu}"),
			"applications/web", ".metadata.ownerReferences[*].name",
		},
		"of a project": {
			appsSource(ownProjects, "spec: {environments: [{name: eu-prod}]}"), appsSource("metadata: {name: shop-eu}", ownProjects, onlyProd),
			"appprojects/shop-eu-prod", `.metadata.annotations.flotilla\.dev/source`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newIdleWorld(t)
			w.commit(folders("web"))
			w.plane.apply(c.first, c.second)
			w.start()

			w.plane.awaitPresent(c.child)
			winner := w.plane.field(c.child, c.ownerField)
			loser := map[string]string{"shop": "shop-eu", "shop-eu": "shop"}[winner]
			w.await(func() error {
				failures := w.plane.field("appssources/"+loser, ".status.failures[*]")
				return says(failures, []string{"belongs to AppsSource " + winner + ", and AppsSource " + loser + " generates"})
			})
			w.plane.awaitField("appssources/"+winner, ".status['resourcesCount','synced','failed']", "1 1 0")
			assert.Equal(t, "0", w.plane.field("appssources/"+loser, ".status.resourcesCount"))
			assert.Equal(t, winner, w.plane.field(c.child, c.ownerField))

			file := filepath.Join(t.TempDir(), "sources.yaml")
			require.NoError(t, os.WriteFile(file, []byte(w.expand(join(c.first, c.second))), 0o600))
			offline := harness.Run(t, binary, w.repo.Dir, "generate", file)
			assert.Equal(t, 1, offline.ExitCode)
			assert.Contains(t, offline.Stderr, "belongs to AppsSource shop, and AppsSource shop-eu generates")
		})
	}
}

func TestSourceLeavesIgnoredAndPreservedFieldsAlone(t *testing.T) {
	w := newWorld(t)
	w.commit(folders("web"))
	w.plane.apply(appsSource(`spec: {preservedFields: {annotations: [note]},
  ignoreApplicationDifferences: [{jsonPointers: [/spec/source/targetRevision]}]}`))
	w.app("web", synced)

	w.plane.edit("applications/web", "{metadata: {annotations: {note: mine, stray: x}}, spec: {source: {targetRevision: main}}}")
	w.plane.awaitField("applications/web", ".metadata.annotations.stray", "")

	assert.Equal(t, "mine", w.plane.field("applications/web", ".metadata.annotations.note"))
	assert.Equal(t, "main", w.plane.field("applications/web", ".spec.source.targetRevision"))
}

func TestProposedChildIsMarkedAndHoldsNothingUp(t *testing.T) {
	w := newWorld(t)
	w.commit(files{"apps/web/c.yaml": configMap("web", "1"), "apps/draft/kustomization.yaml": "resources: [missing.yaml]"})
	// The annotation is set by hand, so that the test does not depend on what discovery doubts.
	w.plane.apply(appsSource("spec: {preservedFields: {annotations: [flotilla.dev/proposed]}, defaults: {labels: {tier: shop}}}"))
	w.app("draft", condition(v1alpha1.ConditionComparisonError))
	w.plane.edit("applications/draft", "metadata: {annotations: {flotilla.dev/proposed: it is a scaffold}}")

	w.plane.awaitField("appssources/shop", ".status.proposed", "1")
	w.plane.awaitField("appssources/shop", ".status.health.status", "Healthy")
	const why = "it is proposed, because it is a scaffold"
	assert.Regexp(t, `\ndraft .* proposed`, w.flotilla(0, "app", "list"))
	assert.Contains(t, w.flotilla(0, "app", "get", "draft"), why)
	assert.Contains(t, w.flotilla(0, "tree"), why)
	assert.Contains(t, w.flotilla(0, "tree", "-o", "json"), `"proposed": "it is a scaffold"`)
	assert.Contains(t, w.flotilla(0, "app", "wait", "-l", "tier=shop", "--timeout", "60s"), why)
	assert.Contains(t, w.flotilla(1, "app", "wait", "draft", "--timeout", "1s"), "timed out")
}
