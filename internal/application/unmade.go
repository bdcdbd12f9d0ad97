package application

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/engine"
	"github.com/flotilla-cd/flotilla/internal/resource"
	"github.com/flotilla-cd/flotilla/internal/unmade"
)

// relistUnmade is how often a broken app-of-apps looks again, since an Application that comes or goes does not wake it.
const relistUnmade = time.Minute

// reportUnmade tells the fleet of the children that an app which fails to render may have been meant to make.
func (p *pass) reportUnmade(ctx context.Context, destination engine.Destination) {
	deployed := p.stored.Status.Resources
	hasChildren := slices.ContainsFunc(deployed, func(r v1alpha1.ResourceStatus) bool {
		return resource.MakesApps(schema.GroupKind{Group: r.Group, Kind: r.Kind})
	})
	// An app that has deployed nothing yet may be an app-of-apps too.
	if !hasChildren && len(deployed) > 0 {
		return
	}
	broken := unmade.BrokenApp{App: p.app, Request: destination.Request(), HasChildren: hasChildren}
	list := broken.List(ctx, p.Hub, p.Plane.Apps)
	p.Fleet.Unmade.SetOfApp(p.name, list)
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
