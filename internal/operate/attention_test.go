package operate

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

func TestOnlyASyncThatHasStartedAwaitsConfirmation(t *testing.T) {
	tests := map[string]struct {
		state *v1alpha1.OperationState
		want  int
	}{
		"no sync has ever started":        {nil, 0},
		"the state is that of an old one": {&v1alpha1.OperationState{Phase: v1alpha1.OperationSucceeded}, 0},
		"it runs":                         {&v1alpha1.OperationState{Phase: v1alpha1.OperationRunning}, 1},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			app := &v1alpha1.Application{Operation: &v1alpha1.Operation{Sync: &v1alpha1.SyncOperation{Prune: true}}}
			app.Status.OperationState = test.state
			app.Status.Resources = []v1alpha1.ResourceStatus{{Name: "kept", RequiresDeletionConfirmation: true}, {Name: "other"}}

			assert.Len(t, AwaitingConfirmation(app), test.want)
		})
	}
}

func TestADegradedAppKeepsItsAttentionUntilItIsWell(t *testing.T) {
	const degraded, progressing, healthy = v1alpha1.HealthDegraded, v1alpha1.HealthProgressing, v1alpha1.HealthHealthy
	tests := map[string]struct {
		healths []v1alpha1.HealthStatusCode
		want    Attention
	}{
		"an ordinary rollout":       {[]v1alpha1.HealthStatusCode{healthy, progressing}, ""},
		"a restart of a broken app": {[]v1alpha1.HealthStatusCode{degraded, progressing, progressing}, AttentionUnrecovered},
		"it has recovered":          {[]v1alpha1.HealthStatusCode{degraded, progressing, healthy}, ""},
		"a rollout after that":      {[]v1alpha1.HealthStatusCode{degraded, progressing, healthy, progressing}, ""},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			hierarchy := &Hierarchy{entries: map[string]*entry{}}
			for _, health := range test.healths {
				app := &v1alpha1.Application{}
				app.Status.Sync.Status = v1alpha1.SyncStatusSynced
				app.Status.Health.Status = health
				hierarchy.update(appEntry(app), false)
			}
			assert.Equal(t, test.want, hierarchy.Nodes()[0].Attention)
		})
	}
}
