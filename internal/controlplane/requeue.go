package controlplane

import "time"

// Requeue collects the wishes for another reconcile. Its zero value asks for none.
type Requeue struct {
	// After is the shortest delay that was asked for.
	After time.Duration
}

// Within asks for another reconcile, at the latest after a delay.
func (r *Requeue) Within(delay time.Duration) {
	delay = max(delay, time.Millisecond)
	if r.After == 0 || delay < r.After {
		r.After = delay
	}
}

// At is Within for a moment. The zero time asks for nothing.
func (r *Requeue) At(moment time.Time) {
	if !moment.IsZero() {
		r.Within(time.Until(moment))
	}
}
