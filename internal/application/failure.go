package application

import (
	"fmt"
	"slices"
	"strings"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/desired"
	"github.com/flotilla-cd/flotilla/internal/engine"
	"github.com/flotilla-cd/flotilla/internal/health"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// reportedSpec is what the spec's sources render to, as far as it tells whether a failed sync still matters.
type reportedSpec struct {
	inputs   engine.Inputs
	hasHooks bool
}

// hasHooks takes nil for sources that did not render.
func hasHooks(target *desired.Target) bool {
	return target != nil && slices.ContainsFunc(target.Objects, func(object *desired.Object) bool {
		return object.RunsIn(v1alpha1.PhasePreSync) || object.RunsIn(v1alpha1.PhaseSync) || object.RunsIn(v1alpha1.PhasePostSync)
	})
}

// wasTriedBy reports whether an attempt was one to deploy these very objects.
func (r reportedSpec) wasTriedBy(attempt *engine.Attempt) bool {
	if attempt.Destination != "" && attempt.Destination != r.inputs.Destination {
		return false
	}
	// A sync that Argo CD made names only its commits.
	if attempt.Output == "" {
		return attempt.Revision == r.inputs.Revision
	}
	return attempt.Output == r.inputs.Output
}

// syncFailure gives the message of the condition SyncError. It is empty if no failed sync matters any more.
func (p *pass) syncFailure() string {
	state := p.app.Status.OperationState
	if state == nil || p.app.DeletionTimestamp != nil {
		return ""
	}
	if p.operation.UnderWay() != nil && state.RetryCount > 0 {
		return p.describeRetry(state)
	}

	const prefix = "the last sync failed: "
	isSynced := p.app.Status.Sync.Status == v1alpha1.SyncStatusSynced
	last := engine.LastAttempt(p.app)
	wholeSyncFailed := last != nil && last.Outcome == engine.Failed
	// Objects that match git say nothing about hooks, which only another whole sync can make good.
	if wholeSyncFailed && p.reported.wasTriedBy(last) && (!isSynced || p.reported.hasHooks) {
		return prefix + last.Message
	}

	// Any other failure ends when the cluster matches git, and later drift does not bring it back.
	endedNow := hasFailed(state) && !resource.Equal(state, p.stored.Status.OperationState)
	isShown := syncErrorIn(p.stored.Status.Conditions) != ""
	switch {
	case engine.GaveWay(state) && !wholeSyncFailed:
		// Until the next sync starts, its parents must see neither a success nor a failure that is final.
		if endedNow && !isSynced {
			return syncErrorIn(p.stored.Status.Conditions)
		}
		return ""
	case isSynced || (!endedNow && !isShown):
		return ""
	case wholeSyncFailed:
		return prefix + last.Message
	case hasFailed(state):
		return prefix + state.Message
	}
	return ""
}

// describeRetry keeps the cause of the last failed try while the next one runs, and overwrites the operation's message.
func (p *pass) describeRetry(state *v1alpha1.OperationState) string {
	cause, _, isAboutFailure := strings.Cut(state.Message, fmt.Sprintf(". Retry %d ", state.RetryCount))
	shown := syncErrorIn(p.stored.Status.Conditions)
	if !isAboutFailure && strings.HasPrefix(shown, health.RetryNotice) {
		return shown
	}
	return health.RetryNotice + cause
}

// hasFailed reports whether an operation, whole or selective, has ended in a failure.
// A dry run does not count, nor does a sync that gave way to a newer one before anything in it failed.
func hasFailed(state *v1alpha1.OperationState) bool {
	if state.Operation.Sync != nil && state.Operation.Sync.DryRun {
		return false
	}
	if state.Phase == v1alpha1.OperationError {
		return true
	}
	if state.Phase != v1alpha1.OperationFailed || state.SyncResult == nil {
		return false
	}
	return slices.ContainsFunc(state.SyncResult.Resources, func(result v1alpha1.ResourceResult) bool {
		return result.Status == v1alpha1.ResultSyncFailed || result.HookPhase == v1alpha1.OperationFailed
	})
}

// syncErrorIn gives the message of the condition SyncError, if there is one.
func syncErrorIn(conditions []v1alpha1.ApplicationCondition) string {
	for _, condition := range conditions {
		if condition.Type == v1alpha1.ConditionSyncError {
			return condition.Message
		}
	}
	return ""
}
