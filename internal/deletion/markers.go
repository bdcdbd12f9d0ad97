package deletion

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/journal"
	"github.com/flotilla-cd/flotilla/internal/live"
	"github.com/flotilla-cd/flotilla/internal/resource"
	"github.com/flotilla-cd/flotilla/internal/settings"
)

// ErrCannotMark means that an object's new owner has no valid marker. That app reports the cause itself.
var ErrCannotMark = errors.New("its new owner cannot mark it")

// handOver puts the new owner's marker on an object of an app that is being deleted.
// The new owner may never sync it, and then no app would be left that could prune it.
func handOver(ctx context.Context, scope Scope, object *live.Object, log journal.Journal) error {
	ownership := scope.Fleet.Ownership
	owner, found := ownership.BeginHandOver(scope.App.NamespacedName(), scope.App.Cluster.Server, object.Key, object.ResourceVersion)
	if !found {
		return apierrors.NewConflict(schema.GroupResource{}, object.Name, errors.New("its new owner has let go of it"))
	}
	if err := markFor(ctx, scope, object, owner); err != nil {
		ownership.CancelHandOver(owner, object.Key)
		return err
	}
	log.Info("Handed over", "Application "+owner.String()+" declares it", "object", object.String())
	return nil
}

func markFor(ctx context.Context, scope Scope, object *live.Object, owner types.NamespacedName) error {
	app := scope.App
	tracking := app.Settings.Config.Tracking
	marker, err := resource.NewMarker(tracking, app.InstanceOf(owner), app.Spec.Destination.Namespace, object.Key)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrCannotMark, err)
	}

	var steps []resource.PatchStep
	if marker.ID != "" {
		steps = append(steps, resource.ReplaceField(resource.AnnotationPointer(v1alpha1.AnnotationTrackingID), marker.ID))
	}
	if marker.Label != "" && object.Marker.Label != "" {
		steps = append(steps, resource.ReplaceField(resource.LabelPointer(tracking.LabelKey), marker.Label))
	}
	return patchMarker(ctx, scope, object, steps)
}

// AwaitsHandOver names an object that another app is handing to this one, and that the watch has yet to show with its new marker.
func (s Scope) AwaitsHandOver() (resource.Key, bool) {
	for key, versionBefore := range s.Fleet.Ownership.Incoming(s.App.NamespacedName()) {
		object := s.View.Get(key)
		if object != nil && object.ResourceVersion == versionBefore {
			return key, true
		}
	}
	return resource.Key{}, false
}

// disown removes an object's marker, so that neither a prune nor a cascade finds it again.
func disown(ctx context.Context, scope Scope, object *live.Object, cause string, log journal.Journal) error {
	tracking := scope.App.Settings.Config.Tracking
	var steps []resource.PatchStep
	if object.Marker.ID != "" {
		steps = append(steps, resource.RemoveField(resource.AnnotationPointer(v1alpha1.AnnotationTrackingID)))
	}
	if object.Marker.Label != "" && tracking.Method != settings.TrackByAnnotation {
		steps = append(steps, resource.RemoveField(resource.LabelPointer(tracking.LabelKey)))
	}
	if err := patchMarker(ctx, scope, object, steps); err != nil {
		return err
	}
	log.Info("Left in place, and no longer tracked", cause, "object", object.String())
	return nil
}

func patchMarker(ctx context.Context, scope Scope, object *live.Object, steps []resource.PatchStep) error {
	patch := resource.JSONPatch(append(steps, resource.RequireVersion(object.ResourceVersion))...)
	_, err := scope.View.Patch(ctx, object.Key, object.Version, patch)
	return client.IgnoreNotFound(err)
}
