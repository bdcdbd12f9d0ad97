package live

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

// idleWatchTimeout keeps a watch for a while after its last user, who may be back.
const idleWatchTimeout = time.Minute

// kindCache is the objects of one kind. The cluster's mutex guards it.
type kindCache struct {
	at    endpoint
	stop  context.CancelFunc
	users sets.Set[*View]
	// shards has one entry for each permitted namespace, or one under "" for all.
	shards map[string]*shard
	// checks is nil unless a Lua script gives the kind's health.
	checks *checkQueue
	// reportsStatus says that a new object of the kind is expected to get a status.
	reportsStatus bool
	// events counts the changes that the watches have shown.
	events uint64
}

func (c *cluster) startKind(at endpoint) *kindCache {
	ctx, stop := context.WithCancel(c.ctx)
	k := &kindCache{at: at, stop: stop, users: sets.New[*View](), shards: map[string]*shard{}}
	if script := c.health.ScriptFor(at.GroupKind()); script != nil {
		k.checks = newCheckQueue(ctx, c, k, script)
	}

	learnReporting := c.reportingLearner(ctx, k)

	namespaces := []string{""}
	if at.namespaced && len(c.profile.Namespaces) > 0 {
		namespaces = c.profile.Namespaces
	}
	for _, namespace := range namespaces {
		if k.shards[namespace] != nil {
			continue
		}
		s := &shard{cluster: c, kind: k, objects: map[types.NamespacedName]*Object{}, err: ErrPending}
		k.shards[namespace] = s

		r := &reflector{client: c.client, at: at, namespace: namespace, sink: s}
		go func() {
			learnReporting()
			r.run(ctx)
		}()
	}

	c.kinds[at.GroupKind()] = k
	return k
}

func (c *cluster) leaveKind(k *kindCache, view *View) {
	k.users.Delete(view)
	if len(k.users) > 0 {
		return
	}
	c.afterLocked(idleWatchTimeout, func() {
		if len(k.users) == 0 && c.kinds[k.at.GroupKind()] == k {
			c.dropKind(k)
		}
	})
}

func (c *cluster) dropKind(k *kindCache) {
	k.stop()
	delete(c.kinds, k.at.GroupKind())

	for _, s := range k.shards {
		for _, object := range s.objects {
			c.objectChanged(object, nil, nil)
		}
		s.objects = nil
	}
	k.wakeUsers()
}

func (k *kindCache) wakeUsers() {
	for view := range k.users {
		view.cluster.wakeApp(view.app)
	}
}

// wakeServedUsers passes over those who could only find that they must wait for another kind.
func (k *kindCache) wakeServedUsers() {
	for view := range k.users {
		if !view.awaitsList() {
			view.cluster.wakeApp(view.app)
		}
	}
}

// isPending reports whether the kind's watches have yet to say anything.
func (k *kindCache) isPending() bool {
	for _, s := range k.shards {
		if s.objects != nil && errors.Is(s.err, ErrPending) {
			return true
		}
	}
	return false
}

// shardFor gives nil for a namespace that is not watched.
func (k *kindCache) shardFor(namespace string) *shard {
	if all := k.shards[""]; all != nil {
		return all
	}
	return k.shards[namespace]
}

// watchError is nil if every shard is current. It gives the same one of several errors each time, so that the status rests.
func (k *kindCache) watchError() error {
	var chosen error
	for _, s := range k.shards {
		if s.err != nil && (chosen == nil || s.err.Error() < chosen.Error()) {
			chosen = s.err
		}
	}
	return chosen
}
