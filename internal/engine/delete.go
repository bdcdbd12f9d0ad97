package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/desired"
	"github.com/flotilla-cd/flotilla/internal/guard"
	"github.com/flotilla-cd/flotilla/internal/live"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

const (
	deleteHookRetry = 10 * time.Second
	handoverRetry   = 200 * time.Millisecond
)

var (
	cascadeFinalizers = []string{v1alpha1.FinalizerResources, v1alpha1.FinalizerResourcesForeground, v1alpha1.FinalizerResourcesBackground}
	// hookFinalizers holds, for each phase, the finalizer that runs its hooks and the one that cleans them up.
	hookFinalizers = map[v1alpha1.SyncPhase][]string{
		v1alpha1.PhasePreDelete:  {v1alpha1.FinalizerPreDelete, v1alpha1.FinalizerPreDeleteCleanup},
		v1alpha1.PhasePostDelete: {v1alpha1.FinalizerPostDelete, v1alpha1.FinalizerPostDeleteCleanup},
	}
	allFinalizers = slices.Concat(cascadeFinalizers, hookFinalizers[v1alpha1.PhasePreDelete], hookFinalizers[v1alpha1.PhasePostDelete])
)

func (p *Pass) hasFinalizer(names ...string) bool {
	return slices.ContainsFunc(p.App.Finalizers, func(name string) bool { return slices.Contains(names, name) })
}

func (p *Pass) dropFinalizers(names ...string) {
	p.App.Finalizers = slices.DeleteFunc(p.App.Finalizers, func(name string) bool { return slices.Contains(names, name) })
}

// HoldsDeletion reports whether the app has a finalizer of Flotilla's.
func (p *Pass) HoldsDeletion() bool { return p.hasFinalizer(allFinalizers...) }

// Abandon lets the app go, and deletes nothing.
func (p *Pass) Abandon() { p.dropFinalizers(allFinalizers...) }

// KeepHookFinalizers gives the app the finalizers that its delete hooks need, and no others.
func (p *Pass) KeepHookFinalizers(target *desired.Target) {
	for _, phase := range []v1alpha1.SyncPhase{v1alpha1.PhasePreDelete, v1alpha1.PhasePostDelete} {
		names := hookFinalizers[phase]
		if !slices.ContainsFunc(target.Objects, func(o *desired.Object) bool { return o.RunsIn(phase) }) {
			p.dropFinalizers(names...)
		} else if !p.hasFinalizer(names[0]) {
			p.dropFinalizers(names...)
			p.App.Finalizers = append(p.App.Finalizers, names...)
		}
	}
}

// Delete takes the app's deletion as far as it can go: PreDelete hooks, the
// cascade, PostDelete hooks, and their cleanup. Each stage ends by dropping its
// finalizer. render is called only if there are hooks to run.
func (p *Pass) Delete(ctx context.Context, render func() (*desired.Target, error)) error {
	if err := p.WatchListed(); err != nil {
		return err
	}
	if err := p.ReleaseHooks(ctx); err != nil {
		return err
	}
	hooks := func(phase v1alpha1.SyncPhase) func() (bool, error) {
		return func() (bool, error) {
			target, err := render()
			if err != nil {
				return false, fmt.Errorf("cannot render the %s hooks: %w. To go on without them, remove the finalizer %s", phase, err, hookFinalizers[phase][0])
			}
			return p.runDeleteHooks(ctx, target, phase)
		}
	}
	for _, stage := range []struct {
		finalizers []string
		run        func() (done bool, err error)
	}{
		{[]string{v1alpha1.FinalizerPreDelete}, hooks(v1alpha1.PhasePreDelete)},
		{cascadeFinalizers, func() (bool, error) { return p.cascade(ctx) }},
		{[]string{v1alpha1.FinalizerPostDelete}, hooks(v1alpha1.PhasePostDelete)},
		{[]string{v1alpha1.FinalizerPreDeleteCleanup, v1alpha1.FinalizerPostDeleteCleanup}, func() (bool, error) { return true, p.cleanUpDeleteHooks(ctx) }},
	} {
		if !p.hasFinalizer(stage.finalizers...) {
			continue
		}
		if done, err := stage.run(); !done || err != nil {
			return err
		}
		// Saved before the next stage, which may delete the evidence that this one is done.
		p.dropFinalizers(stage.finalizers...)
		if err := p.Save(ctx); err != nil {
			return err
		}
	}
	return nil
}

func isDeleteHook(o *live.Object) bool {
	return o.Directives.RunsIn(v1alpha1.PhasePreDelete) || o.Directives.RunsIn(v1alpha1.PhasePostDelete)
}

// cascade deletes the highest wave that is left, and is done when nothing is.
func (p *Pass) cascade(ctx context.Context) (done bool, err error) {
	var doomed []*live.Object
	blocked := false
	for _, o := range p.owned() {
		if isDeleteHook(o) && o.HookRun == p.deleteRun(v1alpha1.PhasePreDelete) {
			continue
		}
		switch verdict := p.judge(o); {
		case verdict.Guard == guard.HandedOver && !o.Terminating:
			if done, err := p.bequeath(ctx, o); err != nil {
				return false, err
			} else if !done {
				blocked = true
				p.RunAgainIn(handoverRetry)
			}
		case verdict.Outcome == guard.Release:
		case verdict.Outcome == guard.Delete || o.Terminating:
			doomed = append(doomed, o)
		case verdict.Guard == guard.InUse:
			// A namespace that other apps live in outlives this one.
		case verdict.Outcome == guard.Wait:
			blocked = true
		default:
			blocked = true
			p.Note(v1alpha1.ConditionDeletionHeld, fmt.Sprintf("deleting %s is held, because %s", o.Key, verdict.Message))
		}
	}
	if blocked || len(doomed) == 0 {
		return !blocked, nil
	}
	policy := metav1.DeletePropagationForeground
	if p.hasFinalizer(v1alpha1.FinalizerResourcesBackground) {
		policy = metav1.DeletePropagationBackground
	}
	slices.SortStableFunc(doomed, func(a, b *live.Object) int {
		return cmp.Or(cmp.Compare(b.Directives.Wave, a.Directives.Wave), cmp.Compare(kindRank(b.Kind), kindRank(a.Kind)))
	})
	for _, o := range doomed {
		if o.Directives.Wave == doomed[0].Directives.Wave && !o.Terminating {
			if err := p.View.Delete(ctx, o, policy); err != nil {
				return false, fmt.Errorf("cannot delete %s: %w", o.Key, err)
			}
		}
	}
	return false, nil
}

func (p *Pass) deleteRun(phase v1alpha1.SyncPhase) string {
	return fmt.Sprintf("%s-%s", p.App.UID, phase)
}

// runDeleteHooks makes a phase's hooks together, whatever their waves.
func (p *Pass) runDeleteHooks(ctx context.Context, target *desired.Target, phase v1alpha1.SyncPhase) (done bool, err error) {
	if _, err := p.watch(target); err != nil {
		return false, err
	}
	hooks := slices.DeleteFunc(slices.Clone(target.Objects), func(o *desired.Object) bool { return !o.RunsIn(phase) })
	slices.SortStableFunc(hooks, func(a, b *desired.Object) int { return cmp.Compare(kindRank(a.Kind), kindRank(b.Kind)) })
	names := planner{revision: string(p.App.UID), startedAt: p.App.DeletionTimestamp.Unix()}
	done = true
	for _, o := range hooks {
		t := &task{item: &item{Key: o.Key, desired: o}, phase: phase}
		t.key = names.hookKey(t.item, phase)
		succeeded, err := p.runDeleteHook(ctx, t)
		if err != nil {
			return false, fmt.Errorf("the %s hook %s: %w. To go on without it, remove the finalizer %s", phase, t.key, err, hookFinalizers[phase][0])
		}
		done = done && succeeded
	}
	return done, nil
}

func (p *Pass) runDeleteHook(ctx context.Context, t *task) (succeeded bool, err error) {
	if err := p.checkWrite(t.desired); err != nil {
		return false, err
	}
	// Listed, so that a restart finds it for the cleanup.
	entry := v1alpha1.ResourceStatus{Group: t.Group, Version: t.desired.Version, Kind: t.Kind, Namespace: t.Namespace, Name: t.key.Name, Hook: true}
	if !slices.Contains(p.App.Status.Resources, entry) {
		p.App.Status.Resources = append(p.App.Status.Resources, entry)
	}
	if old := p.View.Get(t.key); old != nil && old.HookRun != p.deleteRun(t.phase) && p.hookRival(old) == nil {
		return false, p.deleteHook(ctx, old)
	}
	if err := p.createHook(ctx, t, p.deleteRun(t.phase)); err != nil {
		return false, err
	}
	hook := p.View.Get(t.key)
	phase, message := hookPhase(hook)
	if phase == v1alpha1.OperationFailed && hook != nil && !hook.Terminating {
		p.Memory.hookFailure = fmt.Sprintf("the %s hook %s failed, and is tried again: %s. To go on without it, remove the finalizer %s",
			t.phase, t.key, message, hookFinalizers[t.phase][0])
		if left := time.Until(p.Memory.hookRetriedAt.Add(deleteHookRetry)); left > 0 {
			p.RunAgainIn(left)
		} else {
			p.Memory.hookRetriedAt, err = time.Now(), p.deleteHook(ctx, hook)
		}
	}
	if phase != v1alpha1.OperationSucceeded && p.Memory.hookFailure != "" {
		p.Note(v1alpha1.ConditionDeletionError, p.Memory.hookFailure)
	}
	return phase == v1alpha1.OperationSucceeded, err
}

func (p *Pass) cleanUpDeleteHooks(ctx context.Context) error {
	for _, o := range p.owned() {
		moment := resource.HookFailed
		if phase, _ := hookPhase(o); phase == v1alpha1.OperationSucceeded {
			moment = resource.HookSucceeded
		}
		if isDeleteHook(o) && !o.HasOwner && o.Directives.DeletePolicy.Has(moment) {
			if err := p.deleteHook(ctx, o); err != nil {
				return err
			}
		}
	}
	return nil
}
