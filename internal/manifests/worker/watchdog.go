package worker

import (
	"sync"
	"sync/atomic"
	"time"
)

// ticksPerLimit is how many parts the time limit is counted in.
const ticksPerLimit = 30

// watchdog enforces a render's time limit.
//
// It counts ticks rather than wait for a deadline, so that a worker is charged only for time in which it could run.
// A tick does not count while the worker waits for its parent's answer. If the parent or the whole machine is frozen,
// however long, that costs one tick.
type watchdog struct {
	// paused is set while the parent works on an answer.
	paused atomic.Bool

	interval time.Duration
	onExpiry func()

	mu        sync.Mutex
	timer     *time.Timer
	ticksLeft int
	stopped   bool
}

func startWatchdog(limit time.Duration, onExpiry func()) *watchdog {
	w := &watchdog{interval: limit / ticksPerLimit, onExpiry: onExpiry, ticksLeft: ticksPerLimit}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.timer = time.AfterFunc(w.interval, w.tick)
	return w
}

func (w *watchdog) tick() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.stopped {
		return
	}
	if !w.paused.Load() {
		w.ticksLeft--
	}
	if w.ticksLeft == 0 {
		w.onExpiry()
		return
	}
	w.timer.Reset(w.interval)
}

// stop reports whether the limit was reached. Once it has returned, onExpiry is not called.
func (w *watchdog) stop() (expired bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stopped = true
	w.timer.Stop()
	return w.ticksLeft == 0
}
