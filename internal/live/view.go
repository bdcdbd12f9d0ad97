package live

import (
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/flotilla-cd/flotilla/internal/diff"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// View is one app's window on its cluster. The app is woken when anything that
// it asked about in its last pass changes, or any object that is marked as its own.
type View struct {
	cluster  *cluster
	app      types.NamespacedName
	instance string
	// identity is whom its requests impersonate, if anyone. Only the app's own pass uses it.
	identity string

	// The cluster's mutex guards the rest. keys and kinds say whether each was asked about in this pass.
	keys  map[resource.Key]bool
	kinds map[*kindCache]bool
	// missed lists the kinds that the app wants and the cluster lacks.
	missed []schema.GroupVersionKind
	// readsAPI and looksUp say that the app's render depends on the cluster's API, and on its objects.
	readsAPI, looksUp bool
	// readAhead holds the kinds whose first lists this pass does not wait for.
	readAhead sets.Set[*kindCache]
	// waitedForChecks is how long this pass has waited for Lua checks.
	waitedForChecks time.Duration
}

func (c *cluster) newView(app types.NamespacedName, instance string) *View {
	view := &View{cluster: c, app: app, instance: instance, kinds: map[*kindCache]bool{}}

	c.mu.Lock()
	defer c.mu.Unlock()
	c.views[instance] = view
	c.appCameOrWent(instance)
	return view
}

// removeView gives the number of views that remain.
func (c *cluster) removeView(view *View) int {
	// A pass that asks about nothing drops all of the view's interests.
	view.Begin("")
	view.End()

	c.mu.Lock()
	defer c.mu.Unlock()
	if c.views[view.instance] == view {
		delete(c.views, view.instance)
		c.appCameOrWent(view.instance)
	}
	return len(c.views)
}

// Begin starts a pass, whose requests are made as a user, or with none as the controller. Watches are always the controller's.
func (v *View) Begin(identity string) {
	v.cluster.mu.Lock()
	defer v.cluster.mu.Unlock()

	v.identity = identity
	v.waitedForChecks = 0
	v.readAhead = nil
	v.cluster.census.beginPass(v)
	for key := range v.keys {
		v.keys[key] = false
	}
	for kind := range v.kinds {
		v.kinds[kind] = false
	}
}

// End forgets what the pass did not ask about. A pass that was cut short skips it.
func (v *View) End() {
	v.cluster.mu.Lock()
	defer v.cluster.mu.Unlock()

	v.cluster.census.endPass(v)
	for key, asked := range v.keys {
		// An app hears of its own objects anyway, and most ask about no other.
		if !asked || v.cluster.ownerOf(key) == v {
			delete(v.keys, key)
			v.cluster.interested.remove(key, v)
		}
	}
	if len(v.keys) == 0 {
		v.keys = nil
	}
	for kind, asked := range v.kinds {
		if !asked {
			delete(v.kinds, kind)
			v.cluster.leaveKind(kind, v)
		}
	}
}

// Retarget forgets the kinds that the app missed, when what it wants has changed.
func (v *View) Retarget() {
	v.cluster.mu.Lock()
	defer v.cluster.mu.Unlock()
	v.missed = nil
}

// API is what the cluster serves.
func (v *View) API() (*API, error) {
	v.cluster.mu.Lock()
	defer v.cluster.mu.Unlock()
	return v.cluster.discovery.api, v.cluster.discovery.err
}

// Capabilities is API, and has the app woken when that changes.
func (v *View) Capabilities() (*API, error) {
	v.cluster.mu.Lock()
	defer v.cluster.mu.Unlock()
	v.readsAPI = true
	return v.cluster.discovery.api, v.cluster.discovery.err
}

// Watch gives nil if the objects of a kind are known and current, and otherwise
// says why not. The app is woken when that changes. An empty version stands for any.
func (v *View) Watch(kind schema.GroupVersionKind) error {
	c := v.cluster
	c.mu.Lock()
	defer c.mu.Unlock()

	if _, err := c.resolve(kind, v); err != nil {
		return err
	}
	v.missed = without(v.missed, kind)

	cache := c.kinds[kind.GroupKind()]
	if cache == nil {
		cache = c.startKind(c.discovery.api.preferred[kind.GroupKind()])
	}
	cache.users.Insert(v)
	v.kinds[cache] = true
	err := cache.watchError()
	if v.readAhead.Has(cache) && errors.Is(err, ErrPending) {
		return nil
	}
	return err
}

// awaitsList reports whether the app's last pass asked for a kind that has yet to be listed. The end of that list wakes it.
func (v *View) awaitsList() bool {
	for kind, asked := range v.kinds {
		if asked && kind.isPending() {
			return true
		}
	}
	return false
}

func (v *View) noteInterest(key resource.Key) {
	if _, known := v.keys[key]; !known {
		v.cluster.interested.add(key, v)
	}
	if v.keys == nil {
		v.keys = map[resource.Key]bool{}
	}
	v.keys[key] = true
}

// Get gives nil for an absent object. Watch its kind first. It may wait a moment for the object's Lua check.
func (v *View) Get(key resource.Key) *Object {
	v.cluster.mu.Lock()
	defer v.cluster.mu.Unlock()
	v.noteInterest(key)
	return v.checked(key)
}

// Owned lists the objects, of the kinds that anyone watches, whose marker names an instance.
// It may wait a moment for their Lua checks.
func (v *View) Owned(instance string) []*Object {
	v.cluster.mu.Lock()
	defer v.cluster.mu.Unlock()

	objects := v.cluster.ownedBy(instance)
	if slices.ContainsFunc(objects, func(o *Object) bool { return o.unchecked }) {
		for _, object := range objects {
			v.checked(object.Key)
		}
		// The mutex was let go during the wait, so any object may have changed.
		objects = v.cluster.ownedBy(instance)
		for i, object := range objects {
			objects[i] = v.withoutStaleHealth(object)
		}
	}

	slices.SortFunc(objects, func(a, b *Object) int { return a.Compare(b.Key) })
	return objects
}

func (c *cluster) ownedBy(instance string) []*Object {
	var objects []*Object
	for _, key := range c.owned[instance].all() {
		objects = append(objects, c.object(key))
	}
	return objects
}

// Autoscaled reports whether an autoscaler targets a workload that Get was asked about.
func (v *View) Autoscaled(key resource.Key) bool {
	v.cluster.mu.Lock()
	defer v.cluster.mu.Unlock()
	return len(v.cluster.autoscalers[key].all()) > 0
}

// Fingerprint changes when an object does, or with no name, any object of the kind in that namespace.
func (v *View) Fingerprint(key resource.Key) diff.Digest {
	v.cluster.mu.Lock()
	defer v.cluster.mu.Unlock()
	v.looksUp = true
	v.noteInterest(key)

	var sum diff.Digest
	if key.Name != "" {
		if object := v.checked(key); object != nil {
			addFingerprint(&sum, object)
		}
		return sum
	}

	cache := v.cluster.kinds[key.GroupKind()]
	if cache == nil {
		return sum
	}
	for _, s := range cache.shards {
		for _, object := range s.objects {
			if key.Namespace == "" || key.Namespace == object.Namespace {
				addFingerprint(&sum, object)
			}
		}
	}
	return sum
}

// addFingerprint uses XOR, so that the order of the objects does not matter.
func addFingerprint(sum *diff.Digest, o *Object) {
	fingerprint := diff.Sum([]any{string(o.UID), string(o.Content[:]), string(o.Health.Status)})
	for i, b := range fingerprint {
		sum[i] ^= b
	}
}
