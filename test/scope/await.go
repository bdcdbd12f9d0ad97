package scope

import "time"

// Await polls until check finds nothing wrong, and ends the scope with its last complaint if that takes too long.
func Await(t T, patience time.Duration, check func() error) {
	t.Helper()
	start := time.Now()
	for {
		err := check()
		if err == nil {
			return
		}
		if time.Since(start) > patience || t.Context().Err() != nil {
			t.Fatalf("gave up after %s: %v", time.Since(start).Round(time.Second), err)
		}
		// The delay stays a small part of the time waited, which the benchmark measures.
		delay := max(time.Since(start)/20, 5*time.Millisecond)
		time.Sleep(min(delay, 100*time.Millisecond))
	}
}

// Receive gives the next value of a channel, or returns when it is closed. It ends the scope if that takes a
// minute, so that a signal that never comes fails one test at its own line, and does not hang the package.
func Receive[V any](t T, channel <-chan V) V {
	t.Helper()
	const patience = time.Minute
	var value V
	select {
	case value = <-channel:
	case <-time.After(patience):
		t.Fatalf("gave up after %s: the channel gave nothing", patience)
	}
	return value
}
