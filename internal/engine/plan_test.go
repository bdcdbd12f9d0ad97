package engine

import (
	"flag"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"pgregory.net/rapid"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/desired"
	"github.com/flotilla-cd/flotilla/internal/guard"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

func init() { _ = flag.Set("rapid.seed", "1") }

func stateOf(sync v1alpha1.SyncOperation) *v1alpha1.OperationState {
	return &v1alpha1.OperationState{
		Operation:  v1alpha1.Operation{Sync: &sync},
		StartedAt:  metav1.NewTime(noon),
		SyncResult: &v1alpha1.SyncOperationResult{Revision: "0123456789abcdef"},
	}
}

func planOf(sync v1alpha1.SyncOperation, items ...*item) *Plan {
	return NewPlan(comparisonOf(items...), stateOf(sync), nil)
}

var actionNames = map[action]string{
	actionApply:     "apply",
	actionNone:      "leave",
	actionHook:      "run",
	actionPrune:     "prune",
	actionSkipPrune: "report",
}

// outline has one line for each step. It ends in "; wait" if the step is awaited.
func outline(steps []step) []string {
	var lines []string
	for _, s := range steps {
		line := ""
		for n, t := range s.tasks {
			if n > 0 {
				line += ", "
			}
			line += actionNames[t.action] + " " + t.key.Name
		}
		if s.awaited {
			line += "; wait"
		}
		lines = append(lines, line)
	}
	return lines
}

func definesWidgets(i *item) {
	i.Desired.Definition = &desired.Definition{Kind: schema.GroupKind{Kind: "Widget"}}
}

func TestPlanOrder(t *testing.T) {
	prune := v1alpha1.SyncOperation{Prune: true}
	cases := map[string]struct {
		sync  v1alpha1.SyncOperation
		items []*item
		want  []string
	}{
		"kinds that others need come first, and unknown kinds last": {
			items: []*item{object(missing, "Widget", "custom"), object(missing, "Deployment", "web"), object(missing, "Secret", "login")},
			want:  []string{"apply login, apply web, apply custom"},
		},
		"each wave but the last is awaited, even if it writes nothing": {
			items: []*item{object(missing, "Secret", "late", inWave(1)), object(same, "Deployment", "early", inWave(-1))},
			want:  []string{"leave early; wait", "apply late"},
		},
		"a hook runs in each of its phases": {
			items: []*item{object(differs, "Deployment", "web"), hook("check", v1alpha1.PhasePostSync, v1alpha1.PhasePreSync)},
			want:  []string{"run check; wait", "apply web; wait", "run check; wait"},
		},
		"a Namespace moves up to the first hook in it": {
			items: []*item{object(missing, "Namespace", "shop", clusterScoped, inWave(5)), hook("migrate", v1alpha1.PhasePreSync)},
			want:  []string{"apply shop, run migrate; wait"},
		},
		"a CRD moves up to the first object of its kind": {
			items: []*item{
				object(missing, "CustomResourceDefinition", "widgets", clusterScoped, definesWidgets, inWave(5)),
				object(missing, "Widget", "blue"),
			},
			want: []string{"apply widgets, apply blue"},
		},
		"a wave's prunes come first, in the reverse order of kinds": {
			sync:  prune,
			items: []*item{object(missing, "Secret", "new"), object(extra, "Secret", "login"), object(extra, "Deployment", "web")},
			want:  []string{"prune web, prune login, apply new"},
		},
		"what was made last is pruned first": {
			sync: prune,
			items: []*item{
				object(same, "Secret", "stays"),
				object(extra, "Secret", "made-first"),
				object(extra, "Secret", "made-last", inWave(1)),
			},
			want: []string{"prune made-last, leave stays; wait", "prune made-first"},
		},
		"a sync without prune only reports": {
			items: []*item{object(same, "Secret", "stays"), object(extra, "Secret", "old")},
			want:  []string{"report old, leave stays"},
		},
		"PruneLast waits for every wave, and comes before PostSync": {
			sync: v1alpha1.SyncOperation{Prune: true, SyncOptions: []string{resource.PruneLast}},
			items: []*item{
				object(extra, "Secret", "old"),
				object(missing, "Deployment", "web", inWave(7)),
				hook("check", v1alpha1.PhasePostSync),
			},
			want: []string{"apply web; wait", "prune old; wait", "run check; wait"},
		},
		"PruneLast on one object": {
			sync: prune,
			items: []*item{
				object(extra, "Secret", "last", withOption(resource.PruneLast)),
				object(extra, "Secret", "old"),
				object(missing, "Deployment", "web"),
			},
			want: []string{"prune old, apply web; wait", "prune last"},
		},
		"after a move to another namespace the prunes follow every apply, and wait for no health": {
			sync: prune,
			items: []*item{
				object(extra, "Deployment", "old", inNamespace("before"), inWave(-3)),
				object(missing, "Deployment", "web", inWave(2)),
			},
			want: []string{"apply web", "prune old"},
		},
		"one object moves, and others stay in its old namespace": {
			sync: prune,
			items: []*item{
				object(extra, "Deployment", "web"),
				object(same, "Secret", "stays"),
				object(missing, "Deployment", "web", inNamespace("after")),
			},
			want: []string{"leave stays, apply web", "prune web"},
		},
		"after a move the prunes keep their own order": {
			sync: prune,
			items: []*item{
				object(extra, "Secret", "made-first", inNamespace("before")),
				object(extra, "Secret", "made-last", inNamespace("before"), inWave(1)),
				object(missing, "Secret", "new"),
			},
			want: []string{"apply new", "prune made-last; wait", "prune made-first"},
		},
		"a selective sync runs no hook, and touches nothing else": {
			sync: v1alpha1.SyncOperation{Prune: true, Resources: []v1alpha1.SyncOperationResource{{Kind: "Secret", Name: "login"}}},
			items: []*item{
				hook("migrate", v1alpha1.PhasePreSync),
				object(differs, "Secret", "login"),
				object(differs, "Deployment", "login"),
				object(extra, "Secret", "old"),
			},
			want: []string{"apply login"},
		},
		"the strategy apply runs no hook": {
			sync:  v1alpha1.SyncOperation{SyncStrategy: &v1alpha1.SyncStrategy{Apply: &v1alpha1.SyncStrategyOptions{}}},
			items: []*item{hook("migrate", v1alpha1.PhasePreSync), object(differs, "Secret", "login")},
			want:  []string{"apply login"},
		},
		"ApplyOutOfSyncOnly leaves out what is the same": {
			sync:  v1alpha1.SyncOperation{SyncOptions: []string{resource.ApplyOutOfSyncOnly}},
			items: []*item{object(same, "Secret", "stays", inWave(-1)), object(differs, "Secret", "login")},
			want:  []string{"apply login"},
		},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, c.want, outline(planOf(c.sync, c.items...).steps))
		})
	}
}

func TestPlanWritesAnObjectOnlyWithCause(t *testing.T) {
	masked := func(i *item) { i.masked = true }
	undecided := func(i *item) { i.Standing.Undecided = true }
	cases := map[string]struct {
		item    *item
		options []string
		want    action
	}{
		"it is the same":              {item: object(same, "Secret", "a"), want: actionNone},
		"it differs":                  {item: object(differs, "Secret", "a"), want: actionApply},
		"it is another app's":         {item: object(differs, "Secret", "a", ownedByAnother), want: actionNone},
		"its owner may be letting go": {item: object(same, "Secret", "a", ownedByAnother, undecided), want: actionApply},
		"someone has paused it":       {item: object(differs, "Application", "a", pausedByHand), want: actionNone},
		"it has Replace=true":         {item: object(same, "Job", "a", withOption(resource.Replace)), want: actionApply},
		"an ignored field differs":    {item: object(same, "Secret", "a", masked), want: actionApply},
		"ignored fields are respected": {
			item:    object(same, "Secret", "a", masked),
			options: []string{resource.RespectIgnoreDifferences},
			want:    actionNone,
		},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			plan := planOf(v1alpha1.SyncOperation{SyncOptions: c.options}, c.item)
			assert.Equal(t, actionNames[c.want], actionNames[plan.tasks()[0].action])
		})
	}
}

func TestSyncFailHooksAreKeptApart(t *testing.T) {
	plan := planOf(v1alpha1.SyncOperation{}, object(missing, "Secret", "login"), hook("undo", v1alpha1.PhaseSyncFail))

	assert.Equal(t, []string{"apply login"}, outline(plan.steps))
	assert.Equal(t, []string{"run undo; wait"}, outline(plan.onFailure))
}

func TestGeneratedHookNameFollowsFromTheStoredOperation(t *testing.T) {
	migrate := hook("", v1alpha1.PhasePreSync)
	migrate.Desired.GenerateName = "migrate-"

	plan := planOf(v1alpha1.SyncOperation{}, migrate)

	assert.Equal(t, fmt.Sprint("migrate-0123456-presync-", noon.Unix()), plan.tasks()[0].key.Name)
}

func TestPrunesKeepTheirWavesWhenEarlierOnesHaveGone(t *testing.T) {
	sync := v1alpha1.SyncOperation{Prune: true}
	web := object(missing, "Deployment", "web")
	madeFirst := object(extra, "Secret", "made-first")
	first := planOf(sync, web, madeFirst, object(extra, "Secret", "made-last", inWave(1)))

	second := NewPlan(comparisonOf(web, madeFirst), stateOf(sync), first.PruneWaves)

	assert.Equal(t, []string{"apply web; wait", "prune made-first"}, outline(second.steps))
}

func drawItems(t *rapid.T) []*item {
	var items []*item
	for n := range rapid.IntRange(0, 12).Draw(t, "objects") {
		state := rapid.SampledFrom([]objectState{missing, same, differs, extra}).Draw(t, "state")
		kind := rapid.SampledFrom([]string{"Secret", "Deployment", "Widget"}).Draw(t, "kind")
		namespace := rapid.SampledFrom([]string{"shop", "office"}).Draw(t, "namespace")
		wave := rapid.IntRange(-2, 2).Draw(t, "wave")
		outcome := rapid.SampledFrom([]guard.Outcome{guard.Delete, guard.Keep, guard.Hold}).Draw(t, "verdict")
		items = append(items, object(state, kind, fmt.Sprint(n), inNamespace(namespace), inWave(wave), judged(outcome)))
	}
	return items
}

func TestOnePlanConvergesAndPrunesOnlyExtraObjects(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		items := drawItems(t)
		options := rapid.SampledFrom([]string{resource.PruneLast, resource.ApplyOutOfSyncOnly})
		sync := v1alpha1.SyncOperation{
			Prune:       rapid.Bool().Draw(t, "prune"),
			SyncOptions: rapid.SliceOfN(options, 0, 2).Draw(t, "options"),
		}
		prunesComeLast := slices.Contains(sync.SyncOptions, resource.PruneLast) || comparisonOf(items...).hasMoved()

		hasPruned := false
		for _, planned := range planOf(sync, items...).tasks() {
			switch planned.action {
			case actionApply:
				require.False(t, prunesComeLast && hasPruned, "an apply follows a prune")
				planned.state = same
			case actionPrune:
				require.True(t, sync.Prune)
				require.Nil(t, planned.Desired)
				hasPruned = true
				if planned.verdict.Outcome == guard.Delete {
					items = slices.DeleteFunc(items, func(i *item) bool { return i == planned.item })
				}
			}
		}

		require.Empty(t, comparisonOf(items...).due(sync.Prune))
		for _, planned := range planOf(sync, items...).tasks() {
			require.NotEqual(t, actionApply, planned.action)
		}
	})
}

func TestApplyOutOfSyncOnlyStillAwaitsWhatItHasApplied(t *testing.T) {
	state := stateOf(v1alpha1.SyncOperation{SyncOptions: []string{resource.ApplyOutOfSyncOnly}})
	state.SyncResult.Resources = []v1alpha1.ResourceResult{{Kind: "Deployment", Namespace: "shop", Name: "db", SyncPhase: v1alpha1.PhaseSync}}
	comparison := comparisonOf(object(same, "Deployment", "db"), object(differs, "Deployment", "web", inWave(1)))
	assert.Equal(t, []string{"leave db; wait", "apply web"}, outline(NewPlan(comparison, state, nil).steps))
}

func TestOnlyPlainAppliesInOneWaveAreSimple(t *testing.T) {
	web := object(differs, "Deployment", "web")
	for name, c := range map[string]struct {
		other *item
		want  bool
	}{
		"a new object":            {object(missing, "RoleBinding", "a"), true},
		"another wave":            {object(missing, "Secret", "a", inWave(1)), false},
		"a prune":                 {object(extra, "Secret", "a"), false},
		"a hook in the same wave": {hook("a", v1alpha1.PhaseSync), false},
		"a SyncFail hook":         {hook("a", v1alpha1.PhaseSyncFail), false},
		"Replace":                 {object(differs, "Job", "a", withOption(resource.Replace)), false},
		"Force":                   {object(differs, "Job", "a", withOption(resource.Force)), false},
	} {
		sync := v1alpha1.SyncOperation{Prune: true}
		assert.Equal(t, c.want, planOf(sync, web, c.other).IsSimple(stateOf(sync)), name)
	}
}
