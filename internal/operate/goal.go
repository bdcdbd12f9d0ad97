package operate

import (
	"time"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/change"
	"github.com/flotilla-cd/flotilla/internal/engine"
	"github.com/flotilla-cd/flotilla/internal/health"
)

const (
	// failureGrace lets a failure pass that is only a step on the way, as between a folder's removal and that of its app.
	failureGrace = 3 * time.Second
	// hopefulRetries is how many of the default retries are waited for. The rest take minutes, and seldom help.
	hopefulRetries = 1
)

// Goal is what a wait waits for. With none of Synced, Healthy and Idle, that is all three, and no error.
type Goal struct {
	Synced, Healthy, Idle bool
	// Revision, if set, must be what runs, or an ancestor of that.
	Revision string
	// Objects, if given, are the only ones whose sync status and health count.
	Objects []ObjectPattern
}

func (g Goal) wantsAll() bool     { return !g.Synced && !g.Healthy && !g.Idle }
func (g Goal) wantsSynced() bool  { return g.wantsAll() || g.Synced || g.Revision != "" }
func (g Goal) wantsHealthy() bool { return g.wantsAll() || g.Healthy }
func (g Goal) wantsIdle() bool    { return g.wantsAll() || g.Idle }

// isReached leaves out the Revision, which takes a question to the controller.
func (g Goal) isReached(app *v1alpha1.Application) bool {
	// With a revision, it does not matter that later commits are yet to be promoted.
	isBehind := PromotionWait(app) != "" && g.Revision == "" && !v1alpha1.IsPinned(app)
	switch {
	case app.DeletionTimestamp != nil:
		return false
	case g.wantsAll() && Failure(app) != "":
		return false
	case g.wantsSynced() && (app.Status.Sync.Status != v1alpha1.SyncStatusSynced || isBehind):
		return false
	case g.wantsHealthy() && (app.Status.Health.Status != v1alpha1.HealthHealthy || isBehind):
		return false
	}
	return !g.wantsIdle() || app.Operation == nil
}

// obstacle says why an app will not reach the goal until someone mends something. It is empty if the app may yet.
func (g Goal) obstacle(app *v1alpha1.Application) string {
	if app.DeletionTimestamp != nil {
		return deletionError(app)
	}
	for _, condition := range app.Status.Conditions {
		if g.wantsSynced() && condition.IsError() && !mayPass(app, condition) {
			return change.Printable(condition.Message)
		}
	}
	// Until the app is Synced and promoted, its health is that of an older commit.
	isSettled := app.Status.Sync.Status == v1alpha1.SyncStatusSynced && app.Operation == nil && PromotionWait(app) == ""
	isDegraded := app.Status.Health.Status == v1alpha1.HealthDegraded && !health.IsRetrying(health.Status{Message: app.Status.Health.Message})
	if g.wantsHealthy() && isSettled && isDegraded {
		return change.Printable(describeHealth(&app.Status))
	}
	return ""
}

// deletionError is all that can be in the way of an app that is being deleted, however its last sync went.
func deletionError(app *v1alpha1.Application) string {
	for _, condition := range app.Status.Conditions {
		if condition.Type == v1alpha1.ConditionDeletionError {
			return change.Printable(condition.Message)
		}
	}
	return ""
}

// mayPass is true of the failure of a sync while another try is worth waiting for.
func mayPass(app *v1alpha1.Application, failure v1alpha1.ApplicationCondition) bool {
	state := app.Status.OperationState
	if failure.Type != v1alpha1.ConditionSyncError || state == nil {
		return false
	}
	if engine.LacksKinds(state) {
		return true
	}
	hasOwnRetries := app.Spec.SyncPolicy != nil && app.Spec.SyncPolicy.Retry != nil
	return app.Operation != nil && (hasOwnRetries || state.RetryCount <= hopefulRetries)
}

// lastingFailure tells a failure that has lasted from one that has only just shown.
type lastingFailure struct{ since time.Time }

// hasLasted takes an empty text if there is no failure now.
func (f *lastingFailure) hasLasted(failure string) bool {
	if failure == "" {
		f.since = time.Time{}
		return false
	}
	if f.since.IsZero() {
		f.since = time.Now()
	}
	return time.Since(f.since) >= failureGrace
}

// State says in one line how an app is doing.
func State(app *v1alpha1.Application) string {
	state := string(SyncStatus(app)) + ", " + string(Health(app))
	reason := Reason(app)
	if reason == "" {
		return state
	}
	return state + ": " + reason
}
