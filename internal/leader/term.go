// Package leader keeps a process from writing once one of its Leases may have run out.
//
// A Lease alone is not enough. A holder that was frozen learns only some seconds
// after waking that it has been replaced, and until then it would undo its
// successor's work from an old commit.
package leader

import (
	"errors"
	"fmt"
	"sync"
	"time"
)

// ErrLeaseLost is the result of a write that was not sent.
var ErrLeaseLost = errors.New("this replica's Lease may have run out, so it writes nothing")

// Term notes each renewal of one Lease by the process's own clock. One that has not begun forbids nothing.
type Term struct {
	// duration is how long the other replicas wait after the last renewal that they saw.
	duration time.Duration

	mu sync.Mutex
	// renewedAt is when the last successful renewal was sent.
	renewedAt time.Time
}

// NewTerm is for a Lease that lasts for a given time after each renewal.
func NewTerm(duration time.Duration) *Term { return &Term{duration: duration} }

// Renew makes the write that takes or renews the Lease.
func (t *Term) Renew(write func() error) error {
	// Another replica may have held it meanwhile, so what this one remembers is stale. It must end, and start again.
	if err := t.Check(); err != nil {
		return fmt.Errorf("it was not renewed for %s: %w", t.duration, err)
	}
	sentAt := time.Now()
	if err := write(); err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.renewedAt = sentAt
	return nil
}

// End forbids all further writes.
func (t *Term) End() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.renewedAt = time.Now().Add(-t.duration)
}

// Check fails once the Lease has run out. It is not enough for a write, which needs Terms.Confirm.
func (t *Term) Check() error {
	if t.age() >= t.duration {
		return ErrLeaseLost
	}
	return nil
}

// age is the time since the last renewal. It is zero before the first.
func (t *Term) age() time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.renewedAt.IsZero() {
		return 0
	}
	// The monotonic clock stands still while a machine is suspended, and the wall clock can be set back.
	monotonic := time.Since(t.renewedAt)
	wall := time.Since(t.renewedAt.Round(0))
	return max(monotonic, wall)
}
