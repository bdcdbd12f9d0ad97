package engine

import (
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	flotilla "github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/admission"
	"github.com/flotilla-cd/flotilla/internal/children"
	"github.com/flotilla-cd/flotilla/internal/deletion"
	"github.com/flotilla-cd/flotilla/internal/desired"
	"github.com/flotilla-cd/flotilla/internal/fleet"
	"github.com/flotilla-cd/flotilla/internal/live"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// Destination is an admitted app, its view of its cluster, and the other apps there.
type Destination struct {
	App   *admission.App
	View  *live.View
	Fleet *fleet.Fleet
	// Lineage says which Applications go with one that is pruned.
	Lineage func() *children.Lineage
}

func (d Destination) scope() deletion.Scope { return deletion.Scope(d) }

// SourceOf returns the UID of the AppsSource that found an app. It is empty for any other app.
func SourceOf(app *v1alpha1.Application) types.UID {
	owner := metav1.GetControllerOfNoCopy(app)
	if owner == nil || owner.Kind != flotilla.KindAppsSource {
		return ""
	}
	return owner.UID
}

// Declared lists the objects that a target lays claim to, within the project's rules.
func (d Destination) Declared(target *desired.Target) fleet.Declared {
	declared := fleet.Declared{
		Cluster: d.App.Cluster.Server,
		Keys:    make([]resource.Key, 0, len(target.Objects)),
		Source:  d.declaringSource(),
	}
	for _, object := range target.Objects {
		if object.Hook || object.Skip || d.App.CheckDeclaration(object) != nil {
			continue
		}
		declared.Keys = append(declared.Keys, object.Key)
		if declared.Source != "" {
			declared.Contents = append(declared.Contents, object.Unmarked)
		}
	}
	return declared
}

// declaringSource is empty for a variant that is only proposed, which must not hold back the one that was accepted.
func (d Destination) declaringSource() types.UID {
	if d.App.Annotations[flotilla.AnnotationProposed] != "" {
		return ""
	}
	return SourceOf(d.App.Application)
}

// WatchListed starts the watches for the kinds that the status lists. It fails with live.ErrPending until they have synced.
func (d Destination) WatchListed() error {
	_, err := d.watch(&desired.Target{})
	return err
}

// unservedKinds holds the error for each kind that the cluster does not serve.
type unservedKinds map[schema.GroupVersionKind]error

// watch starts the watches that a target needs. A kind that the cluster does not serve is no error here.
func (d Destination) watch(target *desired.Target) (unservedKinds, error) {
	api, err := d.View.API()
	if err != nil {
		return nil, err
	}
	unserved := unservedKinds{}
	var failure error
	for kind, optional := range d.kindsToWatch(api, target) {
		err := d.View.Watch(kind)
		switch {
		case err == nil || (optional && errors.Is(err, live.ErrForbidden)):
		case errors.Is(err, live.ErrUnknownKind):
			unserved[kind] = err
		case failure == nil || err.Error() < failure.Error():
			// The same one of several errors is chosen each time, so that the status does not change.
			failure = err
		}
	}
	return unserved, failure
}

// kindsToWatch says for each kind whether the app can do without it. The kinds in the status
// are where objects to prune may be. The status can be forged, so it is never more than that hint.
func (d Destination) kindsToWatch(api *live.API, target *desired.Target) map[schema.GroupVersionKind]bool {
	kinds := map[schema.GroupVersionKind]bool{}
	addIfServed := func(kind schema.GroupKind, optional bool) {
		if api.MayServe(kind) && !d.App.Excludes(resource.NewKey(kind, "", "")) {
			kinds[kind.WithVersion("")] = optional
		}
	}
	for _, object := range target.Objects {
		if object.SetsReplicas {
			addIfServed(resource.Autoscaler, true)
		}
		if object.IsApplied() && d.App.CheckObject(object.Key) == nil {
			kinds[object.GroupVersionKind()] = false
		}
	}
	for _, key := range keysInStatus(&d.App.Status) {
		if d.App.CheckObject(key) == nil {
			addIfServed(key.GroupKind(), false)
		}
	}
	return kinds
}

func keysInStatus(status *v1alpha1.ApplicationStatus) []resource.Key {
	keys := resource.ListedKeys(status)
	if state := status.OperationState; state != nil && state.SyncResult != nil {
		for i := range state.SyncResult.Resources {
			keys = append(keys, keyOf(&state.SyncResult.Resources[i]))
		}
	}
	return keys
}
