package parent

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

// A sentinel records how a set with children in other namespaces was deleted.
//
// kubectl delete --cascade=orphan makes the garbage collector remove the set's owner
// reference from its dependents, and then leaves no other trace. Children in other
// namespaces have no such reference. So the set owns an empty Lease, and that loses its
// reference in their place, whether or not the controller is running. A finalizer keeps
// the Lease readable through a deletion in the foreground.

func sentinelKey(set client.Object) client.ObjectKey {
	sum := sha256.Sum256([]byte(set.GetName()))
	return client.ObjectKey{Namespace: set.GetNamespace(), Name: fmt.Sprintf("flotilla-set-%x", sum[:8])}
}

func sentinelOwner(set client.Object) []metav1.OwnerReference {
	return []metav1.OwnerReference{{
		APIVersion: v1alpha1.GroupVersion.String(),
		Kind:       v1alpha1.KindApplicationSet,
		Name:       set.GetName(),
		UID:        set.GetUID(),
	}}
}

func isOwnedBy(sentinel *coordinationv1.Lease, set client.Object) bool {
	return slices.ContainsFunc(sentinel.OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.UID == set.GetUID() })
}

// readSentinel returns nil if there is none.
func (r *Reconciler) readSentinel(ctx context.Context, set client.Object) (*coordinationv1.Lease, error) {
	sentinel := &coordinationv1.Lease{}
	err := r.Client.Get(ctx, sentinelKey(set), sentinel)
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the Lease %s: %w", sentinelKey(set), err)
	}
	return sentinel, nil
}

// ensureSentinel takes over one that an earlier set of this name has left. That may be terminating, and serves all the same.
func (r *Reconciler) ensureSentinel(ctx context.Context, record *record) error {
	set := record.object
	key := sentinelKey(set)
	sentinel, err := r.readSentinel(ctx, set)
	switch {
	case err != nil:
		return err
	case sentinel == nil:
		err = r.Client.Create(ctx, &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{
			Namespace:       key.Namespace,
			Name:            key.Name,
			OwnerReferences: sentinelOwner(set),
			Finalizers:      []string{v1alpha1.FinalizerChildren},
		}})
	case !isOwnedBy(sentinel, set):
		sentinel.OwnerReferences = sentinelOwner(set)
		sentinel.Finalizers = []string{v1alpha1.FinalizerChildren}
		err = r.Client.Update(ctx, sentinel)
	}
	if err != nil {
		return fmt.Errorf("cannot write the Lease %s: %w", key, err)
	}
	record.hasSentinel = true
	return nil
}

// sentinelIsOrphaned is also true if there is no sentinel: when in doubt, the children stay.
func (r *Reconciler) sentinelIsOrphaned(ctx context.Context, set client.Object) (bool, error) {
	sentinel, err := r.readSentinel(ctx, set)
	if err != nil {
		return false, err
	}
	return sentinel == nil || !isOwnedBy(sentinel, set), nil
}

// releaseSentinel leaves the Lease to the garbage collector, which takes it once the set has gone.
func (r *Reconciler) releaseSentinel(ctx context.Context, record *record) error {
	sentinel, err := r.readSentinel(ctx, record.object)
	if err != nil {
		return err
	}
	if sentinel != nil {
		sentinel.OwnerReferences = sentinelOwner(record.object)
		sentinel.Finalizers = nil
		if err := r.Client.Update(ctx, sentinel); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	record.hasSentinel = false
	return nil
}
