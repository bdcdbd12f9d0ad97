package application

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/children"
	"github.com/flotilla-cd/flotilla/internal/engine"
	"github.com/flotilla-cd/flotilla/internal/guard"
	"github.com/flotilla-cd/flotilla/internal/manifests"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// waitConditions holds the condition that shows each reason why an automated sync has not started.
var waitConditions = map[engine.Reason]string{
	engine.Frozen:         v1alpha1.ConditionSyncBlocked,
	engine.SyncWindow:     v1alpha1.ConditionSyncBlocked,
	engine.Dependency:     v1alpha1.ConditionSyncBlocked,
	engine.DoubtfulGuess:  v1alpha1.ConditionSyncBlocked,
	engine.LastSyncFailed: v1alpha1.ConditionSyncError,
	engine.SelfHealFight:  v1alpha1.ConditionSelfHealWarning,
}

func (p *pass) situation(current evaluation) engine.Situation {
	return engine.Situation{
		App:        p.app,
		Instance:   p.record.instance,
		Inputs:     current.inputs,
		Revisions:  current.rendered.Revisions,
		Comparison: current.comparison,
		Unpromoted: p.isUnpromoted(),
		Last:       engine.LastAttempt(p.app),
		Heals:      p.record.heals,
		Obstacles:  current.destination.Obstacles(),
		Now:        time.Now(),
	}
}

// decide asks engine.Decide. If the answer is Start, it claims the operation and asks again.
func (p *pass) decide(ctx context.Context, current evaluation) (engine.Decision, error) {
	if p.operation.UnderWay() == nil {
		if err := engine.ReleaseHooks(ctx, current.destination.View, p.record.instance); err != nil {
			return engine.Decision{}, err
		}
	}
	if current.comparison != nil && !p.record.hasCompared {
		p.record.hasCompared = true
		p.recordInterrupted(ctx, current)
	}
	decision := engine.Decide(p.situation(current))
	if decision.Action != engine.Start {
		return decision, nil
	}
	if err := p.start(ctx, current, decision); err != nil {
		return engine.Decision{}, err
	}
	// The next reconcile takes the pin for the spec.
	if p.hasNewPin() {
		p.requeue.Within(0)
	}
	if p.operation.UnderWay() == nil || p.hasNewPin() {
		return engine.Decision{Action: engine.Rest}, nil
	}
	return engine.Decide(p.situation(current)), nil
}

// start claims an operation. One whose sources cannot be rendered or compared ends at once.
func (p *pass) start(ctx context.Context, current evaluation, decision engine.Decision) error {
	p.app.Operation = decision.Request
	p.creditPromoter()
	request := cmp.Or(decision.Request.Sync, &v1alpha1.SyncOperation{})
	sources := v1alpha1.SourceList(request.Source, request.Sources)
	if len(sources) == 0 {
		sources = p.app.Spec.AllSources()
	}
	revisions := v1alpha1.RevisionList(request.Revision, request.Revisions)

	subject, err := p.evaluateRequest(ctx, current, sources, revisions)
	if err != nil {
		return err
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	p.record.reportNewestRevision = true
	p.reportSources(current.rendered)
	if subject.err != nil {
		p.operation.Start(engine.Inputs{}, sources, revisions)
		p.operation.Abandon(v1alpha1.OperationError, subject.err.Error())
		p.requeue.Within(0)
		return nil //nolint:nilerr // The error is now the operation's result.
	}

	p.keepForOperation(subject.rendered)
	p.record.heals = decision.Heals
	p.record.pruneWaves = nil
	p.pinIfAsked(current, sources, subject.rendered.Revisions)
	p.operation.Start(subject.inputs, sources, subject.rendered.Revisions)
	p.operation.NoteCommits(p.commitsOf(ctx, subject.rendered))
	if err := p.claim(ctx, subject.comparison); err != nil {
		return err
	}
	p.logAt(subject.rendered.Revisions).Info("Sync started", decision.Message)
	return nil
}

// evaluateRequest renders and compares what the field operation asks for. Mostly that is the spec's own evaluation.
func (p *pass) evaluateRequest(
	ctx context.Context, current evaluation, sources []v1alpha1.ApplicationSource, revisions []string,
) (evaluation, error) {
	destination := current.destination
	if request := p.app.Operation.Sync; request != nil && len(request.Manifests) > 0 {
		if err := destination.App.Project.CheckUnsigned(); err != nil {
			return evaluation{err: err}, nil //nolint:nilerr // A refusal is a part of the evaluation.
		}
		literal := engine.Place(destination, engine.Rendered{Result: manifests.Literal(request.Manifests)})
		p.keepForOperation(literal)
		return p.compareOther(ctx, destination, literal)
	}

	sameSources := resource.Equal(sources, p.app.Spec.AllSources())
	sameRevisions := len(revisions) == 0 || slices.Equal(revisions, current.rendered.Revisions)
	// A later commit that leaves the app alone must not cost a rollout's sync a fetch of its own.
	sameOutput := current.inputs.Output != "" && children.IsRolloutOf(p.app.Operation, current.inputs.Output)
	if (sameSources && sameRevisions) || sameOutput {
		return current, nil
	}
	return p.compareOther(ctx, destination, p.renderOther(ctx, destination, sources, revisions))
}

func (p *pass) compareOther(ctx context.Context, destination engine.Destination, rendered engine.Rendered) (evaluation, error) {
	if isPending(rendered.Err) {
		return evaluation{}, rendered.Err
	}
	return p.compare(ctx, destination, rendered)
}

// evaluateUnderWay finds what the operation under way deploys.
func (p *pass) evaluateUnderWay(ctx context.Context, current evaluation) (evaluation, error) {
	if p.operation.Deploys(current.inputs) {
		return current, nil
	}
	if p.record.operation.Target != nil {
		p.keepForOperation(engine.Place(current.destination, p.record.operation))
		return p.compareOther(ctx, current.destination, p.record.operation)
	}
	// After a restart only the status is left.
	result := p.operation.UnderWay().SyncResult
	sources := v1alpha1.SourceList(result.Source, result.Sources)
	return p.evaluateRequest(ctx, current, sources, v1alpha1.RevisionList(result.Revision, result.Revisions))
}

// planAndRun advances the operation, and returns the spec's evaluation after its writes.
func (p *pass) planAndRun(ctx context.Context, current evaluation) (evaluation, error) {
	state := p.operation.UnderWay()
	subject, err := p.evaluateUnderWay(ctx, current)
	if err != nil {
		return current, err
	}
	// The operation is not given up, or an outage of git would run its hooks twice.
	if subject.rendered.Err != nil {
		state.Message = fmt.Sprintf("waiting until its sources render again: %v. To give up, remove the field operation", subject.err)
	}
	if subject.err != nil {
		return current, subject.err
	}

	ofSpec := subject.comparison == current.comparison
	if !ofSpec && !state.Operation.Sync.DryRun {
		guard.StoreHold(p.app, subject.comparison.Hold)
		p.Fleet.Renders.ExpectOtherChildren(p.name)
	}
	plan := engine.NewPlan(subject.comparison, state, p.record.pruneWaves)
	p.record.pruneWaves = plan.PruneWaves
	runErr := p.runner(current.destination).Run(ctx, plan, ofSpec)
	if errors.Is(runErr, errConflict) {
		return current, runErr
	}

	after, err := p.compare(ctx, current.destination, current.rendered)
	if err != nil {
		// What the sync did must be stored, although the app's state is not known yet.
		if saveErr := p.save(ctx); saveErr != nil {
			return current, saveErr
		}
		return current, err
	}
	p.report(after)

	if p.operation.State() == engine.AwaitingRetry {
		p.requeue.At(p.operation.RetryAt())
	}
	if p.operation.UnderWay() == nil {
		p.dropOperationRender(ctx)
		// The next decision may be another sync, or a condition that says why there is none.
		if p.app.Status.Sync.Status != v1alpha1.SyncStatusSynced {
			p.requeue.Within(0)
		}
	}
	return after, runErr
}

// carryOut follows every decision but Start and Resume.
func (p *pass) carryOut(ctx context.Context, current evaluation, decision engine.Decision) error {
	switch decision.Action {
	case engine.Wait:
		p.showWait(decision)
	case engine.Retry:
		// What the server refused last time is asked again, in the next reconcile.
		p.operation.Retry()
		p.record.pruneWaves = nil
		p.record.dryRuns.Forget()
		p.requeue.Within(0)
	case engine.Refuse:
		p.operation.Refuse(decision.Message)
		p.requeue.Within(0)
	case engine.Replace:
		p.operation.Replace()
		p.requeue.Within(0)
	case engine.Terminate:
		if err := p.runner(current.destination).Terminate(ctx); err != nil {
			return err
		}
		p.requeue.Within(0)
	}
	if p.operation.UnderWay() == nil {
		p.dropOperationRender(ctx)
	}
	return nil
}

func (p *pass) showWait(decision engine.Decision) {
	p.requeue.At(decision.Until)
	p.log.Debug("Sync waits", decision.Message, "reason", decision.Reason)
	if decision.Message == "" {
		return
	}
	if state := p.operation.UnderWay(); state != nil {
		state.Message = decision.Message
		return
	}
	p.conditions.Add(waitConditions[decision.Reason], decision.Message)
}

func (p *pass) runner(destination engine.Destination) engine.Runner {
	return engine.Runner{
		Destination: destination,
		Gate:        p.Gate,
		Log:         p.logAt(lastSyncedRevisions(p.app)),
		DryRuns:     &p.record.dryRuns,
		Save:        p.save,
		WroteChild:  func(child *unstructured.Unstructured) { p.expectChild(destination, child) },
	}
}

// lastSyncedRevisions are those of the operation that is under way, or else of the last one.
func lastSyncedRevisions(app *v1alpha1.Application) []string {
	state := app.Status.OperationState
	if state == nil || state.SyncResult == nil {
		return nil
	}
	return v1alpha1.RevisionList(state.SyncResult.Revision, state.SyncResult.Revisions)
}
