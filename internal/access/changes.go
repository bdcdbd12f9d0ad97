package access

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
)

// settleTime lets the API server's authorizer see a change before it is asked about that, and lets a burst count once.
const settleTime = time.Second

// Changes counts the changes to roles and bindings. Answers then need no expiry, and cost nothing at rest.
type Changes struct {
	mu      sync.Mutex
	counts  epochs
	total   uint64
	pending map[string]bool
}

// epochs counts changes by namespace. The empty one is for the cluster's own roles and bindings. It is replaced, and never changed.
type epochs map[string]uint64

func (e epochs) of(scope Scope) uint64 { return e[""] + e[scope.Namespace] }

// WatchChanges fails unless it may watch roles and bindings. Its watches end with the context.
func WatchChanges(ctx context.Context, config *rest.Config) (*Changes, error) {
	client, err := metadata.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	c := &Changes{counts: epochs{}}
	for _, name := range []string{"roles", "rolebindings", "clusterroles", "clusterrolebindings"} {
		objects := client.Resource(rbacv1.SchemeGroupVersion.WithResource(name))
		probe, err := objects.Watch(ctx, metav1.ListOptions{FieldSelector: "metadata.name=flotilla-server"})
		if err != nil {
			return nil, fmt.Errorf("the server must hear when someone loses a right: %w", err)
		}
		probe.Stop()
		source := &cache.ListWatch{
			ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
				return objects.List(ctx, options)
			},
			WatchFuncWithContext: objects.Watch,
		}
		go cache.NewReflector(source, &metav1.PartialObjectMetadata{}, changeStore{c}, 0).RunWithContext(ctx)
	}
	return c, nil
}

// Epoch grows with every change.
func (c *Changes) Epoch() uint64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.total
}

func (c *Changes) current() epochs {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.counts
}

func (c *Changes) note(namespace string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pending == nil {
		c.pending = map[string]bool{}
		time.AfterFunc(settleTime, c.settle)
	}
	c.pending[namespace] = true
}

// settle counts a batch one settleTime after it was closed, so that its last change has had that long too.
func (c *Changes) settle() {
	c.mu.Lock()
	batch := c.pending
	c.pending = nil
	c.mu.Unlock()

	time.Sleep(settleTime)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.counts = maps.Clone(c.counts)
	for namespace := range batch {
		c.counts[namespace]++
	}
	c.total++
}

// changeStore is a reflector's store that keeps nothing.
type changeStore struct{ changes *Changes }

func (s changeStore) Add(object any) error    { return s.Update(object) }
func (s changeStore) Delete(object any) error { return s.Update(object) }
func (s changeStore) Resync() error           { return nil }

func (s changeStore) Update(object any) error {
	s.changes.note(object.(metav1.Object).GetNamespace())
	return nil
}

// Replace follows a broken watch, during which anything may have changed.
func (s changeStore) Replace([]any, string) error {
	s.changes.note("")
	return nil
}
