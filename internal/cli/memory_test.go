package cli

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheCollectorRunsMoreOftenAsTheHeapGrows(t *testing.T) {
	for liveMiB, want := range map[uint64]int{0: 150, 9: 150, 20: 74, 64: 49, 160: 29, 4096: 25} {
		assert.Equal(t, want, gcPercent(liveMiB<<20), "%d MiB", liveMiB)
	}
}
