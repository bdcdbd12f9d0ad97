package engine

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/fleet"
	"github.com/flotilla-cd/flotilla/internal/live"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// An app is at rest if every object equals git, and none is extra. This file lets a later process
// tell from the live objects alone that a comparison would find the same.

// ErrNotAtRest says that only a comparison can tell how an app stands.
var ErrNotAtRest = errors.New("the live objects need a comparison")

// RestMethod says how the fingerprint of an app at rest is taken. It names objects by their positions in status.resources.
type RestMethod struct {
	// ByContent are the objects that only a dry run found to be the same, so that anyone's change to them counts.
	ByContent []int `json:"byContent,omitempty"`
	// Autoscaled are those whose replicas were left to an autoscaler.
	Autoscaled []int `json:"autoscaled,omitempty"`
}

// AtRest gives the fingerprint of the live objects, unless the app has anything left to do.
func (c *Comparison) AtRest(app *v1alpha1.Application) (method RestMethod, fingerprint []byte, isAtRest bool) {
	objects := make([]*live.Object, len(c.items))
	for position, i := range c.items {
		if i.state != same || i.Standing.Shared() || i.Forbidden != nil {
			return RestMethod{}, nil, false
		}
		objects[position] = i.Live
		if !i.ownsAll || i.masked {
			method.ByContent = append(method.ByContent, position)
		}
		if i.Autoscaled {
			method.Autoscaled = append(method.Autoscaled, position)
		}
	}
	return method, method.fingerprint(app, objects), true
}

// fingerprint covers all of an object that Compare and Report look at.
func (m RestMethod) fingerprint(app *v1alpha1.Application, objects []*live.Object) []byte {
	sum := sha256.New()
	for position, object := range objects {
		migrates := len(managersToMigrate(app, object, resource.OptionsOf(app))) > 0
		_, _ = fmt.Fprintf(sum, "%q %q %q %q %x %t\n", object.Version, object.Marker.Owner(), object.Health.Status, lastingMessage(object),
			object.Applied[:], []bool{object.Terminating, object.BadScript, object.LostFields, object.Incomplete, migrates, object.Directives.IgnoreHealth})
		if slices.Contains(m.ByContent, position) {
			sum.Write(object.Content[:])
		}
	}
	return sum.Sum(nil)
}

// ListedWithoutHooks gives the ordinary objects in the app's status.
func ListedWithoutHooks(status *v1alpha1.ApplicationStatus) []resource.Key {
	keys := make([]resource.Key, 0, len(status.Resources))
	for _, entry := range status.Resources {
		if !entry.Hook {
			keys = append(keys, resource.ListedKey(entry))
		}
	}
	return keys
}

// WatchForRest starts the watches that FingerprintAtRest needs. It fails with live.ErrPending until they have synced.
func (d Destination) WatchForRest(method RestMethod) error {
	err := d.WatchListed()
	if err != nil || len(method.Autoscaled) == 0 {
		return err
	}
	return d.View.Watch(resource.Autoscaler.WithVersion(""))
}

// FingerprintAtRest is AtRest for the objects that the status lists. It makes no request.
func (d Destination) FingerprintAtRest(method RestMethod) ([]byte, error) {
	app := d.App
	keys := ListedWithoutHooks(&app.Status)
	objects := make([]*live.Object, len(keys))
	for position, key := range keys {
		// The watch of a kind that the project now forbids is not this app's, and may not have synced.
		if app.CheckObject(key) != nil || app.Excludes(key) {
			return nil, ErrNotAtRest
		}
		objects[position] = d.View.Get(key)
		lostItsAutoscaler := slices.Contains(method.Autoscaled, position) && !d.View.Autoscaled(key)
		if objects[position] == nil || lostItsAutoscaler || d.Fleet.Ownership.IsDeclaredByAnother(app.NamespacedName(), app.Cluster.Server, key) {
			return nil, ErrNotAtRest
		}
	}

	listed := sets.New(keys...)
	owned := app.Owned(d.View)
	needsAttention := func(object *live.Object) bool {
		mayBeExtra := !listed.Has(object.Key) && !object.HasOwner && !object.Directives.Hook
		return mayBeExtra || object.HookFinalizer
	}
	listedHooks := slices.DeleteFunc(slices.Clone(app.Status.Resources), func(entry v1alpha1.ResourceStatus) bool { return !entry.Hook })
	if slices.ContainsFunc(owned, needsAttention) || !resource.Equal(hookStatuses(owned), listedHooks) {
		return nil, ErrNotAtRest
	}
	return method.fingerprint(app.Application, objects), nil
}

// DeclaredAtRest is Declared for an app whose status is known to list what it renders.
func (d Destination) DeclaredAtRest() fleet.Declared {
	return fleet.Declared{Cluster: d.App.Cluster.Server, Keys: ListedWithoutHooks(&d.App.Status), Source: d.declaringSource()}
}

// Size counts the objects that were compared, less hooks.
func (c *Comparison) Size() int { return len(c.items) }
