package readset

import (
	"encoding/json"
	"os"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flotilla-cd/flotilla/internal/source"
)

func TestOutlineHoldsForAsLongAsTheReadsDo(t *testing.T) {
	own := source.Ref{URL: "https://git.test/shop"}
	base := source.Ref{URL: "https://git.test/base"}
	serve := func(changes map[string]string) source.Provider {
		files := fstest.MapFS{}
		for name, content := range map[string]string{"app/é.yaml": "1", "app/è:1.yaml": "1", "charts/web.yaml": "1", "README.md": "1"} {
			files[name] = &fstest.MapFile{Data: []byte(content)}
		}
		for name, content := range changes {
			files[name] = &fstest.MapFile{Data: []byte(content)}
		}
		folder := t.TempDir()
		require.NoError(t, os.CopyFS(folder, files))
		snapshot, err := source.OpenFolder(folder, source.DefaultLimits())
		require.NoError(t, err)
		return source.WithFolders(map[string]*source.Snapshot{own.URL: snapshot, base.URL: snapshot}, nil)
	}

	recorder := NewRecorder(serve(nil))
	for ref, names := range map[source.Ref][]string{own: {"app/é.yaml", "app/è:1.yaml", "app/absent.yaml"}, base: {"charts/web.yaml"}} {
		snapshot, err := recorder.Snapshot(t.Context(), ref)
		require.NoError(t, err)
		for _, name := range names {
			_, _ = snapshot.ReadFile(name) // That a file is missing is a read too.
		}
	}
	reads := recorder.Set()
	written, isOutlined := reads.Outline([]source.Ref{own})
	require.True(t, isOutlined)
	encoded, err := json.Marshal(written)
	require.NoError(t, err)
	assert.NotContains(t, string(encoded), own.URL)
	var outline Outline
	require.NoError(t, json.Unmarshal(encoded, &outline))

	for changed, holds := range map[string]bool{"README.md": true, "app/è:1.yaml": false, "app/absent.yaml": false, "charts/web.yaml": false} {
		reread, err := outline.Reread(t.Context(), serve(map[string]string{changed: "2"}), []source.Ref{own})
		if holds {
			require.NoError(t, err)
			assert.Equal(t, reads.Fingerprint(), reread.Fingerprint())
		} else {
			assert.ErrorIs(t, err, ErrChanged, changed)
		}
	}
}
