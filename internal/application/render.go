package application

import (
	"context"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/admission"
	"github.com/flotilla-cd/flotilla/internal/engine"
	"github.com/flotilla-cd/flotilla/internal/fleet"
	"github.com/flotilla-cd/flotilla/internal/readset"
	"github.com/flotilla-cd/flotilla/internal/source"
)

// renderSpec renders the spec's sources, and tells the fleet. It fails only while it is
// waiting for a source or for the cluster. Any other error is a part of the result.
func (p *pass) renderSpec(ctx context.Context, destination engine.Destination) (engine.Rendered, error) {
	request := destination.Request()
	if !p.isFresh(request.Refs()) {
		return engine.Rendered{}, source.ErrPending
	}
	if p.RevisionBehind != nil {
		p.record.refs = request.Refs()
	}

	before := p.record.spec
	reusable := before
	if p.app.Annotations[v1alpha1.AnnotationRefresh] == "hard" {
		reusable.Result = nil
	}
	rendered := engine.Render(ctx, p.Renderer, destination, request, reusable)
	p.record.spec = rendered
	p.record.secrets.learn(rendered.Target)
	p.requeue.At(rendered.Result.RetryAt)
	if before.Result != nil && before.Result != rendered.Result && !isPending(before.Result.Err) {
		p.record.reportNewestRevision = true
	}

	if ctx.Err() != nil {
		return rendered, ctx.Err()
	}
	if isPending(rendered.Err) {
		p.Fleet.Await(ctx, p.ticket, rendered.Result.Reads)
		return rendered, rendered.Err
	}

	outcome := outcomeOf(destination, rendered)
	outcome.Unpinned = p.renderUnpinned(ctx, destination)
	if outcome.Unpinned != nil && isPending(outcome.Unpinned.Err) {
		p.Fleet.Await(ctx, p.ticket, readset.Union(outcome.Reads, outcome.Unpinned.Reads))
		return rendered, outcome.Unpinned.Err
	}
	if rendered.Err == nil {
		engine.SetHookFinalizers(p.app, rendered.Target)
	}
	p.Fleet.Rendered(ctx, p.ticket, p.app, *outcome)
	p.answerRefresh()
	return rendered, nil
}

// outcomeOf is what the fleet needs to know of a render.
func outcomeOf(destination engine.Destination, rendered engine.Rendered) *fleet.Render {
	outcome := &fleet.Render{Reads: rendered.Result.Reads, Revisions: rendered.Revisions, Err: rendered.Err, Absent: rendered.Result.NoPath}
	if rendered.Err == nil {
		outcome.Declared = destination.Declared(rendered.Target)
	}
	return outcome
}

// isFresh reports whether the refs have been listed recently enough. If not, the app is woken once they have.
func (p *pass) isFresh(refs []source.Ref) bool {
	// The callback may wait long, and must not keep the whole pass in memory.
	wake := p.Wake
	name := p.name
	return p.Hub.Refresh(p.record.freshness.Since, func() { wake(name) }, refs...)
}

// renderOther renders what the spec may not name: other sources, or other revisions. The project must permit them too.
func (p *pass) renderOther(
	ctx context.Context, destination engine.Destination, sources []v1alpha1.ApplicationSource, revisions []string,
) engine.Rendered {
	variant := *p.app
	if variant.Spec.HasMultipleSources() || len(sources) != 1 {
		variant.Spec.Source = nil
		variant.Spec.Sources = sources
	} else {
		variant.Spec.Source = &sources[0]
	}
	admitted, err := admission.Admit(&variant, p.settings, p.Plane)
	if err != nil {
		return engine.Rendered{Err: err}
	}
	destination.App = admitted

	request := destination.Request()
	request.Revisions = revisions
	if !p.isFresh(request.Refs()) {
		return engine.Rendered{Err: source.ErrPending}
	}
	rendered := engine.Render(ctx, p.Renderer, destination, request, p.record.operation)
	p.keepForOperation(rendered)
	p.requeue.At(rendered.Result.RetryAt)
	p.Fleet.OperationReads(ctx, p.name, rendered.Result.Reads)
	return rendered
}

// keepForOperation lets an operation go on with what it began with, whatever is committed meanwhile.
func (p *pass) keepForOperation(rendered engine.Rendered) {
	p.record.operation = rendered
	p.record.secrets.learn(rendered.Target)
}

func (p *pass) dropOperationRender(ctx context.Context) {
	if p.record.operation.Result != nil {
		p.record.operation = engine.Rendered{}
		p.Fleet.OperationReads(ctx, p.name, nil)
	}
}
