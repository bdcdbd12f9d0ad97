package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/deletion"
	"github.com/flotilla-cd/flotilla/internal/desired"
	"github.com/flotilla-cd/flotilla/internal/guard"
	"github.com/flotilla-cd/flotilla/internal/live"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

const deleteHookRetry = 10 * time.Second

// FailedHooks is what is remembered, between reconciles, of the delete hooks that failed.
type FailedHooks struct{ byHook map[stagedHook]hookFailure }

// stagedHook is a hook in the stage of one finalizer.
type stagedHook struct {
	key       resource.Key
	finalizer string
}

type hookFailure struct {
	message   string
	retriedAt time.Time
}

func (f *FailedHooks) remember(hook stagedHook, failure hookFailure) {
	if f.byHook == nil {
		f.byHook = map[stagedHook]hookFailure{}
	}
	f.byHook[hook] = failure
}

// Teardown does what the finalizers of an app that was deleted on purpose ask for.
type Teardown struct {
	Runner
	// RenderHooks is called only if there are hooks to run.
	RenderHooks func() (*desired.Target, error)
	FailedHooks *FailedHooks

	// The rest are results. Conditions say what holds the deletion up.
	Conditions []v1alpha1.ApplicationCondition
	// Awaited names the app or the parent that the cascade is waiting for, if any.
	Awaited string
	// Waiting lists the objects that wait for it.
	Waiting []resource.Key
	// RetryAt is when the first failed hook is due again, if there is one.
	RetryAt time.Time
	// HoldRestsOnFiles is true if a hold must be judged again after guard.RecheckFiles.
	HoldRestsOnFiles bool
}

// Advance goes as far as it can without waiting. Each stage ends by dropping its finalizer.
func (t *Teardown) Advance(ctx context.Context) error {
	if err := t.WatchListed(); err != nil {
		return err
	}
	if err := ReleaseHooks(ctx, t.View, t.App.Instance()); err != nil {
		return err
	}

	stages := []struct {
		finalizers []string
		run        func(context.Context) (done bool, err error)
	}{
		{[]string{preDelete.finalizer}, t.runPreDelete},
		{[]string{postDelete.finalizer}, t.runPostDelete},
		{v1alpha1.CascadeFinalizers, t.deleteAll},
		{cleanupFinalizers, t.cleanUpHooks},
	}
	for _, stage := range stages {
		if !hasFinalizer(t.App.Application, stage.finalizers...) {
			continue
		}
		done, err := stage.run(ctx)
		if !done || err != nil {
			return err
		}
		// This is stored before the next stage, which may delete the evidence that this one is done.
		dropFinalizers(t.App.Application, stage.finalizers...)
		if err := t.Save(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (t *Teardown) runPreDelete(ctx context.Context) (bool, error) { return t.runHooks(ctx, preDelete) }

// runPostDelete first deletes all but the Namespaces, which its hooks may need to run in.
func (t *Teardown) runPostDelete(ctx context.Context) (bool, error) {
	if v1alpha1.Cascades(t.App) {
		done, err := t.cascade(ctx, func(object *live.Object) bool { return object.GroupKind() != resource.Namespace })
		if !done || err != nil {
			return false, err
		}
	}
	return t.runHooks(ctx, postDelete)
}

func (t *Teardown) deleteAll(ctx context.Context) (bool, error) {
	done, err := t.cascade(ctx, func(*live.Object) bool { return true })
	if !done || err != nil {
		return false, err
	}
	for _, left := range deletion.JudgeCascade(t.scope()).Candidates() {
		if left.Verdict.Outcome != guard.Delete && left.Verdict.Outcome != guard.HandOver {
			t.Log.Info("Left in place", left.Verdict.Message, "object", left.Object.String())
		}
	}
	return true, nil
}

// cascade deletes the highest wave that is left of the selected objects, and is done when none is left.
func (t *Teardown) cascade(ctx context.Context, selected func(*live.Object) bool) (bool, error) {
	// This comes before the list is made, or the object could arrive in between.
	incoming, isAwaited := t.scope().AwaitsHandOver()
	if isAwaited {
		t.Log.Info("Deletion waits", "another Application is handing it over", "object", incoming.String())
		return false, nil
	}

	list := deletion.JudgeCascade(t.scope())
	var doomed, handedOver []*live.Object
	blocked := false
	for _, candidate := range list.Candidates() {
		object, verdict := candidate.Object, candidate.Verdict
		switch {
		case !selected(object) || t.isOwnDeleteHook(object) || verdict.OutlivesCascade():
		case verdict.Outcome == guard.HandOver:
			handedOver = append(handedOver, object)
		case verdict.Outcome == guard.Delete || object.Terminating:
			doomed = append(doomed, object)
		case verdict.Outcome == guard.Wait:
			blocked = true
			t.Awaited = list.Awaited
			t.Waiting = append(t.Waiting, object.Key)
		default:
			blocked = true
			t.note(v1alpha1.ConditionDeletionHeld, describeHold(object.Key, verdict))
			t.HoldRestsOnFiles = t.HoldRestsOnFiles || verdict.RestsOnFiles()
		}
	}

	if err := t.carryOut(ctx, list, handedOver); err != nil {
		return false, err
	}
	if blocked || len(doomed) == 0 {
		return !blocked, nil
	}
	return false, t.deleteHighestWave(ctx, list, doomed)
}

// deleteHighestWave goes through its kinds in the reverse of the order in which a sync makes them.
func (t *Teardown) deleteHighestWave(ctx context.Context, list *deletion.List, doomed []*live.Object) error {
	highest := slices.MaxFunc(doomed, func(a, b *live.Object) int { return cmp.Compare(a.Directives.Wave, b.Directives.Wave) })
	wave := slices.DeleteFunc(doomed, func(object *live.Object) bool { return object.Directives.Wave != highest.Directives.Wave })
	slices.SortStableFunc(wave, func(a, b *live.Object) int { return cmp.Compare(kindRank(b.Kind), kindRank(a.Kind)) })
	return t.carryOut(ctx, list, wave)
}

func (t *Teardown) carryOut(ctx context.Context, list *deletion.List, objects []*live.Object) error {
	keys := make([]resource.Key, len(objects))
	for i, object := range objects {
		keys[i] = object.Key
	}
	for i, err := range t.Gate.DeleteObjects(ctx, list, keys, t.Log) {
		if err != nil && !errors.Is(err, deletion.ErrCannotMark) {
			return fmt.Errorf("cannot delete or hand over %s: %w", keys[i], err)
		}
	}
	return nil
}

func (t *Teardown) note(conditionType, message string) {
	t.Conditions = append(t.Conditions, v1alpha1.ApplicationCondition{Type: conditionType, Message: message})
}

// hookRun marks the hooks that this deletion makes in a phase.
func (t *Teardown) hookRun(phase v1alpha1.SyncPhase) string {
	return fmt.Sprintf("%s-%s", t.App.UID, phase)
}

func (t *Teardown) isOwnDeleteHook(object *live.Object) bool {
	return object.HookRun == t.hookRun(v1alpha1.PhasePreDelete) || object.HookRun == t.hookRun(v1alpha1.PhasePostDelete)
}

// runHooks makes a phase's hooks together, whatever their waves.
func (t *Teardown) runHooks(ctx context.Context, hooks deleteHookPhase) (bool, error) {
	target, err := t.RenderHooks()
	if err != nil {
		return false, fmt.Errorf("cannot render the %s hooks: %w. To go on without them, remove the finalizer %s", hooks.phase, err, hooks.finalizer)
	}
	if _, err := t.watch(target); err != nil {
		return false, err
	}
	objects := slices.DeleteFunc(slices.Clone(target.Objects), func(object *desired.Object) bool { return !object.RunsIn(hooks.phase) })
	slices.SortStableFunc(objects, func(a, b *desired.Object) int { return cmp.Compare(kindRank(a.Kind), kindRank(b.Kind)) })

	done := true
	for _, object := range objects {
		hook := &task{
			item:  &item{Key: object.Key, Observed: Observed{Desired: object}},
			key:   hookKey(object, hooks.phase, string(t.App.UID), t.App.DeletionTimestamp.Unix()),
			phase: hooks.phase,
		}
		succeeded, err := t.runHook(ctx, hook, hooks.finalizer)
		if err != nil {
			return false, fmt.Errorf("the %s hook %s: %w. To go on without it, remove the finalizer %s", hooks.phase, hook.key, err, hooks.finalizer)
		}
		done = done && succeeded
	}
	return done, nil
}

func (t *Teardown) runHook(ctx context.Context, hook *task, finalizer string) (bool, error) {
	if err := t.App.CheckWrite(hook.Desired, t.View); err != nil {
		return false, err
	}
	t.listInStatus(hook)

	run := t.hookRun(hook.phase)
	old := t.View.Get(hook.key)
	if old != nil && old.HookRun != run && t.scope().OtherOwner(old) == "" {
		return false, t.deleteHook(ctx, old, deletion.HookRunsAgain)
	}
	if err := t.createHook(ctx, hook, run); err != nil {
		return false, err
	}

	current := t.View.Get(hook.key)
	phase, message := hookPhase(current)
	if phase == v1alpha1.OperationSucceeded {
		return true, nil
	}
	hasFailed := phase == v1alpha1.OperationFailed && current != nil && !current.Terminating
	staged := stagedHook{key: hook.key, finalizer: finalizer}
	failure := t.FailedHooks.byHook[staged]
	if hasFailed {
		failure.message = fmt.Sprintf("the %s hook %s failed, and is tried again: %s. To go on without it, remove the finalizer %s",
			hook.phase, hook.key, message, finalizer)
		t.FailedHooks.remember(staged, failure)
	}
	// The failure stays in the status while the hook runs again.
	if failure.message != "" {
		t.note(v1alpha1.ConditionDeletionError, failure.message)
	}
	if !hasFailed {
		return false, nil
	}

	due := failure.retriedAt.Add(deleteHookRetry)
	if time.Now().Before(due) {
		if t.RetryAt.IsZero() || due.Before(t.RetryAt) {
			t.RetryAt = due
		}
		return false, nil
	}
	failure.retriedAt = time.Now()
	t.FailedHooks.remember(staged, failure)
	return false, t.deleteHook(ctx, current, deletion.HookRunsAgain)
}

// listInStatus lets a restart find the hook for the cleanup.
func (t *Teardown) listInStatus(hook *task) {
	entry := v1alpha1.ResourceStatus{
		Group: hook.Group, Version: hook.Desired.Version, Kind: hook.Kind, Namespace: hook.Namespace, Name: hook.key.Name, Hook: true,
	}
	if !slices.Contains(t.App.Status.Resources, entry) {
		t.App.Status.Resources = append(t.App.Status.Resources, entry)
	}
}

func (t *Teardown) cleanUpHooks(ctx context.Context) (bool, error) {
	for _, object := range t.App.Owned(t.View) {
		directives := object.Directives
		isDeleteHook := directives.RunsIn(v1alpha1.PhasePreDelete) || directives.RunsIn(v1alpha1.PhasePostDelete)
		moment := resource.HookFailed
		if phase, _ := hookPhase(object); phase == v1alpha1.OperationSucceeded {
			moment = resource.HookSucceeded
		}
		if !isDeleteHook || object.HasOwner || !directives.DeletePolicy.Has(moment) {
			continue
		}
		if err := t.deleteHook(ctx, object, deletion.HookPolicy); err != nil {
			return false, err
		}
	}
	return true, nil
}
