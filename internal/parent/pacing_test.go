package parent

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestDebouncerCallsAtEachLimitAndSoonAfterTheLastChange(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var d debouncer
		var calls atomic.Int64
		for range 250 {
			d.trigger(10*time.Second, func() { calls.Add(1) })
			time.Sleep(101 * time.Millisecond)
		}
		assert.EqualValues(t, 2, calls.Load())
		time.Sleep(quietPeriod)
		assert.EqualValues(t, 3, calls.Load())
	})
}
