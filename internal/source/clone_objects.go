package source

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-billy/v5"
	"github.com/go-git/go-billy/v5/memfs"
	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/cache"
	"github.com/go-git/go-git/v5/storage/filesystem"
	"github.com/go-git/go-git/v5/storage/filesystem/dotgit"
)

// cloneStorage is a clone's own storage, and that of its alternates: the repositories whose objects it borrows, as after git clone --reference.
// go-git would read an alternate's indexes anew for every object, and follows neither a relative path nor an alternate's own alternates.
type cloneStorage struct {
	*filesystem.Storage
	// stores are in the order of search. The clone's own is last, since one that borrows has few objects.
	stores []*filesystem.Storage
	// lostAlternate is the error for one that cannot be read. As in git, it matters only if an object is missing.
	lostAlternate error
}

func openCloneStorage(gitDir, commonDir string) *cloneStorage {
	objects := cache.NewObjectLRUDefault()
	open := func(files billy.Filesystem) *filesystem.Storage {
		// By default go-git opens a pack anew for every object. The empty file system keeps it from following alternates itself.
		return filesystem.NewStorageWithOptions(files, objects, filesystem.Options{KeepDescriptors: true, AlternatesFS: memfs.New()})
	}

	s := &cloneStorage{Storage: open(dotgit.NewRepositoryFilesystem(osfs.New(gitDir), osfs.New(commonDir)))}
	var alternates []string
	alternates, s.lostAlternate = findAlternates(filepath.Join(commonDir, "objects"))
	for _, dir := range slices.Backward(alternates) {
		s.stores = append(s.stores, open(osfs.New(filepath.Dir(dir))))
	}
	s.stores = append(s.stores, s.Storage)
	return s
}

// findAlternates lists the folders of objects that one borrows from, the nearest first. It goes on past one that cannot be read.
func findAlternates(own string) (alternates []string, lost error) {
	var visited []string
	for queue := []string{own}; len(queue) > 0; queue = queue[1:] {
		dir, err := filepath.EvalSymlinks(queue[0])
		if err != nil {
			lost = fmt.Errorf("it borrows objects from %s, which cannot be read: %w", queue[0], err)
			continue
		}
		if slices.Contains(visited, dir) {
			continue
		}
		visited = append(visited, dir)
		if queue[0] != own {
			alternates = append(alternates, dir)
		}

		named, err := alternatesNamedIn(dir)
		if err != nil {
			lost = fmt.Errorf("its list of alternates cannot be read: %w", err)
		}
		queue = append(queue, named...)
	}
	return alternates, lost
}

// alternatesNamedIn takes a folder of objects.
func alternatesNamedIn(dir string) (named []string, err error) {
	text, err := os.ReadFile(filepath.Join(dir, "info", "alternates")) //nolint:gosec // The user named the checkout.
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for line := range strings.Lines(string(text)) {
		line = strings.TrimRight(line, "\r\n")
		switch {
		case line == "" || strings.HasPrefix(line, "#"):
		case filepath.IsAbs(line):
			named = append(named, line)
		default:
			named = append(named, filepath.Join(dir, line))
		}
	}
	return named, err
}

// EncodedObject takes an object from any store that can give it.
func (s *cloneStorage) EncodedObject(kind plumbing.ObjectType, hash plumbing.Hash) (plumbing.EncodedObject, error) {
	failure := plumbing.ErrObjectNotFound
	for _, store := range s.stores {
		found, err := store.EncodedObject(kind, hash)
		if err == nil {
			return found, nil
		}
		if !errors.Is(err, plumbing.ErrObjectNotFound) {
			failure = err
		}
	}
	return nil, failure
}

// HashesWithPrefix is how go-git resolves an abbreviated commit.
func (s *cloneStorage) HashesWithPrefix(prefix []byte) ([]plumbing.Hash, error) {
	var all []plumbing.Hash
	for _, store := range s.stores {
		hashes, err := store.HashesWithPrefix(prefix)
		if err != nil {
			return nil, err
		}
		all = append(all, hashes...)
	}
	return all, nil
}
