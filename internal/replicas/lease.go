package replicas

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/flotilla-cd/flotilla/internal/leader"
	"github.com/flotilla-cd/flotilla/internal/live"
)

const (
	// publishGap is the least time between two bulletins. A long one waits longer, so that no replica writes more than publishRate.
	publishGap  = 50 * time.Millisecond
	publishRate = 100 << 10 // bytes a second
	// lastRequestTime is left for a server to carry out a request that was cut short, before another replica takes over.
	lastRequestTime = 500 * time.Millisecond
	// maxSilence is how long a replica keeps its clusters while it cannot say how it stands.
	maxSilence = time.Minute
)

// takeLease takes the first Lease that nobody holds. They are used again, so none is ever deleted.
func (g *Group) takeLease(ctx context.Context) error {
	for number := 0; ; number++ {
		name := memberPrefix + strconv.Itoa(number)
		lease, err := g.leases.Get(ctx, name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			lease = &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: name}}
			err = nil
		}
		if err == nil && holderOf(lease) != "" {
			continue
		}
		if err == nil {
			lease.Spec = coordinationv1.LeaseSpec{
				HolderIdentity:       &g.identity,
				LeaseDurationSeconds: new(int32(memberLeaseDuration / time.Second)),
				AcquireTime:          new(metav1.NowMicro()),
			}
			err = g.renew(ctx, lease, g.replica.Bulletin())
		}
		if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) {
			continue
		}
		if err != nil {
			return fmt.Errorf("cannot take the Lease %s: %w", name, err)
		}
		g.log.Info("Joined the replicas", "replica", g.identity, "lease", name)
		return nil
	}
}

func (g *Group) renew(ctx context.Context, lease *coordinationv1.Lease, bulletin string) error {
	lease = lease.DeepCopy()
	lease.Spec.RenewTime = new(metav1.NowMicro())
	metav1.SetMetaDataAnnotation(&lease.ObjectMeta, annotationBulletin, bulletin)
	return g.Renew(func() error {
		written, err := g.write(ctx, lease)
		if err == nil {
			g.own = written
		}
		return err
	})
}

// confirmLease comes before each write to another Lease than the replica's own. It waits while a renewal is late.
func (g *Group) confirmLease(ctx context.Context) error { return leader.Terms{g.Term}.Confirm(ctx) }

// write creates a Lease that has no version, and otherwise updates it with an optimistic lock.
func (g *Group) write(ctx context.Context, lease *coordinationv1.Lease) (*coordinationv1.Lease, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if lease.ResourceVersion == "" {
		return g.leases.Create(ctx, lease, metav1.CreateOptions{})
	}
	return g.leases.Update(ctx, lease, metav1.UpdateOptions{})
}

// compose passes on a bulletin whenever that may have changed, and at least once for each renewal.
// It is apart from keepLease, so that a replica which is busy does not lose its Lease.
func (g *Group) compose(ctx context.Context, composed chan<- string) {
	for {
		bulletin := g.replica.Bulletin()
		select {
		case composed <- bulletin:
		case <-ctx.Done():
			return
		}
		time.Sleep(min(publishGap+time.Duration(len(bulletin))*time.Second/publishRate, renewInterval))
		select {
		case <-g.bulletinChanged:
		case <-time.After(renewInterval):
		case <-ctx.Done():
			return
		}
	}
}

// keepLease renews the Lease when that is due, and whenever the bulletin has changed.
func (g *Group) keepLease(ctx context.Context) error {
	const retryDelay = 250 * time.Millisecond
	composed := make(chan string)
	go g.compose(ctx, composed)
	bulletin := g.own.Annotations[annotationBulletin]
	due := time.NewTimer(renewInterval)
	stuck := time.NewTimer(maxSilence)
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-stuck.C:
			return fmt.Errorf("this replica has been stuck for %s, and so gives up the Lease %s", maxSilence, g.own.Name)
		case <-due.C:
		case bulletin = <-composed:
			stuck.Reset(maxSilence)
			if bulletin == g.own.Annotations[annotationBulletin] {
				continue
			}
		}

		err := g.renewOwn(ctx, bulletin)
		switch {
		case errors.Is(err, leader.ErrLeaseLost):
			return fmt.Errorf("stopping, because the Lease %s cannot be kept: %w", g.own.Name, err)
		case err != nil && ctx.Err() == nil:
			g.log.Warn("Cannot renew the Lease, and will try again", "lease", g.own.Name, "cause", err.Error())
			due.Reset(retryDelay)
		default:
			due.Reset(renewInterval)
		}
	}
}

// renewOwn looks into a conflict. Mostly that means that the reply to the last renewal was lost.
func (g *Group) renewOwn(ctx context.Context, bulletin string) error {
	err := g.renew(ctx, g.own, bulletin)
	if !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
		return err
	}
	reading, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	current, err := g.leases.Get(reading, g.own.Name, metav1.GetOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	if err != nil || holderOf(current) != g.identity {
		g.End()
		return fmt.Errorf("it was taken away: %w", leader.ErrLeaseLost)
	}
	// Nothing that this replica remembers of resource versions holds after that.
	if live.Newer(g.own.ResourceVersion, current.ResourceVersion) {
		g.End()
		return fmt.Errorf("it has gone back, so etcd has been restored from a backup: %w", leader.ErrLeaseLost)
	}
	return g.renew(ctx, current, bulletin)
}

// Leave gives up the Lease, so that the others need not wait for it to run out. Call it once Run and all work have ended.
func (g *Group) Leave(ctx context.Context) {
	g.End()
	time.Sleep(lastRequestTime)
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	// A renewal may have been cut short after it was stored.
	current, err := g.leases.Get(ctx, g.own.Name, metav1.GetOptions{})
	if err == nil && holderOf(current) == g.identity {
		err = g.empty(ctx, current)
	}
	if err != nil {
		g.log.Warn("Cannot give up the Lease, so the other replicas wait until it runs out", "lease", g.own.Name, "cause", err.Error())
	}
}

// empty frees a member's Lease, unless that has been renewed since it was read.
func (g *Group) empty(ctx context.Context, lease *coordinationv1.Lease) error {
	lease = lease.DeepCopy()
	lease.Spec = coordinationv1.LeaseSpec{}
	delete(lease.Annotations, annotationBulletin)
	_, err := g.write(ctx, lease)
	return err
}
