package live

import (
	"context"
	"fmt"
	"runtime/debug"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/log"
)

// catchPanic runs a step and gives its panic as an error. Nothing above this
// package's goroutines would recover one, so it would end the process.
func catchPanic(ctx context.Context, step func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("internal error, whose details are in the controller's log: %v", cause)
			log.FromContext(ctx).Error(err, "Recovered from a panic", "stack", string(debug.Stack()))
		}
	}()
	return step()
}

// logPanic is catchPanic for a step whose failure has nowhere to show but the log.
func logPanic(ctx context.Context, step func()) {
	_ = catchPanic(ctx, func() error {
		step()
		return nil
	})
}

// afterLocked runs a step after a delay, with the cluster's mutex held.
func (c *cluster) afterLocked(delay time.Duration, step func()) *time.Timer {
	return time.AfterFunc(delay, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		logPanic(c.ctx, step)
	})
}
