package application

import (
	"context"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/desired"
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

// reportUnsyncedChildren tells the fleet of the Applications among the objects that the app has yet to write.
// It may be synced by hand, be frozen or have a sync that fails, and so never write them.
func (p *pass) reportUnsyncedChildren(destination engine.Destination, unwritten []*desired.Object) {
	if destination.App.Cluster.Server != v1alpha1.InClusterServer {
		return
	}
	var missing []*v1alpha1.Application
	for _, object := range unwritten {
		isChild := object.GroupKind() == resource.Application && !object.Hook && !object.Skip
		if !isChild || !p.Plane.Sees(object.Namespace) {
			continue
		}
		content, err := object.Content()
		if err != nil {
			continue
		}
		child, isValid := decodeChild(content)
		if isValid {
			missing = append(missing, child)
		}
	}
	if len(missing) == 0 {
		return
	}
	namesake := func(child *v1alpha1.Application) *v1alpha1.Application {
		return p.Plane.App(client.ObjectKeyFromObject(child))
	}
	p.Fleet.Unmade.SetOfApp(p.name, unmade.OfChildren(v1alpha1.KindApplication, p.app, missing, namesake, p.settings))
	p.hasReportedUnmade = true
}

// withdrawUnmade comes at the end of a pass, so that the children of a mended app are known to the fleet by then.
func (p *pass) withdrawUnmade() {
	if !p.hasReportedUnmade {
		p.Fleet.Unmade.SetOfApp(p.name, unmade.List{})
	}
}
