package engine

import (
	"time"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/desired"
	"github.com/flotilla-cd/flotilla/internal/fleet"
	"github.com/flotilla-cd/flotilla/internal/guard"
	"github.com/flotilla-cd/flotilla/internal/live"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

const instance = "shop"

var (
	noon     = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	otherApp = fleet.Name{Namespace: "argocd", Name: "other"}
)

// trait changes an item that object makes.
type trait func(*item)

// object makes one item of a comparison. Unless a trait says otherwise it lies in the namespace shop, in wave 0.
func object(state objectState, kind, name string, traits ...trait) *item {
	i := &item{Key: resource.Key{Kind: kind, Namespace: "shop", Name: name}, state: state}
	i.Desired = &desired.Object{}
	i.Live = &live.Object{Directives: &resource.Directives{}, Marker: resource.Marker{App: instance}}
	for _, apply := range traits {
		apply(i)
	}
	i.Desired.Key = i.Key
	i.Live.Key = i.Key
	switch state {
	case missing:
		i.Live = nil
	case extra:
		i.Desired = nil
	}
	return i
}

func hook(name string, phases ...v1alpha1.SyncPhase) *item {
	i := object(missing, "Job", name)
	i.Desired.Hook = true
	i.Desired.Phases = phases
	return i
}

func inWave(wave int) trait {
	return func(i *item) {
		i.Desired.Wave = wave
		i.Live.Directives.Wave = wave
	}
}

func withOption(option string) trait {
	return func(i *item) {
		i.Desired.Options = resource.Options{option}
		i.Live.Directives.Options = resource.Options{option}
	}
}

func inNamespace(namespace string) trait { return func(i *item) { i.Namespace = namespace } }

func judged(outcome guard.Outcome) trait { return func(i *item) { i.verdict.Outcome = outcome } }

func clusterScoped(i *item) { i.Namespace = "" }

func ownedByAnother(i *item) { i.Standing.Owner = otherApp }

func pausedByHand(i *item) { i.Live.Paused = true }

func comparisonOf(items ...*item) *Comparison {
	comparison := &Comparison{}
	for _, i := range items {
		if i.Desired != nil && i.Desired.Hook {
			comparison.hooks = append(comparison.hooks, i)
		} else {
			comparison.items = append(comparison.items, i)
		}
	}
	return comparison
}
