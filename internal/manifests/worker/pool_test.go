package worker

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestPoolFollowsCPUsAsFarAsMemoryAllows(t *testing.T) {
	const noLimit = math.MaxInt64
	for _, c := range []struct {
		cpus     int
		goMemory int64
		want     int
	}{{2, noLimit, 2}, {16, noLimit, 16}, {96, noLimit, 32}, {16, 384 << 20, 4}, {16, 1536 << 20, 8}, {2, 64 << 20, 2}} {
		assert.Equal(t, c.want, poolSize(c.cpus, c.goMemory), c)
	}
}
