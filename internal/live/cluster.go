package live

import (
	"context"
	"sync"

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
	// checked is the settings for which profile was last found right. Clusters guards it.
	checked *settings.Settings
	// rediscover asks for discovery to run again.
	rediscover chan struct{}

	mu sync.Mutex
	discovered
	kinds map[schema.GroupKind]*kindCache
	// views is by instance name, and owned lists the objects whose marker gives that name.
	views map[string]*View
	owned index[string, resource.Key]
	// interested lists who asked about a key. One with no name stands for a list.
	interested index[resource.Key, *View]
	// autoscalers lists those that target a workload.
	autoscalers index[resource.Key, resource.Key]
}

func startCluster(ctx context.Context, client *client, p profile, checker *health.Checker, wake func(types.NamespacedName)) *cluster {
	c := &cluster{
		client: client, profile: p, health: checker, wakeApp: wake, rediscover: make(chan struct{}, 1),
		discovered: discovered{err: ErrPending, missing: map[schema.GroupVersionKind]int{}},
		kinds:      map[schema.GroupKind]*kindCache{}, views: map[string]*View{},
		owned: index[string, resource.Key]{}, interested: index[resource.Key, *View]{}, autoscalers: index[resource.Key, resource.Key]{},
	}
	c.ctx, c.stop = context.WithCancel(ctx)
	go c.keepDiscovering()
	return c
}

// changed keeps the indexes right, and wakes whom it concerns, except the app that made the change.
func (c *cluster) changed(before, after *Object, writer *View) {
	if before != nil && after != nil && before.State == after.State {
		return
	}
	if before != nil {
		c.owned.remove(before.Marker.Owner(), before.Key)
		if before.GroupKind() == resource.Autoscaler {
			c.autoscalers.remove(*before.Subject, before.Key)
		}
		c.notify(before, writer)
	}
	if after != nil {
		if owner := after.Marker.Owner(); owner != "" {
			c.owned.add(owner, after.Key)
		}
		if after.GroupKind() == resource.Autoscaler {
			c.autoscalers.add(*after.Subject, after.Key)
		}
		c.notify(after, writer)
	}
}

func (c *cluster) notify(o *Object, writer *View) {
	wake := func(view *View) {
		if view != nil && (view != writer || view.looksUp) {
			c.wakeApp(view.app)
		}
	}
	wake(c.views[o.Marker.Owner()])
	keys := []resource.Key{o.Key, resource.NewKey(o.GroupKind(), o.Namespace, ""), resource.NewKey(o.GroupKind(), "", "")}
	if o.GroupKind() == resource.Autoscaler {
		keys = append(keys, *o.Subject)
	}
	for _, key := range keys {
		for _, view := range c.interested[key].all() {
			wake(view)
		}
	}
}

func (c *cluster) object(key resource.Key) *Object {
	if k := c.kinds[key.GroupKind()]; k != nil {
		if s := k.shardFor(key.Namespace); s != nil {
			return s.objects[placeOf(key)]
		}
	}
	return nil
}
