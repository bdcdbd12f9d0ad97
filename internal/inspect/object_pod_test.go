package inspect

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

func TestDescribePodFindsTheContainerThatFails(t *testing.T) {
	const (
		spec     = "spec: {initContainers: [{name: mesh, restartPolicy: Always}, {name: migrate}], containers: [{name: main}, {name: proxy}]}"
		crashes  = "restartCount: 2, state: {waiting: {reason: CrashLoopBackOff}}"
		waits    = "state: {waiting: {reason: PodInitializing}}"
		runs     = "ready: true, state: {running: {}}"
		exits    = "state: {terminated: {exitCode: 1, reason: Error}}"
		ranAgain = "restartCount: 1, state: {running: {}}, lastState: {terminated: {exitCode: 137, reason: OOMKilled}}"
	)
	tests := map[string]struct{ phase, init, containers, failing, summary string }{
		"all is well":                    {"Running", "", "{name: main, " + runs + "}", "", "Running"},
		"it is starting":                 {"Pending", "", "{name: main, " + waits + "}", "", "PodInitializing"},
		"the second container crashes":   {"Running", "", "{name: main, " + runs + "}, {name: proxy, " + crashes + "}", "proxy", "CrashLoopBackOff, restarts: 2"},
		"an init container crashes":      {"Pending", "{name: migrate, " + crashes + "}", "{name: main, " + waits + "}", "migrate", "Init:CrashLoopBackOff, restarts: 2"},
		"an init container has exited":   {"Failed", "{name: migrate, " + exits + "}", "{name: main, " + waits + "}", "migrate", "Init:Error"},
		"a sidecar crashes":              {"Running", "{name: mesh, " + crashes + "}", "{name: main, " + runs + "}", "mesh", "Init:CrashLoopBackOff, restarts: 2"},
		"it is between two crashes":      {"Running", "", "{name: proxy, " + ranAgain + "}", "proxy", "OOMKilled, restarts: 1"},
		"it has recovered":               {"Running", "", "{name: proxy, ready: true, " + ranAgain + "}", "", "Running, restarts: 1"},
		"a failed Job kills its sidecar": {"Failed", "{name: mesh, " + exits + "}", "{name: main, " + exits + "}", "main", "Error"},
		"so does one that succeeds":      {"Succeeded", "{name: mesh, " + exits + "}", "", "", "Succeeded"},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			status := "status: {phase: " + test.phase + ", initContainerStatuses: [" + test.init + "], containerStatuses: [" + test.containers + "]}"
			var pod corev1.Pod
			require.NoError(t, yaml.UnmarshalStrict([]byte(spec+"\n"+status), &pod))
			var object Object
			object.describePod(&pod)

			assert.Equal(t, test.failing, object.Failing)
			assert.Equal(t, test.summary, object.Summary)
		})
	}
}
