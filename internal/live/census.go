package live

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/flotilla-cd/flotilla/internal/resource"
)

// forbiddenRetry is long, because an account with few rights is refused most kinds for good.
const forbiddenRetry = 10 * time.Minute

// census knows the names of all namespaced objects that have no owner reference. It watches metadata alone,
// and only while an app asks. The cluster's mutex guards it.
type census struct {
	kinds map[schema.GroupKind]*censusKind
	users map[*View]*censusUser
}

type censusKind struct {
	at     endpoint
	stop   context.CancelFunc
	shards []*censusShard
}

type censusUser struct {
	namespace string
	// asked says that the app's current pass has asked.
	asked bool
	// markedFor holds the instance names in the markers that it was shown.
	markedFor sets.Set[string]
}

// TopLevel is an object that no other object owns.
type TopLevel struct {
	resource.Key
	// MarkedFor is the instance name in its marker, if it has one.
	MarkedFor string
}

// Census lists a namespace's objects that have no owner reference, and the kinds that could not be listed. The app
// is woken when either changes, or an app that one is marked for comes or goes. includes must not call the view.
func (v *View) Census(namespace string, includes func(schema.GroupKind) bool) (objects []TopLevel, unlisted []string, err error) {
	c := v.cluster
	c.mu.Lock()
	defer c.mu.Unlock()
	v.readsAPI = true
	api := c.discovery.api
	if api == nil {
		return nil, nil, c.discovery.err
	}
	if c.census.users == nil {
		c.census = census{kinds: map[schema.GroupKind]*censusKind{}, users: map[*View]*censusUser{}}
	}
	user := &censusUser{namespace: namespace, asked: true, markedFor: sets.New[string]()}
	c.census.users[v] = user
	c.census.dropKinds(func(k *censusKind) bool { return api.preferred[k.at.GroupKind()] != k.at })

	for kind, at := range api.preferred {
		if !at.namespaced || !includes(kind) {
			continue
		}
		shard := c.censusShard(at, namespace)
		switch {
		case shard == nil:
		case errors.Is(shard.err, ErrPending):
			err = ErrPending
		case shard.err != nil:
			unlisted = append(unlisted, kind.String())
		default:
			for name, app := range shard.objects[namespace] {
				objects = append(objects, TopLevel{Key: resource.NewKey(kind, namespace, name), MarkedFor: app})
				user.markedFor.Insert(app)
			}
		}
	}
	slices.Sort(unlisted)
	return objects, unlisted, err
}

// censusShard starts the kind's watches if it must. It is nil for a namespace that the cluster's Secret leaves out.
func (c *cluster) censusShard(at endpoint, namespace string) *censusShard {
	k := c.census.kinds[at.GroupKind()]
	if k == nil {
		k = c.startCensusKind(at)
		c.census.kinds[at.GroupKind()] = k
	}
	for _, shard := range k.shards {
		if shard.namespace == "" || shard.namespace == namespace {
			return shard
		}
	}
	return nil
}

func (c *cluster) startCensusKind(at endpoint) *censusKind {
	ctx, stop := context.WithCancel(c.ctx)
	k := &censusKind{at: at, stop: stop}
	namespaces := c.profile.Namespaces
	if len(namespaces) == 0 {
		namespaces = []string{""}
	}
	for _, namespace := range namespaces {
		shard := &censusShard{cluster: c, at: at, namespace: namespace, objects: markers{}, err: ErrPending}
		k.shards = append(k.shards, shard)
		go shard.run(ctx)
	}
	return k
}

func (s *census) dropKinds(drops func(*censusKind) bool) {
	for kind, k := range s.kinds {
		if drops(k) {
			k.stop()
			delete(s.kinds, kind)
		}
	}
}

func (s *census) beginPass(view *View) {
	if user := s.users[view]; user != nil {
		user.asked = false
	}
}

// endPass stops the watches once no app asks any more.
func (s *census) endPass(view *View) {
	user := s.users[view]
	if user == nil || user.asked {
		return
	}
	delete(s.users, view)
	if len(s.users) == 0 {
		s.dropKinds(func(*censusKind) bool { return true })
	}
}

func (c *cluster) wakeCensusUsers(concerns func(*censusUser) bool) {
	for view, user := range c.census.users {
		if concerns(user) {
			c.wakeApp(view.app)
		}
	}
}

// appCameOrWent tells those who have seen objects that are marked for it.
func (c *cluster) appCameOrWent(instance string) {
	c.wakeCensusUsers(func(user *censusUser) bool { return user.markedFor.Has(instance) })
}

// markers holds the instance name that each object is marked for, by namespace and name.
type markers map[string]map[string]string

func (m markers) put(namespace, name, app string) {
	if m[namespace] == nil {
		m[namespace] = map[string]string{}
	}
	m[namespace][name] = app
}

func (m markers) remove(namespace, name string) {
	delete(m[namespace], name)
	if len(m[namespace]) == 0 {
		delete(m, namespace)
	}
}

// censusShard is the sink for one kind, in one namespace or in all.
type censusShard struct {
	cluster   *cluster
	at        endpoint
	namespace string
	// incoming is the list under way. Only the reflector's goroutine uses it.
	incoming markers

	objects markers
	err     error
}

func (s *censusShard) run(ctx context.Context) {
	for ctx.Err() == nil {
		r := &reflector{client: s.cluster.client, at: s.at, namespace: s.namespace, metadataOnly: true, sink: s}
		r.run(ctx)
		select {
		case <-ctx.Done():
		case <-time.After(forbiddenRetry):
		}
	}
}

func (s *censusShard) read(object *unstructured.Unstructured) (app string, isTopLevel bool) {
	key := resource.NewKey(s.at.GroupKind(), object.GetNamespace(), object.GetName())
	marker := resource.ReadMarker(s.cluster.profile.Tracking, key, object.GetLabels(), object.GetAnnotations())
	return marker.App, len(object.GetOwnerReferences()) == 0
}

func (s *censusShard) beginList()   { s.incoming = markers{} }
func (s *censusShard) abandonList() { s.incoming = nil }

func (s *censusShard) listed(object *unstructured.Unstructured) {
	if app, isTopLevel := s.read(object); isTopLevel {
		s.incoming.put(object.GetNamespace(), object.GetName(), app)
	}
}

func (s *censusShard) endList(string) {
	s.cluster.mu.Lock()
	defer s.cluster.mu.Unlock()
	before := s.objects
	s.objects = s.incoming
	s.incoming = nil
	s.cluster.wakeCensusUsers(func(user *censusUser) bool {
		return s.err == nil && !maps.Equal(before[user.namespace], s.objects[user.namespace])
	})
}

func (s *censusShard) report(err error) {
	s.cluster.mu.Lock()
	defer s.cluster.mu.Unlock()
	changed := errors.Is(s.err, ErrPending) || (s.err == nil) != (err == nil)
	s.err = err
	s.cluster.wakeCensusUsers(func(*censusUser) bool { return changed })
}

func (s *censusShard) event(change watch.EventType, object *unstructured.Unstructured) {
	if change == watch.Bookmark {
		return
	}
	namespace := object.GetNamespace()
	app, isTopLevel := s.read(object)
	counts := isTopLevel && change != watch.Deleted

	c := s.cluster
	c.mu.Lock()
	defer c.mu.Unlock()
	appBefore, counted := s.objects[namespace][object.GetName()]
	if counts == counted && (!counts || app == appBefore) {
		return
	}
	if counts {
		s.objects.put(namespace, object.GetName(), app)
	} else {
		s.objects.remove(namespace, object.GetName())
	}

	// The writes of the cluster's own apps concern nobody, until such an app goes.
	changed := (counted && c.views[appBefore] == nil) || (counts && c.views[app] == nil)
	for view, user := range c.census.users {
		if user.namespace != namespace {
			continue
		}
		user.markedFor.Insert(app)
		if changed {
			c.wakeApp(view.app)
		}
	}
}
