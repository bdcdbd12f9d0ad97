package operate

import (
	"slices"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

// Attention says why a person should look at an app, a set or a source.
type Attention string

// The reasons, worst first.
const (
	AttentionError      Attention = "Error"
	AttentionSyncFailed Attention = "SyncFailed"
	AttentionDegraded   Attention = "Degraded"
	AttentionApproval   Attention = "NeedsApproval"
	AttentionHeld       Attention = "DeletionHeld"
	AttentionProposed   Attention = "Proposed"
	AttentionUnknown    Attention = "Unknown"
	AttentionOutOfSync  Attention = "OutOfSync"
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
