package manifests_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flotilla-cd/flotilla/internal/manifests"
	"github.com/flotilla-cd/flotilla/internal/manifests/worker"
	"github.com/flotilla-cd/flotilla/test/scope"
)

func TestARenderThatTimedOutIsTriedAgainWithBackoff(t *testing.T) {
	limits := manifests.DefaultLimits()
	limits.Time = 2 * time.Second
	renderer := localRenderer(t, files{
		"endless/c.jsonnet": "local f(n) = if n == 0 then 1 else f(n - 1) + f(n - 1); f(99)",
		"plain/c.yaml":      configMap("c"),
	}, limits)
	render := func(path string, previous *manifests.Result) *manifests.Result {
		result, _ := renderer.Render(t.Context(), localRequest(path), previous)
		return result
	}

	first := render("endless", nil)
	require.ErrorIs(t, first.Err, worker.ErrTimeout)
	assert.True(t, first.Transient)
	assert.WithinDuration(t, time.Now().Add(limits.Time), first.RetryAt, limits.Time/2)
	assert.Same(t, first, render("endless", first), "nothing is rendered before RetryAt")
	assert.NoError(t, render("plain", first).Err, "other inputs are rendered at once")

	// Two apps are due at once. One is rendered, and the other is told to come back.
	time.Sleep(time.Until(first.RetryAt))
	results := make(chan *manifests.Result)
	for range 2 {
		go func() { results <- render("endless", first) }()
	}
	postponed := scope.Receive(t, results)
	assert.Same(t, first.Reads, postponed.Reads)
	assert.True(t, postponed.RetryAt.After(first.RetryAt))

	second := scope.Receive(t, results)
	require.ErrorIs(t, second.Err, worker.ErrTimeout)
	assert.NotSame(t, first.Reads, second.Reads)
	assert.WithinDuration(t, time.Now().Add(2*limits.Time), second.RetryAt, limits.Time/2)
}
