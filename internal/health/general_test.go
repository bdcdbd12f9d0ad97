package health

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

var generalExamples = examples{
	// Summaries, and the reasons that tell a failure from a start.
	having("Ready=True"):                                                    "Healthy",
	having("ready=true"):                                                    "Healthy",
	having("Available=True", "Degraded=False"):                              "Healthy",
	having("Ready=False DependencyNotReady"):                                "Progressing",
	having("Ready=False SecretNotFound"):                                    "Progressing",
	having("Ready=Unknown ReconcileFailed"):                                 "Progressing",
	having("Ready=False InstallFailed"):                                     "Degraded",
	having("Ready=False Suspended"):                                         "Suspended",
	having("Ready=True", "Available=False"):                                 "Progressing",
	having("Ready=True", "BackupReady=False JobFailed"):                     "Healthy",
	status("conditions: [{type: Ready, status: 'False', severity: Error}]"): "Degraded",
	status("conditions: [{type: Ready, status: false}]"):                    "Progressing",

	// Tasks.
	having("Succeeded=Unknown Running"):                    "Progressing",
	having("Succeeded=False Cancelled"):                    "Degraded",
	having("Complete=True JobComplete"):                    "Healthy",
	having("Complete=True JobFailed"):                      "Degraded",
	"spec: {schedule: daily}, " + having("Complete=False"): "",

	// Alarms and steps.
	having("Available=True", "Degraded=True"):                              "Degraded",
	having("Ready=True", "Synced=False ReconcileError"):                    "Degraded",
	having("Ready=True", "Reconciling=True"):                               "Progressing",
	having("Available=True", "Progressing=True NewReplicaSetAvailable"):    "Healthy",
	having("Available=True", "Progressing=True ReplicaSetUpdated"):         "Progressing",
	having("Available=True", "Progressing=False ProgressDeadlineExceeded"): "Degraded",
	having("Ready=False", "HasErrors=True"):                                "Degraded",
	having("NotReady=True Creating"):                                       "Progressing",
	having("NotReady=True InvalidResourceException"):                       "Degraded",
	having("ReconciliationPaused=True"):                                    "Suspended",
	having("ACK.ResourceSynced=True"):                                      "Healthy",
	having("ACK.ResourceSynced=Unknown", "ACK.Recoverable=True"):           "Degraded",
	having("Error=True", "Ready=False", "Error=True", "Ready=True"):        "Healthy",
	having("Ready=True", "Error=True", "Ready=True", "Error=True"):         "Degraded",

	// Details.
	having("DashboardSynchronized=True"):                         "Healthy",
	having("DashboardSynchronized=False ApplyFailed"):            "Degraded",
	having("DatabaseReady=True", "CacheReady=False"):             "Progressing",
	having("DatabaseReady=True", "CacheReady=False NotRequired"): "Healthy",
	having("Deployed=True", "BackupEnabled=False"):               "Healthy",
	having("ScalingActive=True"):                                 "Healthy",
	having("InstallFailed=True"):                                 "Degraded",
	having("Scheduled=False SchedulingFailed"):                   "Degraded",
	having("DiskPressure=False NoErrors"):                        "",
	status("phase: Running", listed("MetricsReady=False")):       "Healthy",

	// States.
	status("phase: Running"):                                  "Healthy",
	status("phase: Pending"):                                  "Progressing",
	status("phase: Unknown"):                                  "Progressing",
	status("phase: Mauve"):                                    "",
	status("phase: Stopped", listed("Ready=False")):           "Suspended",
	status("state: error"):                                    "Degraded",
	status("status: RECONCILING"):                             "Progressing",
	status("PostgresClusterStatus: UpdateFailed"):             "Degraded",
	status("phase: Ready, health: red"):                       "Degraded",
	status("health: {status: Healthy}"):                       "Healthy",
	status("statuses: {gloo: {state: Rejected}}"):             "Degraded",
	status("compliant: NonCompliant"):                         "Degraded",
	status("ready: false"):                                    "Progressing",
	status("ready: true"):                                     "Healthy",
	status("error: no such bucket"):                           "Degraded",
	status("phase: Ready, error: an old one"):                 "Healthy",
	status("errors: [{code: 7}]"):                             "Degraded",
	status("ancestors: [{" + listed("Accepted=False") + "}]"): "Degraded",

	// Generations, pauses and counts.
	status("observedGeneration: '1', phase: Ready"):                              "Progressing",
	status("observedGeneration: 5d8f9c, phase: Ready"):                           "Healthy",
	status("observedGeneration: 0, phase: Ready"):                                "Healthy",
	status("observedGeneration: -1"):                                             "Progressing",
	status("conditions: [{type: Ready, status: 'True', observedGeneration: 1}]"): "Progressing",
	"spec: {suspend: true}, " + status("observedGeneration: 1"):                  "Suspended",
	"spec: {suspend: true, schedule: daily}, " + having("Ready=True"):            "Healthy",
	"spec: {replicas: 3}, " + status("phase: Running, readyReplicas: 2"):         "Progressing",
	"spec: {replicas: 3}, " + status("readyReplicas: 3"):                         "Healthy",
	status("ready: 1/3"): "Progressing",
}

func TestGeneralRule(t *testing.T) {
	for fields, want := range generalExamples {
		assert.EqualValues(t, want, healthOf(t, object(t, "example.com/v1 Widget", fields)).Status, fields)
	}
}

func TestARunningTaskIsUnfinished(t *testing.T) {
	for _, fields := range []string{status("state: Running"), having("Created=True", "Running=True")} {
		assert.EqualValues(t, "Progressing", healthOf(t, object(t, "example.com/v1 TrainingJob", fields)).Status, fields)
	}
}

func TestMeaningOf(t *testing.T) {
	for text, want := range map[string]meaning{
		"":                        neutral,
		"Überprüfung":             neutral,
		"NoErrors":                neutral,
		"NotPaused":               neutral,
		"TLSReady":                good,
		"ProvisioningSucceeded":   good,
		"NotReady":                busy,
		"IN_PROGRESS":             busy,
		"WaitingForJobToComplete": busy,
		"CrashLoopBackOff":        failed,
		"timed out":               failed,
		"PartiallyFailed":         failed,
	} {
		assert.Equal(t, want, meaningOf(text), text)
	}
}

func TestAnObjectWithNoStatus(t *testing.T) {
	const (
		subresource = "subresources: {status: {}}, "
		conditions  = "schema: {openAPIV3Schema: {properties: {status: {properties: {conditions: {}}}}}}"
		address     = "schema: {openAPIV3Schema: {properties: {status: {properties: {address: {}}}}}}"
		openStatus  = "schema: {openAPIV3Schema: {properties: {status: {x-kubernetes-preserve-unknown-fields: true}}}}"
		openObject  = "schema: {openAPIV3Schema: {x-kubernetes-preserve-unknown-fields: true}}"
		widget      = "example.com/v1 Widget"
	)
	for name, c := range map[string]struct{ kind, fields, version, want string }{
		"its CRD declares conditions":        {widget, "", subresource + conditions, "Progressing"},
		"its status holds only empty values": {widget, "status: {conditions: [], phase: ''}", subresource + conditions, "Progressing"},
		"it has reported something else":     {widget, "status: {address: a}", subresource + conditions, ""},
		"its CRD has an open status":         {widget, "", subresource + openStatus, "Progressing"},
		"its CRD has no subresource":         {widget, "", conditions, ""},
		"its status cannot tell health":      {widget, "", subresource + address, ""},
		"its CRD says nothing of status":     {widget, "", subresource + openObject, ""},
		"it is of another version":           {"example.com/v2 Widget", "", subresource + conditions, ""},
		"nothing is known":                   {widget, "", "", ""},
		"its group is known to report":       {"kustomize.toolkit.fluxcd.io/v1 Kustomization", "", "", "Progressing"},
		"its CRD overrules its group":        {"velero.io/v1 Widget", "", subresource + address, ""},
		"it is a template":                   {"argoproj.io/v1alpha1 AnalysisTemplate", "", "", ""},
		"its kind is known to be silent":     {"networking.istio.io/v1 VirtualService", "", subresource + conditions, ""},
		"it is Flux's OCI repository":        {"source.toolkit.fluxcd.io/v1 HelmRepository", "spec: {type: oci}", "", ""},
		"it is a managed resource":           {"s3.aws.upbound.io/v1 Bucket", "", subresource + conditions, "Progressing"},
		"it is a provider's configuration":   {"aws.upbound.io/v1 ProviderConfig", "", subresource + conditions, "Healthy"},
	} {
		var crd *unstructured.Unstructured
		if c.version != "" {
			crd = object(t, "apiextensions.k8s.io/v1 CustomResourceDefinition", "spec: {versions: [{name: v1, "+c.version+"}]}")
		}
		assessment, err := NewChecker(nil, nil).Check(t.Context(), object(t, c.kind, c.fields), crd)
		require.NoError(t, err)
		assert.EqualValues(t, c.want, assessment.Health.Status, name)
	}
}
