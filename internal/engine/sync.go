package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/live"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// attempt is one try of an operation, as far as one pass takes it.
type attempt struct {
	*Pass
	state   *v1alpha1.OperationState
	sync    *v1alpha1.SyncOperation
	compare *Comparison
	steps   []step
	results results
}

// Advance takes the running operation as far as it can go without waiting. An
// error leaves it running, and costs it no retry.
func (p *Pass) Advance(ctx context.Context, c *Comparison) error {
	state := p.Running()
	if hold := p.windowHold(); hold != "" {
		state.Message = "Sync operation blocked by sync window: " + hold
		return nil
	}
	if len(state.SyncResult.Resources) == 0 && !state.Operation.Sync.DryRun {
		if hold := p.dependencyHold(); hold != "" {
			state.Message = "waiting, because " + hold
			return nil
		}
	}
	if state.FinishedAt != nil {
		delay, _ := retryDelay(state.Operation.Retry.Backoff, state.RetryCount)
		if left := time.Until(state.FinishedAt.Add(delay)); left > 0 {
			p.RunAgainIn(left)
			return nil
		}
		// What the server refused last time is asked again, in a pass of its own.
		state.FinishedAt, state.SyncResult.Resources, p.Memory.pruneWaves = nil, nil, nil
		clear(p.Memory.findings)
		p.RunAgainIn(0)
		return nil
	}
	p.Memory.pruneWaves = pruneWaves(c, p.Memory.pruneWaves)
	revisions := append([]string{state.SyncResult.Revision}, state.SyncResult.Revisions...)
	plan := planner{sync: state.Operation.Sync, revision: strings.Join(revisions, ""), startedAt: state.StartedAt.Unix(), pruneWaves: p.Memory.pruneWaves}
	a := &attempt{Pass: p, state: state, sync: plan.sync, compare: c, steps: plan.plan(c), results: newResults(state.SyncResult)}
	return a.run(ctx)
}

func (a *attempt) run(ctx context.Context) error {
	if err := a.compare.Refusal(); err != nil {
		a.Abort(v1alpha1.OperationFailed, err.Error(), false)
		return nil
	}
	if a.results.isEmpty() {
		if err := a.begin(ctx); err != nil {
			return err
		}
		// Nothing was written, so there is nothing for SyncFail hooks to undo.
		if failure := a.results.failure(); failure != "" {
			a.fail(a.state, failure)
			return nil
		}
	}
	onFailure := slices.IndexFunc(a.steps, func(s step) bool { return s[0].phase == v1alpha1.PhaseSyncFail })
	if onFailure < 0 {
		onFailure = len(a.steps)
	}
	waiting, err := a.runSteps(ctx, a.steps[:onFailure], true)
	if err == nil && waiting == "" && a.results.failure() != "" {
		waiting, err = a.runSteps(ctx, a.steps[onFailure:], false)
	}
	if err != nil || waiting != "" {
		a.state.Message = waiting
		return err
	}
	return a.finish(ctx)
}

// begin checks all that can be checked before the first write, and makes the namespace.
func (a *attempt) begin(ctx context.Context) error {
	tasks := slices.Concat(a.steps...)
	changesRules, creates := false, false
	for _, t := range tasks {
		changesRules = changesRules || (t.action != actionNone && (t.GroupKind() == resource.CRD || resource.IsAdmissionWebhook(t.GroupKind())))
	}
	for _, t := range tasks {
		// What this sync creates, or a hook changes, may be what the server misses.
		excused := changesRules || (creates && !apierrors.IsInvalid(t.rejected) && !isUnknownField(t.rejected))
		if err := a.objection(t, excused); err != nil {
			a.results.fail(t, err)
		}
		creates = creates || t.action == actionHook || (t.action == actionApply && (t.live == nil || t.rejected == nil))
	}
	if a.results.failure() != "" || a.sync.DryRun || !a.needsNamespace(tasks) {
		return nil
	}
	err := a.ensureNamespace(ctx, a.state.SyncResult.ManagedNamespaceMetadata)
	if err != nil && !isTransient(err) {
		a.results.fail(&task{item: &item{}, key: resource.NewKey(resource.Namespace, "", a.App.Spec.Destination.Namespace), phase: v1alpha1.PhasePreSync}, err)
		return nil
	}
	return err
}

func isUnknownField(err error) bool {
	return err != nil && strings.Contains(err.Error(), "failed to create typed patch object")
}

func (a *attempt) objection(t *task, excused bool) error {
	options := resource.Options(a.sync.SyncOptions)
	switch {
	case t.desired == nil:
	case t.standing.Shared() && !t.standing.Undecided && options.Has(resource.FailOnSharedResource):
		return fmt.Errorf("it belongs to Application %s, and FailOnSharedResource is set: remove it from one of the two", t.standing.Rival)
	case t.unserved != nil && !a.compare.target.Defines(t.desired.GroupVersionKind()) && !hasOption(t.item, options, resource.SkipDryRunOnMissingResource):
		return t.unserved
	case t.action == actionApply && !excused && !hasOption(t.item, options, resource.Replace) && !isForced(t.item, a.sync):
		return t.rejected
	}
	return nil
}

// needsNamespace spares the request when an object shows that the namespace exists.
func (a *attempt) needsNamespace(tasks []*task) bool {
	namespace := a.App.Spec.Destination.Namespace
	declared := func(t *task) bool {
		return t.desired != nil && t.key == resource.NewKey(resource.Namespace, "", namespace)
	}
	inhabited := func(i *item) bool { return i.Namespace == namespace && i.live != nil }
	return namespace != "" && resource.Options(a.sync.SyncOptions).Has(resource.CreateNamespace) && !slices.ContainsFunc(tasks, declared) &&
		(a.state.SyncResult.ManagedNamespaceMetadata != nil || !slices.ContainsFunc(a.compare.items, inhabited))
}

// runSteps gives what it is waiting for, if anything.
func (a *attempt) runSteps(ctx context.Context, steps []step, stopAtFailure bool) (waiting string, err error) {
	for n, s := range steps {
		failed := func() bool { return stopAtFailure && a.results.failure() != "" }
		if !failed() {
			if waiting, err = a.startStep(ctx, s, failed); err != nil {
				return "", err
			}
		}
		// The last wave's health is not awaited, unless it has hooks.
		gates := n < len(steps)-1 || slices.ContainsFunc(s, func(t *task) bool { return t.action == actionHook })
		pending, hookRuns := a.observe(s, gates && !a.sync.DryRun)
		if failed() {
			if hookRuns != "" {
				return hookRuns, nil
			}
			waiting = ""
		} else if waiting != "" || pending != "" {
			return cmp.Or(waiting, pending), nil
		}
	}
	return "", nil
}

func (a *attempt) finish(ctx context.Context) error {
	failure := a.results.failure()
	if err := a.cleanUpHooks(ctx, failure == ""); err != nil {
		return err
	}
	switch {
	case failure != "":
		a.fail(a.state, failure)
	case a.sync.DryRun:
		a.end(a.state, v1alpha1.OperationSucceeded, "successfully synced (dry run)")
	default:
		if len(a.sync.Resources) == 0 {
			a.recordInputs(a.compare.target.Inputs)
		}
		a.end(a.state, v1alpha1.OperationSucceeded, "successfully synced")
	}
	return nil
}

// recordInputs keeps the random values that are now live until the inputs change.
func (p *Pass) recordInputs(digest string) {
	if digest != "" {
		resource.Annotate(p.App, v1alpha1.AnnotationInputs, digest)
	} else {
		delete(p.App.Annotations, v1alpha1.AnnotationInputs)
	}
}

// isTransient is true of errors that say nothing against the object.
func isTransient(err error) bool {
	_, isUnreachable := errors.AsType[*live.UnreachableError](err)
	return isUnreachable || errors.Is(err, live.ErrPending) || apierrors.IsConflict(err) || errors.Is(err, context.Canceled)
}
