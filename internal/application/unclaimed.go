package application

import (
	"context"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/engine"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// A sync is claimed, by a write with an optimistic lock, before its first side effect. A simple
// automated sync is not: repeating it does no harm, so it is stored once, when it has ended.

// unstoredSync is a sync that succeeded with no claim, and whose one write then failed.
type unstoredSync struct {
	// before is the state that it was to replace.
	before, state *v1alpha1.OperationState
	history       []v1alpha1.RevisionHistory
}

// claim stores an operation that has just started, if it needs that.
func (p *pass) claim(ctx context.Context, comparison *engine.Comparison) error {
	if !p.mayGoUnclaimed(ctx, comparison) {
		return p.save(ctx)
	}
	// The lock would have shown a pause or an edit that came during the render.
	newest := p.newest(p.name, p.record)
	if newest == nil || newest.ResourceVersion != p.stored.ResourceVersion {
		return errConflict
	}
	p.isUnclaimed = true
	return nil
}

func (p *pass) mayGoUnclaimed(ctx context.Context, comparison *engine.Comparison) bool {
	wasRequested := p.stored.Operation != nil
	// A promotion, for one, must be stored before it is deployed.
	hasOtherChanges := len(p.metadataChanges()) > 0
	if wasRequested || hasOtherChanges || !p.survivesACrash(comparison) {
		return false
	}
	if !engine.NewPlan(comparison, p.operation.UnderWay(), nil).IsSimple(p.operation.UnderWay()) {
		return false
	}
	// A trigger may be waiting to see the sync run.
	return !p.Notifier.IsSubscribed(p.subjectOf(ctx, p.stored))
}

// survivesACrash is false if the next process would go wrong for not knowing of the sync.
func (p *pass) survivesACrash(comparison *engine.Comparison) bool {
	// It would take a revert for drift, which only self-heal undoes.
	policy := p.app.Spec.Automated()
	heals := policy != nil && policy.SelfHeal
	// It would make a chart's random values anew.
	hasRandomValues := comparison.Target.Inputs != ""
	// It would go on showing the failure.
	last := engine.LastAttempt(p.stored)
	followsFailure := last != nil && last.Outcome != engine.Succeeded
	return heals && !hasRandomValues && !followsFailure
}

// recordInterrupted stores a sync that the last process may have made, and had no time to store. It writes no object.
func (p *pass) recordInterrupted(ctx context.Context, current evaluation) {
	request := p.situation(current).UnrecordedSync()
	// The sync of an app with subscribers is claimed.
	if request == nil || !p.survivesACrash(current.comparison) || p.Notifier.IsSubscribed(p.subjectOf(ctx, p.stored)) {
		return
	}
	if current.comparison.ShowsAMove(&p.stored.Status) {
		return
	}
	p.app.Operation = request
	p.operation.Start(current.inputs, p.app.Spec.AllSources(), current.rendered.Revisions)
	p.operation.NoteCommits(p.commitsOf(ctx, current.rendered))
	p.operation.FindDone()
	p.isUnclaimed = true
	p.record.reportNewestRevision = true
	p.reportSources(current.rendered)
}

// keepUnstored follows a write that failed. The objects now match git, so no later sync would put this one in the history.
func (p *pass) keepUnstored() {
	state := p.app.Status.OperationState
	if p.isUnclaimed && state.Phase == v1alpha1.OperationSucceeded {
		p.record.unstored = &unstoredSync{before: p.stored.Status.OperationState, state: state, history: p.app.Status.History}
	}
}

// takeUpUnstored puts such a sync into the status again, until a write has stored it or someone has stored another.
func (p *pass) takeUpUnstored() {
	unstored := p.record.unstored
	if unstored == nil {
		return
	}
	if !resource.Equal(unstored.before, p.stored.Status.OperationState) {
		p.record.unstored = nil
		return
	}
	kept := (&v1alpha1.ApplicationStatus{OperationState: unstored.state, History: unstored.history}).DeepCopy()
	p.app.Status.OperationState = kept.OperationState
	p.app.Status.History = kept.History
	p.record.reportNewestRevision = true
}
