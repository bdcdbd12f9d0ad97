package cli

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestRoomForGarbageFollowsTheApps(t *testing.T) {
	for liveMiB, want := range map[uint64]int{0: 150, 9: 150, 20: 74, 64: 23, 200: 46, 4096: 59} {
		assert.Equal(t, want, gcPercent(liveMiB<<20), "%d MiB", liveMiB)
	}
}
