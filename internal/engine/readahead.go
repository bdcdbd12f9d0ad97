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
//
// A comparison that follows cannot know of extra objects. Act on it only if it HasOnlyEdits. It is never reported as Synced.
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
		// After one read, Watch treats the autoscalers as listed. So they are read in every namespace of the app.
		if object.Namespace != "" {
			keys.Insert(resource.NewKey(resource.Autoscaler, object.Namespace, ""))
		}
	}
	d.View.ReadAhead(ctx, keys.UnsortedList())
}

// HasOnlyEdits reports whether a sync would change some objects in place, and delete none. The Comparison may be nil.
func (c *Comparison) HasOnlyEdits(app *v1alpha1.Application) bool {
	if c == nil || c.HasExtra() {
		return false
	}
	options := resource.OptionsOf(app)
	writes := c.writes(options)
	mayDelete := slices.ContainsFunc(writes, func(i *item) bool { return i.mayBeRecreated(options) })
	return !mayDelete && slices.ContainsFunc(writes, func(i *item) bool { return i.state == differs })
}

// hasSameObjects is false if either side has a hook.
func hasSameObjects(status *v1alpha1.ApplicationStatus, target *desired.Target) bool {
	listed := ListedWithoutHooks(status)
	hasHook := len(listed) < len(status.Resources) || slices.ContainsFunc(target.Objects, func(o *desired.Object) bool { return o.Hook })
	return !hasHook && sets.New(listed...).Equal(sets.New(target.Keys()...))
}
