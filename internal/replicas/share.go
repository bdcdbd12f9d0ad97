package replicas

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// reviewInterval is how often a replica asks whether it should give clusters away.
const reviewInterval = time.Second

var errLeaderDoesNotShare = errors.New("it is of a release that serves every cluster itself, so this replica stops")

// share keeps the table, and serves what that gives to this replica. All replicas do the same, and the optimistic lock decides between them.
func (g *Group) share(ctx context.Context) error {
	review := time.NewTicker(reviewInterval)
	defer review.Stop()
	isReview := false
	for {
		untilExpiry := g.revokeExpired(ctx)
		err := g.shareOnce(ctx, isReview)
		switch {
		case errors.Is(err, errLeaderDoesNotShare):
			return err
		case apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err):
			// The write that came first is on its way through the watch.
		case err != nil && ctx.Err() == nil:
			g.log.Warn("Cannot share out the clusters, and will try again", "lease", tableLease, "cause", err.Error())
		}

		isReview = false
		select {
		case <-ctx.Done():
			return nil
		case <-g.clustersChanged:
		case <-time.After(untilExpiry):
		case <-review.C:
			isReview = true
		}
	}
}

// revokeExpired frees the Leases of replicas that have died or are frozen. It says how soon another may run out.
func (g *Group) revokeExpired(ctx context.Context) time.Duration {
	expired, next := g.roster.expired()
	for _, lease := range expired {
		if holderOf(lease) == g.identity {
			continue
		}
		if err := g.confirmLease(ctx); err != nil {
			return next
		}
		err := g.empty(ctx, lease)
		if err == nil {
			g.log.Warn("Took a replica's Lease away", "replica", holderOf(lease), "lease", lease.Name, "cause", "it was not renewed in time")
		} else if !apierrors.IsConflict(err) && ctx.Err() == nil {
			g.log.Warn("Cannot take a replica's Lease away, and will try again", "lease", lease.Name, "cause", err.Error())
		}
	}
	return next
}

// demand is the clusters that have apps, by key.
type demand struct {
	clusters map[string]string
	sizes    map[string]int
}

func (g *Group) demand() demand {
	found := demand{clusters: map[string]string{}, sizes: map[string]int{}}
	for cluster, size := range g.replica.Sizes() {
		key := keyOf(cluster)
		found.clusters[key] = cluster
		found.sizes[key] = size
	}
	return found
}

func (g *Group) shareOnce(ctx context.Context, isReview bool) error {
	if err := g.confirmLease(ctx); err != nil {
		return err
	}
	current := g.roster.state()
	leaderShares := strings.Contains(current.leader, identityMark)
	if !leaderShares && current.leader != "" && len(g.served) > 0 {
		return fmt.Errorf("the leader is now %s: %w", current.leader, errLeaderDoesNotShare)
	}
	// While nobody leads, a replica of such a release may be about to.
	if !leaderShares && len(g.served) == 0 && (current.leader != "" || len(current.table) == 0) {
		return nil
	}

	wanted := g.demand()
	g.follow(ctx, current.table, wanted)
	if isReview {
		g.review(current, wanted)
		g.follow(ctx, current.table, wanted)
		g.prepareTakeover(ctx, current, wanted)
	}
	if len(g.given) == 0 && !current.hasUnserved(wanted.sizes) {
		return nil
	}
	return g.rewriteTable(ctx, wanted)
}

// follow makes the clusters that are served those that the table names, less those that are being given away.
func (g *Group) follow(ctx context.Context, assigned table, wanted demand) {
	isOwn := func(key string) bool {
		_, isGiven := g.given[key]
		return assigned[key] == g.identity && !isGiven
	}
	lost := map[string]string{}
	for key, cluster := range g.served {
		if !isOwn(key) {
			lost[cluster] = g.whyLost(key)
			delete(g.served, key)
		}
	}
	var gained []string
	for key, cluster := range wanted.clusters {
		if _, isServed := g.served[key]; !isServed && isOwn(key) {
			gained = append(gained, cluster)
			g.served[key] = cluster
		}
	}
	if len(gained) > 0 {
		g.replica.Serve(gained)
	}
	if len(lost) > 0 {
		g.replica.Drop(ctx, lost)
	}
}

func (g *Group) whyLost(key string) string {
	receiver, isGiven := g.given[key]
	switch {
	case !isGiven:
		return "the Lease " + tableLease + " no longer gives it to this replica"
	case receiver == "":
		return "it has no app"
	}
	return "it goes to the replica " + receiver + ", which has less to do"
}

// review notes to whom this replica should give some of its clusters. One that has no app goes to nobody.
// A cluster is given only if two reviews in a row agree, because another replica's watch may be ahead of this one's.
func (g *Group) review(current state, wanted demand) {
	planned := plan(current, wanted.sizes)
	surplus := sets.New[string]()
	for key, holder := range current.table {
		if holder != g.identity || planned[key] == g.identity {
			continue
		}
		surplus.Insert(key)
		if g.surplus.Has(key) {
			g.given[key] = planned[key]
		}
	}
	g.surplus = surplus
}

func (s state) hasUnserved(sizes map[string]int) bool {
	for key := range sizes {
		if !slices.Contains(s.members, s.table[key]) {
			return true
		}
	}
	return false
}

// rewriteTable gives clusters away, and shares out those that nobody serves.
// It asks the API server, because to miss a member in the cache would be to take its clusters while it works on them.
func (g *Group) rewriteTable(ctx context.Context, wanted demand) error {
	listing, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	list, err := g.leases.List(listing, metav1.ListOptions{})
	if err != nil {
		return err
	}
	current := stateOf(list)
	if !slices.Contains(current.members, g.identity) {
		return nil
	}

	next := maps.Clone(current.table)
	for key, receiver := range g.given {
		if next[key] == g.identity {
			next[key] = receiver
		}
	}
	shareOutUnserved(current, next, wanted.sizes)
	if maps.Equal(next, current.table) && len(g.given) == 0 {
		return nil
	}

	lease := current.tableLease
	if lease == nil {
		lease = &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: tableLease}}
	}
	metav1.SetMetaDataAnnotation(&lease.ObjectMeta, annotationClusters, next.encode())
	// The time makes this a change in any case, after which no earlier try that is still on its way can land.
	lease.Spec.RenewTime = new(metav1.NowMicro())
	if err := g.confirmLease(ctx); err != nil {
		return err
	}
	written, err := g.write(ctx, lease)
	if err != nil {
		return err
	}
	// The watch may still show this replica as the holder of what it has given away.
	g.roster.note(tableLease, written)
	clear(g.given)
	g.ClustersChanged()
	return nil
}
