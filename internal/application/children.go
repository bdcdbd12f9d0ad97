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
	app := &v1alpha1.Application{}
	// A malformed Application deploys nothing, and its own reconcile says why.
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(child.Object, app); err == nil {
		p.Fleet.Expect(app)
	}
}

func (p *pass) noteUnwrittenChildren(current evaluation) {
	state := p.operation.UnderWay()
	isSyncing := state != nil && !state.Operation.Sync.DryRun
	p.hasUnwrittenChildren = isSyncing && current.comparison != nil && current.comparison.HasUnwrittenChildren()
}
