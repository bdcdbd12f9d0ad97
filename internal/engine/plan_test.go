package engine

import (
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/desired"
	"github.com/flotilla-cd/flotilla/internal/guard"
	"github.com/flotilla-cd/flotilla/internal/live"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

func init() { _ = flag.Set("rapid.seed", "1") }

func wanted(kind, name string, wave int) *item {
	key := resource.Key{Kind: kind, Namespace: "ns", Name: name}
	if kind == "Namespace" {
		key.Namespace = ""
	}
	return &item{Key: key, desired: &desired.Object{Key: key, Directives: resource.Directives{Wave: wave}}}
}

func extraneous(kind, name string, wave int) *item {
	key := resource.Key{Kind: kind, Namespace: "ns", Name: name}
	return &item{Key: key, live: &live.Object{Key: key, Directives: &resource.Directives{Wave: wave}}}
}

func planOf(sync v1alpha1.SyncOperation, c *Comparison) []step {
	return planner{sync: &sync, pruneWaves: pruneWaves(c, nil)}.plan(c)
}

func TestPlanOrder(t *testing.T) {
	hook := wanted("Job", "migrate", 0)
	hook.desired.Hook, hook.desired.Phases = true, []v1alpha1.SyncPhase{v1alpha1.PhasePreSync, v1alpha1.PhasePostSync}
	var names [][]string
	for _, s := range planOf(v1alpha1.SyncOperation{Prune: true}, &Comparison{hooks: []*item{hook}, items: []*item{
		wanted("Widget", "custom", 0), wanted("Deployment", "web", 0), wanted("Secret", "login", 0), wanted("Service", "late", 1), wanted("Namespace", "ns", 5),
		extraneous("Secret", "made-first", 0), extraneous("Secret", "made-last", 1),
	}}) {
		names = append(names, nil)
		for _, t := range s {
			names[len(names)-1] = append(names[len(names)-1], t.key.Name)
		}
	}
	assert.Equal(t, [][]string{{"ns", "migrate"}, {"made-last", "login", "web", "custom"}, {"made-first", "late"}, {"migrate"}}, names)
}

func TestPlanConvergesAndPrunesOnlyWhatTheGuardsAllow(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := &Comparison{}
		for n := range rapid.IntRange(0, 12).Draw(t, "objects") {
			kind, wave := rapid.SampledFrom([]string{"Secret", "Deployment", "Widget"}).Draw(t, "kind"), rapid.IntRange(-2, 2).Draw(t, "wave")
			i := wanted(kind, fmt.Sprint(n), wave)
			if i.inSync = rapid.Bool().Draw(t, "inSync"); rapid.Bool().Draw(t, "extraneous") {
				i = extraneous(kind, fmt.Sprint(n), wave)
				i.verdict.Outcome = rapid.SampledFrom([]guard.Outcome{guard.Delete, guard.Release, guard.Keep, guard.Hold}).Draw(t, "verdict")
			}
			c.items = append(c.items, i)
		}
		sync := v1alpha1.SyncOperation{Prune: rapid.Bool().Draw(t, "prune")}
		sync.SyncOptions = rapid.SliceOfN(rapid.SampledFrom([]string{resource.PruneLast, resource.ApplyOutOfSyncOnly}), 0, 2).Draw(t, "options")
		for _, planned := range slices.Concat(planOf(sync, c)...) {
			if planned.action == actionPrune {
				require.True(t, sync.Prune && planned.desired == nil && planned.verdict.Outcome == guard.Delete)
				c.items = slices.DeleteFunc(c.items, func(i *item) bool { return i == planned.item })
			}
			planned.inSync = planned.inSync || planned.action == actionApply
		}
		for _, planned := range slices.Concat(planOf(sync, c)...) {
			require.Contains(t, []action{actionNone, actionSpare}, planned.action)
		}
		require.False(t, slices.ContainsFunc(c.items, func(i *item) bool { return i.isDue(sync.Prune) }))
	})
}

func TestRetryDelay(t *testing.T) {
	for _, c := range []struct {
		backoff *v1alpha1.Backoff
		retry   int64
		want    time.Duration
	}{
		{nil, 1, 5 * time.Second},
		{nil, 3, 20 * time.Second},
		{nil, 5000, 3 * time.Minute},
		{&v1alpha1.Backoff{Duration: "2", Factor: new(int64(3)), MaxDuration: "1h"}, 3, 18 * time.Second},
	} {
		got, err := retryDelay(c.backoff, c.retry)
		require.NoError(t, err)
		assert.Equal(t, c.want, got)
	}
}
