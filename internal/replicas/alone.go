package replicas

import (
	"context"
	"fmt"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	leases "k8s.io/client-go/kubernetes/typed/coordination/v1"
)

// CheckAlone is for a process that will serve every cluster. It fails if a replica is seen to renew its Lease.
func CheckAlone(ctx context.Context, client leases.LeaseInterface) error {
	before := heldLeases(ctx, client)
	if len(before) == 0 {
		return nil
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(renewInterval + time.Second):
	}
	for _, lease := range heldLeases(ctx, client) {
		isUnchanged := slices.ContainsFunc(before, func(old coordinationv1.Lease) bool { return old.ResourceVersion == lease.ResourceVersion })
		if !isUnchanged {
			return fmt.Errorf("the replica %s serves namespace %s, and both would deploy the same apps: pass --leader-elect, or stop it",
				holderOf(&lease), lease.Namespace)
		}
	}
	return nil
}

// heldLeases is empty if they cannot be listed, since such a process needs no right to do so.
func heldLeases(ctx context.Context, client leases.LeaseInterface) []coordinationv1.Lease {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	list, err := client.List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil
	}
	return slices.DeleteFunc(list.Items, func(lease coordinationv1.Lease) bool { return !isHeldByMember(&lease) })
}
