package forecast

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	flotilla "github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/children"
	"github.com/flotilla-cd/flotilla/internal/desired"
	"github.com/flotilla-cd/flotilla/internal/diff"
	"github.com/flotilla-cd/flotilla/internal/manifests"
	"github.com/flotilla-cd/flotilla/internal/parallel"
	"github.com/flotilla-cd/flotilla/internal/resource"
	"github.com/flotilla-cd/flotilla/internal/tenancy"
)

const (
	maxDepth      = 20
	rendersAtOnce = 16
)

// node is an Application, a set or a source, and what it gives.
type node struct {
	key      resource.Key
	object   metav1.Object
	parent   *node
	children []*node
	errs     []error
	// made holds the Applications, sets, sources and projects that it makes, which the controller acts on in turn.
	made []metav1.Object

	// Only an Application has these.
	project       *tenancy.Project
	request       manifests.Request
	server        string
	tenant        string
	isRefused     bool
	renderSkipped bool
	renderFailed  bool
	result        *manifests.Result
	target        *desired.Target
	redactor      *diff.Redactor
	// isBrokenAppOfApps is set on the newer side only.
	isBrokenAppOfApps bool

	// Only a set or a source has these.
	rules     children.Parent
	generated *desired.Children
}

// app is nil for a set or a source.
func (n *node) app() *v1alpha1.Application {
	app, _ := n.object.(*v1alpha1.Application)
	return app
}

func (n *node) name() types.NamespacedName {
	return types.NamespacedName{Namespace: n.key.Namespace, Name: n.key.Name}
}

// isGenerated reports whether a set or a source made the node.
func (n *node) isGenerated() bool { return n.parent != nil && n.parent.app() == nil }

// isProposed is true of an app that is not synced until someone accepts it, so that nothing comes of what it holds.
func (n *node) isProposed() bool {
	return n.app() != nil && n.app().Annotations[flotilla.AnnotationProposed] != ""
}

func (n *node) hasSameParent(other *node) bool {
	return n.parent != nil && other.parent != nil && n.parent.key == other.parent.key
}

// objects lists the objects and hooks that a sync applies. The node may be nil.
func (n *node) objects() []*desired.Object {
	if n == nil || n.target == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(n.target.Objects), func(o *desired.Object) bool { return !o.IsApplied() })
}

// failsWith reports whether the node, which may be nil, has an error of the same text.
func (n *node) failsWith(err error) bool {
	return n != nil && slices.ContainsFunc(n.errs, func(own error) bool { return own.Error() == err.Error() })
}

// warnings are what the controller would log about the render, such as a file that was passed over.
func (n *node) warnings() []string {
	if n == nil || n.target == nil {
		return nil
	}
	return n.target.Warnings
}

// tree is all that one side's roots lead to.
type tree struct {
	Side
	// ignoresPins lets pinned apps follow git, to find what their pins put off.
	ignoresPins bool
	nodes       map[resource.Key]*node
	// inOrder is set once the tree is expanded.
	inOrder []*node
	// generatedBy gives the parent of all that sets and sources make. projects holds, by name, the projects among that.
	generatedBy desired.Owners
	projects    map[string]*v1alpha1.AppProject
	// older is set on the newer side, and untouched on the older one. It finds the apps that are the same on both, and make no apps.
	older     *tree
	untouched *search
	parsed    parsedFiles
}

// expand goes level by level, so that a project which an app deploys is known to the apps below it.
func (t *tree) expand(ctx context.Context) {
	t.nodes = map[resource.Key]*node{}
	t.generatedBy = desired.Owners{}
	t.projects = map[string]*v1alpha1.AppProject{}
	level := t.addAll(nil, t.Roots)
	for depth := 0; len(level) > 0; depth++ {
		parallel.Each(rendersAtOnce, level, func(n *node) { t.evaluate(ctx, n) })
		t.makeChildren(level)

		var next []*node
		for _, n := range level {
			if n.isProposed() {
				continue
			}
			if depth == maxDepth && len(n.made) > 0 {
				err := fmt.Errorf("apps nest deeper than the limit of %d levels: look for one that makes itself under a new name", maxDepth)
				n.errs = append(n.errs, err)
				continue
			}
			next = append(next, t.addAll(n, n.made)...)
		}
		level = next
	}
	t.inOrder = slices.SortedFunc(maps.Values(t.nodes), func(a, b *node) int { return a.key.Compare(b.key) })
}

func (t *tree) evaluate(ctx context.Context, n *node) {
	if n.app() == nil {
		t.generate(ctx, n)
		return
	}
	t.admitAndRender(ctx, n)
}

// addAll returns the new nodes. A project gets none, and nor does what is known already, such as a root that manages itself.
func (t *tree) addAll(parent *node, objects []metav1.Object) []*node {
	var added []*node
	for _, object := range objects {
		object.SetNamespace(cmp.Or(object.GetNamespace(), t.World.Settings.Namespace))
		if project, isProject := object.(*v1alpha1.AppProject); isProject {
			t.AddProject(project)
			continue
		}
		key := keyOf(object)
		if t.nodes[key] != nil {
			continue
		}

		n := &node{key: key, object: object, parent: parent}
		t.nodes[key] = n
		if parent != nil {
			parent.children = append(parent.children, n)
		}
		added = append(added, n)
	}
	return added
}

// keyOf takes an Application, a set or a source.
func keyOf(object metav1.Object) resource.Key {
	kind := resource.Application
	switch object.(type) {
	case *v1alpha1.ApplicationSet:
		kind = resource.Set
	case *flotilla.AppsSource:
		kind = resource.AppsSource
	}
	return resource.NewKey(kind, object.GetNamespace(), object.GetName())
}

// sorted gives a list that the caller may change.
func (t *tree) sorted() []*node { return slices.Clone(t.inOrder) }

// olderNode is nil on the older side, and for a node that is new.
func (t *tree) olderNode(key resource.Key) *node {
	if t.older == nil {
		return nil
	}
	return t.older.nodes[key]
}
