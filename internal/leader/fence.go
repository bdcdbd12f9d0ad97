// Package leader keeps a process from writing once its Lease may have run out.
//
// Leader election alone is not enough. A leader that was frozen learns only some
// seconds after waking that it has been replaced, and until then it would undo
// the new leader's work from an old commit.
package leader

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

const (
	// LeaseDuration is how long a standby waits after the last renewal that it saw.
	LeaseDuration = 12 * time.Second
	// RenewDeadline is how long a leader trusts a renewal. The difference is the time left for a request under way.
	RenewDeadline = 9 * time.Second
)

// ErrLeaseLost is the result of a write that was not sent.
var ErrLeaseLost = errors.New("this replica's Lease may have run out, so it writes nothing")

// Fence is a lock for leader election that notes each renewal by the process's own clock.
type Fence struct {
	resourcelock.Interface

	mu sync.Mutex
	// renewedAt is when the last successful renewal was sent. It is zero for a standby.
	renewedAt time.Time
}

// NewFence wraps a lock.
func NewFence(lock resourcelock.Interface) *Fence { return &Fence{Interface: lock} }

// Create implements resourcelock.Interface.
func (f *Fence) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return f.renew(record, func() error { return f.Interface.Create(ctx, record) })
}

// Update implements resourcelock.Interface.
func (f *Fence) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return f.renew(record, func() error { return f.Interface.Update(ctx, record) })
}

func (f *Fence) renew(record resourcelock.LeaderElectionRecord, write func() error) error {
	// Another replica may have led meanwhile, so what this one remembers is stale. It must end, and start again.
	if f.age() > LeaseDuration {
		return ErrLeaseLost
	}
	sentAt := time.Now()
	if err := write(); err != nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if record.HolderIdentity == f.Identity() {
		f.renewedAt = sentAt
	} else {
		// The Lease was given up.
		f.renewedAt = sentAt.Add(-LeaseDuration)
	}
	return nil
}

// age is the time since the last renewal. It is zero for a standby.
func (f *Fence) age() time.Duration {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.renewedAt.IsZero() {
		return 0
	}
	// The monotonic clock stands still while a machine is suspended, and the wall clock can be set back.
	monotonic := time.Since(f.renewedAt)
	wall := time.Since(f.renewedAt.Round(0))
	return max(monotonic, wall)
}

// Wrap makes a transport refuse every request but a read once the Lease may have run out.
// A standby passes: it runs no reconciler, and its one write passes a webhook on to the leader.
func (f *Fence) Wrap(next http.RoundTripper) http.RoundTripper {
	return fencedTransport{fence: f, next: next}
}

type fencedTransport struct {
	fence *Fence
	next  http.RoundTripper
}

func (t fencedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method == http.MethodGet || t.fence.age() < RenewDeadline {
		return t.next.RoundTrip(request)
	}
	if request.Body != nil {
		_ = request.Body.Close() // A transport must close the body, and this one is in memory.
	}
	return nil, ErrLeaseLost
}

// WrappedRoundTripper lets client-go reach the connections beneath.
func (t fencedTransport) WrappedRoundTripper() http.RoundTripper { return t.next }
