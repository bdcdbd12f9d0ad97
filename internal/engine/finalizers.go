package engine

import (
	"slices"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/desired"
)

// deleteHookPhase is a phase of hooks that run when an Application is deleted.
type deleteHookPhase struct {
	phase v1alpha1.SyncPhase
	// finalizer runs the hooks, and cleanupFinalizer applies their delete policies.
	finalizer, cleanupFinalizer string
}

var (
	preDelete  = deleteHookPhase{v1alpha1.PhasePreDelete, v1alpha1.FinalizerPreDelete, v1alpha1.FinalizerPreDeleteCleanup}
	postDelete = deleteHookPhase{v1alpha1.PhasePostDelete, v1alpha1.FinalizerPostDelete, v1alpha1.FinalizerPostDeleteCleanup}

	cleanupFinalizers = []string{preDelete.cleanupFinalizer, postDelete.cleanupFinalizer}
	allFinalizers     = slices.Concat(v1alpha1.CascadeFinalizers, cleanupFinalizers, []string{preDelete.finalizer, postDelete.finalizer})
)

// HasFinalizers reports whether an app has any finalizer of Flotilla's.
func HasFinalizers(app *v1alpha1.Application) bool { return hasFinalizer(app, allFinalizers...) }

// DropFinalizers lets an app go, and deletes nothing.
func DropFinalizers(app *v1alpha1.Application) { dropFinalizers(app, allFinalizers...) }

// SetHookFinalizers gives an app the finalizers that its delete hooks need, and no others.
func SetHookFinalizers(app *v1alpha1.Application, target *desired.Target) {
	for _, hooks := range []deleteHookPhase{preDelete, postDelete} {
		needed := slices.ContainsFunc(target.Objects, func(object *desired.Object) bool { return object.RunsIn(hooks.phase) })
		if needed && hasFinalizer(app, hooks.finalizer) {
			continue
		}
		dropFinalizers(app, hooks.finalizer, hooks.cleanupFinalizer)
		if needed {
			app.Finalizers = append(app.Finalizers, hooks.finalizer, hooks.cleanupFinalizer)
		}
	}
}

func hasFinalizer(app *v1alpha1.Application, names ...string) bool {
	return slices.ContainsFunc(app.Finalizers, func(name string) bool { return slices.Contains(names, name) })
}

func dropFinalizers(app *v1alpha1.Application, names ...string) {
	app.Finalizers = slices.DeleteFunc(app.Finalizers, func(name string) bool { return slices.Contains(names, name) })
}
