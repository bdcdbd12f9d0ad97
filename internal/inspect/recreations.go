package inspect

import (
	"cmp"
	"context"
	"net/http"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/change"
	"github.com/flotilla-cd/flotilla/internal/desired"
	"github.com/flotilla-cd/flotilla/internal/guard"
	"github.com/flotilla-cd/flotilla/internal/live"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// findRecreations lists the objects that a sync deletes although git still has them, to make them again. Hooks are not among them.
func findRecreations(ctx context.Context, app *renderedApp, changes []change.Item, stored *v1alpha1.Application) ([]change.Item, error) {
	changed := map[resource.Key]bool{}
	for _, item := range changes {
		changed[keyOfItem(item)] = item.Action == change.Changed
	}
	isSyncForced := hasForcedSync(stored)
	appOptions := app.destination.App.SyncOptions()
	// An operation that waits goes by its own options.
	if stored.Operation != nil && stored.Operation.Sync != nil {
		appOptions = stored.Operation.Sync.SyncOptions
	}

	var recreations []change.Item
	for _, object := range app.target.Objects {
		if object.Hook || object.Skip || guard.TakesOthers(object.Key) {
			continue
		}
		current := app.destination.View.Get(object.Key)
		if current == nil {
			continue
		}
		options := slices.Concat(object.Options, current.Directives.Options)
		// The controller does not take Force=true from an app's own options.
		isForced := isSyncForced || options.Has(resource.Force)
		isReplaced := options.Has(resource.Replace) || appOptions.Has(resource.Replace)
		isOwn := current.Marker.Owner() == app.destination.App.Instance()
		isWritten := changed[object.Key] || (isReplaced && isOwn && !appOptions.Has(resource.ApplyOutOfSyncOnly))

		var cause string
		var err error
		switch {
		case isForced && isReplaced && isWritten:
			cause = "made again, because of Force=true and Replace=true"
		case !changed[object.Key]:
		case resource.IsBinding(object.GroupKind()):
			cause, err = whyBindingIsRecreated(ctx, app.destination.View, object)
		case isForced:
			cause, err = whyForcedIsRecreated(ctx, app.destination.View, object)
		}
		if err != nil {
			return nil, err
		}
		if cause != "" {
			recreations = append(recreations, change.New(object.Key, change.Deleted, cause))
		}
	}
	return recreations, nil
}

// whyBindingIsRecreated is empty if the binding can be changed in place.
func whyBindingIsRecreated(ctx context.Context, view *live.View, object *desired.Object) (string, error) {
	wanted, err := object.Content()
	if err != nil {
		return "", err
	}
	current, err := view.Fetch(ctx, object.Key, object.Version)
	if err != nil || current == nil {
		return "", err
	}
	if roleOf(wanted) == roleOf(current) {
		return "", nil
	}
	return "made again, because its roleRef changes", nil
}

// roleOf leaves out the role's API group, which git may leave to its default.
func roleOf(binding *unstructured.Unstructured) string {
	role, _, _ := unstructured.NestedStringMap(binding.Object, "roleRef")
	return role["kind"] + "/" + role["name"]
}

// whyForcedIsRecreated is empty if the object can be changed in place. It repeats no error, which may quote a Secret's value.
func whyForcedIsRecreated(ctx context.Context, view *live.View, object *desired.Object) (string, error) {
	wanted, err := object.Content()
	if err != nil {
		return "", err
	}
	_, err = view.Send(ctx, wanted, live.Write{Verb: http.MethodPatch, DryRun: true, Lenient: true})
	switch {
	case err == nil:
		return "", nil
	case apierrors.IsInvalid(err):
		return "made again, because it has Force=true and cannot be changed in place", nil
	}
	return "made again if it cannot be changed in place, because it has Force=true", nil
}

// hasForcedSync is true while an operation waits that forces every object.
func hasForcedSync(app *v1alpha1.Application) bool {
	if app.Operation == nil || app.Operation.Sync == nil || app.Operation.Sync.SyncStrategy == nil {
		return false
	}
	strategy := cmp.Or(app.Operation.Sync.SyncStrategy.Apply, app.Operation.Sync.SyncStrategy.Hook)
	return strategy != nil && strategy.Force
}

// MayRecreate is false if a sync of an app that is Synced surely makes no object again. It needs no render.
func (d *Deployed) MayRecreate(ctx context.Context) bool {
	return hasForcedSync(d.app) || slices.ContainsFunc(d.readRoots(ctx), func(object *Object) bool {
		if object.live == nil {
			return object.Unreadable != ""
		}
		return resource.ReadDirectives(object.live.GetAnnotations()).Options.Has(resource.Force)
	})
}

func keyOfItem(item change.Item) resource.Key {
	return resource.Key{Group: item.Group, Kind: item.Kind, Namespace: item.Namespace, Name: item.Name}
}
