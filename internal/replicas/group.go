// Package replicas shares the destination clusters among the controller's replicas. It needs only Leases:
//
//	flotilla            names the leader, which keeps the sets and sources. controller-runtime elects it.
//	flotilla-replica-N  is renewed by one replica, and carries that one's bulletin for the others.
//	flotilla-clusters   says which replica serves each cluster. It is written only when that changes.
//
// A cluster is taken from a replica in two ways alone. The replica gives it away, once it has stopped working
// on it. Or another replica empties its Lease, which has not been renewed, with an optimistic lock. By then
// the old holder's own clock has stopped its writes (see package leader).
package replicas

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	leases "k8s.io/client-go/kubernetes/typed/coordination/v1"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/flotilla-cd/flotilla/internal/leader"
)

const (
	// LeaderLease is the name of the Lease that the leader holds.
	LeaderLease  = "flotilla"
	tableLease   = "flotilla-clusters"
	memberPrefix = "flotilla-replica-"

	annotationBulletin = "flotilla.dev/bulletin"
	annotationClusters = "flotilla.dev/clusters"

	// identityMark is in the identity of every replica that shares. A leader without it serves all clusters itself.
	identityMark = "#"

	// memberLeaseDuration is how long a dead replica's apps wait. It is also the outage of the control plane that ends every replica.
	memberLeaseDuration = 9 * time.Second
	renewInterval       = 2 * time.Second
	requestTimeout      = 5 * time.Second
)

// Replica is the work that a Group directs.
type Replica interface {
	// Sizes counts the apps of each cluster.
	Sizes() map[string]int
	// Prepare gets ready for some clusters that are still another replica's. It must write nothing.
	Prepare(ctx context.Context, clusters []string)
	// Serve begins the work on some clusters.
	Serve(clusters []string)
	// Drop returns once nothing more will be written for some clusters. Each comes with the cause.
	Drop(ctx context.Context, causes map[string]string)

	// Bulletin is what the other replicas are to know now.
	Bulletin() string
	// Heard takes another replica's newest bulletin, and Left follows its end.
	Heard(identity, bulletin string)
	Left(identity string)
}

// Group is one replica's part among all. It is safe for concurrent use.
type Group struct {
	// Term is that of the replica's own Lease.
	*leader.Term

	identity string
	leases   leases.LeaseInterface
	log      *slog.Logger
	roster   *roster
	informer toolscache.SharedInformer

	// bulletinChanged and clustersChanged each hold at most one request.
	bulletinChanged, clustersChanged chan struct{}

	replica Replica
	// own is the replica's Lease, as it was last written.
	own *coordinationv1.Lease

	// The rest belongs to the goroutine of share, and is by the keys of clusters. served holds their names.
	served map[string]string
	// surplus is what the last review wanted to give away. given has been dropped, and the table is yet to say so.
	surplus sets.Set[string]
	given   table
	// overdue is the members whose Leases were overdue at the last review. stopPreparing ends what was begun for them.
	overdue       []string
	stopPreparing context.CancelFunc
}

// NewIdentity names this process. A pod's host name is its own name.
func NewIdentity() (string, error) {
	const randomLength = 8
	host, err := os.Hostname()
	return host + identityMark + strings.ToLower(rand.Text()[:randomLength]), err
}

// Watch follows the Leases until the context ends. The replica is no member yet.
func Watch(ctx context.Context, client leases.LeaseInterface, identity string, log *slog.Logger) (*Group, error) {
	_, err := client.List(ctx, metav1.ListOptions{Limit: 1})
	if apierrors.IsForbidden(err) {
		return nil, fmt.Errorf("%w: apply the roles in config/rbac again", err)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot list the replicas' Leases: %w", err)
	}

	g := &Group{
		Term:            leader.NewTerm(memberLeaseDuration),
		identity:        identity,
		leases:          client,
		log:             log,
		roster:          newRoster(),
		bulletinChanged: make(chan struct{}, 1),
		clustersChanged: make(chan struct{}, 1),
		served:          map[string]string{},
		given:           table{},
		stopPreparing:   func() {},
	}
	source := &toolscache.ListWatch{
		ListWithContextFunc:  func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) { return client.List(ctx, o) },
		WatchFuncWithContext: client.Watch,
	}
	g.informer = toolscache.NewSharedInformer(source, &coordinationv1.Lease{}, 0)
	registration, err := g.informer.AddEventHandler(onLease(func(name string, lease *coordinationv1.Lease) {
		if g.roster.note(name, lease) {
			g.ClustersChanged()
		}
	}))
	if err != nil {
		return nil, err
	}
	go g.informer.RunWithContext(ctx)
	if !toolscache.WaitForCacheSync(ctx.Done(), registration.HasSynced) {
		return nil, ctx.Err()
	}

	// IsElsewhere must tell a running replica from this one's dead predecessor.
	allHaveRenewed := func(context.Context) (bool, error) { return g.roster.allHaveRenewed(), nil }
	_ = wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, renewInterval+time.Second, true, allHaveRenewed) // Some may be dead.
	return g, nil
}

// onLease passes nil for a Lease that is gone.
func onLease(changed func(name string, lease *coordinationv1.Lease)) toolscache.ResourceEventHandler {
	present := func(object any) {
		lease := object.(*coordinationv1.Lease)
		changed(lease.Name, lease)
	}
	return toolscache.ResourceEventHandlerFuncs{
		AddFunc:    present,
		UpdateFunc: func(_, object any) { present(object) },
		DeleteFunc: func(object any) {
			name, _ := toolscache.DeletionHandlingObjectToName(object) // A Lease has a name.
			changed(name.Name, nil)
		},
	}
}

// Join hears the other replicas, and takes a Lease. Call Run next.
func (g *Group) Join(ctx context.Context, replica Replica) error {
	g.replica = replica
	// holders is by the name of the Lease. The handler alone uses it.
	holders := map[string]string{}
	registration, err := g.informer.AddEventHandler(onLease(func(name string, lease *coordinationv1.Lease) {
		if !strings.HasPrefix(name, memberPrefix) {
			return
		}
		before := holders[name]
		holder := holderOf(lease)
		holders[name] = holder
		if before != "" && before != holder && before != g.identity {
			g.log.Info("A replica has left", "replica", before)
			replica.Left(before)
		}
		if holder == "" || holder == g.identity {
			return
		}
		if before != holder {
			g.log.Info("Found another replica", "replica", holder)
		}
		replica.Heard(holder, lease.Annotations[annotationBulletin])
	}))
	if err != nil {
		return err
	}
	if !toolscache.WaitForCacheSync(ctx.Done(), registration.HasSynced) {
		return ctx.Err()
	}
	return g.takeLease(ctx)
}

// Run keeps the Lease, and the replica's share of the clusters, until the context ends or the Lease is lost.
func (g *Group) Run(ctx context.Context) error {
	workers, ctx := errgroup.WithContext(ctx)
	workers.Go(func() error { return g.keepLease(ctx) })
	workers.Go(func() error { return g.share(ctx) })
	return workers.Wait()
}

// BulletinChanged has the bulletin published soon. It never blocks.
func (g *Group) BulletinChanged() { request(g.bulletinChanged) }

// ClustersChanged has a cluster that nobody serves given to a replica. It never blocks.
func (g *Group) ClustersChanged() { request(g.clustersChanged) }

func request(pending chan<- struct{}) {
	select {
	case pending <- struct{}{}:
	default:
	}
}

// IsElsewhere reports whether another replica that is running serves a cluster. It only decides what is worth keeping in memory.
func (g *Group) IsElsewhere(cluster string) bool {
	holder := g.roster.runningHolder(keyOf(cluster))
	return holder != "" && holder != g.identity
}

// HasOthers reports whether any other replica has a Lease.
func (g *Group) HasOthers() bool {
	return len(sets.New(g.roster.state().members...).Delete(g.identity)) > 0
}
