package source

import (
	"bytes"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flotilla-cd/flotilla/test/gitserver"
)

func TestSmallAndLargePacksGiveEveryObject(t *testing.T) {
	const fileCount = 8
	// The second pack is small as it is sent, and large once it is inflated.
	for _, lineCount := range []int{100, smallInflatedBytes / fileCount / 4} {
		// Files that are so alike are packed as deltas.
		files := gitserver.Files{}
		for i := range fileCount {
			files[fmt.Sprintf("apps/%d.yaml", i)] = strings.Repeat("shared: line\n", lineCount) + fmt.Sprintln("own:", i)
		}
		repo := gitserver.Start(t).NewRepo("repo")
		commit := repo.Commit(files)
		packing := exec.CommandContext(t.Context(), "git", "pack-objects", "--all", "--stdout", "--delta-base-offset")
		packing.Dir = repo.Dir
		data, err := packing.Output()
		require.NoError(t, err)

		read, err := readPack(bytes.NewReader(data))
		require.NoError(t, err)
		objects := store{cache: newObjectCaches(), maxFileBytes: 1 << 20}.with(read)
		head, err := objects.commit(plumbing.NewHash(commit))
		require.NoError(t, err)
		for name, want := range files {
			got, err := newSnapshot(objects, Hash(head.TreeHash), "").ReadFile(name)
			require.NoError(t, err)
			assert.Equal(t, want, string(got))
		}

		_, err = readPack(bytes.NewReader(data[:len(data)/2]))
		assert.ErrorContains(t, err, "damaged pack")
	}
}
