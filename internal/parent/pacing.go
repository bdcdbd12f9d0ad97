package parent

import (
	"sync"
	"time"
)

const (
	// quietPeriod lets a child's quick sync pass unseen by its parent.
	quietPeriod = time.Second
	// A parent's reconcile and its status grow with its children, and so does the time between them.
	statusIntervalPerChild = 5 * time.Millisecond
	// statusBurst lets the last status of a rollout follow the one before it at once.
	statusBurst = 3
)

func statusInterval(children int) time.Duration {
	return max(quietPeriod, time.Duration(min(children, maxListedChildren))*statusIntervalPerChild)
}

// debouncer turns a run of changes into one call: after a quiet period, or at the latest after a limit.
type debouncer struct {
	mu       sync.Mutex
	timer    *time.Timer
	deadline time.Time
}

func (d *debouncer) trigger(limit time.Duration, call func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	wasWaiting := d.timer != nil && d.timer.Stop()
	if !wasWaiting {
		d.deadline = time.Now().Add(limit)
	}
	d.timer = time.AfterFunc(min(quietPeriod, time.Until(d.deadline)), call)
}
