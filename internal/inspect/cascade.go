package inspect

import (
	"context"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/guard"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// TakenAlong lists the live objects that go when the app is deleted with its finalizer.
// One that cannot be read may go too, so it is listed, and has Unreadable set.
func (d *Deployed) TakenAlong(ctx context.Context) []*Object {
	var taken []*Object
	for _, object := range d.readRoots(ctx) {
		mayExist := object.live != nil || (object.Unreadable != "" && !object.isForeign)
		if mayExist && d.CheckObject(object.Key()) == nil && !outlivesApp(d.app, object) {
			taken = append(taken, object)
		}
	}
	return taken
}

// outlivesApp applies those of the guards that need only the object and its app.
func outlivesApp(app *v1alpha1.Application, object *Object) bool {
	kind, options := object.Key().GroupKind(), resource.OptionsOf(app)
	isCreatedNamespace := kind == resource.Namespace && object.Name == app.Spec.Destination.Namespace && options.Has(resource.CreateNamespace)
	if kind == resource.CRD || isCreatedNamespace {
		return true
	}
	if object.live == nil {
		return false
	}
	directives := resource.ReadDirectives(object.live.GetAnnotations())
	isPausedApp := kind == resource.Application && v1alpha1.IsPaused(object.live)
	return isPausedApp || len(object.live.GetOwnerReferences()) > 0 || guard.OutlivesApp(&directives, options)
}

// KeepsChildren reports whether a set's policy leaves its Applications when the set is deleted.
func KeepsChildren(set *v1alpha1.ApplicationSet) bool {
	rules := rulesOf(set)
	return !rules.MayDelete()
}
