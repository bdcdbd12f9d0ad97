package controllers

import (
	"context"
	"log/slog"

	"github.com/go-logr/logr"
)

// managerLogger is the log of controller-runtime's manager, which runs until the context ends.
func managerLogger(ctx context.Context, log *slog.Logger) logr.Logger {
	return logr.New(quietStop{LogSink: logr.FromSlogHandler(log.Handler()).GetSink(), ctx: ctx})
}

// quietStop keeps a clean stop out of the errors. The manager reports a Lease that it gives up on purpose as lost.
type quietStop struct {
	logr.LogSink
	ctx context.Context
}

func (s quietStop) Error(err error, message string, keysAndValues ...any) {
	// The manager has no value to compare this error with.
	isOwnResignation := s.ctx.Err() != nil && err != nil && err.Error() == "leader election lost"
	if !isOwnResignation {
		s.LogSink.Error(err, message, keysAndValues...)
	}
}
