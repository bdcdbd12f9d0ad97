package application

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

func TestTrimKeepsWhatARestartNeeds(t *testing.T) {
	cases := map[string]struct {
		objects       int
		listsEveryOne bool
	}{
		"dropping the sync's results is enough": {objects: 3000, listsEveryOne: true},
		"the list of objects must be cut too":   {objects: 8000, listsEveryOne: false},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			onlyOfItsKind := v1alpha1.ResourceStatus{Kind: "Widget"}
			hook := v1alpha1.ResourceResult{Kind: "Job", HookType: v1alpha1.PhasePostSync}
			status := statusOfConfigMaps(c.objects)
			status.Resources = append(status.Resources, onlyOfItsKind)
			result := status.OperationState.SyncResult
			result.Resources = append(result.Resources, hook)

			trim(status)

			encoded, err := json.Marshal(status)
			require.NoError(t, err)
			assert.Less(t, len(encoded), maxStatusBytes)
			assert.Equal(t, onlyOfItsKind, status.Resources[len(status.Resources)-1])
			assert.Equal(t, []v1alpha1.ResourceResult{hook}, result.Resources)
			assert.Equal(t, c.listsEveryOne, len(status.Resources) == c.objects+1)
		})
	}
}

func statusOfConfigMaps(count int) *v1alpha1.ApplicationStatus {
	result := &v1alpha1.SyncOperationResult{}
	status := &v1alpha1.ApplicationStatus{OperationState: &v1alpha1.OperationState{SyncResult: result}}
	for i := range count {
		name := fmt.Sprint(strings.Repeat("x", 150), i)
		status.Resources = append(status.Resources, v1alpha1.ResourceStatus{Kind: "ConfigMap", Name: name})
		result.Resources = append(result.Resources, v1alpha1.ResourceResult{Kind: "ConfigMap", Name: name})
	}
	return status
}
