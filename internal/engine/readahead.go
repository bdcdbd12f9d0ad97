package engine

import (
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/desired"
	"github.com/flotilla-cd/flotilla/internal/live"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// ReadAhead lets a commit that only edits an app's objects be deployed before a new process has listed their kinds.
// The app's status must be known to list all that it had. What a commit adds or removes waits for the lists.
func (d Destination) ReadAhead(ctx context.Context, target *desired.Target) {
	if !hasSameObjects(&d.App.Status, target) {
		return
	}
	_, err := d.watch(target)
	if !errors.Is(err, live.ErrPending) {
		return
	}
	keys := sets.New[resource.Key]()
	for _, object := range target.Objects {
		if d.App.CheckObject(object.Key) != nil {
			return
		}
		keys.Insert(object.Key)
		if object.SetsReplicas {
			keys.Insert(resource.NewKey(resource.Autoscaler, object.Namespace, ""))
		}
	}
	d.View.ReadAhead(ctx, keys.UnsortedList())
}

// hasSameObjects is false if either side has a hook.
func hasSameObjects(status *v1alpha1.ApplicationStatus, target *desired.Target) bool {
	listed := ListedKeys(status)
	hasHook := len(listed) < len(status.Resources) || slices.ContainsFunc(target.Objects, func(o *desired.Object) bool { return o.Hook })
	return !hasHook && sets.New(listed...).Equal(sets.New(target.Keys()...))
}
