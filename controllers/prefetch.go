package controllers

import (
	"context"
	"sync"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/controlplane"
	"github.com/flotilla-cd/flotilla/internal/desired"
	"github.com/flotilla-cd/flotilla/internal/fleet"
)

// prefetcher has the apps' repositories downloaded while a new process is still listing the apps. It is safe for concurrent use.
type prefetcher struct {
	in  *installation
	ctx context.Context
	// seen holds a prefetchKey for each source that has been dealt with.
	seen sync.Map
}

type prefetchKey struct{ project, repository, revision string }

// appArrived never blocks.
func (p *prefetcher) appArrived(app *v1alpha1.Application) {
	// Whether another namespace is served is not known yet.
	isServed := app.Namespace == p.in.options.Namespace && !controlplane.IsSummary(app) && !fleet.IsSkipped(app)
	if p.in.isReady() || !isServed {
		return
	}
	hasNewSource := false
	for _, source := range app.Spec.AllSources() {
		_, wasSeen := p.seen.LoadOrStore(prefetchKey{app.Spec.Project, source.RepoURL, source.TargetRevision}, true)
		hasNewSource = hasNewSource || !wasSeen
	}
	if hasNewSource {
		go p.fetchIfAdmitted(app.DeepCopy())
	}
}

func (p *prefetcher) fetchIfAdmitted(app *v1alpha1.Application) {
	<-p.in.settingsRead
	if p.ctx.Err() != nil {
		return
	}
	current := p.in.plane.Settings()
	project, _, err := desired.Admit(app, current, p.in.plane)
	// The app's reconcile will report a refusal.
	if err != nil {
		return
	}
	request := desired.Request(app, current, project, nil)
	for _, ref := range request.Refs() {
		p.in.hub.Prefetch(ref)
	}
}
