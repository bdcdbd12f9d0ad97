package e2e_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/test/scope"
)

const oneWidget = "widgets.$NS.example.com/one"

func TestHealthOfCustomResources(t *testing.T) {
	w := newWorld(t)
	w.deploy("a", files{"a/all.yaml": join(with(widgetCRD), widget())})

	w.setStatus(oneWidget, `{conditions: [{type: Ready, status: "False"}]}`)
	w.app("a", health(v1alpha1.HealthProgressing))

	w.setStatus(oneWidget, `{conditions: [{type: Stalled, status: "True"}]}`)
	w.app("a", health(v1alpha1.HealthDegraded))

	w.setStatus(oneWidget, `{observedGeneration: 1, conditions: [{type: Ready, status: "True"}]}`)
	w.app("a", health(v1alpha1.HealthHealthy))

	w.push(files{"a/all.yaml": join(with(widgetCRD), widget("spec: {size: 2}"))})
	w.app("a", health(v1alpha1.HealthProgressing))
}

func TestLuaHealthChecks(t *testing.T) {
	w := newIdleWorld(t)
	scripts := t.TempDir()
	scope.WriteFile(t, scripts, w.expand("$NS.example.com/Widget/health.lua"),
		`return {status = "Suspended", message = string.upper(obj.metadata.name)}`)
	w.start("--health-checks", scripts)
	w.deploy("a", files{"a/all.yaml": join(with(widgetCRD), widget())})
	assert.Contains(t, w.app("a", health(v1alpha1.HealthSuspended)).Status.Health.Message, "ONE")

	const key = "resource.customizations.health.$NS.example.com_Widget"
	w.configure(map[string]string{key: `return {status = "Degraded", message = "size " .. obj.spec.size}`})
	assert.Contains(t, w.app("a", health(v1alpha1.HealthDegraded)).Status.Health.Message, "size 1")

	w.configure(map[string]string{key: "while true do end"})
	w.app("a", health(v1alpha1.HealthUnknown), condition(v1alpha1.ConditionComparisonError, "1s"))
}

func TestARunawayLuaCheckFailsItsAppAlone(t *testing.T) {
	w := newWorld(t)
	w.configure(map[string]string{"resource.customizations.health.apps_Deployment": `local s = "x" while true do s = s .. s end`})
	for i := range 60 {
		w.apply(deployment(fmt.Sprint("unowned-", i)))
	}
	w.commit(files{"a/web.yaml": deployment("web")})
	w.plane.apply(application("a"))

	w.awaitPresent("deployments/web")
	w.app("a", health(v1alpha1.HealthUnknown), condition(v1alpha1.ConditionComparisonError, "health script", "limit"))
	w.deploy("b", files{"b/c.yaml": configMap("b", "1")})
}

func TestParentWaitsForItsChildrenButNotForItself(t *testing.T) {
	w := newWorld(t)
	root := application("root", inPlane)
	w.commit(folders("late"))
	w.commit(files{
		"root/root.yaml": root,
		"root/db.yaml":   application("db"),
		"root/set.yaml":  folderSet(argo("sync-wave", "1")),
		"db/db.yaml":     deployment("db"),
	})
	w.plane.apply(root)
	w.app("root", waiting("db"), health(v1alpha1.HealthProgressing))
	assert.Nil(t, w.plane.get("applicationsets/fleet"))

	w.makeReady("db")
	w.awaitValue("late", "1")
	assert.True(t, w.app("root", synced, health(v1alpha1.HealthHealthy)).Status.Summary.IsAppOfApps)
	w.rests("root")

	w.push(files{"root/set.yaml": folderSet(`spec: {template: {metadata: {name: "{{ nosuch }}"}}}`)})
	w.app("root", health(v1alpha1.HealthDegraded))
}

func TestCustomResourcesHoldBackTheNextWave(t *testing.T) {
	const rolloutCRD = `{metadata: {name: rollouts.argoproj.io}, spec: {group: argoproj.io, names: {kind: Rollout, plural: rollouts}}}`
	const reportsConditions = `spec: {versions: [{name: v1, served: true, storage: true, subresources: {status: {}},
  schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true, properties: {status: {type: object,
    properties: {conditions: {type: array, items: {type: object, x-kubernetes-preserve-unknown-fields: true}}}}}}}}]}`
	// argoproj.io has other kinds at v1alpha1, and a second version would become the group's preferred one.
	const alphaVersion = `spec: {versions: [{name: v1alpha1, served: true, storage: true, subresources: {status: {}},
  schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}`

	w := newWorld(t)
	w.commit(files{"a/all.yaml": join(
		with(widgetCRD, reportsConditions),
		with(widgetCRD, rolloutCRD, alphaVersion),
		widget(argo("sync-wave", "1")),
		with("{apiVersion: argoproj.io/v1alpha1, kind: Rollout, metadata: {name: web}}", argo("sync-wave", "2")),
		configMap("late", "1", argo("sync-wave", "3")),
	)})
	w.plane.apply(application("a", noRetry))

	w.app("a", waiting("Widget", "one"), health(v1alpha1.HealthProgressing))
	w.plane.refresh("a")
	assert.Nil(t, w.get("rollouts.argoproj.io/web"))

	w.setStatus(oneWidget, `{conditions: [{type: Ready, status: "True"}]}`)
	w.app("a", waiting("Rollout", "web"))

	w.setStatus("rollouts.argoproj.io/web", `{observedGeneration: "1", abort: true, phase: Degraded, message: RolloutAborted}`)
	w.app("a", operation(v1alpha1.OperationFailed, "RolloutAborted"), health(v1alpha1.HealthDegraded))
	assert.Equal(t, absent, w.value("late"))
}
