package application

import (
	"context"
	"errors"
	"time"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	flotilla "github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/admission"
	"github.com/flotilla-cd/flotilla/internal/controlplane"
	"github.com/flotilla-cd/flotilla/internal/engine"
	"github.com/flotilla-cd/flotilla/internal/fleet"
	"github.com/flotilla-cd/flotilla/internal/manifests"
	"github.com/flotilla-cd/flotilla/internal/source"
)

// render renders what the app runs, once any promotion that is due has been made. It fails only
// while it is waiting for a source, the cluster or a leader. Any other error is a part of the result.
func (p *pass) render(ctx context.Context, destination engine.Destination) (engine.Rendered, error) {
	newest, err := p.renderNewest(ctx, destination)
	if err != nil {
		return engine.Rendered{}, err
	}
	rendered, err := p.renderRunning(ctx, destination, newest)
	if err != nil {
		return rendered, err
	}
	isPromoted, err := p.promote(ctx, rendered, newest)
	if isPromoted {
		rendered, err = p.renderRunning(ctx, destination, newest)
	}
	if err != nil {
		return rendered, err
	}

	if rendered.Err == nil {
		engine.SetHookFinalizers(p.app, rendered.Target)
	}
	p.noteVersions(destination, rendered, newest)
	p.answerRefresh()
	return rendered, nil
}

// renderRunning renders the pass's copy of the spec, and tells the fleet. newest is nil for an app that follows git.
func (p *pass) renderRunning(ctx context.Context, destination engine.Destination, newest *newestRender) (engine.Rendered, error) {
	before := p.record.spec
	p.record.refs = nil
	rendered, isAtHand := p.renderAtHand(ctx, destination, newest)
	if !isAtHand {
		request := p.request(destination)
		if !p.isFresh(request.Refs()) {
			return engine.Rendered{}, source.ErrPending
		}
		if p.RevisionBehind != nil {
			p.record.refs = request.Refs()
		}
		rendered = engine.Render(ctx, p.Renderer, destination, request, p.unlessHardRefresh(before))
		if newest == nil && !isPending(rendered.Err) {
			p.noteCommits(request.Refs(), rendered.Revisions, rendered.Result.Reads, rendered.Output())
		}
	}
	p.record.spec = rendered
	p.record.secrets.learn(rendered.Target)
	p.requeue.At(rendered.Result.RetryAt)
	if before.Result != nil && before.Result != rendered.Result && !isPending(before.Result.Err) {
		p.record.reportNewestRevision = true
	}
	if ctx.Err() != nil {
		return rendered, ctx.Err()
	}

	outcome := outcomeOf(destination, rendered)
	// A render that was at hand may have read a branch that has moved on since, which is no reason to render again.
	if isAtHand {
		outcome.Reads = nil
	}
	switch {
	case newest == nil:
	case rendered.Result == newest.Result:
		outcome = newest.outcome
	default:
		outcome.Newest = newest.outcome
	}
	if isPending(rendered.Err) {
		p.Fleet.Await(ctx, p.ticket, outcome.AllReads())
		return rendered, rendered.Err
	}
	if rendered.Err != nil {
		p.reportChildrenOfBrokenApp(ctx, destination)
	}
	p.Fleet.Rendered(ctx, p.ticket, p.app, *outcome)
	return rendered, nil
}

// removalGrace is how long a child whose folder has gone waits for its parent to delete it, before it reports the failure.
const removalGrace = time.Second

var errRemovalPending = errors.New("its folder has gone, and its parent may be about to delete it")

// awaitsRemoval spares such a child a write, and its subscribers an alarm.
func (p *pass) awaitsRemoval(rendered engine.Rendered) bool {
	if !rendered.Result.LacksFolder || controlplane.ParentKey(p.stored) == "" {
		p.record.folderGoneAt = time.Time{}
		return false
	}
	if p.record.folderGoneAt.IsZero() {
		p.record.folderGoneAt = time.Now()
	}
	graceEnds := p.record.folderGoneAt.Add(removalGrace)
	if time.Now().After(graceEnds) {
		return false
	}
	p.requeue.At(graceEnds)
	return true
}

// unlessHardRefresh returns an earlier render for reuse, without its result if a person has asked that all be rendered again.
func (p *pass) unlessHardRefresh(earlier engine.Rendered) engine.Rendered {
	if p.app.Annotations[v1alpha1.AnnotationRefresh] == "hard" {
		earlier.Result = nil
	}
	return earlier
}

// noteVersions works out which version the app runs, and which one git has, if anyone can need to know.
func (p *pass) noteVersions(destination engine.Destination, running engine.Rendered, newest *newestRender) {
	if newest == nil && p.app.Labels[flotilla.LabelEnvironment] == "" {
		return
	}
	p.proof.Runs = digestOf(&p.app.Spec, running)
	if newest == nil {
		request := destination.Request()
		p.proof.Newest = p.proof.Runs
		p.proof.Ref = request.Refs()[0]
		return
	}
	p.proof.Newest = newest.digest
	p.proof.Ref = newest.ref
	if p.isUnpromoted() {
		p.proof.Runs = ""
	}
}

// request lets plugins work while the reconcile ends, so that one that hangs holds no worker.
func (p *pass) request(destination engine.Destination) manifests.Request {
	request := destination.Request()
	// The callback may wait long, and must not keep the whole pass in memory.
	wake := p.Wake
	name := p.name
	request.Wake = func() { wake(name) }
	request.NotBefore = p.record.freshness.Since
	return request
}

// outcomeOf is what the fleet needs to know of a render.
func outcomeOf(destination engine.Destination, rendered engine.Rendered) *fleet.Render {
	outcome := &fleet.Render{Reads: rendered.Result.Reads, Revisions: rendered.Revisions, Err: rendered.Err, Absent: rendered.Result.LacksAllFolders}
	if rendered.Err == nil {
		outcome.Declared = destination.Declared(rendered.Target)
	}
	return outcome
}

// isFresh reports whether the refs have been listed recently enough. If not, the app is woken once they have.
func (p *pass) isFresh(refs []source.Ref) bool {
	return p.hasListedSince(p.record.freshness.Since, refs...)
}

func (p *pass) hasListedSince(moment time.Time, refs ...source.Ref) bool {
	// The callback may wait long, and must not keep the whole pass in memory.
	wake := p.Wake
	name := p.name
	return p.Hub.Refresh(moment, func() { wake(name) }, refs...)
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

	request := p.request(destination)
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
