package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/guard"
	"github.com/flotilla-cd/flotilla/internal/live"
	"github.com/flotilla-cd/flotilla/internal/parallel"
)

// outcome is how the start of one task went. With waiting set, it has not started yet.
type outcome struct {
	code             v1alpha1.ResultCode
	message, waiting string
	err              error
}

func waitFor(format string, args ...any) outcome {
	return outcome{waiting: "waiting for " + fmt.Sprintf(format, args...)}
}

// startStep starts the tasks that have no result yet, one kind after another.
func (a *attempt) startStep(ctx context.Context, s step, failed func() bool) (waiting string, err error) {
	todo := slices.DeleteFunc(slices.Clone(s), func(t *task) bool { return a.results.of(t) != nil })
	if waiting, err := a.clearOldHooks(ctx, todo); waiting != "" || err != nil {
		return waiting, err
	}
	for len(todo) > 0 && waiting == "" && err == nil && !failed() {
		size := slices.IndexFunc(todo, func(t *task) bool { return t.key.Kind != todo[0].key.Kind || t.rank() != todo[0].rank() })
		if size < 0 {
			size = len(todo)
		}
		waiting, err = a.startBatch(ctx, todo[:size])
		todo = todo[size:]
	}
	return waiting, err
}

func (a *attempt) startBatch(ctx context.Context, batch []*task) (waiting string, err error) {
	outcomes := parallel.Map(maxParallel, batch, func(t *task) outcome { return a.start(ctx, t) })
	for n, t := range batch {
		switch o := outcomes[n]; {
		case errors.Is(o.err, errRecreating):
			waiting = cmp.Or(waiting, waitFor("%s to be deleted, to make it again", t.key).waiting)
		case isTransient(o.err):
			err = o.err
		case o.err != nil:
			a.results.fail(t, o.err)
		case o.waiting != "":
			waiting = cmp.Or(waiting, o.waiting)
		case a.sync.DryRun:
			a.results.add(t, o.code, v1alpha1.OperationSucceeded, o.message+" (dry run)")
		case o.code == v1alpha1.ResultPruneSkipped:
			a.results.add(t, o.code, v1alpha1.OperationSucceeded, o.message)
		default:
			if a.results.add(t, o.code, v1alpha1.OperationRunning, o.message); t.action == actionApply {
				a.remember(t.item)
			}
		}
	}
	return waiting, err
}

func (a *attempt) start(ctx context.Context, t *task) outcome {
	switch {
	case t.action == actionSpare:
		return outcome{code: v1alpha1.ResultPruneSkipped, message: "not pruned: " + cmp.Or(t.verdict.Message, "the sync does not prune")}
	case t.action == actionPrune:
		return a.prune(ctx, t)
	case t.action == actionNone && t.standing.Shared():
		return outcome{code: v1alpha1.ResultSynced, message: "left to Application " + t.standing.Rival.String()}
	case t.action == actionNone:
		return outcome{code: v1alpha1.ResultSynced, message: "unchanged"}
	case a.sync.DryRun:
		return a.rehearse(ctx, t)
	case t.unserved != nil && a.compare.target.Defines(t.desired.GroupVersionKind()):
		return a.awaitDefinition(t)
	case t.unserved != nil:
		return outcome{err: t.unserved}
	case t.action == actionHook:
		return outcome{code: v1alpha1.ResultSynced, message: "created", err: a.createHook(ctx, t, a.hookRun(t.phase))}
	case t.live != nil && t.live.Terminating:
		return waitFor("%s to be deleted, to make it again", t.key)
	}
	if standing := a.Fleet.Claim(a.name(), a.Cluster.Server, t.key, t.marked()); standing.Undecided {
		return waitFor("Application %s to render, as it may let go of %s", standing.Rival, t.key)
	} else if standing.Shared() {
		return outcome{code: v1alpha1.ResultSynced, message: "left to Application " + standing.Rival.String()}
	}
	return outcome{code: v1alpha1.ResultSynced, message: applyMessage(t), err: a.apply(ctx, t.item, a.sync)}
}

func applyMessage(t *task) string {
	if t.live == nil {
		return "created"
	}
	return "configured"
}

func (a *attempt) awaitDefinition(t *task) outcome {
	for _, i := range a.compare.items {
		if i.desired == nil || i.desired.Definition == nil || i.desired.Definition.Kind != t.GroupKind() {
			continue
		}
		if definition := a.View.Get(i.Key); definition == nil || definition.Health.Status == v1alpha1.HealthDegraded {
			return outcome{err: t.unserved}
		}
	}
	return waitFor("the cluster to serve the kind %s", t.GroupKind())
}

// rehearse is a dry run. Existing objects had theirs when they were compared.
func (a *attempt) rehearse(ctx context.Context, t *task) outcome {
	result := outcome{code: v1alpha1.ResultSynced, message: applyMessage(t)}
	if t.live != nil || t.unserved != nil || t.action == actionHook {
		return result
	}
	content, err := t.desired.Content()
	if err == nil {
		_, err = a.send(ctx, content, live.Write{Verb: http.MethodPatch, DryRun: true, Lenient: isLenient(t.item, a.sync.SyncOptions)})
	}
	// Its namespace may be one that the sync would make.
	if !apierrors.IsNotFound(err) {
		result.err = err
	}
	return result
}

func (a *attempt) prune(ctx context.Context, t *task) outcome {
	done := outcome{code: v1alpha1.ResultPruned, message: "pruned"}
	// Earlier waves took time, so the object and the guards are asked again.
	current := a.View.Get(t.key)
	if a.sync.DryRun || current == nil || current.Terminating {
		return done
	}
	switch verdict := a.judge(current); verdict.Outcome {
	case guard.Delete:
		done.err = a.View.Delete(ctx, current, propagation(a.sync.SyncOptions))
		return done
	case guard.Wait, guard.Confirm:
		return outcome{waiting: fmt.Sprintf("waiting to prune %s: %s", t.key, verdict.Message)}
	default:
		return outcome{code: v1alpha1.ResultPruneSkipped, message: "not pruned: " + verdict.Message}
	}
}

// observe brings the results of a step's started tasks up to date, and names
// one that is still awaited, and one hook that is.
func (a *attempt) observe(s step, gates bool) (pending, hook string) {
	for _, t := range s {
		result := a.results.of(t)
		if result == nil || result.HookPhase != v1alpha1.OperationRunning {
			continue
		}
		current := a.View.Get(t.key)
		phase, message := v1alpha1.OperationSucceeded, ""
		switch {
		case t.action == actionHook:
			phase, message = hookPhase(current)
		case !gates || a.isSelf(t.key):
		case t.desired == nil && current != nil:
			phase = v1alpha1.OperationRunning
		case t.desired != nil:
			phase, message = objectPhase(t, current)
		}
		if result.HookPhase, result.Message = phase, cmp.Or(message, result.Message); phase != v1alpha1.OperationRunning {
			continue
		}
		switch {
		case t.action == actionHook:
			hook = cmp.Or(hook, waitFor("the %s hook %s to finish", t.phase, t.key).waiting)
		case t.desired == nil:
			pending = cmp.Or(pending, waitFor("%s to be deleted", t.key).waiting)
		default:
			pending = cmp.Or(pending, waitFor("%s to become healthy", t.key).waiting)
		}
	}
	// A pruned object that is gone has left the plan.
	for n := range a.results.record.Resources {
		if r := &a.results.record.Resources[n]; r.Status == v1alpha1.ResultPruned && r.HookPhase == v1alpha1.OperationRunning && a.View.Get(keyOf(r)) == nil {
			r.HookPhase = v1alpha1.OperationSucceeded
		}
	}
	return cmp.Or(hook, pending), hook
}

func objectPhase(t *task, current *live.Object) (v1alpha1.OperationPhase, string) {
	switch {
	case current == nil && t.standing.Shared():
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
