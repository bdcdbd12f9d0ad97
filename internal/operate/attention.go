package operate

import (
	"slices"
	"strings"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

// Attention says why a person should look at an app, a set or a source.
type Attention string

// The reasons, worst first.
const (
	AttentionError       Attention = "Error"
	AttentionSyncFailed  Attention = "SyncFailed"
	AttentionDegraded    Attention = "Degraded"
	AttentionUnrecovered Attention = "NotRecovered"
	AttentionApproval    Attention = "NeedsApproval"
	AttentionHeld        Attention = "DeletionHeld"
	AttentionProposed    Attention = "Proposed"
	AttentionUnknown     Attention = "Unknown"
	AttentionOutOfSync   Attention = "OutOfSync"
)

// attentionOf is empty for an app that is well, or on its way there by itself.
func attentionOf(app *v1alpha1.Application, node *Node) Attention {
	switch {
	// A hook can fail a sync, and leave the app Synced and Healthy.
	case node.Failure == v1alpha1.ConditionSyncError:
		return AttentionSyncFailed
	case node.Failure != "" || v1alpha1.Malformed(app) != nil:
		return AttentionError
	case node.Health == v1alpha1.HealthDegraded:
		return AttentionDegraded
	case node.Digest != "" || len(AwaitingConfirmation(app)) > 0:
		return AttentionApproval
	case node.Held != "":
		return AttentionHeld
	case node.Proposed != "":
		return AttentionProposed
	case node.Sync == v1alpha1.SyncStatusUnknown || node.Health == v1alpha1.HealthUnknown:
		return AttentionUnknown
	case node.Sync == v1alpha1.SyncStatusOutOfSync && app.Operation == nil:
		return AttentionOutOfSync
	}
	return ""
}

// noteEarlier keeps the attention on a Degraded app until it is well. A restart makes it Progressing for as long as the
// Deployment's deadline lasts, although its new pods may crash as the old ones did. earlier may be nil.
func (e *entry) noteEarlier(earlier *entry) {
	if earlier == nil || earlier.uid != e.uid || e.Kind != v1alpha1.KindApplication {
		return
	}
	e.wasDegraded = e.Health == v1alpha1.HealthProgressing && (earlier.Health == v1alpha1.HealthDegraded || earlier.wasDegraded)
	if e.wasDegraded && (e.Attention == "" || e.Attention == AttentionOutOfSync) {
		e.Attention = AttentionUnrecovered
		e.Reason = strings.TrimSuffix("it was Degraded, and has not been Healthy since; "+e.Reason, "; ")
	}
}

// lacksOnlyItsFolder goes by the message, since no field of the status says so.
func lacksOnlyItsFolder(app *v1alpha1.Application) bool {
	isMissingFolder := func(condition v1alpha1.ApplicationCondition) bool {
		return condition.Type == v1alpha1.ConditionComparisonError && strings.Contains(condition.Message, "does not exist at this revision: correct source.path")
	}
	isOtherError := func(condition v1alpha1.ApplicationCondition) bool {
		return condition.IsError() && !isMissingFolder(condition)
	}
	return slices.ContainsFunc(app.Status.Conditions, isMissingFolder) && !slices.ContainsFunc(app.Status.Conditions, isOtherError)
}

// deferToHold takes the missing folder for what it is: the cause of the hold, and no fault of the app's.
func deferToHold(node *Node) {
	node.AwaitsDeletion = true
	node.Reason = "its folder has left git, and its deletion is held"
	node.Attention = ""
	if node.Health == v1alpha1.HealthDegraded {
		node.Attention = AttentionDegraded
	}
}

// AwaitingConfirmation lists the objects with Prune=confirm for which a running sync waits.
func AwaitingConfirmation(app *v1alpha1.Application) []v1alpha1.ResourceStatus {
	if app.Operation == nil || app.Operation.Sync == nil || !app.Operation.Sync.Prune {
		return nil
	}
	// Until the controller has started the sync, an approval would answer the one before it.
	state := app.Status.OperationState
	if state == nil || state.Phase.Completed() {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(app.Status.Resources), func(object v1alpha1.ResourceStatus) bool {
		return !object.RequiresDeletionConfirmation
	})
}
