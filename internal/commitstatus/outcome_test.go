package commitstatus

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	flotilla "github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/children"
	"github.com/flotilla-cd/flotilla/internal/health"
)

func TestOutcomeOf(t *testing.T) {
	ready := children.Progress{Known: true, Synced: true, Healthy: true}
	synced := children.Progress{Known: true, Synced: true}
	behind := children.Progress{Known: true}
	for name, c := range map[string]struct {
		progress           children.Progress
		health             v1alpha1.HealthStatusCode
		condition, message string
		want               Outcome
	}{
		"live":                          {ready, v1alpha1.HealthHealthy, "", "", live},
		"a status of older inputs":      {children.Progress{}, v1alpha1.HealthHealthy, "", "", onItsWay},
		"rolling out":                   {synced, v1alpha1.HealthProgressing, "", "", onItsWay},
		"Degraded":                      {synced, v1alpha1.HealthDegraded, "", "", Outcome{Failure: "it is Degraded"}},
		"Degraded, and the fix not run": {behind, v1alpha1.HealthDegraded, "", "", Outcome{Wait: "it is OutOfSync, and waits for a sync"}},
		"does not render":               {behind, v1alpha1.HealthHealthy, v1alpha1.ConditionComparisonError, "no YAML", Outcome{Failure: "no YAML"}},
		"Healthy on the commit before":  {ready, v1alpha1.HealthHealthy, flotilla.ConditionPromotionPending, "soaks", Outcome{Wait: "soaks"}},
		"pinned":                        {ready, v1alpha1.HealthHealthy, v1alpha1.ConditionPinned, "pinned", Outcome{Wait: "pinned"}},
		"frozen":                        {behind, v1alpha1.HealthHealthy, v1alpha1.ConditionSyncBlocked, "frozen", Outcome{Wait: "frozen"}},
		"OutOfSync after its sync": {
			children.Progress{Known: true, Tried: true}, v1alpha1.HealthHealthy, "", "", Outcome{Wait: "it has been synced, and is OutOfSync"},
		},
		"failed sync": {
			children.Progress{Known: true, Tried: true}, v1alpha1.HealthHealthy, v1alpha1.ConditionSyncError, "denied", Outcome{Failure: "denied"},
		},
		"retries left": {
			children.Progress{Known: true, Tried: true, Busy: true}, v1alpha1.HealthHealthy,
			v1alpha1.ConditionSyncError, health.RetryNotice + "denied", Outcome{Wait: health.RetryNotice + "denied"},
		},
	} {
		app := &v1alpha1.Application{}
		app.Status.Health.Status = c.health
		if c.condition != "" {
			app.Status.Conditions = []v1alpha1.ApplicationCondition{{Type: c.condition, Message: c.message}}
		}
		assert.Equal(t, c.want, OutcomeOf(app, c.progress), name)
	}
}
