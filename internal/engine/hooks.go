package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/deletion"
	"github.com/flotilla-cd/flotilla/internal/guard"
	"github.com/flotilla-cd/flotilla/internal/live"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// hookRun marks the hooks that this try makes in a phase. A hook that has the mark
// has been started, whatever the status says, and is never made again.
func (r *run) hookRun(phase v1alpha1.SyncPhase) string {
	return fmt.Sprintf("%s-%d-%s", r.operationID(), r.state.RetryCount, phase)
}

func (r *run) operationID() string {
	return cmp.Or(info(r.state, infoRun), fmt.Sprint(r.state.StartedAt.Unix()))
}

// clearOldHooks deletes what earlier runs left under the names of hooks that are about to start.
// It returns what it is waiting for, if anything.
func (r *run) clearOldHooks(ctx context.Context, todo []*task) (string, error) {
	saveOnce := sync.OnceValue(func() error { return r.Save(ctx) })
	var waiting string
	for _, t := range todo {
		if t.action != actionHook || r.sync.DryRun {
			continue
		}
		old := r.View.Get(t.key)
		if old == nil || old.HookRun == r.hookRun(t.phase) || r.checkNamesake(old) != nil {
			continue
		}
		// Such a hook is applied over the old one.
		if guard.TakesOthers(old.Key) && !old.Terminating {
			continue
		}
		sameOperation := strings.HasPrefix(old.HookRun, r.operationID()+"-")
		mustGo := t.Desired.DeletePolicy.Has(resource.BeforeHookCreation) || sameOperation || old.Terminating || t.Desired.GenerateName != ""
		if !mustGo {
			continue
		}

		// It may be this try's hook of an earlier phase, whose result must outlive it.
		if sameOperation {
			if err := saveOnce(); err != nil {
				return "", err
			}
		}
		if err := r.deleteHook(ctx, old, deletion.HookRunsAgain); err != nil {
			return "", err
		}
		waiting = cmp.Or(waiting, fmt.Sprintf("waiting for the earlier %s to be deleted", t.key))
	}
	return waiting, nil
}

// checkNamesake objects to replacing an existing object with the hook of the same name.
func (r Runner) checkNamesake(existing *live.Object) error {
	owner := r.scope().OtherOwner(existing)
	if owner != "" {
		return fmt.Errorf("it belongs to Application %s: give the hook another name, or a generateName", owner)
	}
	if r.scope().IsStranger(existing) && !guard.TakesOthers(existing.Key) {
		return errors.New("it exists already, and is neither a hook nor this Application's: delete it, or give the hook another name")
	}
	return nil
}

func (r Runner) createHook(ctx context.Context, t *task, run string) error {
	if existing := r.View.Get(t.key); existing != nil {
		if err := r.checkNamesake(existing); err != nil {
			return err
		}
		if existing.HookRun == run {
			return nil
		}
	}

	content, err := t.Desired.Content()
	if err != nil {
		return err
	}
	tracking := r.App.Settings.Config.Tracking
	marker, err := resource.NewMarker(tracking, r.App.Instance(), r.App.Spec.Destination.Namespace, t.key)
	if err != nil {
		return err
	}
	content.SetName(t.key.Name)
	marker.Stamp(tracking, content)
	resource.Annotate(content, v1alpha1.AnnotationHookRun, run)
	// The finalizer keeps a sync's hook from being collected before its result is recorded.
	if slices.Contains(phaseOrder, t.phase) {
		content.SetFinalizers(append(content.GetFinalizers(), v1alpha1.FinalizerHook))
	}

	job := delivery{view: r.View, key: t.key, manifest: content, lenient: t.isLenient(r.App.SyncOptions())}
	if _, err := job.run(ctx); err != nil {
		return err
	}
	r.Log.Info("Applied", fmt.Sprintf("it is a %s hook", t.phase), "object", t.key.String())
	return nil
}

// hookPhase reads a hook's outcome from its health. The hook is nil if it is gone.
func hookPhase(hook *live.Object) (v1alpha1.OperationPhase, string) {
	const deletedEarly = "it was deleted before it finished"
	if hook == nil {
		return v1alpha1.OperationFailed, deletedEarly
	}
	switch hook.Health.Status {
	case "", v1alpha1.HealthHealthy:
		return v1alpha1.OperationSucceeded, ""
	case v1alpha1.HealthDegraded, v1alpha1.HealthUnknown:
		return v1alpha1.OperationFailed, cmp.Or(hook.Health.Message, "it is "+string(hook.Health.Status))
	}
	if hook.Terminating {
		return v1alpha1.OperationFailed, deletedEarly
	}
	return v1alpha1.OperationRunning, ""
}

// cleanUpHooks applies the delete policies. They follow the outcome of the whole try, and not that of each hook.
func (r *run) cleanUpHooks(ctx context.Context, succeeded bool) error {
	moment := resource.HookFailed
	if succeeded {
		moment = resource.HookSucceeded
	}
	saveOnce := sync.OnceValue(func() error { return r.Save(ctx) })
	for _, t := range r.plan.tasks() {
		if t.action != actionHook || r.sync.DryRun || r.results.of(t) == nil {
			continue
		}
		hook := r.View.Get(t.key)
		if markedOwner(hook) != r.App.Instance() {
			continue
		}

		// A hook that is gone, with no result on record, would run again after a restart.
		if err := saveOnce(); err != nil {
			return err
		}
		var err error
		if t.Desired.DeletePolicy.Has(moment) {
			err = r.deleteHook(ctx, hook, deletion.HookPolicy)
		} else {
			err = releaseHook(ctx, r.View, hook)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r Runner) deleteHook(ctx context.Context, hook *live.Object, reason deletion.Replace) error {
	if guard.TakesOthers(hook.Key) {
		r.Log.Info("Left in place", "deleting this hook would take other objects with it", "object", hook.String())
		return releaseHook(ctx, r.View, hook)
	}
	if err := r.Gate.DeleteToReplace(ctx, r.scope(), hook, reason, r.Log); err != nil {
		return err
	}
	return releaseHook(ctx, r.View, hook)
}

// ReleaseHooks removes the finalizer from all hooks of an app. Call it only when the app has no operation under way.
func ReleaseHooks(ctx context.Context, view *live.View, instance string) error {
	for _, object := range view.Owned(instance) {
		if err := releaseHook(ctx, view, object); err != nil {
			return err
		}
	}
	return nil
}

func releaseHook(ctx context.Context, view *live.View, hook *live.Object) error {
	if !hook.HookFinalizer {
		return nil
	}
	current, err := view.Fetch(ctx, hook.Key, hook.Version)
	if err != nil || current == nil {
		return err
	}
	position := slices.Index(current.GetFinalizers(), v1alpha1.FinalizerHook)
	if position < 0 {
		return nil
	}
	pointer := fmt.Sprintf("/metadata/finalizers/%d", position)
	patch := resource.JSONPatch(resource.RequireField(pointer, v1alpha1.FinalizerHook), resource.RemoveField(pointer))
	_, err = view.Patch(ctx, hook.Key, hook.Version, patch)
	return client.IgnoreNotFound(err)
}
