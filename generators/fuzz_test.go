package generators

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzPathspec(f *testing.F) {
	f.Add("apps/[!a]*/config.json", "apps/b/c/config.json")
	f.Fuzz(func(t *testing.T, pattern, name string) {
		if fits := matchesPathspec(pattern, name); !strings.ContainsAny(pattern+name, "*?[\\\x00") {
			require.Equal(t, pattern == name, fits)
		}
		require.True(t, matchesPathspec("apps/*", "apps/"+name), "a star crosses slashes")
	})
}
