package controllers

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestLeaseThatIsGivenUpIsNoError(t *testing.T) {
	var log strings.Builder
	ctx, stop := context.WithCancel(t.Context())
	logger := managerLogger(ctx, slog.New(slog.NewTextHandler(&log, nil)))

	logger.Error(errors.New("leader election lost"), "while it runs")
	stop()
	logger.Error(errors.New("leader election lost"), "on purpose")
	logger.Error(errors.New("connection refused"), "another error")

	assert.Contains(t, log.String(), "while it runs")
	assert.NotContains(t, log.String(), "on purpose")
	assert.Contains(t, log.String(), "another error")
}
