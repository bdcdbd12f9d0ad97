package worker

import (
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// rendersAtOnce has some CPUs ask for renders without a break, and gives how many are running after a while.
func rendersAtOnce(t *testing.T, limiter *throttle, cpus int, length, cpu time.Duration) int {
	const while = 5*time.Second + time.Microsecond
	var running atomic.Int64
	var isOver atomic.Bool
	var askers sync.WaitGroup
	for range cpus {
		askers.Go(func() {
			for !isOver.Load() {
				endTurn, err := limiter.enter(t.Context())
				assert.NoError(t, err)
				running.Add(1)
				time.Sleep(length)
				running.Add(-1)
				limiter.count(cpu)
				endTurn()
			}
		})
	}
	time.Sleep(while)
	found := running.Load()
	isOver.Store(true)
	askers.Wait()
	return int(found)
}

func TestWorkersAreAddedOnlyWhileTheyCompute(t *testing.T) {
	const ms = time.Millisecond
	for name, c := range map[string]struct {
		length, cpu time.Duration
		want        int
	}{
		"renders that mostly wait, as on a busy machine": {10 * ms, 1 * ms, 1},
		"small renders that compute":                     {10 * ms, 7 * ms, 8},
		"large renders":                                  {300 * ms, 290 * ms, 8},
		"renders that outlast the window":                {time.Minute, time.Minute, 8},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				assert.Equal(t, c.want, rendersAtOnce(t, newThrottle(), 8, c.length, c.cpu))
			})
		})
	}
}

func TestWorkersAreLetGoWhenTheLoadEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter := newThrottle()
		require.Equal(t, 8, rendersAtOnce(t, limiter, 8, 10*time.Millisecond, 9*time.Millisecond))
		assert.Equal(t, 1, rendersAtOnce(t, limiter, 8, 10*time.Millisecond, time.Millisecond))
	})
}

func TestEndlessRenderHoldsTheOthersBackOnlyOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter := newThrottle()
		_, err := limiter.enter(t.Context())
		require.NoError(t, err)

		start := time.Now()
		for range 10 {
			endTurn, err := limiter.enter(t.Context())
			require.NoError(t, err)
			endTurn()
		}
		assert.Equal(t, loadWindow, time.Since(start))
	})
}
