package forecast

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/children"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// uidOf stands in for the UID that the API server would give.
func uidOf(key resource.Key) types.UID { return types.UID(key.String()) }

// lineage is the control plane as the guards will see it: the change is applied, and nothing is deleted yet.
func (c *comparison) lineage(owners owners) *children.Lineage {
	nodes := c.removed()
	for _, n := range c.after.sorted() {
		// A generated child cannot change its parent.
		older := c.before.nodes[n.key]
		if older != nil && older.isGenerated() && !older.hasSameParent(n) {
			nodes = append(nodes, older)
		} else {
			nodes = append(nodes, n)
		}
	}

	lineage := children.NewLineage(c.after.World.Settings)
	for _, n := range nodes {
		stored := c.asStored(n, owners)
		if app, isApp := stored.(*v1alpha1.Application); isApp {
			lineage.AddApplication(app)
		} else {
			lineage.AddParent(n.key.GroupKind(), stored, n.rules.Policy)
		}
	}
	return lineage
}

// asStored copies a node's object, and adds the UID, the owner reference or the marker that it has in the cluster.
func (c *comparison) asStored(n *node, owners owners) metav1.Object {
	stored := n.object.(runtime.Object).DeepCopyObject().(metav1.Object)
	stored.SetUID(uidOf(n.key))
	if n.isGenerated() {
		stored.SetOwnerReferences([]metav1.OwnerReference{{UID: uidOf(n.parent.key)}})
		return stored
	}

	id := objectID{v1alpha1.InClusterServer, n.key}
	declared := owners.after[id]
	// An app that is to be deleted hands its objects over only once its deletion has passed the guards.
	old := owners.before[id]
	if declared.app == nil || (old.app != nil && c.after.nodes[old.app.key] == nil) {
		declared = old
	}
	if declared.app != nil {
		declared.object.Marker.Stamp(c.after.World.Settings.Config.Tracking, stored)
	}
	return stored
}
