package source

import (
	"archive/tar"
	"bytes"
	"io/fs"
	"strings"
	"testing"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/stretchr/testify/require"

	"github.com/flotilla-cd/flotilla/internal/settings"
)

func FuzzRevision(f *testing.F) {
	f.Add("1.*", "shop/", "refs/tags/shop/v1.2.0")
	f.Add("main", "", "refs/heads/main")
	f.Fuzz(func(t *testing.T, revision, prefix, ref string) {
		commit := plumbing.Hash{1}
		if hash, found := (listing{ref: commit}).resolve(revision, prefix); found {
			require.Equal(t, commit, hash)
		}
	})
}

func FuzzRepositoryName(f *testing.F) {
	f.Add("git@ssh.example.com:Org/Repo.git")
	f.Add("https://user@example.com:443/org/repo/")
	f.Fuzz(func(t *testing.T, location string) {
		require.Equal(t, settings.RepositoryName(location), settings.RepositoryName(" "+strings.ToLower(location)+"\n"))
	})
}

// FuzzArchivePaths covers the names in an archive, and the resolving of links that git trees share.
func FuzzArchivePaths(f *testing.F) {
	f.Add("a/file", "a/link", "../a", "a/link/link/file")
	f.Add("file", "link", "link", "link")
	f.Fuzz(func(t *testing.T, file, link, target, asked string) {
		var packed bytes.Buffer
		writer := tar.NewWriter(&packed)
		if writer.WriteHeader(&tar.Header{Name: file}) != nil || writer.WriteHeader(&tar.Header{
			Name: link, Typeflag: tar.TypeSymlink, Linkname: target,
		}) != nil {
			return
		}
		unpacked, err := unpack(&packed, archiveFormat{}, DefaultLimits())
		if err != nil {
			return
		}
		defer unpacked.spool.Close()
		if resolved, _, err := unpacked.snapshot("", "").Resolve(asked); err == nil {
			require.NotContains(t, strings.Split(resolved, "/"), "..")
			require.False(t, strings.HasPrefix(resolved, "/"))
		}
		require.NoError(
			t, fs.WalkDir(newSnapshot(unpacked, Hash{}, ""), ".", func(string, fs.DirEntry, error) error { return nil }),
		)
	})
}
