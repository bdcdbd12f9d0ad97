package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	storagev1 "k8s.io/api/storage/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/deletion"
	"github.com/flotilla-cd/flotilla/internal/diff"
	"github.com/flotilla-cd/flotilla/internal/guard"
	"github.com/flotilla-cd/flotilla/internal/parallel"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// taskStart is how the start of one task went.
type taskStart struct {
	code    v1alpha1.ResultCode
	message string
	// waiting is set if the task could not start yet.
	waiting string
	err     error
}

func synced(message string) taskStart {
	return taskStart{code: v1alpha1.ResultSynced, message: message}
}

func notPruned(cause string) taskStart {
	return taskStart{code: v1alpha1.ResultPruneSkipped, message: "not pruned: " + cause}
}

func waitFor(format string, args ...any) taskStart {
	return taskStart{waiting: "waiting for " + fmt.Sprintf(format, args...)}
}

// startStep starts the tasks that have no result yet, one kind after another. It returns what one of them is waiting for, if any.
func (r *run) startStep(ctx context.Context, s step, stopped func() bool) (string, error) {
	if stopped() {
		return "", nil
	}
	todo := slices.DeleteFunc(slices.Clone(s.tasks), func(t *task) bool { return r.results.of(t) != nil })
	waiting, err := r.clearOldHooks(ctx, todo)
	for len(todo) > 0 && waiting == "" && err == nil && !stopped() {
		batch := firstBatch(todo)
		todo = todo[len(batch):]
		waiting, err = r.startBatch(ctx, batch)
	}
	return waiting, err
}

// firstBatch is the leading tasks that can run at the same time: the prunes or the applies of one kind.
func firstBatch(tasks []*task) []*task {
	first := tasks[0]
	size := slices.IndexFunc(tasks, func(t *task) bool { return t.key.Kind != first.key.Kind || t.rank() != first.rank() })
	if size < 0 {
		return tasks
	}
	return tasks[:size]
}

func (r *run) startBatch(ctx context.Context, batch []*task) (string, error) {
	var starts []taskStart
	if batch[0].action == actionPrune {
		starts = r.prune(ctx, batch)
	} else {
		starts = parallel.Map(requestsAtOnce, batch, func(t *task) taskStart { return r.start(ctx, t) })
	}

	var waiting string
	var transient error
	for n, t := range batch {
		start := starts[n]
		switch {
		case r.shouldTryAgain(start.err):
			transient = cmp.Or(transient, fmt.Errorf("%s: %w", t.key, start.err))
		case start.err != nil:
			r.fail(t, start.err)
			r.Log.Warn("Write refused", start.err.Error(), "object", t.key.String())
		case start.waiting != "":
			waiting = cmp.Or(waiting, start.waiting)
		default:
			r.recordStart(t, start)
		}
	}
	return waiting, transient
}

func (r *run) recordStart(t *task, start taskStart) {
	switch {
	case r.sync.DryRun:
		r.results.add(t, start.code, v1alpha1.OperationSucceeded, start.message+" (dry run)")
	case start.code == v1alpha1.ResultPruneSkipped:
		r.results.add(t, start.code, v1alpha1.OperationSucceeded, start.message)
		r.Log.Info("Left in place", start.message, "object", t.key.String())
	default:
		r.results.add(t, start.code, v1alpha1.OperationRunning, start.message)
		if t.action == actionApply && t.state == same {
			r.DryRuns.recordWrite(t.item)
		}
	}
}

func (r *run) start(ctx context.Context, t *task) taskStart {
	switch {
	case t.action == actionSkipPrune:
		return notPruned(cmp.Or(t.verdict.Message, "the sync does not prune"))
	case t.action == actionNone && t.Standing.Shared():
		return synced("left to Application " + t.Standing.Owner.String())
	case t.action == actionNone:
		return synced("unchanged")
	case r.sync.DryRun:
		return r.startDryRun(ctx, t)
	case t.Unserved != nil:
		return r.awaitDefinition(t)
	case t.action == actionHook:
		start := synced("created")
		start.err = r.createHook(ctx, t, r.hookRun(t.phase))
		return start
	}
	return r.startApply(ctx, t)
}

func (r *run) startApply(ctx context.Context, t *task) taskStart {
	if t.Live != nil && t.Live.Terminating {
		return waitFor("%s to be deleted, to make it again", t.key)
	}
	standing := r.Fleet.Ownership.Claim(r.App.NamespacedName(), r.App.Cluster.Server, t.key, markedOwner(t.Live))
	if standing.Undecided {
		return waitFor("Application %s to render, as it may let go of %s", standing.Owner, t.key)
	}
	if standing.Shared() {
		// The comparison no longer holds for this object, so it must not be remembered as the same.
		t.state = differs
		return synced("left to Application " + standing.Owner.String())
	}

	start := synced(applyMessage(t))
	cause := r.causeOfApply(t)
	start.err = r.apply(ctx, t.item)
	if errors.Is(start.err, errRecreating) {
		return waitFor("%s to be deleted, to make it again", t.key)
	}
	if start.err == nil {
		r.Log.Info("Applied", cause, "object", t.key.String())
	}
	return start
}

func applyMessage(t *task) string {
	if t.Live == nil {
		return "created"
	}
	return "configured"
}

// awaitDefinition waits for a kind that a CRD of this app is about to add. Any other unserved kind fails.
func (r *run) awaitDefinition(t *task) taskStart {
	if !r.definesKindOf(t) {
		return taskStart{err: t.Unserved}
	}
	for _, i := range r.plan.comparison.items {
		if i.Desired == nil || i.Desired.Definition == nil || i.Desired.Definition.Kind != t.GroupKind() {
			continue
		}
		definition := r.View.Get(i.Key)
		if definition == nil || definition.Health.Status == v1alpha1.HealthDegraded {
			return taskStart{err: t.Unserved}
		}
	}
	return waitFor("the cluster to serve the kind %s", t.GroupKind())
}

// startDryRun asks only about new objects. Those that exist had their dry run when they were compared.
func (r *run) startDryRun(ctx context.Context, t *task) taskStart {
	start := synced(applyMessage(t))
	if t.Live != nil || t.Unserved != nil || t.action == actionHook {
		return start
	}
	job, err := r.newDelivery(t.item, r.options, diff.Ignore{})
	if err != nil {
		return taskStart{err: err}
	}
	job.dryRun = true
	_, err = job.run(ctx)
	// The object's namespace may be one that the sync would make.
	start.err = client.IgnoreNotFound(err)
	return start
}

// prune has the whole list judged anew, because earlier waves took time.
func (r *run) prune(ctx context.Context, batch []*task) []taskStart {
	list := deletion.JudgePrunes(r.scope(), r.plan.comparison.Target)
	starts := make([]taskStart, len(batch))
	var keys []resource.Key
	var positions []int
	for n, t := range batch {
		candidate := list.Find(t.key)
		starts[n] = r.pruneStart(t, candidate)
		if candidate != nil && (candidate.Verdict.Outcome == guard.Delete || candidate.Verdict.Outcome == guard.Disown) {
			keys = append(keys, t.key)
			positions = append(positions, n)
		}
	}
	if r.sync.DryRun {
		return starts
	}
	for i, err := range r.Gate.DeleteObjects(ctx, list, keys, r.Log) {
		starts[positions[i]].err = err
	}
	return starts
}

func (r *run) pruneStart(t *task, candidate *deletion.Candidate) taskStart {
	pruned := taskStart{code: v1alpha1.ResultPruned, message: "pruned"}
	if candidate == nil {
		if r.View.Get(t.key) != nil {
			return notPruned("its marker does not name this Application")
		}
		return pruned
	}

	verdict := candidate.Verdict
	switch {
	case candidate.Object.Terminating || verdict.Outcome == guard.Delete:
		return pruned
	case r.sync.DryRun && verdict.MayDelete():
		return pruned
	case r.sync.DryRun:
		return notPruned(verdict.Message)
	case verdict.MayDelete():
		return taskStart{waiting: fmt.Sprintf("waiting to prune %s: %s", t.key, verdict.Message)}
	case verdict.Guard == guard.MassDeletion && r.awaitsApproval:
		return taskStart{waiting: fmt.Sprintf("waiting for flotilla approve to prune %s: %s", t.key, verdict.Message)}
	}
	return notPruned(verdict.Message)
}

// followStep brings the results of a step's started tasks up to date. It describes one hook and one object that are still awaited.
func (r *run) followStep(ctx context.Context, s step) (awaitedHook, awaitedObject string) {
	for _, t := range s.tasks {
		result := r.results.of(t)
		if result == nil || result.HookPhase != v1alpha1.OperationRunning {
			continue
		}
		phase, message := r.phaseOf(t, s.awaited && !r.sync.DryRun)
		if phase == v1alpha1.OperationRunning && r.awaitsItsPod(ctx, t) {
			phase = v1alpha1.OperationSucceeded
			message = "it is bound once a pod uses it"
		}
		result.HookPhase = phase
		result.Message = cmp.Or(message, result.Message)
		switch {
		case phase != v1alpha1.OperationRunning:
		case t.action == actionHook:
			awaitedHook = cmp.Or(awaitedHook, fmt.Sprintf("waiting for the %s hook %s to finish", t.phase, t.key))
		case t.state == extra:
			awaitedObject = cmp.Or(awaitedObject, fmt.Sprintf("waiting for %s to be deleted", t.key))
		default:
			awaitedObject = cmp.Or(awaitedObject, fmt.Sprintf("waiting for %s to become healthy", t.key))
		}
	}

	// A pruned object that is gone has left the plan, and so has no task.
	for i := range r.results.stored.Resources {
		result := &r.results.stored.Resources[i]
		if result.Status == v1alpha1.ResultPruned && result.HookPhase == v1alpha1.OperationRunning && r.View.Get(keyOf(result)) == nil {
			result.HookPhase = v1alpha1.OperationSucceeded
		}
	}
	return awaitedHook, awaitedObject
}

func (r *run) phaseOf(t *task, awaited bool) (v1alpha1.OperationPhase, string) {
	current := r.View.Get(t.key)
	switch {
	case t.action == actionHook:
		return hookPhase(current)
	case !awaited || r.App.IsSelf(t.key):
		return v1alpha1.OperationSucceeded, ""
	case t.state == extra && current == nil:
		return v1alpha1.OperationSucceeded, ""
	case t.state == extra || (current == nil && t.Standing.Shared()):
		return v1alpha1.OperationRunning, ""
	case current == nil:
		return v1alpha1.OperationFailed, "it was deleted during the sync"
	case current.Directives.IgnoreHealth || current.Health.Status == "" || current.Health.Status == v1alpha1.HealthHealthy:
		return v1alpha1.OperationSucceeded, ""
	case current.Health.Status == v1alpha1.HealthDegraded:
		return v1alpha1.OperationFailed, cmp.Or(current.Health.Message, "it is Degraded")
	}
	return v1alpha1.OperationRunning, ""
}

// awaitsItsPod is true of a pending claim that cannot be bound before a pod uses it. That pod may be in a later wave.
func (r *run) awaitsItsPod(ctx context.Context, t *task) bool {
	if t.GroupKind() != resource.Claim || t.state == extra {
		return false
	}
	claim := r.View.Get(t.key)
	if claim == nil || claim.Terminating || claim.Subject.Name == "" {
		return false
	}
	class, err := r.View.Fetch(ctx, *claim.Subject, "v1")
	if err != nil {
		r.Log.Warn("Cannot tell how a claim is bound", err.Error(), "object", t.key.String())
		return false
	}
	return class != nil && class.Object["volumeBindingMode"] == string(storagev1.VolumeBindingWaitForFirstConsumer)
}

func (r *run) causeOfApply(t *task) string {
	owner := markedOwner(t.Live)
	switch {
	case t.Live == nil:
		return "it is missing"
	case owner != "" && owner != r.App.Instance():
		return "it has moved here from Application " + owner
	}
	return "it differs from git"
}
