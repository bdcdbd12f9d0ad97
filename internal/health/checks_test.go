package health

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

// examples gives the expected health for the fields of an object.
type examples map[string]string

// listed spells a field of conditions. Each is given as "Type=Status", or as "Type=Status Reason".
func listed(conditions ...string) string {
	var entries []string
	for _, condition := range conditions {
		pair, reason, _ := strings.Cut(condition, " ")
		conditionType, status, _ := strings.Cut(pair, "=")
		entries = append(entries, fmt.Sprintf("{type: %q, status: %q, reason: %q}", conditionType, status, reason))
	}
	return "conditions: [" + strings.Join(entries, ", ") + "]"
}

func status(fields ...string) string { return "status: {" + strings.Join(fields, ", ") + "}" }

// having is a status with only these conditions.
func having(conditions ...string) string { return status(listed(conditions...)) }

var readyDecides = examples{
	having("Ready=True"):    "Healthy",
	having("Ready=False"):   "Degraded",
	having("Ready=Unknown"): "Progressing",
	having("Other=True"):    "Progressing",
	status("observedGeneration: 1", listed("Ready=True")):                         "Progressing",
	status("conditions: [{type: Ready, status: 'False', observedGeneration: 1}]"): "Progressing",
}

const (
	rolledOut     = "currentPodHash: b, replicas: 2, updatedReplicas: 2, availableReplicas: 2"
	canary        = "spec: {replicas: 2, strategy: {canary: {}}}, "
	blueGreen     = "spec: {replicas: 2, strategy: {blueGreen: {}}}, "
	fromWorkload  = "metadata: {annotations: {rollout.argoproj.io/workload-generation: '3'}}, spec: {workloadRef: {name: web}}, "
	threeNodes    = "spec: {nodeSets: [{count: 1}, {count: 2}]}, "
	healthyPhase  = "phase: Cluster in healthy state"
	catalogsAreUp = "CatalogSourcesUnhealthy=False"
)

var builtInExamples = map[string]examples{
	"argoproj.io/v1alpha1 Rollout": {
		status("phase: Healthy, observedGeneration: '2'"):                        "Healthy",
		status("phase: Degraded, observedGeneration: '2'"):                       "Degraded",
		status("phase: Degraded, observedGeneration: '1'"):                       "Progressing",
		status("phase: Paused"):                                                  "Suspended",
		status("phase: Progressing"):                                             "Progressing",
		fromWorkload + status("phase: Healthy, workloadObservedGeneration: '2'"): "Progressing",
		fromWorkload + status("phase: Healthy, workloadObservedGeneration: '3'"): "Healthy",

		canary + status(rolledOut, "stableRS: b, observedGeneration: 7d9f6c"):                       "Healthy",
		canary + status(rolledOut, "canary: {stableRS: b}, observedGeneration: '578933'"):           "Healthy",
		canary + status(rolledOut, "stableRS: a"):                                                   "Progressing",
		canary + status(rolledOut, "abort: true"):                                                   "Degraded",
		canary + status(rolledOut, "pauseConditions: [{reason: CanaryPauseStep}]"):                  "Suspended",
		canary + status("currentPodHash: b, stableRS: b, updatedReplicas: 1"):                       "Progressing",
		canary + status("currentPodHash: b, stableRS: b, updatedReplicas: 2"):                       "Progressing",
		canary + status(strings.Replace(rolledOut, "replicas: 2", "replicas: 3", 1), "stableRS: b"): "Progressing",
		"spec: {paused: true}, " + status(rolledOut):                                                "Suspended",
		having("InvalidSpec=True"):                                                                  "Degraded",
		having("Progressing=False RolloutAborted"):                                                  "Degraded",
		having("Progressing=False ProgressDeadlineExceeded"):                                        "Degraded",
		blueGreen + status(rolledOut, "blueGreen: {activeSelector: b}"):                             "Healthy",
		blueGreen + status(rolledOut, "blueGreen: {activeSelector: a}"):                             "Progressing",
		blueGreen + status(rolledOut, "blueGreen: {activeSelector: b}, stableRS: a"):                "Progressing",
	},
	"argoproj.io/v1alpha1 AnalysisRun": {
		status("phase: Successful"):   "Healthy",
		status("phase: Running"):      "Progressing",
		status("phase: Failed"):       "Degraded",
		status("phase: Error"):        "Degraded",
		status("phase: Inconclusive"): "Unknown",
	},
	"flagger.app/v1beta1 Canary": {
		status("phase: Initialized"):      "Healthy",
		status("phase: WaitingPromotion"): "Progressing",
		status("phase: Failed"):           "Degraded",
	},
	"apps.kruise.io/v1alpha1 CloneSet": {
		"spec: {replicas: 4}, " + status("observedGeneration: 2, updatedReplicas: 2, availableReplicas: 4"): "Progressing",
		"spec: {replicas: 4, updateStrategy: {partition: 50%}}, " +
			status("observedGeneration: 2, updatedReplicas: 2, availableReplicas: 4"): "Healthy",
		"spec: {updateStrategy: {paused: true}}": "Suspended",
		having("FailedScale=True"):               "Degraded",
	},
	"apps.kruise.io/v1alpha1 DaemonSet": {
		status("observedGeneration: 2, desiredNumberScheduled: 2, updatedNumberScheduled: 2, numberAvailable: 1"): "Progressing",
		status("observedGeneration: 2, desiredNumberScheduled: 2, updatedNumberScheduled: 2, numberAvailable: 2"): "Healthy",
	},
	"serving.knative.dev/v1 Service": {
		having("Ready=True", "ConfigurationsReady=True", "RoutesReady=True"):                  "Healthy",
		having("Ready=True", "ConfigurationsReady=True", "RoutesReady=True", "Other=Unknown"): "Progressing",
		having("Ready=True"):                         "Progressing",
		having("Ready=Unknown", "RoutesReady=False"): "Degraded",
	},
	"keda.sh/v1alpha1 ScaledObject": {
		having("Ready=True", "Active=False", "Fallback=False"): "Healthy",
		having("Ready=True", "Fallback=True"):                  "Degraded",
		having("Ready=False", "Paused=True"):                   "Degraded",
		having("Ready=True", "Paused=True"):                    "Suspended",
	},
	"operators.coreos.com/v1alpha1 Subscription": {
		status("state: AtLatestKnown", listed(catalogsAreUp)):                                                 "Healthy",
		status("state: AtLatestKnown"):                                                                        "Progressing",
		status("state: UpgradePending", listed(catalogsAreUp)):                                                "Progressing",
		status("state: UpgradeFailed", listed(catalogsAreUp)):                                                 "Degraded",
		having("ResolutionFailed=True"):                                                                       "Degraded",
		having("InstallPlanMissing=True"):                                                                     "Degraded",
		status("state: AtLatestKnown", listed("InstallPlanMissing=True ReferencedInstallPlanNotFound")):       "Healthy",
		status("state: UpgradePending", listed("InstallPlanPending=True RequiresApproval")):                   "Progressing",
		status("state: UpgradePending, installedCSV: v1", listed("InstallPlanPending=True RequiresApproval")): "Healthy",
		status("state: UpgradePending, installedCSV: v1", listed("InstallPlanPending=True Installing")):       "Progressing",
	},

	"cert-manager.io/v1 Certificate": {
		having("Ready=True"):                  "Healthy",
		having("Ready=False"):                 "Degraded",
		having("Ready=False", "Issuing=True"): "Progressing",
		having("Ready=True", "Issuing=True"):  "Progressing",
	},
	"cert-manager.io/v1 Issuer":                 readyDecides,
	"cert-manager.io/v1 ClusterIssuer":          readyDecides,
	"external-secrets.io/v1 ExternalSecret":     readyDecides,
	"external-secrets.io/v1 SecretStore":        readyDecides,
	"external-secrets.io/v1 ClusterSecretStore": readyDecides,
	"karpenter.sh/v1 NodePool":                  readyDecides,
	"bitnami.com/v1alpha1 SealedSecret":         {having("Synced=True"): "Healthy", having("Synced=False"): "Degraded"},
	"kyverno.io/v1 Policy": {
		status("conditions: [{type: Ready, status: 'True', reason: Succeeded, message: Ready}]"): "Healthy",
		having("Ready=False Failed"): "Progressing",
	},

	"gateway.networking.k8s.io/v1 Gateway": {
		having("Accepted=True", "Programmed=True"):                                         "Healthy",
		having("Accepted=True", "Programmed=False"):                                        "Progressing",
		having("Accepted=False"):                                                           "Degraded",
		status(listed("Accepted=True"), "listeners: [{"+listed("ResolvedRefs=False")+"}]"): "Degraded",
		status(listed("Accepted=True"), "listeners: [{"+listed("Programmed=False")+"}]"):   "Progressing",
	},
	"gateway.networking.k8s.io/v1 HTTPRoute": {
		status("parents: [{" + listed("Accepted=True") + "}]"):                                         "Healthy",
		status("parents: [{" + listed("Accepted=True") + "}, {" + listed("ResolvedRefs=False") + "}]"): "Degraded",
		status("parents: [{conditions: [{type: Accepted, status: 'True', observedGeneration: 1}]}]"):   "Progressing",
		status("parents: [{conditions: [{type: Accepted, status: 'False', observedGeneration: 1}]}, {" +
			listed("Accepted=True") + "}]"): "Healthy",
	},
	"route.openshift.io/v1 Route": {
		status("ingress: [{" + listed("Admitted=True") + "}]"):                                     "Healthy",
		status("ingress: [{" + listed("Admitted=True") + "}, {}]"):                                 "Progressing",
		status("ingress: [{" + listed("Admitted=True") + "}, {" + listed("Admitted=False") + "}]"): "Degraded",
	},

	"postgresql.cnpg.io/v1 Cluster": {
		status(healthyPhase):                                                                       "Healthy",
		status("phase: Setting up primary"):                                                        "Progressing",
		status("phase: Failing over"):                                                              "Degraded",
		status("phase: Something new"):                                                             "Unknown",
		status("phase: Unable to create required cluster objects"):                                 "Suspended",
		status(healthyPhase, listed("cnpg.io/hibernation=True")):                                   "Suspended",
		status(healthyPhase, listed("cnpg.io/hibernation=False")):                                  "Degraded",
		"metadata: {annotations: {cnpg.io/reconciliationLoop: disabled}}, " + status(healthyPhase): "Suspended",
	},
	"postgres-operator.crunchydata.com/v1beta1 PostgresCluster": {
		"spec: {instances: [{replicas: 2}]}, " + status("instances: [{readyReplicas: 2, updatedReplicas: 2}]"): "Healthy",
		"spec: {instances: [{replicas: 2}]}, " + status("instances: [{readyReplicas: 1, updatedReplicas: 2}]"): "Progressing",
	},
	"pxc.percona.com/v1 PerconaXtraDBCluster": {
		status("state: ready", listed("error=True", "ready=True")): "Healthy",
		status("state: error"): "Degraded",
	},
	"kafka.strimzi.io/v1beta2 Kafka": {
		having("Warning=True", "Ready=True"):     "Healthy",
		having("NotReady=True Creating"):         "Progressing",
		having("NotReady=True TimeoutException"): "Degraded",
	},
	"kafka.strimzi.io/v1beta2 KafkaTopic": {having("Ready=True"): "Healthy", having("NotReady=True"): "Degraded"},
	"elasticsearch.k8s.elastic.co/v1 Elasticsearch": {
		threeNodes + status("availableNodes: 3, phase: Ready, health: green"):         "Healthy",
		threeNodes + status("availableNodes: 3, phase: Ready, health: yellow"):        "Progressing",
		threeNodes + status("availableNodes: 3, phase: Ready, health: red"):           "Degraded",
		threeNodes + status("availableNodes: 2, phase: Ready, health: red"):           "Progressing",
		threeNodes + status("availableNodes: 4, phase: MigratingData, health: green"): "Progressing",
		threeNodes + status("availableNodes: 3, phase: Invalid"):                      "Degraded",
		threeNodes + status("availableNodes: 3, phase: Ready, health: unknown"):       "Unknown",
	},
	"kibana.k8s.elastic.co/v1 Kibana": {status("health: green"): "Healthy", status("health: red"): "Progressing"},
	"rabbitmq.com/v1beta1 RabbitmqCluster": {
		having("ClusterAvailable=True", "AllReplicasReady=True"):          "Healthy",
		having("ClusterAvailable=True", "AllReplicasReady=False"):         "Progressing",
		status("observedGeneration: 1", listed("ReconcileSuccess=False")): "Degraded",
	},
	"flink.apache.org/v1beta1 FlinkDeployment": {
		status("jobManagerDeploymentStatus: READY"):                               "Healthy",
		status("jobManagerDeploymentStatus: READY, jobStatus: {state: CREATED}"):  "Progressing",
		status("jobStatus: {state: RUNNING}, error: an old one"):                  "Healthy",
		status("jobStatus: {state: RECONCILING}, error: no such jar"):             "Degraded",
		status("jobStatus: {state: RUNNING}, lifecycleState: ROLLED_BACK"):        "Degraded",
		"spec: {job: {state: suspended}}, " + status("lifecycleState: SUSPENDED"): "Suspended",
	},
	"sparkoperator.k8s.io/v1beta2 SparkApplication": {
		status("applicationState: {state: COMPLETED}"):                                                                   "Healthy",
		status("applicationState: {state: SUBMISSION_FAILED}"):                                                           "Degraded",
		"spec: {executor: {instances: 1}}, " + status("applicationState: {state: RUNNING}, executorState: {a: PENDING}"): "Progressing",
		"spec: {executor: {instances: 1}}, " + status("applicationState: {state: RUNNING}, executorState: {a: RUNNING}"): "Healthy",
	},

	"monitoring.coreos.com/v1 Prometheus": {
		having("Available=True"):                      "Healthy",
		having("Available=Degraded SomePodsNotReady"): "Progressing",
		having("Available=False NoPodReady"):          "Degraded",
	},
	"opentelemetry.io/v1beta1 OpenTelemetryCollector": {
		status("scale: {statusReplicas: 2/2}"):                               "Healthy",
		status("scale: {statusReplicas: 1/2}"):                               "Progressing",
		status("scale: {statusReplicas: 0/2}"):                               "Degraded",
		status("scale: {statusReplicas: 0/0}"):                               "Degraded",
		"spec: {mode: daemonset}, " + status("scale: {statusReplicas: 0/0}"): "Healthy",
		"spec: {mode: sidecar}, " + status("version: 0.99.0"):                "Healthy",
	},
	"kiali.io/v1alpha1 Kiali": {
		having("Failure=False", "Running=True Successful"): "Healthy",
		having("Running=True Running"):                     "Progressing",
		having("Running=False", "Failure=True"):            "Degraded",
	},

	"s3.aws.upbound.io/v1beta1 Bucket": {
		"":                                  "Healthy",
		having("Ready=True", "Synced=True"): "Healthy",
		having("Ready=False Creating", "Synced=True"):    "Progressing",
		having("Ready=True", "Synced=False"):             "Degraded",
		having("Ready=True", "LastAsyncOperation=False"): "Degraded",
		having("Healthy=True"):                           "Progressing",
	},
	"pkg.crossplane.io/v1 Provider": {
		having("Installed=True", "Healthy=True"):  "Healthy",
		having("Installed=True", "Healthy=False"): "Progressing",
	},
	"aws.upbound.io/v1beta1 ProviderConfig": {status("users: 3"): "Healthy"},
	"cluster.x-k8s.io/v1beta1 Cluster": {
		status("phase: Provisioned", listed("Ready=True")):  "Healthy",
		status("phase: Provisioned", listed("Ready=False")): "Degraded",
		status("phase: Provisioning"):                       "Progressing",
		status("phase: Failed"):                             "Degraded",
		"spec: {paused: true}, " + status("phase: Failed"):  "Suspended",
	},
	"cluster.x-k8s.io/v1beta2 Cluster": {
		status("phase: Provisioned", listed("Available=True")):  "Healthy",
		status("phase: Provisioned", listed("Available=False")): "Progressing",
	},
	"snapshot.storage.k8s.io/v1 VolumeSnapshot": {
		status("readyToUse: true"):                             "Healthy",
		status("readyToUse: false"):                            "Progressing",
		status("readyToUse: false, error: {message: no room}"): "Degraded",
	},
	"cdi.kubevirt.io/v1beta1 DataVolume": {
		status("phase: WaitForFirstConsumer", listed("Ready=False")): "Healthy",
		status("phase: ImportInProgress"):                            "Progressing",
	},
	"ceph.rook.io/v1 CephCluster": {
		status("phase: Ready, ceph: {health: HEALTH_OK}"):       "Healthy",
		status("phase: Ready, ceph: {health: HEALTH_WARN}"):     "Progressing",
		status("phase: Ready, ceph: {health: HEALTH_ERR}"):      "Degraded",
		status("phase: Progressing, ceph: {health: HEALTH_OK}"): "Progressing",
	},
	"longhorn.io/v1beta2 Volume": {
		status("state: detached, robustness: unknown"): "Healthy",
		status("state: detached, robustness: faulted"): "Degraded",
	},
	"minio.min.io/v2 Tenant": {
		status("currentState: Initialized, healthStatus: green"):      "Healthy",
		status("currentState: Waiting for Tenant to be healthy"):      "Progressing",
		status("currentState: Different versions across MinIO Pools"): "Degraded",
	},
}

func TestBuiltInChecks(t *testing.T) {
	for kind, cases := range builtInExamples {
		for fields, want := range cases {
			got := healthOf(t, object(t, kind, fields))
			assert.EqualValues(t, want, got.Status, "%s with %s", kind, fields)
			assert.Equal(t, want == "Healthy", got.Message == "", "only Healthy has no message: %s with %s", kind, fields)
		}
	}
}

func TestAKindWithACheckWaitsForItsStatus(t *testing.T) {
	for name := range checks {
		kind := strings.Replace(name, "/", "/v1 ", 1)
		for _, fields := range []string{"", "status: {}", "status: {conditions: []}"} {
			assert.Equal(t, v1alpha1.HealthProgressing, healthOf(t, object(t, kind, fields)).Status, "%s with %s", kind, fields)
		}
	}
}

func TestAMalformedStatusIsNeverHealthy(t *testing.T) {
	kinds := append(slices.Collect(maps.Keys(builtInExamples)), "example.com/v1 Widget")
	for _, kind := range kinds {
		for _, fields := range []string{
			"status: Ready",
			"status: [Ready]",
			status("conditions: {Ready: 'True'}, phase: Healthy"),
			status("conditions: [Ready, null], phase: Healthy"),
			status("conditions: [{type: Ready, status: true}]"),
			status("phase: 1", listed("Ready=True")),
			status("observedGeneration: [2]", listed("Ready=True")),
		} {
			assert.NotEqual(t, v1alpha1.HealthHealthy, healthOf(t, object(t, kind, fields)).Status, "%s with %s", kind, fields)
		}
	}
}

// TestNoValueMakesACheckPanic puts a value of each type in the place of each field of each example.
func TestNoValueMakesACheckPanic(t *testing.T) {
	all := maps.Clone(builtInExamples)
	all["example.com/v1 Widget"] = generalExamples
	checker := NewChecker(nil, nil)

	for kind, cases := range all {
		for fields := range cases {
			o := object(t, kind, fields)
			corruptEachField(o.Object, func() {
				assert.NotPanics(t, func() { checker.Assess(o) }, "%v", o.Object)
			})
		}
	}
}

func corruptEachField(value any, try func()) {
	items, _ := value.([]any)
	for _, item := range items {
		corruptEachField(item, try)
	}

	parent, _ := value.(map[string]any)
	for name, original := range maps.Clone(parent) {
		for _, wrong := range []any{nil, "é/", int64(-1), 1.5, true, []any{nil}, map[string]any{}} {
			parent[name] = wrong
			try()
		}
		parent[name] = original
		corruptEachField(original, try)
	}
}

func TestTheManualListsEveryCheck(t *testing.T) {
	manual, err := os.ReadFile("../../docs/health.md")
	require.NoError(t, err)
	for name := range checks {
		_, kind, _ := strings.Cut(name, "/")
		assert.Contains(t, string(manual), kind, name)
	}
}

func BenchmarkAssess(b *testing.B) {
	checker := NewChecker(nil, nil)
	widget := &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "example.com/v1",
		"kind":       "Widget",
		"status": map[string]any{"phase": "Running", "conditions": []any{
			map[string]any{"type": "Ready", "status": "True", "reason": "ReconciliationSucceeded"},
			map[string]any{"type": "Degraded", "status": "False", "reason": "AsExpected"},
			map[string]any{"type": "DatabaseReady", "status": "True"},
		}},
	}}
	for b.Loop() {
		checker.Assess(widget)
	}
}
