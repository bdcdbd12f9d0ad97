package operate

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	flotilla "github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/guard"
)

// Hierarchy is the Applications, sets and sources in view. It is safe for concurrent use.
type Hierarchy struct {
	mu sync.Mutex
	// entries is keyed by ID.
	entries map[string]*entry
	// nodes is the last result of Nodes. A change sets it to nil.
	nodes []Node
	// refusals holds, by kind, why its objects are missing or out of date.
	refusals map[string]error
	// outages and loading are by kind too. Only Watch sets them.
	outages map[string]error
	loading map[string]bool
}

// Hierarchy reads what is in view now.
func (c *Client) Hierarchy(ctx context.Context, s Selection) (*Hierarchy, error) {
	h := &Hierarchy{entries: map[string]*entry{}, refusals: map[string]error{}}
	if err := listInto(ctx, c, h, v1alpha1.KindApplication, s, appEntry); err != nil {
		return nil, err
	}
	if err := listInto(ctx, c, h, v1alpha1.KindApplicationSet, s, setEntry); h.ignoreUnreadable(v1alpha1.KindApplicationSet, err) != nil {
		return nil, err
	}
	if err := listInto(ctx, c, h, flotilla.KindAppsSource, s, sourceEntry); h.ignoreUnreadable(flotilla.KindAppsSource, err) != nil {
		return nil, err
	}
	return h, nil
}

// Track keeps a hierarchy current until the context ends.
func (c *Client) Track(ctx context.Context, s Selection, h *Hierarchy) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		return followInto(ctx, c, h, v1alpha1.KindApplication, s, appEntry)
	})
	group.Go(func() error {
		return h.ignoreUnreadable(v1alpha1.KindApplicationSet, followInto(ctx, c, h, v1alpha1.KindApplicationSet, s, setEntry))
	})
	group.Go(func() error {
		return h.ignoreUnreadable(flotilla.KindAppsSource, followInto(ctx, c, h, flotilla.KindAppsSource, s, sourceEntry))
	})
	return group.Wait()
}

func listInto[T any](ctx context.Context, c *Client, h *Hierarchy, kind string, s Selection, entryOf func(*T) *entry) error {
	objects, err := List[T](ctx, c, kind, s)
	if err != nil {
		return err
	}
	for _, object := range objects {
		h.update(entryOf(object), false)
	}
	return nil
}

func followInto[T any](ctx context.Context, c *Client, h *Hierarchy, kind string, s Selection, entryOf func(*T) *entry) error {
	// Only its name is needed to take an object out of the hierarchy.
	var seen []*T
	for _, node := range h.Nodes() {
		if node.Kind == kind {
			seen = append(seen, named[T](node.Namespace, node.Name))
		}
	}
	return Follow(ctx, c, kind, s, seen, func(object *T, gone bool) (bool, error) {
		h.update(entryOf(object), gone)
		return false, nil
	})
}

func named[T any](namespace, name string) *T {
	object := new(T)
	metadata := any(object).(metav1.Object)
	metadata.SetNamespace(namespace)
	metadata.SetName(name)
	return object
}

// ignoreUnreadable lets someone who may read only Applications see those.
func (h *Hierarchy) ignoreUnreadable(kind string, err error) error {
	if apierrors.IsForbidden(err) {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.refusals[kind] = err
		return nil
	}
	return client.IgnoreNotFound(err)
}

// Refusals are the API server's reasons why the objects of a kind, or with none of any kind, are missing or out of date.
func (h *Hierarchy) Refusals(kind string) []error {
	h.mu.Lock()
	defer h.mu.Unlock()
	var refusals []error
	for _, refused := range slices.Sorted(maps.Keys(h.refusals)) {
		if kind == "" || kind == refused {
			refusals = append(refusals, h.refusals[refused])
		}
	}
	return refusals
}

func (h *Hierarchy) update(e *entry, gone bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.nodes = nil
	if gone {
		delete(h.entries, e.ID)
	} else {
		e.noteEarlier(h.entries[e.ID])
		h.entries[e.ID] = e
	}
}

// Nodes is ordered by name, and has no cycle. Callers share the result, and must not change it.
func (h *Hierarchy) Nodes() []Node {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.nodes != nil {
		return h.nodes
	}

	ordered := slices.SortedFunc(maps.Values(h.entries), func(a, b *entry) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID))
	})
	parents := h.findParents(ordered)
	h.nodes = make([]Node, len(ordered))
	for i, e := range ordered {
		h.nodes[i] = e.node(parents)
	}
	return h.nodes
}

// findParents prefers the set or source that generated an entry to an app that deploys it.
func (h *Hierarchy) findParents(entries []*entry) parentMap {
	byUID := map[types.UID]*entry{}
	for _, e := range entries {
		byUID[e.uid] = e
	}
	parents := parentMap{}
	for _, e := range entries {
		parents.link(e, byUID[e.parentUID])
	}
	for _, e := range entries {
		for _, id := range e.deploys {
			parents.link(h.entries[id], e)
		}
	}
	return parents
}

// parentMap is keyed by the child.
type parentMap map[*entry]*entry

// link does nothing if either is nil, if the child has a parent already, or if the link would close a cycle.
func (p parentMap) link(child, parent *entry) {
	if child == nil || parent == nil || p[child] != nil {
		return
	}
	for above := parent; above != nil; above = p[above] {
		if above == child {
			return
		}
	}
	p[child] = parent
}

// isHeldAbove reports whether the hold of an ancestor lists the entry.
func (p parentMap) isHeldAbove(e *entry) bool {
	// A hold that waits for no approval, such as a freeze's, is only in a message.
	if parent := p[e]; parent != nil && guard.HoldMessageNames(parent.Held, e.Name) {
		return true
	}
	for above := p[e]; above != nil; above = p[above] {
		if above.held.Has(e.ID) {
			return true
		}
	}
	return false
}
