package health

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/flotilla-cd/flotilla/internal/settings"
)

func TestMain(m *testing.M) {
	RunWorkerIfAsked()
	os.Exit(m.Run())
}

// object makes one of generation 2 from a kind, such as "apps/v1 Deployment", and its other fields.
func object(t *testing.T, kind, fields string) *unstructured.Unstructured {
	o := &unstructured.Unstructured{}
	require.NoError(t, yaml.Unmarshal([]byte("{"+fields+"}"), &o.Object))
	version, name, _ := strings.Cut(kind, " ")
	o.SetAPIVersion(version)
	o.SetKind(name)
	o.SetGeneration(2)
	return o
}

// healthOf is an object's health with no script and no CRD.
func healthOf(t *testing.T, o *unstructured.Unstructured) Status {
	assessment, err := NewChecker(nil, nil).Check(t.Context(), o, nil)
	require.NoError(t, err)
	return assessment.Health
}

func TestWhichRuleDecides(t *testing.T) {
	script := settings.HealthScript{Source: `return {status = "Suspended"}`}
	checker := NewChecker(
		map[string]settings.HealthScript{"argoproj.io/Rollout": script},
		map[string]settings.HealthScript{"argoproj.io/*": script},
	)
	for _, c := range []struct {
		kind, fields string
		rule         Rule
		want         string
	}{
		{"argoproj.io/v1alpha1 Rollout", "metadata: {deletionTimestamp: '2026-01-01T00:00:00Z'}", RuleDeletion, "Progressing"},
		{"argoproj.io/v1alpha1 Rollout", "status: {phase: Degraded}", RuleConfiguredScript, "Suspended"},
		{"argoproj.io/v1alpha1 Sensor", "", RuleFolderScript, "Suspended"},
		{"cert-manager.io/v1 Issuer", "", RuleBuiltIn, "Progressing"},
		{"v1 Service", "", RuleBuiltIn, "Healthy"},
		{"example.com/v1 Widget", "status: {phase: Failed}", RuleGeneral, "Degraded"},
		{"example.com/v1 Widget", "status: {colour: blue}", RuleNone, ""},
		{"v1 ConfigMap", "", RuleNone, ""},
	} {
		assessment, err := checker.Check(t.Context(), object(t, c.kind, c.fields), nil)
		require.NoError(t, err)
		assert.Equal(t, c.rule, assessment.Rule, "%s with %s", c.kind, c.fields)
		assert.EqualValues(t, c.want, assessment.Health.Status, "%s with %s", c.kind, c.fields)
	}
}

func TestBuiltInRules(t *testing.T) {
	const current = "observedGeneration: 2"
	conditions := func(list string) string { return "status: {conditions: [" + list + "]}" }
	observed := func(spec, status string) string {
		return "spec: {" + spec + "}, status: {" + current + ", " + status + "}"
	}
	partition := func(n string) string {
		return "updateStrategy: {type: RollingUpdate, rollingUpdate: {partition: " + n + "}}"
	}
	restarting := func(status string) string { return "spec: {restartPolicy: Always}, status: {" + status + "}" }

	for kind, cases := range map[string]map[string]string{
		"apps/v1 Deployment": {
			"spec: {paused: true}":            "Suspended",
			"status: {observedGeneration: 1}": "Progressing",
			"status: {" + current + ", conditions: [{type: Progressing, reason: ProgressDeadlineExceeded}]}":        "Degraded",
			"spec: {replicas: 1}, status: {" + current + ", replicas: 2, updatedReplicas: 1, availableReplicas: 1}": "Progressing",
			"spec: {replicas: 1}, status: {" + current + ", replicas: 1, updatedReplicas: 1}":                       "Progressing",
			"spec: {replicas: 1}, status: {" + current + ", replicas: 1, updatedReplicas: 1, availableReplicas: 1}": "Healthy",
		},
		"apps/v1 StatefulSet": {
			observed("replicas: 2", "readyReplicas: 1"):                                                      "Progressing",
			observed("replicas: 1", "readyReplicas: 1, currentRevision: a, updateRevision: b"):               "Progressing",
			observed("replicas: 1, updateStrategy: {type: OnDelete}", "readyReplicas: 1, updateRevision: b"): "Healthy",
			observed("replicas: 3, "+partition("1"), "readyReplicas: 3, updatedReplicas: 1"):                 "Progressing",
			observed("replicas: 3, "+partition("2"), "readyReplicas: 3, updatedReplicas: 1"):                 "Healthy",
		},
		"apps/v1 DaemonSet": {
			"status: {" + current + ", desiredNumberScheduled: 2, updatedNumberScheduled: 2, numberAvailable: 1}": "Progressing",
			"status: {" + current + ", desiredNumberScheduled: 2, updatedNumberScheduled: 2, numberAvailable: 2}": "Healthy",
		},
		"apps/v1 ReplicaSet": {"status: {" + current + ", conditions: [{type: ReplicaFailure, status: 'True'}]}": "Degraded"},
		"batch/v1 Job": {
			"": "Progressing",
			conditions("{type: Failed, status: 'True'}"):     "Degraded",
			conditions("{type: Complete, status: 'True'}"):   "Healthy",
			conditions("{type: Suspended, status: 'True'}"):  "Suspended",
			conditions("{type: Suspended, status: 'False'}"): "Healthy",
		},
		"batch/v1 CronJob": {
			"status: {lastScheduleTime: '2026-01-02T00:00:00Z', lastSuccessfulTime: '2026-01-01T00:00:00Z'}":               "Degraded",
			"status: {lastScheduleTime: '2026-01-02T00:00:00Z', lastSuccessfulTime: '2026-01-01T00:00:00Z', active: [{}]}": "Healthy",
		},
		"v1 Pod": {
			restarting("phase: Pending, containerStatuses: [{state: {waiting: {reason: ImagePullBackOff}}}]"): "Degraded",
			restarting("phase: Running, conditions: [{type: Ready, status: 'True'}]"):                         "Healthy",
			"spec: {restartPolicy: Never}, status: {phase: Running}":                                          "Progressing",
			"status: {phase: Failed}":    "Degraded",
			"status: {phase: Succeeded}": "Healthy",
		},
		"v1 Service":                   {"": "Healthy", "spec: {type: LoadBalancer}": "Progressing"},
		"networking.k8s.io/v1 Ingress": {"": "Progressing", "status: {loadBalancer: {ingress: [{}]}}": "Healthy"},
		"v1 PersistentVolumeClaim": {
			"status: {phase: Bound}":   "Healthy",
			"status: {phase: Pending}": "Progressing",
			"status: {phase: Lost}":    "Degraded",
		},
		"autoscaling/v2 HorizontalPodAutoscaler": {
			"": "Progressing",
			conditions("{type: AbleToScale, status: 'True'}"):         "Healthy",
			conditions("{type: AbleToScale, reason: FailedGetScale}"): "Degraded",
		},
		"policy/v1 PodDisruptionBudget": {
			"": "Progressing",
			conditions("{status: 'False', reason: InsufficientPods}"): "Healthy",
			conditions("{status: 'False', reason: SyncFailed}"):       "Degraded",
		},
		"apiregistration.k8s.io/v1 APIService": {"": "Progressing", conditions("{type: Available, status: 'True'}"): "Healthy"},
		"argoproj.io/v1alpha1 Workflow":        {"": "Progressing", "status: {phase: Error}": "Degraded"},
		"v1 ConfigMap":                         {"": "", "metadata: {deletionTimestamp: '2026-01-01T00:00:00Z'}": "Progressing"},
		"example.com/v1 Widget": {
			"": "",
			"status: {observedGeneration: 1, conditions: [{type: Ready, status: 'True'}]}": "Progressing",
			conditions("{type: Ready, status: Unknown}"):                                   "Progressing",
			conditions("{type: Stalled, status: 'True'}"):                                  "Degraded",
			conditions("{type: Other}"):                                                    "",
		},
	} {
		for fields, want := range cases {
			assert.EqualValues(t, want, healthOf(t, object(t, kind, fields)).Status, "%s with %s", kind, fields)
		}
	}
}

func TestLuaIsSandboxed(t *testing.T) {
	for script, mistake := range map[string]string{
		`return {status = obj.status.state}`:        "",
		`while true do end`:                         "limit",
		`return {message = string.rep("x", 1e10)}`:  "limit",
		`return {message = io.open("health.go")}`:   "correct the health script",
		`return {message = os.getenv("HOME")}`:      "correct the health script",
		`os.exit(1)`:                                "correct the health script",
		`return dofile("health.go")`:                "correct the health script",
		`return "Healthy"`:                          "table",
		`local function f() return 1 + f() end f()`: "correct the health script",
		`while true do pcall(function() end) end`:   "limit",
	} {
		t.Run(script, func(t *testing.T) {
			checker := NewChecker(map[string]settings.HealthScript{"example.com/*": {Source: script, UseOpenLibs: true}}, nil)
			assessment, err := checker.Check(t.Context(), object(t, "example.com/v1 Widget", "status: {state: Suspended}"), nil)
			status := assessment.Health
			if mistake == "" {
				require.NoError(t, err)
				assert.EqualValues(t, "Suspended", status.Status)
			} else {
				require.ErrorContains(t, err, mistake)
				assert.EqualValues(t, "Unknown", status.Status)
			}
		})
	}
}
