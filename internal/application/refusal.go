package application

import (
	"context"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/desired"
	"github.com/flotilla-cd/flotilla/internal/fleet"
)

// outcomeOfRefusal tells the fleet which commits concern an app that may not render, since an object can still move into it.
func (p *pass) outcomeOfRefusal(ctx context.Context, cause error) *fleet.Render {
	// Objects move between the folders in git, whatever a pin or a promotion has the app run.
	unheld := &v1alpha1.Application{ObjectMeta: p.app.ObjectMeta, Spec: p.stored.Spec, Status: p.stored.Status}
	sources := p.Hub.AlreadyFetched()
	refused := desired.ReadsOfRefused(ctx, unheld, p.settings, p.Plane, sources)
	// A commit that these reads have seen must first be matched against the earlier ones, or it would touch neither.
	p.Fleet.AwaitDelivery()
	refusal := &fleet.Refusal{RefusedReads: refused, Sources: sources}
	return &fleet.Render{Err: cause, Refusal: refusal}
}
