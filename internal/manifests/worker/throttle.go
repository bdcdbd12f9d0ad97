package worker

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	// loadWindow is how long the workers' processor time is added up. A render that takes longer stops holding the others back.
	loadWindow = 500 * time.Millisecond
	// busyShare is the part of a CPU from which a worker counts as busy. It also waits for every file that it reads.
	busyShare = 0.4
	// wholePool is shared out among the renders that may run at once.
	wholePool = 1 << 20
)

// throttle lets only as many renders run at once as keep their workers busy. It is safe for concurrent use.
//
// A worker costs 20 MiB, and one alone makes small renders faster than a cluster takes them. They still
// arrive in bursts, which would otherwise start a worker for each CPU, and keep them all alive.
type throttle struct {
	turns *semaphore.Weighted

	mu          sync.Mutex
	atOnce      int64
	windowStart time.Time
	windowCPU   time.Duration
}

func newThrottle() *throttle {
	return &throttle{turns: semaphore.NewWeighted(wholePool), atOnce: 1, windowStart: time.Now()}
}

// enter waits for a render's turn. endTurn may be called more than once.
func (t *throttle) enter(ctx context.Context) (endTurn func(), err error) {
	t.mu.Lock()
	part := wholePool / t.atOnce
	t.mu.Unlock()
	if err := t.turns.Acquire(ctx, part); err != nil {
		return nil, err
	}

	release := sync.OnceFunc(func() { t.turns.Release(part) })
	overdue := time.AfterFunc(loadWindow, release)
	return func() {
		overdue.Stop()
		release()
	}, nil
}

// count takes the processor time of a render. It allows one more render at once than the last window's load would have kept busy.
func (t *throttle) count(cpu time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.windowCPU += cpu
	elapsed := time.Since(t.windowStart)
	if elapsed < loadWindow {
		return
	}
	cpusUsed := t.windowCPU.Seconds() / elapsed.Seconds()
	t.atOnce = 1 + int64(cpusUsed/busyShare)
	t.windowStart = time.Now()
	t.windowCPU = 0
}
