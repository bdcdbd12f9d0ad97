package e2e_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

const trackingID = `.metadata.annotations.argocd\.argoproj\.io/tracking-id`

func TestObjectsAreAppliedInKindOrderAndTracked(t *testing.T) {
	w := newWorld(t)
	audit := w.audit()
	app := w.deploy("a", files{"a/all.yaml": join(
		deployment("web"),
		configMap("there", "1", "metadata: {namespace: $NS-other}"),
		namespace("$NS-other"),
		"apiVersion: v1\nkind: ServiceAccount\nmetadata: {name: web}",
	)}, "spec: {destination: {namespace: $NS-made}}", syncOptions("CreateNamespace=true"))

	var order []string
	w.await(func() error { return expect(len(writes(audit)), 5) })
	for _, request := range writes(audit) {
		order = append(order, request.ObjectRef.Resource)
	}
	assert.Equal(t, []string{"namespaces", "namespaces", "serviceaccounts", "configmaps", "deployments"}, order)
	made := w.in("$NS-made")
	assert.Equal(t, w.expand("a:apps/Deployment:$NS-made/web"), made.field("deployments/web", trackingID))
	assert.Equal(t, "argocd-controller Apply", made.field("deployments/web", ".metadata.managedFields[0]['manager','operation']"))
	assert.Empty(t, w.field("namespaces/$NS-made", trackingID))
	assert.Equal(t, "1", w.in("$NS-other").value("there"))
	assert.Equal(t, v1alpha1.HealthProgressing, app.Status.Health.Status)
	assert.Equal(t, []string{"web:1"}, app.Status.Summary.Images)
	assert.Equal(t, v1alpha1.SourceType("Directory"), app.Status.SourceType)

	made.makeReady("web")
	w.app("a", health(v1alpha1.HealthHealthy))

	made.setStatus("deployments/web", `{conditions: [{type: Progressing, status: "False", reason: ProgressDeadlineExceeded}]}`)
	w.app("a", health(v1alpha1.HealthDegraded))
}

func TestPruneSparesWhatIsNotTheApps(t *testing.T) {
	w := newWorld(t)
	w.deploy("a", files{"a/kept.yaml": configMap("kept", "1"), "a/old.yaml": configMap("old", "1")})
	copied := argo("tracking-id", "a:/ConfigMap:$NS/old", "installation-id", "$NS")
	w.apply(configMap("stranger", "1"), configMap("copy", "1", copied))
	w.plane.edit("applications/a", `status: {resources: [{version: v1, kind: ConfigMap,
  namespace: $NS, name: stranger, requiresPruning: true}]}`)

	revision := w.push(files{"a/old.yaml": removed})
	w.awaitGone("configmaps/old")
	w.app("a", synced, at(revision))
	assert.Equal(t, []string{"1", "1", "1"}, []string{w.value("kept"), w.value("stranger"), w.value("copy")})
}

func TestPruneFindsAKindThatLeftWhileTheControllerWasDown(t *testing.T) {
	w := newWorld(t)
	w.deploy("a", files{"a/kept.yaml": configMap("kept", "1"), "a/old.yaml": deployment("old")})

	w.kill()
	w.commit(files{"a/old.yaml": removed})
	w.start()
	w.awaitGone("deployments/old")
}

func TestSelfHeal(t *testing.T) {
	w := newWorld(t)
	w.deploy("a", files{"a/c.yaml": configMap("a", "1")})

	w.edit("configmaps/a", "data: {value: edited, added: kept}")
	w.awaitValue("a", "1")
	assert.Equal(t, "kept", w.field("configmaps/a", ".data.added"))

	w.delete("configmaps/a")
	w.awaitValue("a", "1")
	assert.Len(t, w.app("a", synced).Status.History, 1, "a heal is no deployment")
}

func TestSelfHealBacksOffFromAFight(t *testing.T) {
	w := newWorld(t)
	w.deploy("a", files{"a/c.yaml": configMap("a", "1")})
	w.await(func() error {
		w.edit("configmaps/a", "data: {value: mine}")
		return condition(v1alpha1.ConditionSelfHealWarning, "an-editor")(w.app("a"))
	})
	w.awaitValue("a", "1")
}

func TestWithoutSelfHealOrPruneDriftIsOnlyShown(t *testing.T) {
	w := newWorld(t)
	w.deploy("a", files{"a/c.yaml": configMap("a", "1"), "a/old.yaml": configMap("old", "1")},
		"spec: {syncPolicy: {automated: {selfHeal: false, prune: false}}}")

	w.edit("configmaps/a", "data: {value: edited}")
	w.app("a", outOfSync)
	w.push(files{"README.md": "Hello"})
	w.settle("a")
	assert.Equal(t, "edited", w.value("a"))

	w.push(files{"a/c.yaml": configMap("a", "2"), "a/old.yaml": removed})
	w.awaitValue("a", "2")
	require.NoError(t, outOfSync(w.settle("a")))
	assert.Equal(t, "old", w.plane.field("applications/a", ".status.resources[?(@.requiresPruning==true)].name"))
}

func TestDeletionCascadesOnlyWithTheFinalizer(t *testing.T) {
	w := newWorld(t)
	w.deploy("plain", files{"plain/c.yaml": configMap("plain", "1")})
	w.deploy("a", files{"a/all.yaml": join(
		configMap("first", "1"),
		configMap("last", "1", argo("sync-wave", "1"), "metadata: {finalizers: [example.com/slow]}"),
		configMap("spared", "1", argo("sync-options", "Delete=false")),
		configMap("helm", "1", "metadata: {annotations: {helm.sh/resource-policy: keep}}"),
	)}, cascading)

	w.plane.delete("applications/plain")
	w.plane.delete("applications/a")
	w.await(func() error { return expect(w.get("configmaps/last").GetDeletionTimestamp() != nil, true) })
	w.uid("configmaps/first")

	w.edit("configmaps/last", "metadata: {finalizers: null}")
	w.plane.awaitGone("applications/a")
	assert.Equal(t, []string{absent, "1", "1", "1"}, []string{w.value("first"), w.value("spared"), w.value("helm"), w.value("plain")})
}

func TestKustomizeAndHelmOptions(t *testing.T) {
	w := newWorld(t)
	w.deploy("overlay", files{
		"base/kustomization.yaml":    "resources: [web.yaml]",
		"base/web.yaml":              deployment("web"),
		"overlay/kustomization.yaml": "resources: [../base]",
	},
		"spec: {source: {kustomize: {namePrefix: my-, images: ['web:2']}}}")
	assert.Equal(t, "web:2", w.field("deployments/my-web", "..image"))
	w.push(files{"base/web.yaml": deployment("web", "spec: {replicas: 4}")})
	w.awaitField("deployments/my-web", ".spec.replicas", "4")

	w.deploy("chart", files{
		"chart/Chart.yaml":  chartYAML,
		"chart/values.yaml": "{a: default, b: default, c: default, d: default}",
		"chart/prod.yaml":   "{a: file, b: file}",
		"chart/templates/c.yaml": configMap("{{.Release.Name}}",
			`{{.Values.a}} {{.Values.b}} {{.Values.c}} {{.Values.d}} {{.Capabilities.KubeVersion.Major}}`),
	}, `spec: {source: {helm: {releaseName: shop, valueFiles: [prod.yaml], valuesObject: {b: object},
  parameters: [{name: c, value: $ARGOCD_APP_NAME}]}}}`)
	assert.Equal(t, "file object chart default 1", w.value("shop"))
}

func TestOneChartInTwoProjects(t *testing.T) {
	w := newWorld(t)
	w.commit(files{"chart/Chart.yaml": chartYAML, "chart/templates/c.yaml": configMap("shared-name", "{{.Release.Name}}")})
	for _, team := range []string{"red", "blue"} {
		w.in("$NS-" + team).create()
		w.plane.apply(project(team, fmt.Sprintf("spec: {destinations: [{server: '*', namespace: $NS-%s}]}", team)),
			application(team, cascading, fmt.Sprintf("spec: {project: %[1]s, source: {path: chart}, destination: {namespace: $NS-%[1]s}}", team)))
		w.app(team, synced, noConditions)
	}

	blue := w.in("$NS-blue").get("configmaps/shared-name")
	w.plane.delete("applications/red")
	w.in("$NS-red").awaitGone("configmaps/shared-name")
	w.settle("blue")
	assert.Equal(t, blue, w.in("$NS-blue").get("configmaps/shared-name"))
}

func TestProjectIsEnforcedBeforeAnyWrite(t *testing.T) {
	for name, refusal := range map[string]struct{ project, object, words string }{
		"source": {
			project: "spec: {sourceRepos: ['https://git.example.com/*']}",
			words:   "sourceRepos",
		},
		"destination": {
			project: "spec: {destinations: [{server: '*', namespace: other}]}",
			words:   "destinations",
		},
		"namespace of object": {
			object: configMap("far", "1", "metadata: {namespace: $PLANE}"),
			words:  "destinations",
		},
		"cluster kind": {
			object: namespace("$NS-new"),
			words:  "clusterResourceWhitelist",
		},
		"namespaced kind": {
			project: "spec: {namespaceResourceBlacklist: [{group: apps, kind: '*'}]}",
			object:  deployment("web"),
			words:   "namespaceResourceBlacklist",
		},
		"hook": {
			project: "spec: {namespaceResourceBlacklist: [{group: batch, kind: Job}]}",
			object:  job("late", argo("hook", "PostSync")),
			words:   "Job",
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			audit := w.audit()
			w.commit(files{"a/fine.yaml": configMap("fine", "1"), "a/other.yaml": refusal.object})
			w.plane.apply(project("team", "{"+refusal.project+"}"), application("a", inTeam))
			w.app("a", condition(v1alpha1.ConditionInvalidSpecError, "team", refusal.words))
			assert.NotEqual(t, v1alpha1.OperationSucceeded, w.sync("a", "{}").Phase)
			assert.Empty(t, writes(audit))

			w.plane.apply(project("team", `spec: {destinations: [{server: '*', namespace: '*'}],
  clusterResourceWhitelist: [{group: '*', kind: '*'}]}`))
			w.awaitValue("fine", "1")
		})
	}
}
