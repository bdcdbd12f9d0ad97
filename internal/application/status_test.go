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
	for objects, wholeList := range map[int]bool{3000: true, 20000: false} {
		result := &v1alpha1.SyncOperationResult{}
		status := &v1alpha1.ApplicationStatus{OperationState: &v1alpha1.OperationState{SyncResult: result}}
		for i := range objects {
			name := fmt.Sprint(strings.Repeat("x", 150), i)
			status.Resources = append(status.Resources, v1alpha1.ResourceStatus{Kind: "ConfigMap", Name: name})
			result.Resources = append(result.Resources, v1alpha1.ResourceResult{Kind: "ConfigMap", Name: name})
		}
		rare, hook := v1alpha1.ResourceStatus{Kind: "Widget"}, v1alpha1.ResourceResult{Kind: "Job", HookType: v1alpha1.PhasePostSync}
		status.Resources, result.Resources = append(status.Resources, rare), append(result.Resources, hook)

		trim(status)
		encoded, err := json.Marshal(status)
		require.NoError(t, err)
		assert.Less(t, len(encoded), maxStatusBytes)
		assert.Equal(t, rare, status.Resources[len(status.Resources)-1])
		assert.Equal(t, []v1alpha1.ResourceResult{hook}, result.Resources)
		assert.Equal(t, wholeList, len(status.Resources) == objects+1)
	}
}

func TestEchoes(t *testing.T) {
	var e echoes
	e.begin()
	assert.False(t, e.end("2"))
	assert.True(t, e.absorb("2"), "an echo after the reply")
	assert.False(t, e.absorb("3"))

	e.begin()
	assert.True(t, e.absorb("4"), "an echo before the reply")
	assert.False(t, e.end("4"))

	e.begin()
	assert.True(t, e.absorb("5"))
	assert.True(t, e.end(""), "the write that ours lost to")
}
