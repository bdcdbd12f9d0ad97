package application

import (
	"encoding/json"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	flotilla "github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/controlplane"
	"github.com/flotilla-cd/flotilla/internal/desired"
	"github.com/flotilla-cd/flotilla/internal/diff"
	"github.com/flotilla-cd/flotilla/internal/engine"
	"github.com/flotilla-cd/flotilla/internal/fleet"
	"github.com/flotilla-cd/flotilla/internal/resource"
	"github.com/flotilla-cd/flotilla/internal/unmade"
)

// reportUnsyncedChildren tells the fleet of the Applications, sets and sources among the objects that the app has yet to write.
// It may be synced by hand, be frozen or have a sync that fails, and so never write them.
func (p *pass) reportUnsyncedChildren(current evaluation, unwritten []*desired.Object) {
	if current.destination.App.Cluster.Server != v1alpha1.InClusterServer {
		return
	}
	var found unsyncedChildren
	for _, object := range slices.Concat(unwritten, p.childrenPutOff(current.rendered)) {
		isChild := resource.MakesApps(object.GroupKind()) && !object.Hook && !object.Skip
		if isChild && p.Plane.Sees(object.Namespace) {
			found.add(object, p.Plane)
		}
	}
	if current.comparison != nil {
		// The app that takes one of these over may give it another spec.
		for _, key := range current.comparison.LeavingParents {
			found.edited = append(found.edited, nameOfChild(key).String())
		}
	}
	if len(found.apps) == 0 && len(found.reaches) == 0 && len(found.edited) == 0 {
		return
	}

	namesake := func(child *v1alpha1.Application) *v1alpha1.Application {
		return p.Plane.App(client.ObjectKeyFromObject(child))
	}
	list := unmade.OfChildren(v1alpha1.KindApplication, p.app, found.apps, namesake, p.settings)
	p.Fleet.Unmade.SetOfApp(p.name, list.WithReaches(found.reaches).WithEdits(found.edited))
	p.hasReportedUnmade = true
}

// childrenPutOff lists the children that the newest commit changes, while a pin or a promotion holds the app at an older one.
func (p *pass) childrenPutOff(running engine.Rendered) []*desired.Object {
	newest := p.record.newest.Target
	if newest == nil || newest == running.Target {
		return nil
	}
	isOrdinary := func(object *desired.Object) bool { return !resource.MakesApps(object.GroupKind()) }
	children := slices.DeleteFunc(slices.Clone(newest.Objects), isOrdinary)
	if len(children) == 0 {
		return nil
	}
	digests := map[resource.Key]diff.Digest{}
	for _, object := range running.Target.Objects {
		digests[object.Key] = object.Digest
	}
	return slices.DeleteFunc(children, func(object *desired.Object) bool { return digests[object.Key] == object.Digest })
}

// unsyncedChildren is what an app-of-apps has yet to write.
type unsyncedChildren struct {
	apps    []*v1alpha1.Application
	reaches []unmade.Reach
	// edited names the children that make apps themselves, and that exist with another spec.
	edited []string
}

func (u *unsyncedChildren) add(object *desired.Object, plane *controlplane.Plane) {
	name := nameOfChild(object.Key)
	child := decodeUnwritten(object)
	if app, isApp := child.(*v1alpha1.Application); isApp {
		u.apps = append(u.apps, app)
		live := plane.App(name.Name)
		isAppOfApps := live != nil && resource.AnyMakesApps(resource.ListedKeys(&live.Status))
		if isAppOfApps && !reflect.DeepEqual(live.Spec.AllSources(), app.Spec.AllSources()) {
			u.edited = append(u.edited, name.String())
		}
		return
	}

	live := plane.Parent(name)
	// If only its metadata differs, the live one speaks for itself.
	if haveSameSpec(live, child) {
		return
	}
	u.reaches = append(u.reaches, unmade.ReachesOf(child)...)
	if live != nil {
		u.edited = append(u.edited, name.String())
	}
}

func nameOfChild(key resource.Key) fleet.Parent {
	return fleet.Parent{Kind: key.Kind, Name: types.NamespacedName{Namespace: key.Namespace, Name: key.Name}}
}

// haveSameSpec takes two sets or two sources. live may be nil.
func haveSameSpec(live, wanted client.Object) bool {
	switch live := live.(type) {
	case *v1alpha1.ApplicationSet:
		return reflect.DeepEqual(live.Spec, wanted.(*v1alpha1.ApplicationSet).Spec)
	case *flotilla.AppsSource:
		return reflect.DeepEqual(live.Spec, wanted.(*flotilla.AppsSource).Spec)
	}
	return false
}

// decodeUnwritten takes an Application, a set or a source. A field of the wrong type
// keeps it from ever being written, and is passed over, since the rest still says where it would read.
func decodeUnwritten(object *desired.Object) client.Object {
	var child client.Object
	switch object.GroupKind() {
	case resource.Set:
		child = &v1alpha1.ApplicationSet{}
	case resource.AppsSource:
		child = &flotilla.AppsSource{}
	default:
		child = &v1alpha1.Application{}
	}
	content, _ := object.Content() // The target encoded it.
	encoded, _ := json.Marshal(content)
	_ = json.Unmarshal(encoded, child)
	return child
}
