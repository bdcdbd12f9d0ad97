package controllers

import (
	"context"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/desired"
	"github.com/flotilla-cd/flotilla/internal/diff"
	"github.com/flotilla-cd/flotilla/internal/engine"
	"github.com/flotilla-cd/flotilla/internal/live"
	"github.com/flotilla-cd/flotilla/internal/manifests"
	"github.com/flotilla-cd/flotilla/internal/source"
)

// rendition is a render, and the target that it makes in the app's destination.
type rendition struct {
	result    *manifests.Result
	revisions []string
	// refs is kept only for catching up.
	refs []source.Ref
	// changed says that the inputs have changed since the status was last brought up to date.
	changed bool

	placedBy placement
	target   *desired.Target
	err      error
	// redactor is that of the last target, since messages outlast it.
	redactor *diff.Redactor
}

// placement is all that a target depends on.
type placement struct {
	result            *manifests.Result
	server, namespace string
	// config is the version of argocd-cm.
	config, confinedTo string
	discovered         bool
	api                *live.API
}

// failedForGood is true of a failure that only a change of the inputs can mend.
func (r *rendition) failedForGood() bool { return r.err != nil && !r.result.Transient }

func (p *appPass) render(ctx context.Context, request manifests.Request, into *rendition) {
	if p.in.options.RevisionCatchUpRate > 0 {
		into.refs = request.Refs()
	}
	into.result, into.revisions = p.in.renderer.Render(ctx, request, into.result)
	p.place(into)
}

func (p *appPass) place(r *rendition) {
	api, err := p.View.API()
	if r.result.Err != nil {
		err = r.result.Err
	}
	if err != nil {
		r.placedBy, r.target, r.err = placement{}, nil, err
		return
	}
	now := placement{r.result, p.Cluster.Server, p.App.Spec.Destination.Namespace, p.Settings.Config.Version, p.Project.Boundary(), engine.Family(p.App) != "", api}
	if now == r.placedBy {
		return
	}
	before := r.target
	r.placedBy = now
	r.target, r.err = desired.NewTarget(r.result, desired.Placement{
		Instance: p.App.InstanceName(p.Settings.Namespace), Namespace: now.namespace, Server: now.server, Config: &p.Settings.Config, Scope: api.Scope,
		ConfinedTo: now.confinedTo, Unmarked: now.discovered,
	})
	if r.err != nil {
		return
	}
	if r.redactor = r.target.Redactor; before != nil && before.Digest != r.target.Digest {
		p.View.Retarget()
	}
}

// renderOther renders what the spec may not name: other sources, or other revisions.
func (p *appPass) renderOther(ctx context.Context, sources []v1alpha1.ApplicationSource, revisions []string) (*rendition, error) {
	variant := *p.App
	if variant.Spec.HasMultipleSources() || len(sources) != 1 {
		variant.Spec.Source, variant.Spec.Sources = nil, sources
	} else {
		variant.Spec.Source = &sources[0]
	}
	if _, _, err := desired.Admit(&variant, p.Settings, p.in.plane); err != nil {
		return nil, err
	}
	request := desired.Request(&variant, p.Settings, p.Project, p.ForCharts())
	if request.Revisions = revisions; !p.isFresh(request.Refs()) {
		return nil, source.ErrPending
	}
	pinned := &p.record.pinned
	p.render(ctx, request, pinned)
	p.Fleet.OperationReads(ctx, p.name, pinned.result.Reads)
	return pinned, pinned.err
}

func (p *appPass) unpin(ctx context.Context) {
	if p.record.pinned.result != nil {
		p.record.pinned = rendition{redactor: p.record.pinned.redactor}
		p.Fleet.OperationReads(ctx, p.name, nil)
	}
}

// redact is the one step between any message and the status, an Event or the log.
func (p *appPass) redact(text string) string {
	return p.record.pinned.redactor.Text(p.record.wanted.redactor.Text(text))
}
