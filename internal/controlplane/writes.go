package controlplane

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/flotilla-cd/flotilla/internal/resource"
)

// JSONPatch is used where a merge patch would lose the nulls in Helm values.
func JSONPatch(steps ...resource.PatchStep) client.Patch {
	return client.RawPatch(types.JSONPatchType, resource.JSONPatch(steps...))
}

// LockedPatch is a merge patch that fails with a conflict if the object has changed since it was read.
func LockedPatch(before client.Object) client.Patch {
	return client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})
}

// DropFinalizers removes finalizers from an object of the cache. It makes no request if the object has none of them.
func DropFinalizers(ctx context.Context, writer client.Client, object client.Object, names ...string) error {
	freed := object.DeepCopyObject().(client.Object)
	freed.SetFinalizers(slices.DeleteFunc(freed.GetFinalizers(), func(name string) bool { return slices.Contains(names, name) }))
	if len(freed.GetFinalizers()) == len(object.GetFinalizers()) {
		return nil
	}
	return client.IgnoreNotFound(writer.Patch(ctx, freed, LockedPatch(object)))
}

// Reference names an object in an Event.
func Reference(kind schema.GroupVersionKind, object client.Object) corev1.ObjectReference {
	return corev1.ObjectReference{
		APIVersion: kind.GroupVersion().String(),
		Kind:       kind.Kind,
		Namespace:  object.GetNamespace(),
		Name:       object.GetName(),
		UID:        object.GetUID(),
	}
}
