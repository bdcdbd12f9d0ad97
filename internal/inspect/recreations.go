package inspect

import (
	"context"
	"slices"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/engine"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// nextSync is the operation that waits, or else one with the app's own options.
func nextSync(app *v1alpha1.Application) *v1alpha1.SyncOperation {
	if app.Operation != nil && app.Operation.Sync != nil {
		return app.Operation.Sync
	}
	return &v1alpha1.SyncOperation{SyncOptions: resource.OptionsOf(app)}
}

// MayRecreate is false if a sync of an app that is Synced surely makes no object again. It needs no render.
func (d *Deployed) MayRecreate(ctx context.Context) bool {
	return engine.ForcesAll(nextSync(d.app)) || slices.ContainsFunc(d.readRoots(ctx), func(object *Object) bool {
		if object.live == nil {
			return object.Unreadable != ""
		}
		return resource.ReadDirectives(object.live.GetAnnotations()).Options.Has(resource.Force)
	})
}
