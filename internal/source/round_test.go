package source

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyARequestAfterTheStartOfARoundAsksForAnother(t *testing.T) {
	// Nothing runs this repository, so the test takes the steps of its goroutine.
	r := &repository{hub: newTestHub(t, DefaultLimits()), wake: make(chan struct{}, 1)}

	r.request(nil)
	<-r.wake
	r.request(func() {})
	current, inUse := r.startRound()
	require.True(t, inUse)
	assert.True(t, current.requested)
	assert.Len(t, r.roundWaiters, 1)
	assert.Empty(t, r.wake, "the round serves both requests")

	r.request(nil)
	assert.Len(t, r.wake, 1)
}
