package children

import (
	"testing"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

func TestRoll(t *testing.T) {
	in := func(env string) []v1alpha1.RolloutExpression {
		return []v1alpha1.RolloutExpression{{Key: "env", Operator: "In", Values: []string{env}}}
	}
	parent := Parent{Policy: v1alpha1.PolicySync, Steps: []v1alpha1.RolloutStep{{MatchExpressions: in("dev")}, {MatchExpressions: in("prod")}}}
	member := func(env string, progress Progress, before string) Member {
		app := &v1alpha1.Application{ObjectMeta: metav1.ObjectMeta{Name: env, Labels: map[string]string{"env": env}}}
		return Member{Desired: app, Live: app, Progress: progress, Before: v1alpha1.RolloutStatus{Status: before}}
	}
	behind := Progress{Known: true, Target: "new", Healthy: true}
	for name, c := range map[string]struct {
		dev         Progress
		before, due string
	}{
		"behind":                {behind, Healthy, "dev"},
		"not yet compared":      {Progress{}, Healthy, ""},
		"broken":                {Progress{Known: true}, Healthy, ""},
		"syncing":               {Progress{Known: true, Target: "new", Synced: true, Healthy: true, Tried: true, Busy: true}, Pending, ""},
		"failed":                {Progress{Known: true, Target: "new", Healthy: true, Tried: true}, Progressing, ""},
		"ready":                 {Progress{Known: true, Target: "new", Synced: true, Healthy: true}, "", "prod"},
		"drifted since":         {Progress{Known: true, Target: "new", Healthy: true, Tried: true}, Healthy, "prod"},
		"fallen sick meanwhile": {Progress{Known: true, Target: "new", Synced: true, Tried: true}, Healthy, ""},
	} {
		due := ""
		for _, m := range parent.Roll([]Member{member("dev", c.dev, c.before), member("prod", behind, ""), member("unmatched", behind, "")}).Due {
			due += m.Live.Name
		}
		assert.Equal(t, c.due, due, name)
	}
}

func TestMaxUpdate(t *testing.T) {
	for text, want := range map[string]int{"3": 1, "many": 1, "0%": 0, "1%": 1, "29%": 2, "500%": 10} {
		assert.Equal(t, want, maxUpdate(new(intstr.FromString(text)), 10), text)
	}
	assert.Equal(t, 0, maxUpdate(new(intstr.FromInt32(0)), 10))
}
