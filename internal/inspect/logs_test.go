package inspect

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestReadLinesBreaksALongLine(t *testing.T) {
	var lengths []int
	log := "a\r\n\n" + strings.Repeat("x", maxLineBytes+5) + "\nend"
	require.NoError(t, readLines(strings.NewReader(log), func(line string) error {
		lengths = append(lengths, len(line))
		return nil
	}))
	assert.Equal(t, []int{1, 0, maxLineBytes, 5, 3}, lengths)
}
