package children

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/guard"
)

func stepFor(env string) v1alpha1.RolloutStep {
	return v1alpha1.RolloutStep{MatchExpressions: []v1alpha1.RolloutExpression{{Key: "env", Operator: "In", Values: []string{env}}}}
}

func devThenProd() Parent {
	return Parent{Policy: v1alpha1.PolicySync, Steps: []v1alpha1.RolloutStep{stepFor("dev"), stepFor("prod")}}
}

func childIn(env string, traits ...trait) *v1alpha1.Application {
	app := application(env, traits...)
	app.Labels = map[string]string{"env": env}
	return app
}

func memberIn(env string, progress Progress, statusBefore string) Member {
	app := childIn(env)
	return Member{Desired: app, Live: app, Progress: progress, Before: v1alpha1.RolloutStatus{Status: statusBefore}}
}

func TestWhichStepOfARolloutIsDue(t *testing.T) {
	behind := Progress{Known: true, Target: "new", Healthy: true}
	cases := map[string]struct {
		dev       Progress
		devBefore string
		wantDue   string
	}{
		"dev is behind":            {behind, Healthy, "dev"},
		"dev is not yet compared":  {Progress{}, Healthy, ""},
		"dev is broken":            {Progress{Known: true}, Healthy, ""},
		"dev is syncing":           {Progress{Known: true, Target: "new", Synced: true, Healthy: true, Tried: true, Busy: true}, Pending, ""},
		"dev has failed":           {Progress{Known: true, Target: "new", Healthy: true, Tried: true}, Progressing, ""},
		"dev is ready":             {Progress{Known: true, Target: "new", Synced: true, Healthy: true}, "", "prod"},
		"dev has drifted since":    {Progress{Known: true, Target: "new", Healthy: true, Tried: true}, Healthy, "prod"},
		"dev has become unhealthy": {Progress{Known: true, Target: "new", Synced: true, Tried: true}, Healthy, ""},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			parent := devThenProd()
			members := []Member{memberIn("dev", c.dev, c.devBefore), memberIn("prod", behind, ""), memberIn("unmatched", behind, "")}

			due := ""
			for _, member := range parent.Roll(members).Due {
				due += member.Live.Name
			}

			assert.Equal(t, c.wantDue, due)
		})
	}
}

func TestMaxUpdateOfTenChildren(t *testing.T) {
	cases := map[string]struct {
		setting intstr.IntOrString
		want    int
	}{
		"zero":                            {intstr.FromInt32(0), 0},
		"zero percent":                    {intstr.FromString("0%"), 0},
		"a small share is at least one":   {intstr.FromString("1%"), 1},
		"a share is rounded down":         {intstr.FromString("29%"), 2},
		"a share is at most all":          {intstr.FromString("500%"), 10},
		"a quoted number is not readable": {intstr.FromString("3"), 1},
		"a word is not readable":          {intstr.FromString("many"), 1},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, c.want, maxUpdate(&c.setting, 10))
		})
	}
}

func TestReverseTeardownBeginsWithTheLastStep(t *testing.T) {
	parent := devThenProd()
	parent.Reverse = true
	dev := childIn("dev")
	prod := childIn("prod")

	removal := parent.JudgeTeardown([]*v1alpha1.Application{dev, prod}, "")
	assert.Equal(t, []*v1alpha1.Application{prod}, removal.With(guard.Delete))

	removal = parent.JudgeTeardown([]*v1alpha1.Application{dev, childIn("prod", paused)}, "")
	assert.Equal(t, []*v1alpha1.Application{dev}, removal.With(guard.Delete), "a paused child stays, and holds up no other")
}
