package live

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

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
	keys   map[resource.Key]bool
	kinds  map[*kindCache]bool
	missed []schema.GroupVersionKind
	// readsAPI and looksUp say that the app's render depends on the cluster.
	readsAPI, looksUp bool
}

func (c *cluster) newView(app types.NamespacedName, instance string) *View {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.views[instance] = &View{cluster: c, app: app, instance: instance, keys: map[resource.Key]bool{}, kinds: map[*kindCache]bool{}}
	return c.views[instance]
}

// removeView reports whether the view was the last.
func (c *cluster) removeView(view *View) bool {
	view.Begin("")
	view.End()
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.views, view.instance)
	return len(c.views) == 0
}

func (v *View) lock() func() {
	v.cluster.mu.Lock()
	return v.cluster.mu.Unlock
}

// Begin starts a pass, whose requests are made as a user, or with none as the controller. Watches always are.
func (v *View) Begin(identity string) {
	defer v.lock()()
	v.identity = identity
	for key := range v.keys {
		v.keys[key] = false
	}
	for kind := range v.kinds {
		v.kinds[kind] = false
	}
}

// End forgets what the pass did not ask about. A pass that was cut short skips it.
func (v *View) End() {
	defer v.lock()()
	for key, asked := range v.keys {
		if !asked {
			delete(v.keys, key)
			v.cluster.interested.remove(key, v)
		}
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
	defer v.lock()()
	v.missed = nil
}

// API is what the cluster serves.
func (v *View) API() (*API, error) {
	defer v.lock()()
	return v.cluster.api, v.cluster.err
}

// Capabilities is API, and has the app woken when that changes.
func (v *View) Capabilities() (*API, error) {
	defer v.lock()()
	v.readsAPI = true
	return v.cluster.api, v.cluster.err
}

// Watch reports whether the objects of a kind are known. An empty version stands for any.
func (v *View) Watch(kind schema.GroupVersionKind) error {
	defer v.lock()()
	c := v.cluster
	if _, err := c.resolve(kind, v); err != nil {
		return err
	}
	v.missed = without(v.missed, kind)
	cache := c.kinds[kind.GroupKind()]
	if cache == nil {
		cache = c.startKind(c.api.preferred[kind.GroupKind()])
	}
	cache.users.Insert(v)
	v.kinds[cache] = true
	return cache.readiness()
}

func (v *View) noteInterest(key resource.Key) {
	if _, known := v.keys[key]; !known {
		v.cluster.interested.add(key, v)
	}
	v.keys[key] = true
}

// Get gives nil for an absent object. Watch its kind first.
func (v *View) Get(key resource.Key) *Object {
	defer v.lock()()
	v.noteInterest(key)
	return v.cluster.object(key)
}

// Owned lists the objects, of the kinds that anyone watches, whose marker names an instance.
func (v *View) Owned(instance string) []*Object {
	defer v.lock()()
	var objects []*Object
	for _, key := range v.cluster.owned[instance].all() {
		objects = append(objects, v.cluster.object(key))
	}
	slices.SortFunc(objects, func(a, b *Object) int { return a.Compare(b.Key) })
	return objects
}

// Autoscaled reports whether an autoscaler targets a workload that Get was asked about.
func (v *View) Autoscaled(key resource.Key) bool {
	defer v.lock()()
	return len(v.cluster.autoscalers[key].all()) > 0
}

// Fingerprint changes when an object does, or with no name, any object of the kind in that namespace.
func (v *View) Fingerprint(key resource.Key) diff.Digest {
	defer v.lock()()
	v.looksUp = true
	v.noteInterest(key)
	var sum diff.Digest
	add := func(o *Object) {
		for i, b := range diff.Sum([]any{string(o.UID), string(o.Content[:]), string(o.Health.Status)}) {
			sum[i] ^= b
		}
	}
	if o := v.cluster.object(key); o != nil {
		add(o)
	}
	if cache := v.cluster.kinds[key.GroupKind()]; cache != nil && key.Name == "" {
		for _, s := range cache.shards {
			for _, o := range s.objects {
				if key.Namespace == "" || key.Namespace == o.Namespace {
					add(o)
				}
			}
		}
	}
	return sum
}
