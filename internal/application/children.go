package application

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/desired"
	"github.com/flotilla-cd/flotilla/internal/engine"
	"github.com/flotilla-cd/flotilla/internal/fleet"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// expectChild tells the fleet of an Application, a set or a source that a sync has written.
// An object may have moved to it, so prunes must wait for it even before the watch shows it.
func (p *pass) expectChild(destination engine.Destination, child *unstructured.Unstructured) {
	isServedHere := destination.App.Cluster.Server == v1alpha1.InClusterServer && p.Plane.Sees(child.GetNamespace())
	if !isServedHere || child.GetDeletionTimestamp() != nil {
		return
	}
	if child.GetKind() != v1alpha1.KindApplication {
		p.Fleet.Renders.ExpectParent(fleet.Parent{Kind: child.GetKind(), Name: client.ObjectKeyFromObject(child)}, child.GetGeneration())
		return
	}
	app, isValid := decodeChild(child)
	if isValid {
		p.Fleet.Expect(app)
	}
}

// decodeChild reports false for a malformed Application. That deploys nothing, and its own reconcile says why.
func decodeChild(child *unstructured.Unstructured) (*v1alpha1.Application, bool) {
	app := &v1alpha1.Application{}
	err := runtime.DefaultUnstructuredConverter.FromUnstructured(child.Object, app)
	return app, err == nil
}

// noteUnwrittenChildren follows whatever the pass has done to its operation. wasSyncing is from before that.
func (p *pass) noteUnwrittenChildren(current evaluation, wasSyncing bool) {
	unwritten := current.unwrittenChildren()
	p.reportUnwritten(current.destination, unwritten)

	p.hasUnwrittenChildren = len(unwritten) > 0 && (wasSyncing || p.isSyncing())
	// Another sync may follow the one that has just ended, and no prune may slip in between. The next pass decides.
	if p.hasUnwrittenChildren && !p.isSyncing() {
		p.requeue.Within(0)
	}
}

// unwrittenChildren gives all children if the app has rendered and could not be compared.
func (e evaluation) unwrittenChildren() []*desired.Object {
	if e.comparison != nil {
		return e.comparison.UnwrittenChildren()
	}
	if e.rendered.Err != nil {
		return nil
	}
	isNoChild := func(o *desired.Object) bool { return !resource.MakesApps(o.GroupKind()) || o.Hook || o.Skip }
	return slices.DeleteFunc(slices.Clone(e.rendered.Target.Objects), isNoChild)
}

func (p *pass) isSyncing() bool {
	state := p.operation.UnderWay()
	return state != nil && !state.Operation.Sync.DryRun
}
