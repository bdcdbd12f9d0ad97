package forecast

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	jsonpatch "github.com/evanphx/json-patch/v5"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	flotilla "github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/change"
	"github.com/flotilla-cd/flotilla/internal/children"
	"github.com/flotilla-cd/flotilla/internal/desired"
	"github.com/flotilla-cd/flotilla/internal/guard"
	"github.com/flotilla-cd/flotilla/internal/manifests"
	"github.com/flotilla-cd/flotilla/internal/parallel"
	"github.com/flotilla-cd/flotilla/internal/resource"
	"github.com/flotilla-cd/flotilla/internal/source"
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
	// made holds what the controller would act on in turn.
	made []metav1.Object

	// An Application has these.
	project *tenancy.Project
	request manifests.Request
	// spared says that it has not been rendered.
	spared bool
	result *manifests.Result
	target *desired.Target
	server string
	prunes []change.Item
	// A set or a source has these.
	plan      children.Parent
	generated *desired.Children
	surplus   map[resource.Key]guard.Verdict
}

func (n *node) app() *v1alpha1.Application {
	app, _ := n.object.(*v1alpha1.Application)
	return app
}

func (n *node) objects() []*desired.Object {
	if n == nil || n.target == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(n.target.Objects), func(o *desired.Object) bool { return o.Skip || (o.Hook && len(o.Phases) == 0) })
}

// tree is all that one side leads to.
type tree struct {
	Side
	nodes map[resource.Key]*node
	// before is the older side, if this is the newer.
	before *tree
	// later has the newer side's sources, if this is the older.
	later source.Provider
}

func (t *tree) expand(ctx context.Context) {
	t.nodes = map[resource.Key]*node{}
	var level []*node
	for _, object := range t.Roots {
		level = append(level, t.add(nil, object)...)
	}
	for depth := 0; len(level) > 0; depth++ {
		parallel.Each(rendersAtOnce, level, func(n *node) { t.evaluate(ctx, n) })
		var next []*node
		for _, n := range level {
			if depth == maxDepth && len(n.made) > 0 {
				n.errs = append(n.errs, fmt.Errorf("apps nest deeper than the limit of %d levels: look for one that makes itself under a new name", maxDepth))
				continue
			}
			for _, object := range n.made {
				next = append(next, t.add(n, object)...)
			}
		}
		level = next
	}
}

// add gives no node for a project, or for what is known already, such as a root that manages itself.
func (t *tree) add(parent *node, object metav1.Object) []*node {
	object.SetNamespace(cmp.Or(object.GetNamespace(), t.World.Settings.Namespace))
	kind := resource.Application
	switch typed := object.(type) {
	case *v1alpha1.ApplicationSet:
		kind = resource.Set
	case *flotilla.AppsSource:
		kind = resource.AppsSource
	case *v1alpha1.AppProject:
		t.AddProject(typed)
		return nil
	}
	n := &node{key: resource.NewKey(kind, object.GetNamespace(), object.GetName()), object: object, parent: parent}
	if t.nodes[n.key] != nil {
		return nil
	}
	if t.nodes[n.key] = n; parent != nil {
		parent.children = append(parent.children, n)
	}
	return []*node{n}
}

func (t *tree) sorted() []*node {
	return slices.SortedFunc(maps.Values(t.nodes), func(a, b *node) int { return a.key.Compare(b.key) })
}

func (t *tree) earlier(key resource.Key) *node {
	if t.before == nil {
		return nil
	}
	return t.before.nodes[key]
}

func (t *tree) evaluate(ctx context.Context, n *node) {
	existing := children.Existing{}
	if earlier := t.earlier(n.key); earlier != nil && n.app() == nil {
		for _, child := range earlier.children {
			existing[children.NameOf(child.app())] = child.app()
		}
	}
	n.plan = children.Parent{
		Reference: metav1.OwnerReference{Kind: n.key.Kind, Name: n.key.Name, UID: types.UID(n.key.Name), Controller: new(true)},
		Namespace: n.key.Namespace, Annotations: n.object.GetAnnotations(), Policy: v1alpha1.PolicySync, SetName: func(types.UID) string { return "" },
	}
	switch object := n.object.(type) {
	case *v1alpha1.ApplicationSet:
		n.plan.Follow(&object.Spec, true)
		n.generated = desired.Generate(ctx, object, t.World)
	case *flotilla.AppsSource:
		n.generated, _ = desired.Discover(ctx, object, t.World, func(name string) *v1alpha1.Application {
			return existing[types.NamespacedName{Namespace: n.key.Namespace, Name: name}]
		})
	default:
		t.admit(ctx, n)
		return
	}
	n.made = n.write(existing)
}

// write gives a parent's children as its plan would leave them.
func (n *node) write(existing children.Existing) (made []metav1.Object) {
	writes, refusals := n.plan.Writes(n.generated.Applications, existing)
	for _, failure := range n.generated.Failures {
		n.errs = append(n.errs, failure.Err)
	}
	n.errs = append(n.errs, refusals...)
	for _, write := range writes {
		app := write.Desired
		if write.Live != nil {
			app = &v1alpha1.Application{}
			live, errEncode := json.Marshal(write.Live)
			patched, errPatch := jsonpatch.MergePatch(live, write.Patch)
			if err := errors.Join(errEncode, errPatch, json.Unmarshal(patched, app)); err != nil {
				n.errs = append(n.errs, err)
				continue
			}
		}
		existing[children.NameOf(write.Desired)] = app
	}
	for _, app := range n.generated.Applications {
		if child := existing[children.NameOf(app)]; child != nil {
			made = append(made, child)
		}
	}
	return made
}

func (t *tree) admit(ctx context.Context, n *node) {
	app, current := n.app(), t.World.Settings
	n.server = cmp.Or(app.Spec.Destination.Server, app.Spec.Destination.Name)
	if cluster, err := current.Cluster(app.Spec.Destination); err == nil {
		n.server = cluster.Server
	}
	var err error
	if n.project, err = t.World.Admit(app); err != nil {
		n.errs = append(n.errs, err)
		return
	}
	n.request = desired.Request(app, current, n.project, t.Cluster)
	if n.spared = t.isUntouched(ctx, n); !n.spared {
		t.render(ctx, n)
	}
}

func (t *tree) render(ctx context.Context, n *node) {
	var err error
	if n.made, err = t.place(ctx, n); err != nil {
		n.errs = append(n.errs, err)
	}
}

func (t *tree) place(ctx context.Context, n *node) (made []metav1.Object, err error) {
	app, current, project := n.app(), t.World.Settings, n.project
	var previous *manifests.Result
	if earlier := t.earlier(n.key); earlier != nil {
		t.before.renderLate(ctx, earlier)
		previous = earlier.result
	}
	if n.result, _ = t.Renderer.Render(ctx, n.request, previous); n.result.Err != nil {
		return nil, n.result.Err
	}
	target, err := desired.NewTarget(n.result, desired.Placement{
		Instance: app.InstanceName(current.Namespace), Namespace: app.Spec.Destination.Namespace, Server: n.server, Config: &current.Config, Scope: t.Cluster.Scope,
	})
	if err != nil {
		return nil, err
	}
	for _, o := range target.Objects {
		if cluster, unknown := current.Cluster(app.Spec.Destination); project != nil && unknown == nil && !o.Skip {
			if err := project.CheckObject(cluster, o.Key); err != nil {
				return nil, err
			}
		}
		if object := n.nested(o); object != nil {
			content, errContent := o.Content()
			if err := cmp.Or(errContent, runtime.DefaultUnstructuredConverter.FromUnstructured(content.Object, object)); err != nil {
				return nil, fmt.Errorf("%s in %s: %w", o.Key, o.File, err)
			}
			made = append(made, object)
		}
	}
	n.target = target
	return made, nil
}

// nested gives an empty value for an object that this controller would act on in turn.
func (n *node) nested(o *desired.Object) metav1.Object {
	if n.server != v1alpha1.InClusterServer || o.Hook || o.Skip {
		return nil
	}
	switch o.GroupKind() {
	case resource.Application:
		return &v1alpha1.Application{}
	case resource.Set:
		return &v1alpha1.ApplicationSet{}
	case resource.AppsSource:
		return &flotilla.AppsSource{}
	case resource.Project:
		return &v1alpha1.AppProject{}
	}
	return nil
}
