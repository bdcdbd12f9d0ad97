package application

import (
	"context"
	"reflect"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	flotilla "github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/desired"
	"github.com/flotilla-cd/flotilla/internal/engine"
	"github.com/flotilla-cd/flotilla/internal/fleet"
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

// reportUnsyncedChildren tells the fleet of the Applications, sets and sources among the objects that the app has yet to write.
// It may be synced by hand, be frozen or have a sync that fails, and so never write them.
func (p *pass) reportUnsyncedChildren(destination engine.Destination, unwritten []*desired.Object) {
	if destination.App.Cluster.Server != v1alpha1.InClusterServer {
		return
	}
	var missing []*v1alpha1.Application
	var reaches []unmade.Reach
	for _, object := range unwritten {
		isChild := resource.MakesApps(object.GroupKind()) && !object.Hook && !object.Skip
		if !isChild || !p.Plane.Sees(object.Namespace) {
			continue
		}
		child, isValid := decodeUnwritten(object)
		if !isValid {
			continue
		}
		if app, isApp := child.(*v1alpha1.Application); isApp {
			missing = append(missing, app)
		} else if !p.hasLiveSpec(object.Kind, child) {
			reaches = append(reaches, unmade.ReachesOf(child)...)
		}
	}
	if len(missing) == 0 && len(reaches) == 0 {
		return
	}
	namesake := func(child *v1alpha1.Application) *v1alpha1.Application {
		return p.Plane.App(client.ObjectKeyFromObject(child))
	}
	list := unmade.OfChildren(v1alpha1.KindApplication, p.app, missing, namesake, p.settings)
	p.Fleet.Unmade.SetOfApp(p.name, list.WithReaches(reaches))
	p.hasReportedUnmade = true
}

// hasLiveSpec is true of a set or a source that a sync would change in its metadata at most. The live one then speaks for itself.
func (p *pass) hasLiveSpec(kind string, parent client.Object) bool {
	switch live := p.Plane.Parent(fleet.Parent{Kind: kind, Name: client.ObjectKeyFromObject(parent)}).(type) {
	case *v1alpha1.ApplicationSet:
		return reflect.DeepEqual(live.Spec, parent.(*v1alpha1.ApplicationSet).Spec)
	case *flotilla.AppsSource:
		return reflect.DeepEqual(live.Spec, parent.(*flotilla.AppsSource).Spec)
	}
	return false
}

// decodeUnwritten takes an Application, a set or a source. It reports false for a malformed one.
func decodeUnwritten(object *desired.Object) (client.Object, bool) {
	content, err := object.Content()
	if err != nil {
		return nil, false
	}
	var child client.Object
	switch object.GroupKind() {
	case resource.Set:
		child = &v1alpha1.ApplicationSet{}
	case resource.AppsSource:
		child = &flotilla.AppsSource{}
	default:
		child = &v1alpha1.Application{}
	}
	err = runtime.DefaultUnstructuredConverter.FromUnstructured(content.Object, child)
	return child, err == nil
}

// withdrawUnmade comes at the end of a pass, so that the children of a mended app are known to the fleet by then.
func (p *pass) withdrawUnmade() {
	if !p.hasReportedUnmade {
		p.Fleet.Unmade.SetOfApp(p.name, unmade.List{})
	}
}
