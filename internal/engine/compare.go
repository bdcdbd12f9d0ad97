package engine

import (
	"cmp"
	"slices"
	"time"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/desired"
	"github.com/flotilla-cd/flotilla/internal/diff"
	"github.com/flotilla-cd/flotilla/internal/guard"
	"github.com/flotilla-cd/flotilla/internal/live"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// Comparison sets a target against its cluster.
type Comparison struct {
	Target *desired.Target
	// Hold is the mass deletion that the app must store, if any.
	Hold *guard.HeldDeletion
	// Awaited names the app or the parent that a prune is waiting for, if any.
	Awaited string
	// HasObjectInTransit is true if another app has yet to take over one of this app's objects.
	HasObjectInTransit bool
	// LeavingParents are the sets, sources and Applications that have left the target, and that another app may yet take over.
	LeavingParents []resource.Key

	// items holds the ordinary objects and then the extra ones. hooks holds the hooks.
	items, hooks []*item
}

// objectState is how one object compares.
type objectState uint8

const (
	// missing is in git and not in the cluster.
	missing objectState = iota
	// same would not be changed by an apply.
	same
	differs
	// extra is marked as the app's, and is not in git.
	extra
	// unknown needs a dry run. A finished comparison has no such object.
	unknown
)

// item is one object in a comparison. Observed.Desired is nil for an extra one.
// If Observed.Standing is shared, the object is another app's, whatever its state.
type item struct {
	resource.Key
	Observed
	state objectState

	// protected fields always keep their live values. ignored adds the fields of ignoreDifferences.
	protected, ignored diff.Ignore
	// masked is true if the object is the same only because of ignoreDifferences.
	masked bool
	// ownsAll is true if the object is the same, and all of git's fields are under our field manager.
	ownsAll bool
	// matched is an earlier version from git that the live object equalled, without a write to record its fields.
	matched *desired.Object
	// duplicates describes the keys that the manifest's lists repeat.
	duplicates string
	// rejected is the API server's refusal of the dry run.
	rejected error
	// verdict is the guards' answer for an extra object.
	verdict guard.Verdict
}

// Compare says of each object whether it is the same, differs, is missing or is extra.
// Where neither the digests nor an earlier dry run can tell, it asks for a dry run.
func Compare(app *v1alpha1.Application, observation *Observation, dryRuns *DryRuns, now time.Time) *Comparison {
	comparison := &Comparison{Target: observation.Target, Hold: observation.Hold, Awaited: observation.Awaited}
	for _, observed := range observation.Wanted {
		wanted := &item{Key: observed.Desired.Key, Observed: observed}
		if observed.Desired.Hook {
			comparison.hooks = append(comparison.hooks, wanted)
			continue
		}
		protected := protectedFields(app, observation.Target, observed)
		wanted.protected = diff.Ignore{}.With(protected...)
		wanted.ignored = observation.Ignored(wanted.Key).With(protected...)
		wanted.matched = dryRuns.matched[wanted.Key]
		wanted.compare(app, dryRuns, now)
		comparison.items = append(comparison.items, wanted)
	}

	for _, candidate := range observation.Extra {
		if candidate.Verdict.IsInTransit() {
			comparison.HasObjectInTransit = true
		}
		if candidate.Verdict.MayBeTakenOver() && resource.MakesApps(candidate.Object.GroupKind()) {
			comparison.LeavingParents = append(comparison.LeavingParents, candidate.Object.Key)
		}
		// Such an object is not this app's to delete, and so does not make it OutOfSync.
		if candidate.Verdict.Outcome == guard.Leave || candidate.Verdict.Outcome == guard.HandOver {
			continue
		}
		comparison.items = append(comparison.items, &item{
			Key:      candidate.Object.Key,
			Observed: Observed{Live: candidate.Object},
			state:    extra,
			verdict:  candidate.Verdict,
		})
	}
	return comparison
}

func (i *item) compare(app *v1alpha1.Application, dryRuns *DryRuns, now time.Time) {
	switch {
	case i.Live == nil:
		i.state = missing
		return
	case i.Unserved != nil:
		i.state = differs
		return
	case i.isSameByDigest() && len(managersToMigrate(app, i.Live, resource.OptionsOf(app))) == 0:
		i.state = same
		i.ownsAll = true
		return
	}

	answer := dryRuns.answerFor(i, now)
	switch {
	case answer == nil:
		i.state = unknown
	case answer.same:
		i.state = same
		i.masked = answer.masked
		i.ownsAll = answer.ownsAll
		i.duplicates = answer.duplicates
	default:
		i.state = differs
		i.rejected = answer.rejected
	}
}

// isSameByDigest needs no request: the fields under our manager are the desired ones, and git has dropped none that others hold.
func (i *item) isSameByDigest() bool {
	return i.Live.Applied == i.Desired.Digest && !i.Live.LostFields && !i.Live.Incomplete && !i.mayHaveUnrecordedFields()
}

func (i *item) mayHaveUnrecordedFields() bool {
	hasOtherWriters := i.Live.LastEditor != "" || len(i.Live.Updaters) > 0
	return hasOtherWriters && i.matched != nil && i.matched.Digest != i.Desired.Digest
}

// protectedFields lists the fields whose live values stand, whatever the options say.
func protectedFields(app *v1alpha1.Application, target *desired.Target, observed Observed) []string {
	pointers := slices.Clip(observed.Desired.Injected)
	// A chart's random output keeps its live value until the inputs of the render change.
	syncedInputs := app.Annotations[v1alpha1.AnnotationInputs]
	if syncedInputs == "" || syncedInputs == target.Inputs {
		pointers = append(pointers, observed.Desired.Random...)
	}
	if observed.Autoscaled {
		pointers = append(pointers, "/spec/replicas")
	}
	return pointers
}

// managersToMigrate lists the client-side field managers whose fields must become
// ours before an apply. Otherwise the fields that leave git would stay.
func managersToMigrate(app *v1alpha1.Application, object *live.Object, options resource.Options) []string {
	kubectl := cmp.Or(app.Annotations[v1alpha1.AnnotationMigrationManager], "kubectl-client-side-apply")
	var managers []string
	for _, manager := range object.Updaters {
		if manager == resource.FieldManager || (manager == kubectl && !options.Has(resource.NoClientSideApplyMigration)) {
			managers = append(managers, manager)
		}
	}
	return managers
}

func (c *Comparison) needingDryRun() []*item {
	var questions []*item
	for _, i := range c.items {
		if i.state == unknown {
			questions = append(questions, i)
		}
	}
	return questions
}

// Refusal is the project's objection to any object of the target. None is synced then.
func (c *Comparison) Refusal() error {
	for _, i := range slices.Concat(c.items, c.hooks) {
		if i.Forbidden != nil {
			return i.Forbidden
		}
	}
	return nil
}

// HasExtra reports whether the app owns an object that has left git.
func (c *Comparison) HasExtra() bool {
	return slices.ContainsFunc(c.items, func(i *item) bool { return i.state == extra })
}

// UnwrittenChildren lists the Applications, sets and sources that a sync would create or change.
func (c *Comparison) UnwrittenChildren() []*desired.Object {
	var unwritten []*desired.Object
	for _, i := range c.items {
		// A child that is being deleted must not wait for its own return.
		isGoing := i.Live != nil && i.Live.Terminating
		if resource.MakesApps(i.GroupKind()) && i.isDue(false) && !isGoing {
			unwritten = append(unwritten, i.Desired)
		}
	}
	return unwritten
}

// nowServes reports whether some kinds were missing, and the cluster now has them all. The Comparison may be nil.
func (c *Comparison) nowServes(missingKinds []string) bool {
	if c == nil || len(missingKinds) == 0 {
		return false
	}
	return !slices.ContainsFunc(slices.Concat(c.items, c.hooks), func(i *item) bool {
		return i.Unserved != nil && slices.Contains(missingKinds, kindName(i.Desired.GroupVersionKind()))
	})
}

// HasRejection reports whether the API server refused a dry run. Ask again after RecheckRejected.
func (c *Comparison) HasRejection() bool {
	return slices.ContainsFunc(c.items, func(i *item) bool { return i.rejected != nil })
}

// belongsToAnother is true if another app owns the object, and is not about to let go.
func (i *item) belongsToAnother() bool {
	return i.Standing.Shared() && !i.Standing.Undecided
}

// isPaused is true of a child Application that someone paused in the cluster, rather than in git.
func (i *item) isPaused() bool {
	return i.Live != nil && i.Live.Paused && !i.Live.PausedByUs
}

// hasOption looks at the operation's options, the manifest's and the live object's.
func (i *item) hasOption(options resource.Options, option string) bool {
	return options.Has(option) || i.Desired.Options.Has(option) || (i.Live != nil && i.Live.Directives.Options.Has(option))
}

func (i *item) isLenient(options resource.Options) bool {
	return options.Has(resource.NoValidation) || i.Desired.Options.Has(resource.NoValidation)
}
