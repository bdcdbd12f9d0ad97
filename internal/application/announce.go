package application

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	flotilla "github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/engine"
	"github.com/flotilla-cd/flotilla/internal/guard"
	"github.com/flotilla-cd/flotilla/internal/journal"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

var syncs = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
	Name: "flotilla_syncs_total",
	Help: "Operations that have ended, by phase.",
}, []string{"phase"})

// intendedConditions are those that are no cause for alarm.
var intendedConditions = []string{v1alpha1.ConditionPaused, v1alpha1.ConditionPinned, flotilla.ConditionPromotionPending}

// announce logs, and records as Events, what a write has changed. It follows the
// write, so that nothing is said twice, and nothing that a conflict has undone.
func (p *pass) announce(before, after *v1alpha1.Application) {
	log := p.logAt(v1alpha1.RevisionList(after.Status.Sync.Revision, after.Status.Sync.Revisions))
	announceConditions(log, before.Status.Conditions, after.Status.Conditions)
	announceHealth(log, before.Status.Health, after.Status.Health)
	if before.Status.Sync.Status != after.Status.Sync.Status {
		log.Debug("Sync status changed", "", "from", before.Status.Sync.Status, "to", after.Status.Sync.Status)
	}
	log.HoldChanged(guard.ReadHold(before.Annotations), guard.ReadHold(after.Annotations))
	p.announcePromotion(before, after)
	p.announceOperation(before, after)
}

func announceConditions(log journal.Journal, before, after []v1alpha1.ApplicationCondition) {
	for _, condition := range after {
		switch {
		case findCondition(before, condition) != nil:
		case condition.Type == v1alpha1.ConditionDeletionHeld:
			log.Warn("Deletion held", condition.Message)
			log.WarningEvent(condition.Type, condition.Message)
		case slices.Contains(intendedConditions, condition.Type):
			log.Info("Condition set", condition.Message, "condition", condition.Type)
		default:
			log.Warn("Condition set", condition.Message, "condition", condition.Type)
		}
	}
	for _, condition := range before {
		isStillSet := slices.ContainsFunc(after, func(other v1alpha1.ApplicationCondition) bool { return other.Type == condition.Type })
		if !isStillSet {
			log.Info("Condition cleared", "", "condition", condition.Type)
		}
	}
}

func announceHealth(log journal.Journal, before, after v1alpha1.AppHealthStatus) {
	if before.Status == after.Status {
		return
	}
	if after.Status != v1alpha1.HealthDegraded {
		log.Info("Health changed", after.Message, "from", before.Status, "to", after.Status)
		return
	}
	log.Warn("Health changed", after.Message, "from", before.Status, "to", after.Status)
	log.WarningEvent(journal.ReasonDegraded, after.Message)
}

func (p *pass) announceOperation(before, after *v1alpha1.Application) {
	state := after.Status.OperationState
	if state == nil || resource.Equal(state, before.Status.OperationState) {
		return
	}
	previous := cmp.Or(before.Status.OperationState, &v1alpha1.OperationState{})
	// Only a migration changes the state of a sync that had ended.
	if before.Operation == nil && previous.Phase.Completed() && engine.IsSameRun(state, previous) {
		return
	}
	revisions := lastSyncedRevisions(after)
	log := p.logAt(revisions)
	target := cmp.Or(strings.Join(revisions, ", "), "its sources")

	if state.Phase.Completed() {
		syncs.WithLabelValues(string(state.Phase)).Inc()
		p.Metrics.SyncEnded(after)
	}
	summary := fmt.Sprintf("Sync to %s %s: %s", target, strings.ToLower(string(state.Phase)), state.Message)
	switch {
	case state.Phase == v1alpha1.OperationSucceeded:
		log.Info("Sync ended", state.Message, "phase", state.Phase)
		log.Event(journal.ReasonOperationCompleted, summary)
	case state.Phase.Completed():
		log.Warn("Sync ended", state.Message, "phase", state.Phase)
		log.WarningEvent(journal.ReasonOperationCompleted, summary)
	case state.RetryCount > previous.RetryCount:
		log.Warn("Sync failed, and will be retried", state.Message)
		log.WarningEvent(journal.ReasonSyncRetried, fmt.Sprintf("Sync to %s failed: %s", target, state.Message))
	case state.Message != "" && state.Message != previous.Message:
		log.Info("Sync waits", state.Message)
	}
}
