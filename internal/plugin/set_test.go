package plugin

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSidecarsThatAreMissingOrSilent(t *testing.T) {
	dir := t.TempDir()
	write := func(name, content string) {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	write("a.json", `{"FileName": "x"}`)
	sidecars := NewSidecars(dir, []string{"first", "second"})
	assert.True(t, sidecars.Current().Starting)

	sidecars.created = time.Now().Add(-startGrace)
	late := sidecars.read()
	assert.False(t, late.Starting)
	assert.Contains(t, late.Incomplete, "only 1 of the sidecars first, second")
	assert.Equal(t, "x", late.Named("a").FileName, "a sidecar that has died keeps its rule")

	// Argo CD's own server makes a socket, and no notice.
	write("a-b.sock", "")
	whole := sidecars.read()
	assert.Empty(t, whole.Incomplete)
	require.Len(t, whole.Plugins, 2)
	assert.Equal(t, "a-b", whole.Plugins[0].Name, "a-b.sock sorts before a.sock")
	assert.Contains(t, whole.Plugins[0].Problem, ServerName)

	assert.Contains(t, NewSidecars(filepath.Join(dir, "absent"), nil).Current().Incomplete, "cannot be read")
}
