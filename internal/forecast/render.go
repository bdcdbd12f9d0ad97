package forecast

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	flotilla "github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/desired"
	"github.com/flotilla-cd/flotilla/internal/manifests"
	"github.com/flotilla-cd/flotilla/internal/resource"
	"github.com/flotilla-cd/flotilla/internal/tenancy"
)

func (t *tree) admitAndRender(ctx context.Context, n *node) {
	app := n.app()
	n.server = t.World.ServerOf(app.Spec.Destination)
	n.tenant = tenancy.TenantOf(app, t.World.Settings)
	var pinnedRevisions []string
	if !t.ignoresPins {
		var err error
		app, err = v1alpha1.WithPin(app)
		if err != nil {
			n.refuse(err)
			return
		}
		pinnedRevisions = v1alpha1.PinnedRevisions(app)
	}
	project, err := t.World.Admit(app)
	if err != nil {
		n.refuse(err)
		return
	}
	n.project = project
	n.request = desired.Request(app, t.World.Settings, project, t.Cluster)
	n.request.Revisions = pinnedRevisions
	n.request.AllowStandIns = true
	// Files with no project give none to ask, and the app must still render as it does in the controller.
	if generated := t.projects[app.Spec.Project]; generated != nil {
		n.request.Project = tenancy.RendersAs(generated)
	}

	n.renderSkipped = t.maySkipRender(n)
	if !n.renderSkipped {
		t.render(ctx, n)
	}
}

func (n *node) refuse(cause error) {
	n.isRefused = true
	n.errs = append(n.errs, cause)
}

// render sets the node's target and what it makes, or else adds to its errors.
func (t *tree) render(ctx context.Context, n *node) {
	target, err := t.renderTarget(ctx, n)
	if err != nil {
		n.renderFailed = true
		n.errs = append(n.errs, err)
		return
	}
	// The values are secret even if the app is refused below.
	n.redactor = target.Redactor

	var made []metav1.Object
	for _, o := range target.Objects {
		if err := t.checkObject(n, o); err != nil {
			n.errs = append(n.errs, err)
			return
		}
		nested, err := n.decodeNested(o)
		if err != nil {
			n.errs = append(n.errs, fmt.Errorf("%s in %s: %w", o.Key, o.File, err))
			return
		}
		if nested != nil {
			made = append(made, nested)
		}
	}
	n.target = target
	n.made = made
}

func (t *tree) renderTarget(ctx context.Context, n *node) (*desired.Target, error) {
	var previous *manifests.Result
	if older := t.olderNode(n.key); older != nil {
		t.older.renderIfSkipped(ctx, older)
		previous = older.result
	}
	n.result, _ = t.Renderer.Render(ctx, n.request, previous)
	if n.result.Err != nil {
		return nil, n.result.Err
	}

	current := t.World.Settings
	return desired.NewTarget(n.result, desired.Placement{
		Instance:  n.app().InstanceName(current.Namespace),
		Namespace: n.app().Spec.Destination.Namespace,
		Server:    n.server,
		Config:    &current.Config,
		Scope:     t.Cluster.Scope,
	})
}

// checkObject returns the project's objection to an object. It has none if the files lack the project or the cluster.
func (t *tree) checkObject(n *node, o *desired.Object) error {
	cluster, err := t.World.Settings.Cluster(n.app().Spec.Destination)
	canCheck := err == nil && n.project != nil
	if canCheck && !o.Skip {
		return n.project.CheckObject(cluster, o.Key)
	}
	return nil
}

// decodeNested returns nil unless the object is one that this controller acts on in turn.
func (n *node) decodeNested(o *desired.Object) (metav1.Object, error) {
	if n.server != v1alpha1.InClusterServer || o.Hook || o.Skip {
		return nil, nil
	}
	var nested metav1.Object
	switch o.GroupKind() {
	case resource.Application:
		nested = &v1alpha1.Application{}
	case resource.Set:
		nested = &v1alpha1.ApplicationSet{}
	case resource.AppsSource:
		nested = &flotilla.AppsSource{}
	case resource.Project:
		nested = &v1alpha1.AppProject{}
	default:
		return nil, nil
	}

	content, err := o.Content()
	if err != nil {
		return nil, err
	}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(content.Object, nested); err != nil {
		return nil, err
	}
	return nested, nil
}
