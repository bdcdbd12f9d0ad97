// Package forecast says what the controller will do about a change, with no
// cluster. It runs the controller's own generators, renders, plans and guards on
// both sides, and takes the cluster to be in sync with the older one.
package forecast

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/change"
	"github.com/flotilla-cd/flotilla/internal/desired"
	"github.com/flotilla-cd/flotilla/internal/diff"
	"github.com/flotilla-cd/flotilla/internal/manifests"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// Side is the world before or after a change.
type Side struct {
	// Roots are the Applications, sets and sources that a person applies.
	Roots    []metav1.Object
	World    desired.World
	Renderer *manifests.Renderer
	Cluster  manifests.OfflineCluster
	// AddProject learns of a project that an app deploys.
	AddProject func(*v1alpha1.AppProject)
}

// Forecast is what a change does. A warning is a failure that the change did not cause.
type Forecast struct {
	Items              []change.Item
	Failures, Warnings []error
}

// place is an object in a cluster.
type place struct {
	server string
	resource.Key
}

// declaration is an object, and the app that declares it.
type declaration struct {
	app *node
	*desired.Object
}

type comparison struct {
	before, after *tree
	// fates are those of the nodes that only the older side has.
	fates map[*node]change.Item
	// was and will hold each object's owner.
	was, will map[place]declaration
	// broken are the apps that the change breaks.
	broken []*node
}

// Compare renders the apps that the change may touch, and those that may make apps.
func Compare(ctx context.Context, before, after Side) Forecast {
	c := &comparison{before: &tree{Side: before, later: after.World.Sources}, fates: map[*node]change.Item{}, was: map[place]declaration{}, will: map[place]declaration{}}
	c.after = &tree{Side: after, before: c.before}
	c.before.expand(ctx)
	c.after.expand(ctx)
	c.renderSpared(ctx)
	forecast := c.problems()
	for _, n := range c.before.sorted() {
		declare(c.was, n)
	}
	c.findOwners()
	for _, n := range c.after.sorted() {
		if item := c.surviving(n); item.Action == change.Added || item.Diff != "" || len(item.Objects) > 0 {
			forecast.Items = append(forecast.Items, item)
		}
	}
	for _, n := range c.before.sorted() {
		if c.after.nodes[n.key] == nil {
			if item := c.leaving(n); item.Action != "" {
				forecast.Items = append(forecast.Items, item)
			}
		}
	}
	return forecast
}

func (c *comparison) problems() (f Forecast) {
	for _, n := range c.after.sorted() {
		earlier := c.before.nodes[n.key]
		for _, err := range n.errs {
			named := fmt.Errorf("%s: %w", n.key, err)
			if earlier != nil && slices.ContainsFunc(earlier.errs, func(old error) bool { return old.Error() == err.Error() }) {
				f.Warnings = append(f.Warnings, fmt.Errorf("%w (and so it did before this change)", named))
				continue
			}
			if f.Failures = append(f.Failures, named); n.result != nil && !n.result.NoPath {
				c.broken = append(c.broken, n)
			}
		}
		if earlier != nil && len(earlier.errs) > 0 && len(n.errs) == 0 {
			f.Warnings = append(f.Warnings, fmt.Errorf("%s failed before this change, so some of what is shown as added may exist: %w", n.key, earlier.errs[0]))
		}
	}
	return f
}

func declare(owners map[place]declaration, n *node) {
	for _, o := range n.objects() {
		if at := (place{n.server, o.Key}); owners[at].app == nil && !o.Hook {
			owners[at] = declaration{n, o}
		}
	}
}

// findOwners lets an object stay with its app, if that still declares it. A failing app goes on declaring what it did.
func (c *comparison) findOwners() {
	for _, n := range c.after.sorted() {
		if earlier := c.before.nodes[n.key]; n.target == nil && earlier != nil {
			n.target, n.server = earlier.target, earlier.server
		}
		for _, o := range n.objects() {
			at := place{n.server, o.Key}
			if owner := c.was[at].app; !o.Hook && (c.will[at].app == nil || (owner != nil && owner.key == n.key)) {
				c.will[at] = declaration{n, o}
			}
		}
	}
}

func (c *comparison) surviving(n *node) change.Item {
	earlier := c.before.nodes[n.key]
	item := change.New(n.key, change.Changed, "")
	if earlier == nil {
		item.Action = change.Added
	}
	// An app-of-apps shows the manifests of its children among its objects.
	if n.parent == nil || n.parent.app() == nil {
		item.Diff = change.Between(manifest(earlier), manifest(n))
	}
	for _, o := range n.objects() {
		if object := c.object(n, earlier, o); object.Action != "" {
			item.Objects = append(item.Objects, object)
		}
	}
	item.Objects = append(item.Objects, c.prunes(earlier, n)...)
	if app := n.app(); app != nil && len(item.Objects) > 0 {
		if app.Annotations[v1alpha1.AnnotationPaused] == "true" {
			item.Note = "it is paused, so its objects wait"
		} else if !n.syncsItself() {
			item.Note = "it is not automated, so its objects wait for a sync"
		}
	}
	return item
}

func (n *node) syncsItself() bool {
	return n.app().Spec.Automated() != nil || (n.parent != nil && len(n.parent.plan.Steps) > 0)
}

// object gives no action for one that stays as it is.
func (c *comparison) object(n, earlier *node, o *desired.Object) change.Item {
	at := place{n.server, o.Key}
	old, item := c.was[at], change.New(o.Key, change.Changed, "")
	if o.Hook {
		item.Name, item.Note, old = o.Name+o.GenerateName, "a hook, which runs in each sync", declaration{}
		for _, hook := range earlier.objects() {
			if hook.Key == o.Key && hook.GenerateName == o.GenerateName {
				old = declaration{earlier, hook}
			}
		}
	} else if owner := c.will[at].app; owner != n {
		if slices.ContainsFunc(earlier.objects(), func(had *desired.Object) bool { return had.Key == o.Key }) {
			return change.Item{}
		}
		return change.New(o.Key, change.Kept, "it belongs to "+owner.key.String()+", which declares it too")
	}
	if old.app == nil {
		item.Action, item.Diff = change.Added, change.Between(nil, unmarked(o), n.target.Redactor)
		return item
	}
	if old.Digest == o.Digest {
		return change.Item{}
	}
	before, after := unmarked(old.Object), unmarked(o)
	if inputs := n.target.Inputs; inputs != "" && inputs == old.app.target.Inputs {
		if kept, err := (diff.Ignore{}).With(o.Random...).KeepLive(after, before); err == nil {
			after = kept
		}
	}
	if item.Diff = change.Between(before, after, old.app.target.Redactor, n.target.Redactor); old.app.key != n.key {
		item.Action, item.Note = change.Moved, "from "+old.app.key.String()
	} else if item.Diff == "" {
		return change.Item{}
	}
	return item
}

func unmarked(o *desired.Object) map[string]any {
	content, _ := o.Content() // The target encoded it.
	for _, key := range []string{v1alpha1.AnnotationTrackingID, v1alpha1.AnnotationInstallationID} {
		unstructured.RemoveNestedField(content.Object, "metadata", "annotations", key)
	}
	return content.Object
}

func manifest(n *node) map[string]any {
	if n == nil {
		return nil
	}
	content, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(n.object) // It was decoded from JSON.
	unstructured.RemoveNestedField(content, "metadata", "ownerReferences")
	return content
}

func (n *node) options() resource.Options {
	if policy := n.app().Spec.SyncPolicy; policy != nil {
		return policy.SyncOptions
	}
	return nil
}
