// Package slots bounds how much work runs at once, without letting a few slow pieces hold up the rest.
package slots

import (
	"context"
	"time"
)

// Slots is safe for concurrent use.
type Slots struct {
	// Each piece of work holds a place in one of these.
	fast, slow chan struct{}
	slowAfter  time.Duration
}

// New lets fast pieces of work run at once. Up to slow more stop counting once they have run for slowAfter.
func New(fast, slow int, slowAfter time.Duration) *Slots {
	return &Slots{fast: make(chan struct{}, fast), slow: make(chan struct{}, slow), slowAfter: slowAfter}
}

// Take waits for a slot. Unless it fails, Hold must follow.
func (s *Slots) Take(ctx context.Context) error {
	select {
	case s.fast <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// TryTake takes a slot only if one is free. If it does, Hold must follow.
func (s *Slots) TryTake() bool {
	select {
	case s.fast <- struct{}{}:
		return true
	default:
		return false
	}
}

// Hold starts the clock of a slot that was taken. Call release when the work is done.
func (s *Slots) Hold() (release func()) {
	done := make(chan struct{})
	timer := time.AfterFunc(s.slowAfter, func() {
		// The work gives up its fast place when it ends or finds a slow one, whichever comes first.
		select {
		case <-done:
			<-s.fast
		case s.slow <- struct{}{}:
			<-s.fast
			<-done
			<-s.slow
		}
	})

	return func() {
		close(done)
		// If the timer has fired, its function frees the place.
		if timer.Stop() {
			<-s.fast
		}
	}
}
