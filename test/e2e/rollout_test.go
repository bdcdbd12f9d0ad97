package e2e_test

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

var stages = []string{"dev-1", "prod-1", "prod-2"}

const rolling = `
spec:
  strategy:
    type: RollingSync
    deletionOrder: Reverse
    rollingSync:
      steps:
      - matchExpressions: [{key: env, operator: In, values: [dev]}]
      - {matchExpressions: [{key: env, operator: In, values: [prod]}], maxUpdate: 1}
  template:
    metadata: {labels: {env: '{{ .path.basename | splitList "-" | first }}'}}`

func release(version int) files {
	all := files{}
	for _, name := range stages {
		all["apps/"+name+"/web.yaml"] = deployment(name, fmt.Sprintf("spec: {minReadySeconds: %d}", version))
	}
	return all
}

// awaitRollout waits for the stages' versions and rollout statuses, and checks that the rollout stops there.
func (w *world) awaitRollout(versions, statuses string) {
	w.Helper()
	current := func() error {
		var live []string
		for _, name := range stages {
			live = append(live, strings.Replace(w.field("deployments/"+name, ".spec.minReadySeconds"), absent, "0", 1))
		}
		liveStatuses := w.plane.field("applicationsets/fleet", ".status.applicationStatus[*].status")
		return expect(strings.Join(live, " ")+": "+liveStatuses, versions+": "+statuses)
	}
	w.await(current)
	w.plane.refreshSet()
	w.settle(stages...)
	assert.NoError(w, current())
}

func TestRollingSync(t *testing.T) {
	w := newWorld(t)
	w.commit(release(1))
	w.plane.apply(folderSet(rolling))
	w.awaitRollout("1 0 0", "Progressing Waiting Waiting")
	w.plane.awaitSet("fleet", v1alpha1.ConditionRolloutProgressing, "step 1")

	w.makeReady("dev-1")
	w.awaitRollout("1 1 0", "Healthy Progressing Waiting")

	w.push(release(2))
	w.awaitRollout("2 1 0", "Progressing Waiting Waiting")
	w.makeReady("prod-1")
	w.kill()
	w.makeReady("dev-1")
	w.commit(release(3))
	w.start()
	w.awaitRollout("3 1 0", "Progressing Waiting Waiting")

	w.makeReady("dev-1")
	w.awaitRollout("3 3 0", "Healthy Progressing Waiting")
	w.restart()
	w.makeReady("prod-1")
	w.awaitRollout("3 3 3", "Healthy Healthy Progressing")
	w.makeReady("prod-2")
	w.awaitRollout("3 3 3", "Healthy Healthy Healthy")
	w.plane.awaitField("applicationsets/fleet", ".status.health.status", "Healthy")
	assert.Len(t, w.app("prod-2").Status.History, 1)

	w.edit("deployments/prod-2", "metadata: {finalizers: [example.com/slow]}")
	w.plane.delete("applicationsets/fleet")
	w.await(func() error { return expect(w.get("deployments/prod-2").GetDeletionTimestamp() != nil, true) })
	assert.Nil(t, w.plane.refresh("dev-1").DeletionTimestamp)
	w.edit("deployments/prod-2", "metadata: {finalizers: null}")
	w.plane.awaitGone("applicationsets/fleet", "applications/dev-1")
}

func TestRolloutReplacesItsOwnStuckSync(t *testing.T) {
	w := newWorld(t)
	content := folders(stages...)
	content["apps/dev-1/stuck.yaml"] = deployment("stuck", argo("sync-wave", "-1"))
	w.commit(content)
	w.plane.apply(folderSet(rolling))
	w.app("dev-1", waiting("stuck"))
	assert.Equal(t, absent, w.value("prod-1"))

	w.push(files{"apps/dev-1/stuck.yaml": removed})
	w.awaitValue("prod-2", "1")
}

// reportAsArgoCD writes what Argo CD's application controller does after a comparison. It ends a sync that was asked for with a phase.
func (w *world) reportAsArgoCD(name, revision, sync string, phase v1alpha1.OperationPhase) {
	app := w.app(name)
	now := metav1.Now()
	app.Status.ReconciledAt = &now
	app.Status.Health.Status = v1alpha1.HealthHealthy
	app.Status.Sync = v1alpha1.SyncStatus{
		Status:     v1alpha1.SyncStatusCode(sync),
		Revision:   revision,
		ComparedTo: v1alpha1.ComparedTo{Source: app.Spec.Source, Destination: app.Spec.Destination},
	}
	patch := map[string]any{"status": &app.Status}
	if phase != "" {
		app.Status.OperationState = &v1alpha1.OperationState{Operation: *app.Operation, Phase: phase, StartedAt: now, FinishedAt: &now}
		patch["operation"] = nil
	}
	w.plane.edit("applications/"+name, w.inline(patch))
}

func TestRollingSyncOfChildrenThatArgoCDSyncs(t *testing.T) {
	w := newWorld(t, "--generate-only")
	w.commit(release(1))
	w.plane.apply(folderSet(rolling))
	// asked waits for the revisions that the stages are asked to sync, and checks that the rollout stops there.
	asked := func(want string) {
		t.Helper()
		current := func() error {
			var revisions []string
			for _, name := range stages {
				revisions = append(revisions, cmp.Or(w.plane.field("applications/"+name, ".operation.sync.revision"), "-"))
			}
			return expect(strings.Join(revisions, " "), want)
		}
		w.await(current)
		w.plane.refreshSet()
		assert.NoError(t, current())
	}
	succeed := func(name, revision string) { w.reportAsArgoCD(name, revision, "Synced", v1alpha1.OperationSucceeded) }

	asked("- - -")
	for _, name := range stages {
		w.reportAsArgoCD(name, "one", "OutOfSync", "")
	}
	asked("one - -")
	succeed("dev-1", "one")
	asked("- one -")
	succeed("prod-1", "one")
	asked("- - one")
	succeed("prod-2", "one")
	w.plane.awaitField("applicationsets/fleet", ".status.applicationStatus[*].status", "Healthy Healthy Healthy")

	// Argo CD notices the next commit in production first, while the first step still looks finished.
	w.reportAsArgoCD("prod-1", "two", "OutOfSync", "")
	w.reportAsArgoCD("prod-2", "two", "OutOfSync", "")
	asked("- - -")
	w.reportAsArgoCD("dev-1", "two", "OutOfSync", "")
	asked("two - -")
	w.reportAsArgoCD("dev-1", "two", "Synced", v1alpha1.OperationFailed)
	asked("- - -")

	for _, name := range stages {
		w.reportAsArgoCD(name, "three", "OutOfSync", "")
	}
	asked("three - -")

	// The same holds for a change to the template.
	w.plane.apply(folderSet(rolling, "spec: {template: {spec: {source: {directory: {recurse: true}}}}}"))
	w.plane.awaitField("applications/dev-1", ".spec.source.directory.recurse", "true")
	w.plane.awaitField("applications/prod-1", ".spec.source.directory.recurse", "true")
	w.reportAsArgoCD("prod-1", "three", "OutOfSync", "")
	w.plane.edit("applications/dev-1", "{operation: null, status: {operationState: null, sync: {status: Synced}}}")
	asked("- - -")
	w.reportAsArgoCD("dev-1", "three", "Synced", "")
	w.reportAsArgoCD("prod-2", "three", "OutOfSync", "")
	asked("- three -")
}
