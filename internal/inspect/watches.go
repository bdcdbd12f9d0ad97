package inspect

import (
	"context"
	"sync"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/cache"
)

// Watches tells those who look at a Tree when to read it again. They share one watch for each cluster, kind and
// namespace, which lasts while anyone needs it, and keeps no object. The zero value is ready.
type Watches struct {
	mu   sync.Mutex
	open map[watchKey]*sharedWatch
}

type watchKey struct {
	host string
	ownerList
}

type sharedWatch struct {
	watches *Watches
	stop    context.CancelFunc
	// listeners holds the names that each cares about. A nil set stands for all.
	listeners map[*Listener]sets.Set[string]
}

// Listener is one reader of one app's tree.
type Listener struct {
	// Changed receives when the tree may have changed, or a watch has failed.
	Changed chan struct{}
	watches *Watches
}

// NewListener makes a Listener that follows nothing yet.
func (w *Watches) NewListener() *Listener {
	return &Listener{Changed: make(chan struct{}, 1), watches: w}
}

// Follow takes the place of what the listener followed before. With nil it follows nothing, and holds no watch open.
func (l *Listener) Follow(tree *Tree) {
	wanted := tree.interests()
	// Discovery may make a request, which must not hold up the other listeners.
	starts := map[watchKey]*cache.ListWatch{}
	for key := range wanted {
		if source, err := tree.deployed.listWatch(key.ownerList); err == nil {
			starts[key] = source
		}
	}

	w := l.watches
	w.mu.Lock()
	defer w.mu.Unlock()
	for key, shared := range w.open {
		if starts[key] == nil {
			delete(shared.listeners, l)
		}
		if len(shared.listeners) == 0 {
			shared.stop()
			delete(w.open, key)
		}
	}
	for key, source := range starts {
		if w.open[key] == nil {
			w.start(key, source)
		}
		before, wasListening := w.open[key].listeners[l]
		w.open[key].listeners[l] = wanted[key]
		// A change between the read of the tree and now has gone unheard.
		if !wasListening || !before.Equal(wanted[key]) {
			l.wake()
		}
	}
}

func (l *Listener) wake() {
	select {
	case l.Changed <- struct{}{}:
	default:
	}
}

// interests gives, for each list, the names whose changes matter to the tree.
func (t *Tree) interests() map[watchKey]sets.Set[string] {
	if t == nil {
		return nil
	}
	host := t.deployed.config.Host
	wanted := map[watchKey]sets.Set[string]{}
	for _, object := range t.Objects {
		if object.live == nil {
			continue
		}
		key := watchKey{host, ownerList{object.live.GroupVersionKind(), object.Namespace}}
		if wanted[key] == nil {
			wanted[key] = sets.New[string]()
		}
		wanted[key].Insert(object.Name)
	}
	// A new descendant may have any name.
	for list := range t.searched {
		wanted[watchKey{host, list}] = nil
	}
	return wanted
}

func (d *Deployed) listWatch(list ownerList) (*cache.ListWatch, error) {
	mapping, err := d.cluster.objects.RESTMapper().RESTMapping(list.kind.GroupKind(), list.kind.Version)
	if err != nil {
		return nil, err
	}
	client, err := metadata.NewForConfig(d.config)
	if err != nil {
		return nil, err
	}
	objects := client.Resource(mapping.Resource).Namespace(list.namespace)
	return &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return objects.List(ctx, options)
		},
		WatchFuncWithContext: objects.Watch,
	}, nil
}

func (w *Watches) start(key watchKey, source *cache.ListWatch) {
	ctx, stop := context.WithCancel(logr.NewContext(context.Background(), logr.Discard()))
	shared := &sharedWatch{watches: w, stop: stop, listeners: map[*Listener]sets.Set[string]{}}
	if w.open == nil {
		w.open = map[watchKey]*sharedWatch{}
	}
	w.open[key] = shared

	// When a watch fails, or works again, the listeners read their trees and so find out what is wrong.
	openWatch := source.WatchFuncWithContext
	hasFailed := false
	source.WatchFuncWithContext = func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
		opened, err := openWatch(ctx, options)
		if hasFailed != (err != nil) {
			hasFailed = err != nil
			shared.notify("")
		}
		return opened, err
	}
	go cache.NewReflector(source, &metav1.PartialObjectMetadata{}, shared, 0).RunWithContext(ctx)
}

// notify wakes those who care about a name, or with none, everyone.
func (s *sharedWatch) notify(name string) {
	s.watches.mu.Lock()
	defer s.watches.mu.Unlock()
	for listener, names := range s.listeners {
		if name == "" || names == nil || names.Has(name) {
			listener.wake()
		}
	}
}

func (s *sharedWatch) Add(object any) error    { return s.Update(object) }
func (s *sharedWatch) Delete(object any) error { return s.Update(object) }
func (s *sharedWatch) Resync() error           { return nil }

func (s *sharedWatch) Update(object any) error {
	s.notify(object.(metav1.Object).GetName())
	return nil
}

func (s *sharedWatch) Replace([]any, string) error {
	s.notify("")
	return nil
}
