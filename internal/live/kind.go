package live

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/flotilla-cd/flotilla/internal/resource"
)

// idleWatchLife keeps a watch for a while after its last user, who may be back.
const idleWatchLife = time.Minute

// kindCache is the objects of one kind. The cluster's mutex guards it.
type kindCache struct {
	at    endpoint
	stop  context.CancelFunc
	users sets.Set[*View]
	// shards has one entry for each permitted namespace, or one under "" for all.
	shards map[string]*shard
}

// shard is what one watch shows.
type shard struct {
	cluster *cluster
	kind    *kindCache
	objects map[types.NamespacedName]*Object
	// version is how far the watch has come.
	version string
	// err is ErrPending until the first list is in.
	err error
	// incoming is the list under way. Only the reflector's goroutine uses it.
	incoming []*Object
}

func placeOf(key resource.Key) types.NamespacedName {
	return types.NamespacedName{Namespace: key.Namespace, Name: key.Name}
}

func (c *cluster) startKind(at endpoint) *kindCache {
	ctx, stop := context.WithCancel(c.ctx)
	k := &kindCache{at: at, stop: stop, users: sets.New[*View](), shards: map[string]*shard{}}
	namespaces := []string{""}
	if at.namespaced && len(c.profile.Namespaces) > 0 {
		namespaces = c.profile.Namespaces
	}
	for _, namespace := range namespaces {
		k.shards[namespace] = &shard{cluster: c, kind: k, objects: map[types.NamespacedName]*Object{}, err: ErrPending}
		go (&reflector{client: c.client, at: at, namespace: namespace, sink: k.shards[namespace]}).run(ctx)
	}
	c.kinds[at.GroupKind()] = k
	return k
}

func (c *cluster) leaveKind(k *kindCache, view *View) {
	if delete(k.users, view); len(k.users) > 0 {
		return
	}
	time.AfterFunc(idleWatchLife, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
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
			c.changed(object, nil, nil)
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

func (k *kindCache) shardFor(namespace string) *shard {
	if all := k.shards[""]; all != nil {
		return all
	}
	return k.shards[namespace]
}

// readiness gives the same one of several errors each time.
func (k *kindCache) readiness() (err error) {
	for _, s := range k.shards {
		if s.err != nil && (err == nil || s.err.Error() < err.Error()) {
			err = s.err
		}
	}
	return err
}

func (s *shard) listed(object *unstructured.Unstructured) {
	s.incoming = append(s.incoming, s.cluster.reduce(object))
}

func (s *shard) endList(version string) {
	listed := s.incoming
	s.incoming = nil
	s.cluster.mu.Lock()
	defer s.cluster.mu.Unlock()
	if version == "" || s.objects == nil {
		return
	}
	// What we wrote after the list was taken is newer than the list.
	stands := func(held *Object) bool {
		return held != nil && Newer(held.ResourceVersion, s.version) && Newer(held.ResourceVersion, version)
	}
	present := make(map[types.NamespacedName]bool, len(listed))
	for _, object := range listed {
		if present[placeOf(object.Key)] = true; !stands(s.objects[placeOf(object.Key)]) {
			s.put(object.Key, object, nil)
		}
	}
	for place, held := range s.objects {
		if !present[place] && !stands(held) {
			s.put(held.Key, nil, nil)
		}
	}
	s.version = version
}

func (s *shard) event(change watch.EventType, whole *unstructured.Unstructured) {
	key, version := resource.NewKey(s.kind.at.GroupKind(), whole.GetNamespace(), whole.GetName()), whole.GetResourceVersion()
	isNews := func() bool {
		held := s.objects[placeOf(key)]
		return change != watch.Bookmark && (held == nil || Newer(version, held.ResourceVersion) || (change == watch.Deleted && version == held.ResourceVersion))
	}
	// The echo of our own write is not worth reducing again.
	s.cluster.mu.Lock()
	wanted := isNews()
	s.cluster.mu.Unlock()
	var object *Object
	if wanted && change != watch.Deleted {
		object = s.cluster.reduce(whole)
	}
	s.cluster.mu.Lock()
	defer s.cluster.mu.Unlock()
	if s.version = version; wanted && isNews() {
		s.put(key, object, nil)
	}
}

// wrote stores the reply to a write, unless the watch is already past it.
func (s *shard) wrote(object *Object, writer *View) {
	held := s.objects[placeOf(object.Key)]
	if Newer(object.ResourceVersion, s.version) && (held == nil || Newer(object.ResourceVersion, held.ResourceVersion)) {
		s.put(object.Key, object, writer)
	}
}

func (s *shard) put(key resource.Key, object *Object, writer *View) {
	if s.objects == nil {
		return
	}
	before := s.objects[placeOf(key)]
	if object == nil {
		delete(s.objects, placeOf(key))
	} else {
		s.objects[placeOf(key)] = object
	}
	s.cluster.changed(before, object, writer)
}

// ErrForbidden marks a kind that the controller's identity may not list.
var ErrForbidden = errors.New("grant the controller list and watch on it, or add it to resource.exclusions in argocd-cm")

func (s *shard) report(err error) {
	switch _, isUnreachable := errors.AsType[*UnreachableError](err); {
	case apierrors.IsNotFound(err):
		// Its CRD is gone, or not yet served everywhere.
		s.cluster.requestDiscovery()
		err = ErrPending
	case apierrors.IsForbidden(err):
		err = fmt.Errorf("%w: %w", err, ErrForbidden)
	case err != nil && !isUnreachable:
		err = fmt.Errorf("cannot watch %s in cluster %s: %w", s.kind.at.GroupKind(), s.cluster.client.server, err)
	}
	s.cluster.mu.Lock()
	defer s.cluster.mu.Unlock()
	if fmt.Sprint(err) != fmt.Sprint(s.err) {
		s.err = err
		s.kind.wakeUsers()
	}
}
