package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/flotilla-cd/flotilla/internal/deletion"
	"github.com/flotilla-cd/flotilla/internal/desired"
	"github.com/flotilla-cd/flotilla/internal/diff"
	"github.com/flotilla-cd/flotilla/internal/fleet"
	"github.com/flotilla-cd/flotilla/internal/guard"
	"github.com/flotilla-cd/flotilla/internal/live"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// Observation is all that Compare needs to know about the cluster and the other apps, at one moment.
type Observation struct {
	Target *desired.Target
	// Wanted has an entry for each object and hook that a sync may write.
	Wanted []Observed
	// Extra is what the app owns and the target does not have, as the guards have judged it.
	Extra []deletion.Candidate
	// Hold and Awaited are those of that judgement.
	Hold    *guard.HeldDeletion
	Awaited string
	// Ignored returns the fields of an object that ignoreDifferences names.
	Ignored func(resource.Key) diff.Ignore
}

// Observed is what is known about one object of a target.
type Observed struct {
	Desired *desired.Object
	// Live is nil for an object that is missing or forbidden, and for a hook.
	Live *live.Object
	// Forbidden is the project's refusal, and Unserved says that the cluster lacks the kind.
	Forbidden, Unserved error
	Standing            fleet.Standing
	// Owner describes the app that Standing names.
	Owner string
	// Schema digests the live CRD of the object's kind, if the same app deploys that.
	Schema diff.Digest
	// Autoscaled is true if a sync could change the number of replicas, and an autoscaler decides that.
	Autoscaled bool
}

// CompareWithCluster observes the cluster, makes the dry runs that Compare asks for, and returns its result.
// It fails with live.ErrPending until the watches that it needs have synced.
//
// syncsAtOnce says whether the caller would answer a comparison with a sync, which can spare a dry run. It may be nil.
func CompareWithCluster(
	ctx context.Context, d Destination, target *desired.Target, dryRuns *DryRuns, syncsAtOnce func(*Comparison) bool,
) (*Comparison, error) {
	observation, err := Observe(d, target)
	if err != nil {
		return nil, err
	}
	dryRuns.keepOnly(target)

	now := time.Now()
	comparison := Compare(d.App.Application, observation, dryRuns, now)
	workload := comparison.loneNewImage(d.App.Application)
	if workload != nil && syncsAtOnce != nil {
		workload.state = differs
		if !syncsAtOnce(comparison) {
			workload.state = unknown
		}
	}
	questions := comparison.needingDryRun()
	if len(questions) > 0 {
		defer dryRuns.forgetOvertaken()
		if err := dryRuns.ask(ctx, d, questions); err != nil {
			return nil, err
		}
		comparison = Compare(d.App.Application, observation, dryRuns, now)
	}
	dryRuns.noteMatches(comparison)
	return comparison, nil
}

// Observe reads the live cache and the fleet. It makes no request.
func Observe(d Destination, target *desired.Target) (*Observation, error) {
	app := d.App
	unserved, err := d.watch(target)
	if err != nil {
		return nil, err
	}
	rules, err := diff.NewRules(slices.Concat(app.Spec.IgnoreDifferences, app.Settings.Config.Resources.IgnoreDifferences))
	if err != nil {
		return nil, &desired.SpecError{Err: fmt.Errorf("ignoreDifferences: %w", err)}
	}

	observation := &Observation{Target: target, Ignored: rules.For, Wanted: make([]Observed, 0, len(target.Objects))}
	for _, object := range target.Objects {
		if !object.IsApplied() {
			continue
		}
		observed := d.observe(object, unserved)
		observed.Autoscaled, err = d.isAutoscaled(observed, target)
		if err != nil {
			return nil, err
		}
		observation.Wanted = append(observation.Wanted, observed)
	}
	noteSchemas(observation.Wanted)
	prunes := deletion.JudgePrunes(d.scope(), target)
	observation.Extra = prunes.Candidates()
	observation.Hold = prunes.Hold
	observation.Awaited = prunes.Awaited
	return observation, nil
}

func (d Destination) observe(object *desired.Object, unserved unservedKinds) Observed {
	observed := Observed{
		Desired:   object,
		Forbidden: d.App.CheckWrite(object, d.View),
		Unserved:  unserved[object.GroupVersionKind()],
	}
	if object.Hook || observed.Forbidden != nil {
		return observed
	}
	observed.Live = d.View.Get(object.Key)
	observed.Standing = d.Fleet.Ownership.Standing(d.App.NamespacedName(), d.App.Cluster.Server, object.Key, markedOwner(observed.Live))
	if observed.Standing.Shared() {
		observed.Owner = d.Fleet.Ownership.Describe(observed.Standing.Owner)
	}
	return observed
}

func noteSchemas(wanted []Observed) {
	for _, crd := range wanted {
		if crd.Desired.Definition == nil || crd.Live == nil {
			continue
		}
		for i := range wanted {
			if wanted[i].Desired.GroupKind() == crd.Desired.Definition.Kind {
				wanted[i].Schema = crd.Live.Content
			}
		}
	}
}

func (d Destination) isAutoscaled(observed Observed, target *desired.Target) (bool, error) {
	key := observed.Desired.Key
	switch {
	case observed.Live == nil:
		return false, nil
	case observed.Desired.SetsReplicas:
		return d.View.Autoscaled(key), nil
	case !observed.Live.HasSetReplicas:
		return false, nil
	case target.Autoscales(key):
		// The commit that drops the field often adds the autoscaler too.
		return true, nil
	case d.App.Excludes(resource.NewKey(resource.Autoscaler, "", "")):
		return false, nil
	}
	err := d.View.Watch(resource.Autoscaler.WithVersion(""))
	if errors.Is(err, live.ErrForbidden) || errors.Is(err, live.ErrUnknownKind) {
		return false, nil
	}
	return d.View.Autoscaled(key), err
}

// markedOwner is the instance name in an object's marker. It is empty for an object that is missing or unmarked.
func markedOwner(object *live.Object) string {
	if object == nil {
		return ""
	}
	return object.Marker.Owner()
}
