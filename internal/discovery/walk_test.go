package discovery

import (
	"fmt"
	"io/fs"
	"sync/atomic"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// repeatedTree has the same folders in every folder, which git can store in a few objects.
type repeatedTree struct {
	fs.FS
	entries  []fs.DirEntry
	listings atomic.Int64
}

func (r *repeatedTree) ReadDir(string) ([]fs.DirEntry, error) {
	r.listings.Add(1)
	return r.entries, nil
}

func TestTheWalkStopsAtTheLimitWithinOneLevel(t *testing.T) {
	const width = 2000
	files := fstest.MapFS{}
	for i := range width {
		files[fmt.Sprint(i)] = &fstest.MapFile{Mode: fs.ModeDir}
	}
	entries, err := files.ReadDir(".")
	require.NoError(t, err)
	tree := &repeatedTree{entries: entries}
	l := &layout{Tree: Tree{FS: tree}, root: "."}
	assert.ErrorContains(t, l.walk(func(string) bool { return false }), "exceeds the limit of 1000000 folders")
	assert.Less(t, tree.listings.Load(), int64(width/2))
}
