package parent

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	flotilla "github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
)

func TestAProposedChildDoesNotCountInItsSourcesHealth(t *testing.T) {
	broken := []v1alpha1.ApplicationCondition{{Type: v1alpha1.ConditionComparisonError, Message: "it does not render"}}
	for name, c := range map[string]struct {
		proposal   string
		conditions []v1alpha1.ApplicationCondition
		want       v1alpha1.HealthStatusCode
	}{
		"not deployed":              {want: v1alpha1.HealthProgressing},
		"broken":                    {conditions: broken, want: v1alpha1.HealthDegraded},
		"proposed and not deployed": {proposal: "it is a scaffold", want: v1alpha1.HealthHealthy},
		"proposed and broken":       {proposal: "it is a scaffold", conditions: broken, want: v1alpha1.HealthHealthy},
	} {
		t.Run(name, func(t *testing.T) {
			child := &v1alpha1.Application{}
			child.Annotations = map[string]string{flotilla.AnnotationProposed: c.proposal}
			child.Status.Conditions = c.conditions

			assert.Equal(t, c.want, sourceHealth([]*v1alpha1.Application{child}).Status)
		})
	}
}

func TestWarningsAreBounded(t *testing.T) {
	assert.Equal(t, []string{"one", "two"}, firstWarnings([]string{"one", "two"}))

	many := slices.Repeat([]string{strings.Repeat("long ", 1000)}, 1000)
	assert.InDelta(t, maxWarningListBytes, encodedSize(firstWarnings(many)), 6<<10)
}
