package operate

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

func TestWhatAnAppRuns(t *testing.T) {
	const (
		drifted    = "sync: {status: OutOfSync, revision: C}, "
		afterA     = drifted + "history: [{revision: A}], "
		wroteB     = "syncResult: {revision: B, resources: [{status: Synced}]}"
		onlyHooked = "syncResult: {revision: B, resources: [{status: Synced, hookType: PreSync}, {status: SyncFailed}]}"
	)
	tests := map[string]struct {
		status, running string
		isPartial       bool
	}{
		"it was never synced":               {drifted, "", false},
		"its last sync succeeded":           {afterA, "A", false},
		"it matches git":                    {"sync: {status: Synced, revision: B}, operationState: {phase: Failed, " + wroteB + "}", "B", false},
		"a sync wrote, and then failed":     {afterA + "operationState: {phase: Failed, " + wroteB + "}", "B", true},
		"its first sync did":                {drifted + "operationState: {phase: Failed, " + wroteB + "}", "B", true},
		"a sync is halfway":                 {afterA + "operationState: {phase: Running, " + wroteB + "}", "B", true},
		"a sync failed before it wrote":     {afterA + "operationState: {phase: Failed, " + onlyHooked + "}", "A", false},
		"a dry run failed":                  {afterA + "operationState: {phase: Failed, operation: {sync: {dryRun: true}}, " + wroteB + "}", "A", false},
		"chosen objects were synced":        {afterA + "operationState: {phase: Succeeded, operation: {sync: {resources: [{name: x}]}}, " + wroteB + "}", "B", true},
		"a sync of the same version failed": {drifted + "history: [{revision: B}], operationState: {phase: Failed, " + wroteB + "}", "B", false},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			var app v1alpha1.Application
			require.NoError(t, yaml.Unmarshal([]byte("status: {"+test.status+"}"), &app))
			node := appEntry(&app).Node

			assert.Equal(t, test.running, node.Running)
			assert.Equal(t, test.isPartial, node.Partial)
		})
	}
}
