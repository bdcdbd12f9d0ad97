package operate

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	flotilla "github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
)

// ErrLoading says that a hierarchy has not been filled yet.
var ErrLoading = errors.New("the first list is still being read")

// maxWatchOpening is how long a request for a watch may go unanswered before that counts as an outage.
const maxWatchOpening = 5 * time.Second

var errNoAnswer = errors.New("the API server does not answer")

// Watch returns at once, with a hierarchy that follows the cluster until the context ends.
// Unlike Track it never gives up: Outage says when the hierarchy cannot be believed.
func (c *Client) Watch(ctx context.Context, s Selection) *Hierarchy {
	h := &Hierarchy{entries: map[string]*entry{}, refusals: map[string]error{}, outages: map[string]error{}, loading: map[string]bool{}}
	// A reflector would print each failure, which Outage reports.
	ctx = logr.NewContext(ctx, logr.Discard())
	startWatch(ctx, c, s, &kindStore[v1alpha1.Application]{h, v1alpha1.KindApplication, appEntry})
	startWatch(ctx, c, s, &kindStore[v1alpha1.ApplicationSet]{h, v1alpha1.KindApplicationSet, setEntry})
	startWatch(ctx, c, s, &kindStore[flotilla.AppsSource]{h, flotilla.KindAppsSource, sourceEntry})
	return h
}

// Outage is nil while every watch is open, and has been filled.
func (h *Hierarchy) Outage() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if kinds := slices.Sorted(maps.Keys(h.outages)); len(kinds) > 0 {
		return h.outages[kinds[0]]
	}
	if len(h.loading) > 0 {
		return ErrLoading
	}
	return nil
}

func startWatch[T any](ctx context.Context, c *Client, s Selection, store *kindStore[T]) {
	store.hierarchy.mu.Lock()
	store.hierarchy.loading[store.kind] = true
	store.hierarchy.mu.Unlock()

	source := c.listWatch(store.kind, s)
	observed := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			list, err := source.ListWithContext(ctx, options)
			if err != nil {
				store.noteOutcome(err)
			}
			return list, err
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			waiting := time.AfterFunc(maxWatchOpening, func() { store.noteOutcome(errNoAnswer) })
			opened, err := source.WatchWithContext(ctx, options)
			waiting.Stop()
			// That is what client-go returns, with no error, once its requests have timed out or been cut off.
			if reflect.TypeOf(opened) == reflect.TypeOf(watch.NewEmptyWatch()) {
				opened, err = nil, errNoAnswer
			}
			// A server that cannot stream the first list refuses so, and the reflector then asks for a plain one.
			lacksStreaming := options.SendInitialEvents != nil && apierrors.IsInvalid(err)
			if !lacksStreaming {
				store.noteOutcome(err)
			}
			return opened, err
		},
	}
	go cache.NewReflector(observed, &unstructured.Unstructured{}, store, 0).RunWithContext(ctx)
}

// kindStore puts what a reflector sees of one kind into a hierarchy, and keeps no whole object.
type kindStore[T any] struct {
	hierarchy *Hierarchy
	kind      string
	entryOf   func(*T) *entry
}

// noteOutcome lets someone who may read only Applications see those, and a cluster lack the other kinds.
func (s *kindStore[T]) noteOutcome(err error) {
	isOptional := s.kind != v1alpha1.KindApplication && (apierrors.IsForbidden(err) || apierrors.IsNotFound(err))
	if isOptional {
		_ = s.Replace(nil, "") // It cannot fail.
	}
	h := s.hierarchy
	h.mu.Lock()
	defer h.mu.Unlock()
	if err == nil || isOptional {
		delete(h.outages, s.kind)
		return
	}
	h.outages[s.kind] = fmt.Errorf("cannot watch %ss: %w", s.kind, err)
}

func (s *kindStore[T]) reduce(object any) *entry {
	return s.entryOf(decode[T](object.(runtime.Object)))
}

func (s *kindStore[T]) Add(object any) error { return s.Update(object) }

func (s *kindStore[T]) Update(object any) error {
	s.hierarchy.update(s.reduce(object), false)
	return nil
}

func (s *kindStore[T]) Delete(object any) error {
	s.hierarchy.update(s.reduce(object), true)
	return nil
}

func (s *kindStore[T]) Replace(objects []any, _ string) error {
	entries := make([]*entry, len(objects))
	for i, object := range objects {
		entries[i] = s.reduce(object)
	}
	h := s.hierarchy
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, e := range entries {
		e.noteEarlier(h.entries[e.ID])
	}
	maps.DeleteFunc(h.entries, func(_ string, e *entry) bool { return e.Kind == s.kind })
	for _, e := range entries {
		h.entries[e.ID] = e
	}
	h.nodes = nil
	delete(h.loading, s.kind)
	return nil
}

func (s *kindStore[T]) Resync() error { return nil }
