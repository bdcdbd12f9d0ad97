package source

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flotilla-cd/flotilla/test/gitserver"
)

// To read it for every object would make a diff of a large fleet a hundred times as slow.
func TestTheIndexOfAnAlternateIsReadOnce(t *testing.T) {
	lender := gitserver.Start(t).NewRepo("repo")
	lender.Commit(gitserver.Files{"first": "1", "second": "2"})
	lender.Git("repack", "--quiet", "-d")
	dir := filepath.Join(t.TempDir(), "clone")
	lender.Git("clone", "--quiet", "--shared", lender.Dir, dir)
	first := plumbing.NewHash(lender.Git("rev-parse", "HEAD:first"))
	second := plumbing.NewHash(lender.Git("rev-parse", "HEAD:second"))
	borrower, err := openClone(dir)
	require.NoError(t, err)
	_, err = borrower.blob(first, 100)
	require.NoError(t, err)

	indexes, err := filepath.Glob(filepath.Join(lender.Dir, ".git/objects/pack/*.idx"))
	require.NoError(t, err)
	require.Len(t, indexes, 1)
	require.NoError(t, os.Remove(indexes[0]))
	content, err := borrower.blob(second, 100)
	require.NoError(t, err)
	assert.Equal(t, "2", string(content))
}
