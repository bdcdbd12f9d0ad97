package forecast

import (
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/change"
	"github.com/flotilla-cd/flotilla/internal/desired"
	"github.com/flotilla-cd/flotilla/internal/diff"
)

// describe says what happens to a node of the newer side, and to its objects.
func (c *comparison) describe(n *node, deletions *deletions) change.Item {
	older := c.before.nodes[n.key]
	item := change.New(n.key, change.Changed, "")
	if older == nil {
		item.Action = change.Added
	}
	// An app-of-apps shows the manifests of its children among its objects.
	showsManifest := n.parent == nil || n.isGenerated()
	isSame := older != nil && reflect.DeepEqual(older.object, n.object)
	if showsManifest && !isSame {
		item.Diff = change.Between(manifestOf(older), manifestOf(n), c.redactor)
	}

	for _, o := range n.objects() {
		object := c.describeObject(declaration{n, o}, deletions.owners)
		if object.Action != "" {
			item.Objects = append(item.Objects, object)
		}
	}
	item.Objects = append(item.Objects, deletions.prunes[n.key]...)

	switch {
	case n.isPinned():
		item.Note = "it is pinned"
	case len(item.Objects) == 0:
	case v1alpha1.IsPaused(n.object):
		item.Note = "it is paused, so its objects wait"
	case !n.syncsItself():
		item.Note = "it is not automated, so its objects wait for a sync"
	}
	return item
}

// describeObject gives no action for an object that stays as it is.
func (c *comparison) describeObject(declared declaration, owners owners) change.Item {
	o := declared.object
	if o.Hook {
		return c.describeHook(declared)
	}
	id := objectID{declared.app.server, o.Key}
	owner := owners.after[id].app
	if owner == declared.app {
		return c.describeWrite(owners.before[id], declared)
	}

	olderObjects := c.before.nodes[declared.app.key].objects()
	declaredBefore := slices.ContainsFunc(olderObjects, func(old *desired.Object) bool { return old.Key == o.Key })
	if declaredBefore {
		return change.Item{}
	}
	return change.New(o.Key, change.Kept, "it belongs to "+owner.key.String()+", which declares it too")
}

func (c *comparison) describeHook(declared declaration) change.Item {
	hook := declared.object
	older := c.before.nodes[declared.app.key]
	var old declaration
	for _, o := range older.objects() {
		if o.Key == hook.Key && o.GenerateName == hook.GenerateName {
			old = declaration{older, o}
		}
	}

	item := c.describeWrite(old, declared)
	item.Name = hook.Name + hook.GenerateName
	item.Note = "a hook, which runs in each sync"
	return item
}

// describeWrite compares two declarations of one object. The old one may be empty.
func (c *comparison) describeWrite(old, declared declaration) change.Item {
	o := declared.object
	if old.app == nil {
		item := change.New(o.Key, change.Added, "")
		item.Diff = change.Between(nil, unmarked(o), c.redactor)
		return item
	}
	if old.object.Digest == o.Digest {
		return change.Item{}
	}

	before := unmarked(old.object)
	after := unmarked(o)
	// The controller keeps the live values of random fields for as long as the inputs are the same.
	inputs := declared.app.target.Inputs
	if inputs != "" && inputs == old.app.target.Inputs {
		kept, err := diff.Ignore{}.With(o.Random...).KeepLive(after, before)
		if err == nil {
			after = kept
		}
	}

	item := change.New(o.Key, change.Changed, "")
	if old.app.key != declared.app.key {
		item = change.New(o.Key, change.Moved, "from "+old.app.key.String())
	}
	item.Diff = change.Between(before, after, c.redactor)
	if item.Action == change.Changed && item.Diff == "" {
		return change.Item{}
	}
	return item
}

// unmarked is an object's content without the annotations that name its app.
func unmarked(o *desired.Object) map[string]any {
	content, _ := o.Content() // The target encoded it.
	for _, key := range []string{v1alpha1.AnnotationTrackingID, v1alpha1.AnnotationInstallationID} {
		unstructured.RemoveNestedField(content.Object, "metadata", "annotations", key)
	}
	return content.Object
}

// manifestOf is nil for a nil node.
func manifestOf(n *node) map[string]any {
	if n == nil {
		return nil
	}
	content, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(n.object) // It was decoded from JSON.
	unstructured.RemoveNestedField(content, "metadata", "ownerReferences")
	return content
}
