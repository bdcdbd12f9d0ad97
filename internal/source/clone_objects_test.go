package source

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flotilla-cd/flotilla/test/gitserver"
	"github.com/flotilla-cd/flotilla/test/scope"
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

func TestAnAbbreviationMeansWhatItDoesToGit(t *testing.T) {
	repo := gitserver.Start(t).NewRepo("repo")
	head := repo.Commit(gitserver.Files{"file": "1"})
	tree := repo.Git("rev-parse", "HEAD^{tree}")
	// Some hundreds of commits have two that share four digits.
	byPrefix := map[string]string{}
	var first, second string
	for i := 0; first == ""; i++ {
		text := fmt.Sprintf("tree %s\nauthor a <a> 1 +0000\ncommitter a <a> 1 +0000\n\n%d\n", tree, i)
		prefix := plumbing.ComputeHash(plumbing.CommitObject, []byte(text)).String()[:4]
		first, second = byPrefix[prefix], text
		byPrefix[prefix] = text
	}
	store := func(text string) string {
		return repo.Git("hash-object", "-w", "-t", "commit", scope.WriteFile(t, t.TempDir(), "commit", text))
	}
	one := store(first)
	store(second)
	local, err := openClone(repo.Dir)
	require.NoError(t, err)

	_, err = local.expandAbbreviation(one[:4])
	require.ErrorContains(t, err, "commits of the clone at "+repo.Dir+" begin with "+one[:4])
	repo.Git("tag", one[:4], head)
	for revision, want := range map[string]string{
		one[:4]:                   head,
		one[:11] + "~2":           one + "~2",
		strings.ToUpper(one[:12]): one,
		tree[:12]:                 tree[:12],
		"main^":                   "main^",
	} {
		expanded, err := local.expandAbbreviation(revision)
		require.NoError(t, err)
		assert.Equal(t, want, expanded, revision)
	}
}

func TestAShortBranchNameIsNoAbbreviation(t *testing.T) {
	repo := gitserver.Start(t).NewRepo("repo")
	repo.Commit(gitserver.Files{"file": "on the branch"})
	other := repo.Commit(gitserver.Files{"file": "in the other commit"})
	repo.Git("branch", other[:2], "HEAD^")

	checkout, err := OpenCheckout(repo.Dir, Merge{Base: other[:2]}, DefaultLimits())
	require.NoError(t, err)
	content, err := checkout.Before.ReadFile("file")
	require.NoError(t, err)
	assert.Equal(t, "on the branch", string(content))
}

func TestAPackThatGoesAwayIsNoMissingFile(t *testing.T) {
	repo := gitserver.Start(t).NewRepo("repo")
	// go-git reads only a large object late.
	files := gitserver.Files{"small": "x", "large": strings.Repeat("x", 100_000)}
	for i := range 100 {
		files[fmt.Sprintf("%0200d", i)] = ""
	}
	repo.Commit(files)
	repo.Git("repack", "--quiet", "-d")
	tree := plumbing.NewHash(repo.Git("rev-parse", "HEAD^{tree}"))
	small := plumbing.NewHash(repo.Git("rev-parse", "HEAD:small"))
	large := plumbing.NewHash(repo.Git("rev-parse", "HEAD:large"))
	local, err := openClone(repo.Dir)
	require.NoError(t, err)
	_, err = local.blob(small, 1<<20)
	require.NoError(t, err)

	require.NoError(t, os.RemoveAll(filepath.Join(repo.Dir, ".git/objects/pack")))
	_, treeErr := local.tree(tree)
	_, blobErr := local.blob(large, 1<<20)
	for _, err := range []error{treeErr, blobErr} {
		require.ErrorContains(t, err, "try again")
		require.NotErrorIs(t, err, fs.ErrNotExist)
	}
	assert.NotEmpty(t, local.gaps)
}
