package application

import (
	"context"
	"time"

	"github.com/flotilla-cd/flotilla/internal/engine"
	"github.com/flotilla-cd/flotilla/internal/resource"
	"github.com/flotilla-cd/flotilla/internal/unmade"
)

// relistUnmade is how often a broken app-of-apps looks again, since an Application that comes or goes does not wake it.
const relistUnmade = time.Minute

// reportChildrenOfBrokenApp tells the fleet of the children that an app which fails to render may have been meant to make.
func (p *pass) reportChildrenOfBrokenApp(ctx context.Context, destination engine.Destination) {
	broken := unmade.BrokenApp{App: p.app, Request: destination.Request(), Deployed: resource.ListedKeys(&p.stored.Status)}
	list, isComplete := broken.List(ctx, p.Hub, p.Plane.Apps)
	// An outage hides the files and mends none of them, so the last list stays.
	if isComplete || len(list.Folders) > 0 {
		p.Fleet.Unmade.SetOfApp(p.name, list)
	}
	p.hasReportedUnmade = true
	if list.Parent != "" {
		p.requeue.Within(relistUnmade)
	}
}

// withdrawUnmade comes at the end of a pass, so that the children of a mended app are known to the fleet by then.
func (p *pass) withdrawUnmade() {
	if !p.hasReportedUnmade {
		p.Fleet.Unmade.SetOfApp(p.name, unmade.List{})
	}
}
