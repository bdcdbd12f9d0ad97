package e2e_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/flotilla-cd/flotilla/test/harness"
	"github.com/flotilla-cd/flotilla/test/scope"
)

// productionValues has a sidecar as Argo CD's manual would have it written.
const productionValues = `{replicas: 2, image: {repository: own, tag: "1", pullPolicy: Always}, imagePullSecrets: [{name: login}],
  extraEnv: [{name: TZ, value: UTC}], extraEnvFrom: [{secretRef: {name: env}}],
  extraVolumes: [{name: config, configMap: {name: plugin}}, {name: cmp-tmp, emptyDir: {}},
    {name: vault, projected: {sources: [{serviceAccountToken: {path: token, audience: vault}}]}}],
  extraVolumeMounts: [{name: config, mountPath: /config}], extraInitContainers: [{name: tools, image: tools}],
  extraContainers: [{name: own, image: own, command: [/var/run/argocd/argocd-cmp-server], securityContext: {runAsUser: 999},
    volumeMounts: [{name: var-files, mountPath: /var/run/argocd}, {name: plugins, mountPath: /home/argocd/cmp-server/plugins},
      {name: config, mountPath: /home/argocd/cmp-server/config}, {name: cmp-tmp, mountPath: /tmp}, {name: vault, mountPath: /vault}]}],
  serviceAccount: {annotations: {example.com/role: deployer}}, podLabels: {team: platform}, podAnnotations: {a: b},
  podSecurityContext: {fsGroup: 999}, tolerations: [{operator: Exists}], nodeSelector: {pool: system}, priorityClassName: high,
  affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname}]}},
  topologySpreadConstraints: [{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: ScheduleAnyway}],
  podDisruptionBudget: {enabled: true}, serviceMonitor: {enabled: true, labels: {release: prometheus}, interval: 30s},
  prometheusRule: {enabled: true, labels: {release: prometheus}}}`

func (w *world) renderChart(values string) harness.Output {
	app := application("chart", inPlane, "spec: {source: {path: config/chart, helm: {valuesObject: "+values+"}}}")
	file := scope.WriteFile(w, w.TempDir(), "app.yaml", w.expand(app))
	return harness.Run(w, binary, scope.Root(w), "manifests", file, "--repo", w.repo.URL+"=.", "-o", "json")
}

// chartObjects gives the chart's objects by kind, and its Deployment.
func (w *world) chartObjects(values string) (map[string]string, *appsv1.Deployment) {
	output := w.renderChart(values)
	require.Zero(w, output.ExitCode, output.Stderr)
	var list unstructured.UnstructuredList
	require.NoError(w, list.UnmarshalJSON([]byte(output.Stdout)))
	objects := map[string]string{}
	for _, object := range list.Items {
		objects[object.GetKind()] = string(must(object.MarshalJSON()))
	}
	deployment := &appsv1.Deployment{}
	require.NoError(w, json.Unmarshal([]byte(objects["Deployment"]), deployment))
	return objects, deployment
}

func TestTheChartsValuesReachTheCluster(t *testing.T) {
	w := newIdleWorld(t)
	objects, deployment := w.chartObjects(productionValues)
	for _, kind := range []string{"ServiceAccount", "Deployment", "PodDisruptionBudget"} {
		w.plane.apply(objects[kind])
	}
	for path, want := range map[string]string{
		".metadata.labels.team": "platform", ".metadata.annotations.a": "b",
		".spec.containers[*].name": "flotilla own", ".spec.initContainers[*].image": "own:1 tools",
		".spec.containers[0].env[3].name": "TZ", ".spec.containers[0].envFrom[0].secretRef.name": "env",
		".spec.containers[0].volumeMounts[3].mountPath": "/config", ".spec.containers[0].imagePullPolicy": "Always",
		".spec.imagePullSecrets[0].name": "login", ".spec.tolerations[0].operator": "Exists", ".spec.nodeSelector.pool": "system",
		".spec.priorityClassName": "high", ".spec.affinity..topologyKey": "kubernetes.io/hostname",
		".spec.topologySpreadConstraints[0].topologyKey": "zone",
		".spec.securityContext.fsGroup":                  "999", ".spec.securityContext.runAsNonRoot": "true",
	} {
		assert.Equal(t, want, w.plane.field("deployments/flotilla", ".spec.template"+path), path)
	}
	assert.Equal(t, "deployer", w.plane.field("serviceaccounts/flotilla", `.metadata.annotations.example\.com/role`))
	assert.Equal(t, "1", w.plane.field("poddisruptionbudgets/flotilla", ".spec.maxUnavailable"))
	require.NoError(t, says(objects["ServiceMonitor"], []string{`"release":"prometheus"`, `"interval":"30s"`, `"port":"metrics"`}))
	var rule struct {
		Metadata struct{ Labels map[string]string }
		Spec     json.RawMessage
	}
	require.NoError(t, json.Unmarshal([]byte(objects["PrometheusRule"]), &rule))
	assert.Equal(t, "prometheus", rule.Metadata.Labels["release"])
	assert.YAMLEq(t, scope.ReadFile(t, scope.Root(t), "config", "monitoring", "alerts.yaml"), string(rule.Spec))

	pod := deployment.Spec.Template.Spec
	assert.Equal(t, new(false), pod.AutomountServiceAccountToken)
	token := corev1.VolumeMount{Name: "controller-token", MountPath: "/var/run/secrets/kubernetes.io/serviceaccount", ReadOnly: true}
	assert.Contains(t, pod.Containers[0].VolumeMounts, token)
	assert.NotContains(t, pod.InitContainers[0].VolumeMounts, token)
	for _, values := range []string{
		"{extraContainers: [{name: own, volumeMounts: [{name: controller-token}]}]}",
		"{extraVolumes: [{name: t, projected: {sources: [{serviceAccountToken: {path: t}}]}}], extraContainers: [{name: own, volumeMounts: [{name: t}]}]}",
	} {
		assert.Contains(t, w.renderChart(values).Stderr, "holds the controller's token")
	}
}
