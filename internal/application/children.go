package application

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/engine"
	"github.com/flotilla-cd/flotilla/internal/fleet"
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

// noteUnwrittenChildren is called after the pass has started, advanced or ended the operation. wasSyncing is from before that.
func (p *pass) noteUnwrittenChildren(current evaluation, wasSyncing bool) {
	if current.comparison == nil {
		p.assumeUnwrittenChildren(current)
		return
	}
	unwritten := current.comparison.UnwrittenChildren()
	p.reportUnsyncedChildren(current, unwritten)

	p.hasUnwrittenChildren = len(unwritten) > 0 && (wasSyncing || p.isSyncing())
	// Another sync may follow the one that has just ended, and no prune may slip in between. The next pass decides.
	if p.hasUnwrittenChildren && !p.isSyncing() {
		p.requeue.Within(0)
	}
}

// assumeUnwrittenChildren is for a pass whose render or comparison has failed, and that so cannot tell which children are written.
func (p *pass) assumeUnwrittenChildren(current evaluation) {
	// Another cluster may stay down for long, and its Applications are another installation's.
	isLocal := current.destination.App.Cluster.Server == v1alpha1.InClusterServer
	p.hasUnwrittenChildren = isLocal && p.isSyncing() && p.record.hadUnwrittenChildren
	if current.rendered.Err == nil {
		p.reportUnsyncedChildren(current, current.rendered.Target.Objects)
	}
}

func (p *pass) isSyncing() bool {
	state := p.operation.UnderWay()
	return state != nil && !state.Operation.Sync.DryRun
}
