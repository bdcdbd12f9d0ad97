package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/deletion"
	"github.com/flotilla-cd/flotilla/internal/journal"
	"github.com/flotilla-cd/flotilla/internal/live"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// Runner makes the writes of one app.
type Runner struct {
	Destination
	Gate    *deletion.Gate
	Log     journal.Journal
	DryRuns *DryRuns
	// Save stores the app. It fails if someone else has changed the app meanwhile.
	Save func(context.Context) error
	// WroteChild is told of each Application, set and source that a sync has written.
	WroteChild func(*unstructured.Unstructured)
}

// run is one try of an operation, as far as one reconcile takes it.
type run struct {
	Runner
	plan      *Plan
	operation Operation
	state     *v1alpha1.OperationState
	sync      *v1alpha1.SyncOperation
	options   resource.Options
	results   results
	// awaitsApproval makes a held mass deletion wait, instead of being skipped.
	awaitsApproval bool
}

// Run takes a Running operation as far as it can go without waiting.
// An error leaves the operation running, and costs it no retry.
//
// ofSpec is false if the plan is for other sources or revisions than the spec's.
// A hold of such a plan can be seen only while its operation runs, so that waits for the approval.
func (r Runner) Run(ctx context.Context, plan *Plan, ofSpec bool) error {
	operation := OperationOf(r.App.Application)
	state := operation.UnderWay()
	try := &run{
		Runner:         r,
		plan:           plan,
		operation:      operation,
		state:          state,
		sync:           state.Operation.Sync,
		options:        state.Operation.Sync.SyncOptions,
		results:        newResults(state.SyncResult),
		awaitsApproval: !ofSpec,
	}
	err := try.advance(ctx)
	// A conflict is mended by the next reconcile, and is not worth a write of its own.
	if isTransient(err) && !apierrors.IsConflict(err) {
		state.Message = "waiting to try again: " + err.Error()
	}
	return err
}

func (r *run) advance(ctx context.Context) error {
	if err := r.plan.comparison.Refusal(); err != nil {
		r.operation.Abandon(v1alpha1.OperationFailed, err.Error())
		return nil
	}
	if r.results.isEmpty() {
		if err := r.begin(ctx); err != nil {
			return err
		}
		// Nothing was written, so there is nothing for SyncFail hooks to undo.
		if r.results.hasFailure() {
			r.operation.fail(r.results.failure())
			return nil
		}
	}

	waiting, err := r.runSteps(ctx, r.plan.steps, r.results.hasFailure)
	if err != nil {
		return err
	}
	if waiting == "" && r.results.hasFailure() {
		neverStop := func() bool { return false }
		waiting, err = r.runSteps(ctx, r.plan.onFailure, neverStop)
		if err != nil {
			return err
		}
	}
	if waiting != "" {
		r.state.Message = waiting
		return nil
	}
	return r.finish(ctx)
}

// begin checks all that can be checked before the first write, and makes the namespace.
func (r *run) begin(ctx context.Context) error {
	tasks := r.plan.tasks()
	if err := r.checkTasks(tasks); err != nil {
		return err
	}
	if r.results.hasFailure() || r.sync.DryRun || !r.needsNamespace(tasks) {
		return nil
	}

	key := resource.NewKey(resource.Namespace, "", r.App.Spec.Destination.Namespace)
	err := r.ensureNamespace(ctx, key, r.state.SyncResult.ManagedNamespaceMetadata)
	if err == nil || isTransient(err) {
		return err
	}
	r.results.fail(&task{item: &item{}, key: key, phase: v1alpha1.PhasePreSync}, err)
	return nil
}

// checkTasks records a failure for each task that is sure to fail. It returns an error if the server could not tell.
func (r *run) checkTasks(tasks []*task) error {
	changesRules := slices.ContainsFunc(tasks, func(t *task) bool {
		return t.action != actionNone && (t.GroupKind() == resource.CRD || resource.IsAdmissionWebhook(t.GroupKind()))
	})
	earlierTaskWrites := false
	var serverFault error
	for _, t := range tasks {
		// A dry run may have been refused only for lack of something that this sync makes first.
		isMalformed := apierrors.IsInvalid(t.rejected) || isMalformedApply(t.rejected)
		excused := changesRules || (earlierTaskWrites && !isMalformed)

		err := r.objection(t, excused)
		if r.shouldTryAgain(err) {
			serverFault = fmt.Errorf("%s: %w", t.key, err)
		} else if err != nil {
			r.fail(t, err)
		}
		if t.action == actionHook || (t.action == actionApply && t.rejected == nil) {
			earlierTaskWrites = true
		}
	}
	if r.results.hasFailure() {
		return nil
	}
	return serverFault
}

// fail records that a task has failed, and whether a CRD that arrives later could mend that.
func (r *run) fail(t *task, err error) {
	r.results.fail(t, err)
	if errors.Is(err, live.ErrUnknownKind) && t.Desired != nil {
		noteMissingKind(r.state, t.Desired.GroupVersionKind())
	}
}

// shouldTryAgain is true of a failure that is not the commit's. A dry run reports even that, since a person waits for it.
func (r *run) shouldTryAgain(err error) bool {
	return isTransient(err) && (!r.sync.DryRun || !isServerFault(err))
}

func (r *run) objection(t *task, excused bool) error {
	if t.state == extra {
		return nil
	}
	if t.belongsToAnother() && r.options.Has(resource.FailOnSharedResource) {
		return fmt.Errorf("it belongs to Application %s, and FailOnSharedResource is set: remove it from one of the two", t.Standing.Owner)
	}
	if t.Unserved != nil && !r.definesKindOf(t) && !t.hasOption(r.options, resource.SkipDryRunOnMissingResource) {
		return t.Unserved
	}
	// The dry run was of an apply, and says nothing about a replacement.
	replaces := t.hasOption(r.options, resource.Replace) || t.isForced(r.sync) || t.whyRecreated(r.sync, t.rejected) != ""
	if t.action == actionApply && !excused && !replaces {
		return t.rejected
	}
	return nil
}

func (r *run) definesKindOf(t *task) bool {
	return r.plan.comparison.Target.Defines(t.Desired.GroupVersionKind())
}

// needsNamespace spares the request when an object shows that the namespace exists.
func (r *run) needsNamespace(tasks []*task) bool {
	namespace := r.App.Spec.Destination.Namespace
	if namespace == "" || !r.options.Has(resource.CreateNamespace) {
		return false
	}
	isDeclared := slices.ContainsFunc(tasks, func(t *task) bool {
		return t.state != extra && t.key == resource.NewKey(resource.Namespace, "", namespace)
	})
	isInhabited := slices.ContainsFunc(r.plan.comparison.items, func(i *item) bool { return i.Namespace == namespace && i.Live != nil })
	return !isDeclared && (r.state.SyncResult.ManagedNamespaceMetadata != nil || !isInhabited)
}

// runSteps returns what it is waiting for, or an empty string once the steps are over.
// After stopped has become true it starts nothing, and waits only for hooks that are still running.
func (r *run) runSteps(ctx context.Context, steps []step, stopped func() bool) (string, error) {
	for _, s := range steps {
		notStarted, err := r.startStep(ctx, s, stopped)
		if err != nil {
			return "", err
		}
		awaitedHook, awaitedObject := r.followStep(ctx, s)

		waiting := awaitedHook
		if !stopped() {
			waiting = cmp.Or(notStarted, awaitedHook, awaitedObject)
		}
		if waiting != "" {
			return waiting, nil
		}
	}
	return "", nil
}

func (r *run) finish(ctx context.Context) error {
	failure := r.results.failure()
	if err := r.cleanUpHooks(ctx, failure == ""); err != nil {
		return err
	}
	switch {
	case failure != "":
		r.operation.fail(failure)
	case r.sync.DryRun:
		r.operation.succeed("successfully synced (dry run)")
	default:
		if len(r.sync.Resources) == 0 {
			recordInputs(r.App.Application, r.plan.comparison.Target)
		}
		r.operation.succeed("successfully synced")
	}
	return nil
}

// Terminate ends a Withdrawn operation, and deletes its running hooks.
func (r Runner) Terminate(ctx context.Context) error {
	operation := OperationOf(r.App.Application)
	stored := operation.UnderWay().SyncResult.Resources
	for i := range stored {
		result := &stored[i]
		if result.HookType == "" || result.HookPhase != v1alpha1.OperationRunning {
			continue
		}
		hook := r.View.Get(keyOf(result))
		if markedOwner(hook) == r.App.Instance() {
			if err := r.deleteHook(ctx, hook, deletion.HookTerminated); err != nil {
				return err
			}
		}
		result.HookPhase = v1alpha1.OperationFailed
		result.Message = "terminated"
	}
	operation.terminate()
	return nil
}
