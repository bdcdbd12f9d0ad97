package controllers

import (
	"context"
	"errors"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/children"
	"github.com/flotilla-cd/flotilla/internal/parallel"
)

func (r *parentReconciler) addFinalizers(ctx context.Context, record *parentRecord) error {
	missing := slices.DeleteFunc(r.finalizers(record.last), func(name string) bool { return controllerutil.ContainsFinalizer(record.last, name) })
	if len(missing) == 0 {
		return nil
	}
	held := record.last.DeepCopyObject().(client.Object)
	held.SetFinalizers(append(held.GetFinalizers(), missing...))
	err := r.client.Patch(ctx, held, client.MergeFromWithOptions(record.last, client.MergeFromWithOptimisticLock{}))
	if err == nil {
		record.observe(held)
	}
	return err
}

func (in *instance) dropFinalizers(ctx context.Context, object client.Object, names ...string) error {
	freed := object.DeepCopyObject().(client.Object)
	freed.SetFinalizers(slices.DeleteFunc(freed.GetFinalizers(), func(name string) bool { return slices.Contains(names, name) }))
	if len(freed.GetFinalizers()) == len(object.GetFinalizers()) {
		return nil
	}
	return client.IgnoreNotFound(in.client.Patch(ctx, freed, client.MergeFromWithOptions(object, client.MergeFromWithOptimisticLock{})))
}

// release lets a deleted parent go. The garbage collector takes its children,
// but for those that it cannot reach, must take in order, or must leave.
func (r *parentReconciler) release(ctx context.Context, object client.Object) error {
	if object == nil {
		return nil
	}
	parent := r.describe(object)
	family := children.Existing{}
	for _, child := range r.plane.childrenOf(r.kind(), object) {
		if parent.Owns(child) {
			family[children.NameOf(child)] = child
		}
	}
	_, orphaning := r.orphaning.Load(object.GetUID())
	var failures []error
	left := children.Sorted(family)
	if orphaning || !parent.MayDelete() {
		failures, left = parallel.Map(writesAtOnce, left, func(child *v1alpha1.Application) error { return r.orphan(ctx, child) }), nil
	} else {
		left = parent.Teardown(left)
		failures = parallel.Map(writesAtOnce, left, func(child *v1alpha1.Application) error { return r.deleteChild(ctx, child) })
	}
	if err := errors.Join(failures...); err != nil || len(left) > 0 {
		return err
	}
	return r.dropFinalizers(ctx, object, v1alpha1.FinalizerResources, v1alpha1.FinalizerChildren)
}

func (r *parentReconciler) orphan(ctx context.Context, child *v1alpha1.Application) error {
	orphan := child.DeepCopy()
	orphan.OwnerReferences = nil
	delete(orphan.Labels, v1alpha1.LabelParentUID)
	return client.IgnoreNotFound(r.client.Patch(ctx, orphan, client.MergeFrom(child)))
}

func (in *instance) deleteChild(ctx context.Context, app *v1alpha1.Application) error {
	if app.DeletionTimestamp != nil {
		return nil
	}
	// Whoever syncs it could never finish the cascade.
	if current := in.plane.settings(); current.Config.Err == nil && v1alpha1.Malformed(app) == nil {
		if _, unresolved := current.Cluster(app.Spec.Destination); unresolved != nil {
			if err := in.dropFinalizers(ctx, app, v1alpha1.FinalizerResources); err != nil {
				return err
			}
		}
	}
	return client.IgnoreNotFound(in.client.Delete(ctx, named(app), client.Preconditions{UID: &app.UID}))
}
