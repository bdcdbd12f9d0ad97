package cli

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestRoomForGarbageFollowsTheHeap(t *testing.T) {
	for liveMiB, want := range map[uint64]int{0: 300, 9: 300, 20: 199, 30: 99, 64: 15, 200: 45, 4096: 59} {
		assert.Equal(t, want, gcPercent(liveMiB<<20, 0), "%d MiB", liveMiB)
	}
}

func TestRoomForGarbageFollowsTheApps(t *testing.T) {
	for name, c := range map[string]struct {
		liveMiB    uint64
		apps, want int
	}{
		"before the first collection":      {liveMiB: 0, want: 300},
		"a small heap":                     {liveMiB: 40, want: 49},
		"a replica with a share":           {liveMiB: 80, apps: 2500, want: 22},
		"apps that are yet to be deployed": {liveMiB: 100, apps: 10000, want: 153},
		"the same apps, deployed":          {liveMiB: 150, apps: 10000, want: 69},
		"large apps":                       {liveMiB: 4096, apps: 10000, want: 59},
	} {
		assert.Equal(t, c.want, gcPercent(c.liveMiB<<20, c.apps), name)
	}
}

func TestRoomForGarbageAtTheStart(t *testing.T) {
	for liveMiB, want := range map[uint64]int{0: 800, 30: 433, 80: 100, 4096: 100} {
		assert.Equal(t, want, startGCPercent(liveMiB<<20), "%d MiB", liveMiB)
	}
}

func TestTakeoverHasTheRoomOfAStart(t *testing.T) {
	t.Setenv("GOGC", "100") // The test's own collector is then left alone.
	const live = 80 << 20
	pace := &controllerPace{}
	assert.Equal(t, 100, pace.percentFor(live))

	pace.noteStarted(func() int { return 2500 })
	assert.Equal(t, 22, pace.percentFor(live))

	pace.noteTakeover()
	assert.Equal(t, 100, pace.percentFor(live))
}
