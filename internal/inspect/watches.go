package inspect

import (
	"context"
	"sync"
	"time"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
)

// Watches tells those who show live objects when to read them again. They share one watch for each cluster and
// list, which lasts while anyone needs it, and keeps no object. The zero value is ready.
type Watches struct {
	mu   sync.Mutex
	open map[watchKey]*sharedWatch
}

type watchKey struct {
	host          string
	resource      schema.GroupVersionResource
	namespace     string
	fieldSelector string
}

type sharedWatch struct {
	watches *Watches
	stop    context.CancelFunc
	// listeners holds the names that each cares about. A nil set stands for all.
	listeners map[*Listener]sets.Set[string]
}

// Listener is one reader.
type Listener struct {
	// Changed receives when what it follows may have changed, or a watch has failed.
	Changed chan struct{}
	watches *Watches
	// changedAt is guarded by the lock of watches.
	changedAt time.Time
}

// NewListener makes a Listener that follows nothing yet.
func (w *Watches) NewListener() *Listener {
	return &Listener{Changed: make(chan struct{}, 1), watches: w}
}

// Follow takes the place of what the listener followed before. With no interest, it holds no watch open.
func (l *Listener) Follow(interests ...Interest) {
	wanted := map[watchKey]Interest{}
	for _, interest := range interests {
		wanted[interest.key] = interest
	}

	w := l.watches
	w.mu.Lock()
	defer w.mu.Unlock()
	for key, shared := range w.open {
		if _, isWanted := wanted[key]; !isWanted {
			delete(shared.listeners, l)
		}
		if len(shared.listeners) == 0 {
			shared.stop()
			delete(w.open, key)
		}
	}
	for key, interest := range wanted {
		if w.open[key] == nil {
			source, err := listWatch(interest.config, key)
			if err != nil {
				// The reader has just made a client from the same settings.
				continue
			}
			w.start(key, source)
		}
		before, wasListening := w.open[key].listeners[l]
		w.open[key].listeners[l] = interest.names
		// A change between the listener's read and now has gone unheard.
		if !wasListening || !before.Equal(interest.names) {
			l.wake()
		}
	}
}

// ChangedAt is when the listener was last told of a change.
func (l *Listener) ChangedAt() time.Time {
	l.watches.mu.Lock()
	defer l.watches.mu.Unlock()
	return l.changedAt
}

// wake needs the lock of watches.
func (l *Listener) wake() {
	l.changedAt = time.Now()
	select {
	case l.Changed <- struct{}{}:
	default:
	}
}

func listWatch(config *rest.Config, key watchKey) (*cache.ListWatch, error) {
	client, err := metadata.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	objects := client.Resource(key.resource).Namespace(key.namespace)
	return &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			options.FieldSelector = key.fieldSelector
			return objects.List(ctx, options)
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.FieldSelector = key.fieldSelector
			return objects.Watch(ctx, options)
		},
	}, nil
}

func (w *Watches) start(key watchKey, source *cache.ListWatch) {
	ctx, stop := context.WithCancel(logr.NewContext(context.Background(), logr.Discard()))
	shared := &sharedWatch{watches: w, stop: stop, listeners: map[*Listener]sets.Set[string]{}}
	if w.open == nil {
		w.open = map[watchKey]*sharedWatch{}
	}
	w.open[key] = shared

	// When a watch fails, or works again, the listeners read again and so find out what is wrong.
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
