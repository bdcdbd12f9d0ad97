package application

import (
	"context"
	"encoding/json"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	flotilla "github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/fleet"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

const (
	maxStatusBytes = 1 << 20
	maxConditions  = 20
	// maxFailedResults is how many failures a status that is too large still lists.
	maxFailedResults = 20
)

// statusToStore returns the status in its stored form, or nil if that has not changed.
// The pass's own status is left alone, because an operation may be in the middle of it.
func (p *pass) statusToStore(ctx context.Context) *v1alpha1.ApplicationStatus {
	before := &p.stored.Status
	now := new(metav1.Now().Rfc3339Copy())
	conditions := p.conditionsToStore(ctx, now)
	// Nothing else can have changed then, and a restart asks this of every app.
	sync := &p.app.Status.Sync
	if p.isAtRest && len(conditions) == 0 && sync.Revision == before.Sync.Revision && slices.Equal(sync.Revisions, before.Sync.Revisions) {
		return nil
	}

	status := p.app.Status.DeepCopy()
	status.Conditions = conditions
	status.ReconciledAt = before.ReconciledAt
	status.Health.LastTransitionTime = before.Health.LastTransitionTime
	if status.Health.Status != before.Health.Status {
		status.Health.LastTransitionTime = now
	}
	p.cleanMessages(status)

	// A refresh is answered with a new reconciledAt, even if nothing else has changed.
	// A marked app that was restored from a backup gets one too. While its reconciledAt is older than itself,
	// every new process takes it for a newcomer, and holds prunes for it.
	isRestoredAndMarked := fleet.HasRestoredStatus(p.stored) && p.app.Annotations[v1alpha1.AnnotationBroken] != ""
	isUnchanged := func() bool { return !p.refreshed && !isRestoredAndMarked && resource.Equal(status, before) }
	if isUnchanged() {
		return nil
	}
	if trim(status) && isUnchanged() {
		return nil
	}
	status.ReconciledAt = now
	// The API server's clock may be ahead.
	created := p.stored.CreationTimestamp
	if now.Before(&created) {
		status.ReconciledAt = &created
	}
	return status
}

// cleanMessages masks secret values, and bounds the length.
func (p *pass) cleanMessages(status *v1alpha1.ApplicationStatus) {
	status.Health.Message = p.log.Clean(status.Health.Message)
	for _, entry := range status.Resources {
		if entry.Health != nil {
			entry.Health.Message = p.log.Clean(entry.Health.Message)
		}
	}

	state := status.OperationState
	if state == nil || resource.Equal(state, p.stored.Status.OperationState) {
		return
	}
	state.Message = p.log.Clean(state.Message)
	if state.SyncResult == nil {
		return
	}
	for i := range state.SyncResult.Resources {
		result := &state.SyncResult.Resources[i]
		result.Message = p.log.Clean(result.Message)
	}
}

// conditionsToStore puts errors first and holds second, because kubectl shows only the first condition.
func (p *pass) conditionsToStore(ctx context.Context, now *metav1.Time) []v1alpha1.ApplicationCondition {
	conditions := slices.Clone(p.conditions)
	failure := p.syncFailure()
	if failure != "" && syncErrorIn(conditions) == "" {
		conditions.Add(v1alpha1.ConditionSyncError, failure)
	}
	if v1alpha1.IsPaused(p.app) {
		conditions.Add(v1alpha1.ConditionPaused, "it is paused, and is not synced until flotilla app resume")
	}
	// A pin that cannot be read is an error condition already.
	pin, _ := v1alpha1.ReadPin(p.app)
	if pin != nil {
		conditions.Add(v1alpha1.ConditionPinned, pin.Message())
	}
	if p.follower != nil && p.follower.condition.Type != "" {
		conditions = append(conditions, p.follower.condition)
	}
	if reason := p.app.Annotations[flotilla.AnnotationProposed]; reason != "" && p.app.Status.History == nil {
		conditions.Add(v1alpha1.ConditionSyncBlocked, "it is proposed, because "+reason+
			". To accept it, sync it, or add a .argocd-app to its folder")
	}
	if trouble := p.Notifier.Trouble(p.subjectOf(ctx, p.stored)); trouble != "" {
		conditions.Add(v1alpha1.ConditionNotificationWarning, trouble)
	}
	slices.SortStableFunc(conditions, func(a, b v1alpha1.ApplicationCondition) int { return urgency(b) - urgency(a) })
	conditions = conditions[:min(len(conditions), maxConditions)]
	for i := range conditions {
		condition := &conditions[i]
		condition.Message = p.log.Clean(condition.Message)
		condition.LastTransitionTime = now
		if old := findCondition(p.stored.Status.Conditions, *condition); old != nil {
			condition.LastTransitionTime = old.LastTransitionTime
		}
	}
	return conditions
}

func urgency(condition v1alpha1.ApplicationCondition) int {
	switch {
	case condition.IsError():
		return 2
	case condition.Type == v1alpha1.ConditionDeletionHeld:
		return 1
	}
	return 0
}

func findCondition(conditions []v1alpha1.ApplicationCondition, wanted v1alpha1.ApplicationCondition) *v1alpha1.ApplicationCondition {
	for i := range conditions {
		if conditions[i].Type == wanted.Type && conditions[i].Message == wanted.Message {
			return &conditions[i]
		}
	}
	return nil
}

// trim drops detail until the status fits, the least useful first, and reports whether it had to.
// It never drops the result of a hook, or the last object of a kind: a restart needs those.
func trim(status *v1alpha1.ApplicationStatus) bool {
	if fits(status) {
		return false
	}
	if state := status.OperationState; state != nil && state.SyncResult != nil {
		state.SyncResult.Resources = hooksAndFailures(state.SyncResult.Resources)
	}
	for perKind := len(status.Resources) / 2; perKind > 0 && !fits(status); perKind /= 2 {
		status.Resources = firstOfEachKind(status.Resources, perKind)
	}
	for len(status.History) > 1 && !fits(status) {
		status.History = status.History[1:]
	}
	return true
}

func fits(status *v1alpha1.ApplicationStatus) bool {
	encoded, _ := json.Marshal(status) // An API type always encodes.
	return len(encoded) < maxStatusBytes
}

func hooksAndFailures(results []v1alpha1.ResourceResult) []v1alpha1.ResourceResult {
	var kept []v1alpha1.ResourceResult
	failures := 0
	for _, result := range results {
		failed := result.Status == v1alpha1.ResultSyncFailed
		if failed {
			failures++
		}
		if result.HookType != "" || (failed && failures <= maxFailedResults) {
			kept = append(kept, result)
		}
	}
	return kept
}

func firstOfEachKind(entries []v1alpha1.ResourceStatus, limit int) []v1alpha1.ResourceStatus {
	var kept []v1alpha1.ResourceStatus
	seen := map[schema.GroupKind]int{}
	for _, entry := range entries {
		kind := schema.GroupKind{Group: entry.Group, Kind: entry.Kind}
		seen[kind]++
		if seen[kind] <= limit {
			kept = append(kept, entry)
		}
	}
	return kept
}
