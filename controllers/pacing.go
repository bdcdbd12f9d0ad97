package controllers

import (
	"sync"
	"time"
)

const (
	// lullLength lets a child's quick sync pass unseen by its parent.
	lullLength = time.Second
	// A parent's pass and its status grow with its children, and so does the time between them.
	statusGapPerChild = 5 * time.Millisecond
	// statusBurst lets the last status of a rollout follow the one before it at once.
	statusBurst = 3
)

func statusGap(children int) time.Duration {
	return max(lullLength, time.Duration(min(children, maxListedChildren))*statusGapPerChild)
}

// lull turns a run of changes into one call: when they pause, or at the latest after a limit.
type lull struct {
	mu       sync.Mutex
	timer    *time.Timer
	deadline time.Time
}

func (l *lull) await(limit time.Duration, call func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.timer == nil || !l.timer.Stop() {
		l.deadline = time.Now().Add(limit)
	}
	l.timer = time.AfterFunc(min(lullLength, time.Until(l.deadline)), call)
}
