package engine

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/deletion"
	"github.com/flotilla-cd/flotilla/internal/desired"
	"github.com/flotilla-cd/flotilla/internal/diff"
	"github.com/flotilla-cd/flotilla/internal/guard"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// observed is a live object whose fields under our manager are the desired ones, unless a trait changes that.
func observed(traits ...trait) *item {
	digests := func(i *item) {
		i.Desired.Digest = diff.Sum("git")
		i.Live.Applied = diff.Sum("git")
		i.Live.Content = diff.Sum("cluster")
	}
	return object(unknown, "Deployment", "web", append([]trait{digests}, traits...)...)
}

func ourFieldsDiffer(i *item) { i.Live.Applied = diff.Sum("defaulted") }

func updatedBy(manager string) trait { return func(i *item) { i.Live.Updaters = []string{manager} } }

func observationOf(items ...*item) *Observation {
	observation := &Observation{Target: &desired.Target{}, Ignored: func(resource.Key) diff.Ignore { return diff.Ignore{} }}
	for _, i := range items {
		observation.Wanted = append(observation.Wanted, i.Observed)
	}
	return observation
}

func compareOne(i *item, dryRuns *DryRuns, now time.Time) *item {
	return Compare(&v1alpha1.Application{}, observationOf(i), dryRuns, now).items[0]
}

func TestCompareWithoutADryRun(t *testing.T) {
	cases := map[string]struct {
		item *item
		want objectState
	}{
		"it does not exist":                {object(missing, "Deployment", "web"), missing},
		"our fields are the desired ones":  {observed(), same},
		"another controller has edited it": {observed(updatedBy("kube-controller-manager")), same},
		"its version is not served":        {observed(func(i *item) { i.Unserved = errors.New("no such version") }), differs},
		"only the server can tell":         {observed(ourFieldsDiffer), unknown},
		"kubectl applied it client-side":   {observed(updatedBy("kubectl-client-side-apply")), unknown},
		"Argo CD applied it client-side":   {observed(updatedBy(resource.FieldManager)), unknown},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, c.want, compareOne(c.item, &DryRuns{}, noon).state)
		})
	}
}

func TestHowLongTheAnswerOfADryRunHolds(t *testing.T) {
	refused := dryRun{rejected: answer(422, metav1.StatusReasonInvalid, "invalid"), rejectedAt: noon}
	serverFailed := dryRun{rejected: answer(503, metav1.StatusReasonServiceUnavailable, "down"), rejectedAt: noon}
	ours := dryRun{same: true, ownsAll: true}
	othersFieldsEdited := func(i *item) { i.Live.Content = diff.Sum("edited") }
	ourFieldsEdited := func(i *item) {
		i.Live.Content = diff.Sum("edited")
		i.Live.Applied = diff.Sum("edited")
	}
	newCommit := func(i *item) { i.Desired.Digest = diff.Sum("newer") }

	cases := map[string]struct {
		answer dryRun
		change trait
		later  time.Duration
		want   objectState
	}{
		"the same, for as long as nothing changes":                      {answer: dryRun{same: true}, later: time.Hour, want: same},
		"different, for as long as nothing changes":                     {answer: dryRun{}, later: time.Hour, want: differs},
		"the same, although others' fields changed":                     {answer: ours, change: othersFieldsEdited, want: same},
		"the same, until a field that is not yet ours may have changed": {answer: dryRun{same: true}, change: othersFieldsEdited, want: unknown},
		"the same, until our fields change":                             {answer: ours, change: ourFieldsEdited, want: unknown},
		"the same, until git changes":                                   {answer: dryRun{same: true}, change: newCommit, want: unknown},
		"the same, until another app takes it":                          {answer: dryRun{same: true}, change: ownedByAnother, want: unknown},
		"masked, until anything changes":                                {answer: dryRun{same: true, masked: true}, change: othersFieldsEdited, want: unknown},
		"different, until anything changes":                             {answer: dryRun{}, change: othersFieldsEdited, want: unknown},
		"a refusal stands for a while":                                  {answer: refused, later: RecheckRejected, want: differs},
		"a refusal is then asked about again":                           {answer: refused, later: 2 * RecheckRejected, want: unknown},
		"a failure of the server stands for a moment":                   {answer: serverFailed, want: differs},
		"a failure of the server is soon forgotten":                     {answer: serverFailed, later: 2 * time.Second, want: unknown},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			var dryRuns DryRuns
			web := observed(ourFieldsDiffer)
			dryRuns.record(compareOne(web, &dryRuns, noon), c.answer)
			if c.change != nil {
				c.change(web)
			}
			assert.Equal(t, c.want, compareOne(web, &dryRuns, noon.Add(c.later)).state)
		})
	}
}

func TestWhichLeftOverObjectsAreExtra(t *testing.T) {
	cases := map[string]struct {
		outcome guard.Outcome
		want    bool
	}{
		"one to delete":        {guard.Delete, true},
		"one with Prune=false": {guard.Keep, true},
		"one that is held":     {guard.Hold, true},
		"one that waits":       {guard.Wait, true},
		"one that is not ours": {guard.Leave, false},
		"one that has moved":   {guard.HandOver, false},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			observation := observationOf()
			observation.Extra = []deletion.Candidate{{Object: observed().Live, Verdict: guard.Verdict{Outcome: c.outcome}}}
			assert.Equal(t, c.want, Compare(&v1alpha1.Application{}, observation, &DryRuns{}, noon).HasExtra())
		})
	}
}

func TestHookIsNotComparedButCanBeRefused(t *testing.T) {
	migrate := hook("migrate", v1alpha1.PhasePreSync)
	migrate.Forbidden = errors.New("Jobs are not permitted")

	comparison := Compare(&v1alpha1.Application{}, observationOf(observed(), migrate), &DryRuns{}, noon)

	assert.Empty(t, comparison.due(true))
	require.ErrorIs(t, comparison.Refusal(), migrate.Forbidden)
}

func TestProtectedFields(t *testing.T) {
	injected := func(i *item) { i.Desired.Injected = []string{"/caBundle"} }
	random := func(i *item) { i.Desired.Random = []string{"/data/password"} }
	cases := map[string]struct {
		trait        trait
		syncedInputs string
		want         []string
	}{
		"a placeholder that a controller fills":   {trait: injected, want: []string{"/caBundle"}},
		"the replicas of an autoscaled workload":  {trait: func(i *item) { i.Autoscaled = true }, want: []string{"/spec/replicas"}},
		"a random value, on adoption":             {trait: random, want: []string{"/data/password"}},
		"a random value, with the same inputs":    {trait: random, syncedInputs: "current", want: []string{"/data/password"}},
		"not a random value, once inputs are new": {trait: random, syncedInputs: "older"},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			app := &v1alpha1.Application{}
			resource.Annotate(app, v1alpha1.AnnotationInputs, c.syncedInputs)
			assert.Equal(t, c.want, protectedFields(app, &desired.Target{Inputs: "current"}, observed(c.trait).Observed))
		})
	}
}
