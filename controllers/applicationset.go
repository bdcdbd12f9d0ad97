package controllers

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/children"
	"github.com/flotilla-cd/flotilla/internal/desired"
)

// setKind is the parentKind of ApplicationSets.
type setKind struct{ in *instance }

func (setKind) kind() string { return v1alpha1.KindApplicationSet }

func (k setKind) get(name types.NamespacedName) client.Object {
	if set := k.in.plane.sets.get(name); set != nil {
		return set
	}
	return nil
}

// newParent has what sets and sources have in common.
func (in *instance) newParent(object client.Object, kind schema.GroupVersionKind) children.Parent {
	return children.Parent{
		Reference: *metav1.NewControllerRef(object, kind), Namespace: object.GetNamespace(), Annotations: object.GetAnnotations(),
		Policy: in.options.Policy, Preserved: in.options.Preserved,
		Named: func(uid types.UID) string {
			name, _ := in.plane.setWithUID(uid)
			return name.Name
		},
	}
}

func (k setKind) describe(object client.Object) children.Parent {
	parent := k.in.newParent(object, v1alpha1.GroupVersion.WithKind(k.kind()))
	parent.Follow(&object.(*v1alpha1.ApplicationSet).Spec, !k.in.options.ForcePolicy)
	return parent
}

func (k setKind) finalizers(object client.Object) (names []string) {
	if desired.PlacesChildren(object.(*v1alpha1.ApplicationSet)) {
		names = append(names, v1alpha1.FinalizerChildren)
	}
	if k.describe(object).Reverse {
		names = append(names, v1alpha1.FinalizerResources)
	}
	return names
}

func (setKind) generate(ctx context.Context, p *parentPass, world desired.World) *desired.Children {
	return desired.Regenerate(ctx, p.object.(*v1alpha1.ApplicationSet), world, p.record.children.Load())
}

func (setKind) pollPeriod(object client.Object) time.Duration {
	return shortestRequeue(object.(*v1alpha1.ApplicationSet).Spec.Generators)
}

func shortestRequeue(generators []v1alpha1.Generator) time.Duration {
	var shortest time.Duration
	for _, g := range generators {
		var period time.Duration
		switch {
		case g.Git != nil:
			period = desired.Seconds(g.Git.RequeueAfterSeconds, 0)
		case g.Matrix != nil:
			period = shortestRequeue(g.Matrix.Generators)
		case g.Merge != nil:
			period = shortestRequeue(g.Merge.Generators)
		}
		if period > 0 && (shortest == 0 || period < shortest) {
			shortest = period
		}
	}
	return shortest
}
