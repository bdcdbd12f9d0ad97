package render

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzPlainTags(f *testing.F) {
	f.Add("{{ name }}-{{other}}", "{{name}}")
	f.Fuzz(func(t *testing.T, text, value string) {
		if unchanged, err := substitute(text, Row{}, func(string) {}); err == nil {
			require.Equal(t, text, unchanged, "unknown tags stay")
		}
		if !strings.Contains(text, "{") {
			replaced, err := substitute(text+"{{name}}", Row{"name": value}, func(string) {})
			require.NoError(t, err)
			require.Equal(t, text+value, replaced, "a value is never read as a template")
		}
	})
}
