package application

import (
	"context"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/admission"
	"github.com/flotilla-cd/flotilla/internal/engine"
	"github.com/flotilla-cd/flotilla/internal/fleet"
	"github.com/flotilla-cd/flotilla/internal/promotion"
	"github.com/flotilla-cd/flotilla/internal/source"
)

// newestRender is what git says now, for an app that a pin or a promotion may hold at something older.
// It tells whether the app is behind, and keeps other apps from pruning what has moved into it.
type newestRender struct {
	engine.Rendered
	ref     source.Ref
	digest  string
	outcome *fleet.Render
}

func (n *newestRender) isAbsent() bool { return n.outcome.Absent }

// renderNewest returns nil for an app that follows git. It fails only while it is waiting for a source or for the cluster.
func (p *pass) renderNewest(ctx context.Context, destination engine.Destination) (*newestRender, error) {
	if p.follower == nil && !v1alpha1.IsPinned(p.app) {
		p.record.newest = engine.Rendered{}
		return nil, nil
	}
	unheld := *p.app
	unheld.Spec = p.stored.Spec
	admitted, err := admission.Admit(&unheld, p.settings, p.Plane)
	if err != nil {
		outcome := p.outcomeOfRefusal(ctx, err)
		return &newestRender{Rendered: engine.Rendered{Err: err}, outcome: outcome}, nil
	}
	destination.App = admitted
	request := p.request(destination)
	request.Revisions = nil
	if !p.isFresh(request.Refs()) {
		return nil, source.ErrPending
	}

	rendered := engine.Render(ctx, p.Renderer, destination, request, p.unlessHardRefresh(p.record.newest))
	p.record.newest = rendered
	p.record.secrets.learn(rendered.Target)
	p.requeue.At(rendered.Result.RetryAt)
	if isPending(rendered.Err) {
		p.Fleet.Await(ctx, p.ticket, rendered.Result.Reads)
		return nil, rendered.Err
	}
	p.noteCommits(request.Refs(), rendered.Revisions, rendered.Result.Reads, rendered.Output())
	newest := &newestRender{
		Rendered: rendered,
		ref:      request.Refs()[0],
		digest:   digestOf(&unheld.Spec, rendered),
		outcome:  outcomeOf(destination, rendered),
	}
	// A follower that has lost one folder waits for its leader's removal, and so must not hold that leader's deletions.
	if p.follower != nil && rendered.Result.LacksFolder {
		newest.outcome.Absent = true
	}
	return newest, ctx.Err()
}

// digestOf is empty for a render that failed.
func digestOf(spec *v1alpha1.ApplicationSpec, rendered engine.Rendered) string {
	if rendered.Target == nil {
		return ""
	}
	return promotion.SettingsOf(spec).Digest(rendered.Target.Digest)
}

// renderAtHand returns a render that stands for the commit that a follower runs, which then need not be fetched.
// Each follower may run another commit, so a fleet of them would otherwise fetch the repository as many times.
func (p *pass) renderAtHand(ctx context.Context, destination engine.Destination, newest *newestRender) (engine.Rendered, bool) {
	if p.isUnpromoted() {
		return newest.Rendered, true
	}
	current := p.promoted()
	if current == nil || current.Digest == "" {
		return engine.Rendered{}, false
	}

	atHand := newest.Rendered
	if newest.digest != current.Digest {
		atHand = p.unlessHardRefresh(p.record.spec)
		request := destination.Request()
		if atHand.Result == nil || digestOf(&p.app.Spec, atHand) != current.Digest || !atHand.Result.HoldsInCluster(ctx, &request) {
			return engine.Rendered{}, false
		}
	}
	atHand.Revisions = []string{current.Revision}
	return engine.Place(destination, atHand), true
}
