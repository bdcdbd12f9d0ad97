package forecast

import (
	"fmt"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	flotilla "github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/change"
)

// follows names the app whose promotion a node's changes wait for. It is empty if they come with the merge.
// The node is of the newer side, unless the change removes it.
func (c *comparison) follows(n *node) string {
	older := c.before.nodes[n.key]
	newer := c.after.nodes[n.key]
	// Nothing promotes the children of a source that is itself removed.
	goesWithParent := newer == nil && n.parent != nil && c.after.nodes[n.parent.key] == nil
	followed := n.object.GetAnnotations()[flotilla.AnnotationFollows]
	if followed != "" && n.app() != nil && !goesWithParent {
		return followed
	}

	// What a follower deploys follows git by itself, but only the follower can add it, edit it or remove it.
	if n.parent == nil || (older != nil && newer != nil && reflect.DeepEqual(manifestOf(older), manifestOf(newer))) {
		return ""
	}
	parent := c.after.nodes[n.parent.key]
	if parent == nil {
		parent = n.parent
	}
	return c.follows(parent)
}

// place says when an item comes about.
func (c *comparison) place(item change.Item, n *node) change.Item {
	item.Follows = c.follows(n)
	if item.Follows != "" {
		item.WaitsFor = change.Promotion
	}
	return item
}

func (n *node) isPinned() bool { return n.app() != nil && v1alpha1.IsPinned(n.object) }

func (t *tree) pinned() []*node {
	return slices.DeleteFunc(t.sorted(), func(n *node) bool { return !n.isPinned() })
}

// reservations finds, for each object, a pinned app that would declare it. The tree must ignore pins.
func (t *tree) reservations() map[objectID]types.NamespacedName {
	reserved := map[objectID]types.NamespacedName{}
	for _, n := range slices.Backward(t.pinned()) {
		for id := range idsOf(n) {
			reserved[id] = n.name()
		}
	}
	return reserved
}

// addPutOff adds what the change would do to the pinned apps if they followed git.
func (f *Forecast) addPutOff(merged, unpinned *comparison) {
	deletions := unpinned.settleDeletions()
	for _, running := range merged.after.pinned() {
		n := unpinned.after.nodes[running.key]
		if n == nil {
			continue
		}
		for _, err := range n.errs {
			if !running.failsWith(err) && !unpinned.before.nodes[n.key].failsWith(err) {
				f.Failures = append(f.Failures, fmt.Errorf("%s, once it is unpinned: %w", n.key, err))
			}
		}

		pin, _ := v1alpha1.ReadPin(running.app()) // One that cannot be read has failed its app.
		objects := unpinned.describe(n, deletions).Objects
		// A new app's objects are all shown as the pin has them.
		if pin == nil || len(objects) == 0 || merged.before.nodes[n.key] == nil {
			continue
		}
		item := change.New(n.key, change.Changed, pin.Message())
		item.Objects = objects
		item.WaitsFor = change.Unpin
		f.Items = append(f.Items, item)
	}
}
