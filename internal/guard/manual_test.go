package guard

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func namesOf[T any](guards []guard[T]) []string {
	names := make([]string, len(guards))
	for i, g := range guards {
		names[i] = g.name
	}
	return names
}

func TestEveryGuardIsInTheManual(t *testing.T) {
	page, err := os.ReadFile("../../docs/deletion.md")
	require.NoError(t, err)
	names := slices.Concat(
		namesOf(objectGuards),
		namesOf(surplusGuards),
		namesOf(teardownGuards),
		namesOf(projectGuards),
		namesOf(replacementGuards),
		namesOf(originGuards),
		[]string{MassDeletion},
	)

	missing := slices.DeleteFunc(names, func(name string) bool { return strings.Contains(string(page), "| "+name+" |") })

	assert.Empty(t, missing, "give each of these a row in docs/deletion.md")
}
