package notify

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func verdictOf(t *testing.T, when string) verdict {
	compiled := compileTrigger(&condition{When: when})
	require.NoError(t, compiled.problem)
	return compiled.conditions[0].evaluate(map[string]any{"images": []any{"a", "b"}})
}

func TestConditionThatLoopsTooLongCountsAsFalse(t *testing.T) {
	assert.ErrorContains(t, verdictOf(t, "let a = 1..100; all(a, all(a, all(a, # > 0)))").err, "loops")

	for _, when := range []string{
		"any(images, # == 'b') && none(images, # == 'c')",
		"len(filter(images, {# != 'a'})) == 1",
		"map(filter(images, # != 'a'), upper(#))[0] == 'B'",
		"reduce(images, #acc + #) == 'ab' && sum(map(1..3, # * 2)) == 12",
	} {
		assert.Equal(t, verdict{holds: true}, verdictOf(t, when), when)
	}
}
