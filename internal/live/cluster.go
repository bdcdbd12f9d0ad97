package live

import (
	"context"
	"math"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/flotilla-cd/flotilla/internal/health"
	"github.com/flotilla-cd/flotilla/internal/resource"
	"github.com/flotilla-cd/flotilla/internal/settings"
)

// cluster is one connection, and all that it has shown.
type cluster struct {
	ctx     context.Context
	stop    context.CancelFunc
	client  *client
	profile profile
	health  *health.Checker
	wakeApp func(types.NamespacedName)
	// rediscover asks for discovery to run again.
	rediscover chan struct{}
	// secondRound runs it once more, for what changed before the watches on CRDs and aggregated APIs began.
	secondRound *time.Timer

	// Clusters guards these two. checkedAgainst is the settings for which profile was last found right.
	key            connectionKey
	checkedAgainst *settings.Settings

	// mu guards the rest, with the kinds' caches and the views.
	mu        sync.Mutex
	discovery discoveryState
	kinds     map[schema.GroupKind]*kindCache
	// views is by instance name, and owned lists the objects whose marker gives that name.
	views map[string]*View
	owned index[string, resource.Key]
	// interested lists the views that asked about an object which may not be their own. A key with no name stands for a list.
	interested index[resource.Key, *View]
	// autoscalers lists the autoscalers that target a workload.
	autoscalers index[resource.Key, resource.Key]
	census      census
	// pendingWrites is by the object that is being written.
	pendingWrites map[resource.Key]*pendingWrite
	// readsAhead counts the requests that ReadAhead has made.
	readsAhead int
}

func startCluster(ctx context.Context, client *client, p profile, checker *health.Checker, wake func(types.NamespacedName)) *cluster {
	c := &cluster{
		client:        client,
		profile:       p,
		health:        checker,
		wakeApp:       wake,
		rediscover:    make(chan struct{}, 1),
		secondRound:   time.NewTimer(math.MaxInt64),
		discovery:     discoveryState{err: ErrPending, missing: map[schema.GroupVersionKind]int{}},
		kinds:         map[schema.GroupKind]*kindCache{},
		views:         map[string]*View{},
		owned:         index[string, resource.Key]{},
		interested:    index[resource.Key, *View]{},
		autoscalers:   index[resource.Key, resource.Key]{},
		pendingWrites: map[resource.Key]*pendingWrite{},
	}
	c.ctx, c.stop = context.WithCancel(ctx)
	context.AfterFunc(c.ctx, client.closeIdleConnections)
	go c.keepDiscovering()
	return c
}

// objectChanged keeps the indexes right, and wakes the apps concerned. Either object may be nil.
// writer is the view whose own write made the change, if any.
func (c *cluster) objectChanged(before, after *Object, writer *View) {
	if before != nil && after != nil && before.State == after.State {
		return
	}

	if before != nil {
		c.owned.remove(before.Marker.Owner(), before.Key)
		if workload := before.scaleTarget(); workload != nil {
			c.autoscalers.remove(*workload, before.Key)
		}
		c.wakeDependents(before, writer)
	}

	if after != nil {
		if owner := after.Marker.Owner(); owner != "" {
			c.owned.add(owner, after.Key)
		}
		if workload := after.scaleTarget(); workload != nil {
			c.autoscalers.add(*workload, after.Key)
		}
		c.wakeDependents(after, writer)
	}
}

// wakeDependents wakes the app that owns an object, and those that asked about it or listed it.
func (c *cluster) wakeDependents(o *Object, writer *View) {
	wake := func(view *View) {
		// The writer knows of its change, but its render does not.
		if view != nil && (view != writer || view.looksUp) && !view.awaitsList() {
			c.wakeApp(view.app)
		}
	}
	wake(c.views[o.Marker.Owner()])

	keys := []resource.Key{
		o.Key,
		resource.NewKey(o.GroupKind(), o.Namespace, ""),
		resource.NewKey(o.GroupKind(), "", ""),
	}
	if workload := o.scaleTarget(); workload != nil {
		keys = append(keys, *workload)
		wake(c.ownerOf(*workload))
	}
	for _, key := range keys {
		for _, view := range c.interested[key].all() {
			wake(view)
		}
	}
}

// ownerOf gives the view of the app that an object is marked with, or nil.
func (c *cluster) ownerOf(key resource.Key) *View {
	object := c.object(key)
	if object == nil {
		return nil
	}
	return c.views[object.Marker.Owner()]
}

// shardOf gives nil if no watch covers the key.
func (c *cluster) shardOf(key resource.Key) *shard {
	cache := c.kinds[key.GroupKind()]
	if cache == nil {
		return nil
	}
	return cache.shardFor(key.Namespace)
}

// object gives nil if the object is absent, or no watch covers it.
func (c *cluster) object(key resource.Key) *Object {
	s := c.shardOf(key)
	if s == nil {
		return nil
	}
	return s.objects[nameOf(key)]
}
