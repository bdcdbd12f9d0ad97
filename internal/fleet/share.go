package fleet

import (
	"context"
	"sync"
	"time"
)

// drainTime is how long the reconciles of a cluster that is handed over may go on, before they are cut short.
const drainTime = 10 * time.Second

// Share is the clusters whose apps this replica serves. A cluster is named as Fleet.ClusterOf names it.
//
// A reconcile may prune on the word of the other apps of its cluster. So they all join the fleet
// before the cluster is opened to reconciles, and leave only after it is closed and its last reconcile has ended.
type Share struct {
	// hasAll is true in a process that has no other replica.
	hasAll bool

	mu       sync.Mutex
	clusters map[string]*sharedCluster
}

type sharedCluster struct {
	isOpen bool
	// ctx ends to cut the reconciles short that running counts.
	ctx      context.Context
	cutShort context.CancelFunc
	running  sync.WaitGroup
}

// Has reports whether the apps of a cluster belong in this replica's fleet.
func (s *Share) Has(cluster string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.hasAll || s.clusters[cluster] != nil
}

// Enter admits a reconcile, if its cluster is open. That must use the context, and call leave at its end.
func (s *Share) Enter(ctx context.Context, cluster string) (_ context.Context, leave func(), isOpen bool) {
	if s.hasAll {
		return ctx, func() {}, true
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	shared := s.clusters[cluster]
	if shared == nil || !shared.isOpen {
		return ctx, nil, false
	}
	shared.running.Add(1)
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(shared.ctx, cancel)
	return ctx, func() {
		stop()
		cancel()
		shared.running.Done()
	}, true
}

// Close admits no more reconciles to some clusters, and returns once those under way have ended.
func (s *Share) Close(clusters []string) {
	var closing []*sharedCluster
	s.mu.Lock()
	for _, cluster := range clusters {
		if shared := s.clusters[cluster]; shared != nil {
			shared.isOpen = false
			closing = append(closing, shared)
		}
	}
	s.mu.Unlock()

	cutShort := func() {
		for _, shared := range closing {
			shared.cutShort()
		}
	}
	timer := time.AfterFunc(drainTime, cutShort)
	for _, shared := range closing {
		shared.running.Wait()
	}
	timer.Stop()
	cutShort()
}

func (s *Share) add(clusters []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, cluster := range clusters {
		shared := &sharedCluster{}
		shared.ctx, shared.cutShort = context.WithCancel(context.Background())
		s.clusters[cluster] = shared
	}
}

func (s *Share) open(clusters []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, cluster := range clusters {
		s.clusters[cluster].isOpen = true
	}
}

func (s *Share) remove(clusters []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, cluster := range clusters {
		delete(s.clusters, cluster)
	}
}

// opened lists the clusters that are open.
func (s *Share) opened() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	var clusters []string
	for cluster, shared := range s.clusters {
		if shared.isOpen {
			clusters = append(clusters, cluster)
		}
	}
	return clusters
}
