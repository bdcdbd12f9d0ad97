package actions_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/flotilla-cd/flotilla/internal/actions"
)

var now = time.Date(2026, 3, 4, 6, 7, 0, 0, time.FixedZone("east", 3600))

const (
	deployment = "apiVersion: apps/v1, kind: Deployment"
	job        = "apiVersion: batch/v1, kind: Job"
	rollout    = "apiVersion: argoproj.io/v1alpha1, kind: Rollout"
	canary     = rollout + ", spec: {strategy: {canary: {steps: [{}, {}]}}}"
)

func parse(t *testing.T, fields string) *unstructured.Unstructured {
	encoded, err := yaml.YAMLToJSON([]byte("{" + fields + "}"))
	require.NoError(t, err)
	object := &unstructured.Unstructured{}
	require.NoError(t, object.UnmarshalJSON(encoded))
	return object
}

func TestWhatIsOffered(t *testing.T) {
	for _, c := range []struct{ object, want string }{
		{deployment, "restart scale pause"},
		{deployment + ", spec: {paused: true}", "restart scale resume"},
		{"apiVersion: apps/v1, kind: DaemonSet", "restart"},
		{"apiVersion: example.com/v1, kind: Deployment", ""},
		{"apiVersion: batch/v1, kind: CronJob, spec: {suspend: true}", "create-job resume"},
		{job + ", status: {conditions: [{type: Failed, status: 'False'}]}", "suspend terminate"},
		{job + ", status: {conditions: [{type: SuccessCriteriaMet, status: 'True'}]}", ""},
		{canary + ", status: {currentPodHash: a, stableRS: a, currentStepIndex: 2}", "restart"},
		{canary + ", status: {currentPodHash: b, stableRS: a, currentStepIndex: 1}", "restart pause abort promote-full skip-current-step"},
		{rollout + ", status: {currentPodHash: b, stableRS: a, abort: true}", "restart retry promote-full"},
		{rollout + ", status: {currentPodHash: b, stableRS: a, pauseConditions: [{}]}", "restart resume abort promote-full"},
	} {
		var offered []string
		for _, action := range actions.For(parse(t, c.object)) {
			if !action.Disabled {
				offered = append(offered, action.Name)
			}
		}
		assert.Equal(t, c.want, strings.Join(offered, " "), c.object)
	}
}

func TestWrites(t *testing.T) {
	const underWay = ", status: {currentPodHash: b, stableRS: a, currentStepIndex: 0, pauseConditions: [{}]}"
	for _, c := range []struct{ object, action, spec, status string }{
		{deployment, "restart", `{"template":{"metadata":{"annotations":{"kubectl.kubernetes.io/restartedAt":"2026-03-04T05:07:00Z"}}}}`, "null"},
		{deployment + ", spec: {paused: true}", "resume", `{"paused":null}`, "null"},
		{rollout, "restart", `{"restartAt":"2026-03-04T05:07:00Z"}`, "null"},
		{rollout + ", spec: {paused: true}", "resume", `{"paused":false}`, `{"pauseConditions":null}`},
		{canary + underWay, "skip-current-step", "null", `{"currentStepIndex":1,"pauseConditions":null}`},
		{canary + underWay, "abort", "null", `{"abort":true}`},
		{canary + underWay, "promote-full", "null", `{"promoteFull":true}`},
	} {
		writes, err := actions.Plan(parse(t, c.object), c.action, nil, now)
		require.NoError(t, err)
		spec, _ := json.Marshal(writes.Spec)
		status, _ := json.Marshal(writes.Status)
		assert.JSONEq(t, c.spec, string(spec), c.action)
		assert.JSONEq(t, c.status, string(status), c.action)
	}
}

func TestRefusals(t *testing.T) {
	for want, c := range map[string]struct {
		action     string
		parameters map[string]string
	}{
		`replicas is "-1"`:                   {"scale", map[string]string{"replicas": "-1"}},
		`replicas is ""`:                     {"scale", nil},
		`no parameter "count"`:               {"scale", map[string]string{"count": "1"}},
		"in its present state":               {"resume", nil},
		"only restart, scale, pause, resume": {"reboot", nil},
	} {
		_, err := actions.Plan(parse(t, deployment), c.action, c.parameters, now)
		assert.ErrorContains(t, err, want)
	}
}

func TestJobOfACronJobWithALongName(t *testing.T) {
	name := strings.Repeat("a", 60)
	cronJob := parse(t, "apiVersion: batch/v1, kind: CronJob, metadata: {name: "+name+", namespace: shop, uid: u}, "+
		"spec: {jobTemplate: {metadata: {labels: {team: shop}}, spec: {parallelism: 2}}}")
	writes, err := actions.Plan(cronJob, "create-job", nil, now)
	require.NoError(t, err)
	assert.Equal(t, name[:52]+"-2603040507", writes.Create.GetName())
	assert.Equal(t, map[string]string{"team": "shop"}, writes.Create.GetLabels())
	assert.Equal(t, "manual", writes.Create.GetAnnotations()["cronjob.kubernetes.io/instantiate"])
	assert.Equal(t, name, writes.Create.GetOwnerReferences()[0].Name)
}
