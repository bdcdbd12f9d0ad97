package engine

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/live"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// hookRun marks the hooks that this attempt makes in a phase. One that bears it
// has been started, whatever the status says, and is never made again.
func (a *attempt) hookRun(phase v1alpha1.SyncPhase) string {
	return fmt.Sprintf("%s-%d-%s", a.operationID(), a.state.RetryCount, phase)
}

func (a *attempt) operationID() string {
	return cmp.Or(info(a.state, infoRun), fmt.Sprint(a.state.StartedAt.Unix()))
}

// clearOldHooks deletes what earlier runs left under the names of hooks that are about to start.
func (a *attempt) clearOldHooks(ctx context.Context, todo []*task) (waiting string, err error) {
	saved := false
	for _, t := range todo {
		if t.action != actionHook || a.sync.DryRun {
			continue
		}
		old := a.View.Get(t.key)
		if old == nil || old.HookRun == a.hookRun(t.phase) || a.hookRival(old) != nil {
			continue
		}
		sameOperation := strings.HasPrefix(old.HookRun, a.operationID()+"-")
		if !t.desired.DeletePolicy.Has(resource.BeforeHookCreation) && !sameOperation && !old.Terminating && t.desired.GenerateName == "" {
			continue
		}
		// It may be this attempt's hook of an earlier phase, whose result must outlive it.
		if sameOperation && !saved {
			if saved, err = true, a.Save(ctx); err != nil {
				return "", err
			}
		}
		if err := a.deleteHook(ctx, old); err != nil {
			return "", err
		}
		waiting = cmp.Or(waiting, waitFor("the earlier %s to be deleted", t.key).waiting)
	}
	return waiting, nil
}

// hookRival objects to a hook that would replace another app's object.
func (p *Pass) hookRival(o *live.Object) error {
	if owner := o.Marker.Owner(); owner != "" && owner != p.instance() && p.Fleet.Exists(owner) {
		return fmt.Errorf("it belongs to Application %s: give the hook another name, or a generateName", owner)
	}
	return nil
}

func (p *Pass) createHook(ctx context.Context, t *task, run string) error {
	if existing := p.View.Get(t.key); existing != nil {
		if err := p.hookRival(existing); err != nil || existing.HookRun == run {
			return err
		}
	}
	content, err := t.desired.Content()
	if err != nil {
		return err
	}
	tracking := p.Settings.Config.Tracking
	marker, err := resource.NewMarker(tracking, p.instance(), p.App.Spec.Destination.Namespace, t.key)
	if err != nil {
		return err
	}
	content.SetName(t.key.Name)
	marker.Stamp(tracking, content)
	resource.Annotate(content, v1alpha1.AnnotationHookRun, run)
	// The finalizer keeps the result from being collected before it is recorded.
	if slices.Contains(phaseOrder, t.phase) {
		content.SetFinalizers(append(content.GetFinalizers(), v1alpha1.FinalizerHook))
	}
	_, err = p.send(ctx, content, live.Write{Verb: http.MethodPatch, Lenient: isLenient(t.item, p.specOptions())})
	return err
}

func hookPhase(hook *live.Object) (v1alpha1.OperationPhase, string) {
	switch {
	case hook == nil:
	case hook.Health.Status == "" || hook.Health.Status == v1alpha1.HealthHealthy:
		return v1alpha1.OperationSucceeded, ""
	case hook.Health.Status == v1alpha1.HealthDegraded || hook.Health.Status == v1alpha1.HealthUnknown:
		return v1alpha1.OperationFailed, cmp.Or(hook.Health.Message, "it is "+string(hook.Health.Status))
	case !hook.Terminating:
		return v1alpha1.OperationRunning, ""
	}
	return v1alpha1.OperationFailed, "it was deleted before it finished"
}

// cleanUpHooks applies the delete policies, which follow the attempt's outcome and not each hook's.
func (a *attempt) cleanUpHooks(ctx context.Context, succeeded bool) error {
	moment, saved := resource.HookFailed, false
	if succeeded {
		moment = resource.HookSucceeded
	}
	for _, t := range slices.Concat(a.steps...) {
		if t.action != actionHook || a.sync.DryRun || a.results.of(t) == nil {
			continue
		}
		hook := a.View.Get(t.key)
		if hook == nil || hook.Marker.Owner() != a.instance() {
			continue
		}
		// A hook that is gone, with no result on record, would run again after a restart.
		if !saved {
			if err := a.Save(ctx); err != nil {
				return err
			}
			saved = true
		}
		clean := a.releaseHook
		if t.desired.DeletePolicy.Has(moment) {
			clean = a.deleteHook
		}
		if err := clean(ctx, hook); err != nil {
			return err
		}
	}
	return nil
}

func (p *Pass) deleteHook(ctx context.Context, hook *live.Object) error {
	if err := p.checkLive(hook); err != nil {
		return err
	}
	if !hook.Terminating {
		if err := p.View.Delete(ctx, hook, metav1.DeletePropagationBackground); err != nil {
			return err
		}
	}
	return p.releaseHook(ctx, hook)
}

// ReleaseHooks frees the hooks of operations that are over.
func (p *Pass) ReleaseHooks(ctx context.Context) error {
	for _, o := range p.View.Owned(p.instance()) {
		if err := p.releaseHook(ctx, o); err != nil {
			return err
		}
	}
	return nil
}

func (p *Pass) releaseHook(ctx context.Context, hook *live.Object) error {
	if !hook.HookFinalizer {
		return nil
	}
	current, err := p.View.Fetch(ctx, hook.Key, hook.Version)
	if err != nil || current == nil {
		return err
	}
	position := slices.Index(current.GetFinalizers(), v1alpha1.FinalizerHook)
	if position < 0 {
		return nil
	}
	pointer := fmt.Sprintf("/metadata/finalizers/%d", position)
	patch := resource.JSONPatch(resource.RequireField(pointer, v1alpha1.FinalizerHook), resource.RemoveField(pointer))
	if _, err := p.View.Patch(ctx, hook.Key, hook.Version, patch); !apierrors.IsNotFound(err) {
		return err
	}
	return nil
}
