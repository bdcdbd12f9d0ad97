package source

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-billy/v5"
	"github.com/go-git/go-billy/v5/helper/mount"
	"github.com/go-git/go-billy/v5/helper/polyfill"
	"github.com/go-git/go-billy/v5/memfs"
	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/cache"
	"github.com/go-git/go-git/v5/storage/filesystem"
	"github.com/go-git/go-git/v5/storage/filesystem/dotgit"
)

// cloneStorage has a clone's refs and objects, and the objects that it borrows from its alternates, as after git clone --reference.
// go-git would read an alternate's indexes anew for every object, and follows neither a relative path nor an alternate's own alternates.
type cloneStorage struct {
	// Storage is asked for all but objects.
	*filesystem.Storage
	// stores are in the order of search, which ends with the clone's own: a repository has few objects beside those that it borrows.
	stores []objectStore
	// unreadable is the first failure to read a store. As in git, it matters only if an object is missing.
	unreadable error
}

// objectStore is one folder of objects.
type objectStore struct {
	*filesystem.ObjectStorage
	dir string
}

func openCloneStorage(gitDir, commonDir string) *cloneStorage {
	objects := cache.NewObjectLRUDefault()
	s := &cloneStorage{Storage: filesystem.NewStorage(dotgit.NewRepositoryFilesystem(osfs.New(gitDir), osfs.New(commonDir)), objects)}
	for _, dir := range slices.Backward(s.findStores(filepath.Join(commonDir, "objects"))) {
		// go-git looks for a folder named objects, which an alternate need not be.
		files := polyfill.New(mount.New(memfs.New(), "objects", withLoosePacks{osfs.New(dir)}))
		// By default go-git opens a pack anew for every object. The empty file system keeps it from following alternates itself.
		options := filesystem.Options{KeepDescriptors: true, AlternatesFS: memfs.New()}
		s.stores = append(s.stores, objectStore{&filesystem.NewStorageWithOptions(files, objects, options).ObjectStorage, dir})
	}
	return s
}

func (s *cloneStorage) noteUnreadable(dir string, cause error) {
	s.unreadable = cmp.Or(s.unreadable, fmt.Errorf("the objects in %s cannot be read: %w", dir, cause))
}

// findStores lists a folder of objects and all that it borrows from, the nearest first.
func (s *cloneStorage) findStores(own string) (dirs []string) {
	for queue := []string{own}; len(queue) > 0; queue = queue[1:] {
		dir, err := filepath.EvalSymlinks(queue[0])
		if err != nil {
			s.noteUnreadable(queue[0], err)
			continue
		}
		if slices.Contains(dirs, dir) {
			continue
		}
		dirs = append(dirs, dir)

		alternates, err := alternatesOf(dir)
		if err != nil {
			s.noteUnreadable(dir, err)
		}
		queue = append(queue, alternates...)
	}
	return dirs
}

// alternatesOf lists the folders that a folder of objects borrows from directly.
func alternatesOf(dir string) (named []string, err error) {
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
	for _, store := range s.stores {
		found, err := store.EncodedObject(kind, hash)
		if err == nil {
			return found, nil
		}
		if !errors.Is(err, plumbing.ErrObjectNotFound) {
			s.noteUnreadable(store.dir, err)
		}
	}
	return nil, plumbing.ErrObjectNotFound
}

// HashesWithPrefix is how go-git resolves an abbreviated commit.
func (s *cloneStorage) HashesWithPrefix(prefix []byte) ([]plumbing.Hash, error) {
	var all []plumbing.Hash
	for _, store := range s.stores {
		hashes, err := store.HashesWithPrefix(prefix)
		if err != nil {
			s.noteUnreadable(store.dir, err)
		}
		all = append(all, hashes...)
	}
	return all, nil
}

// withLoosePacks shows the packs that git maintenance names loose-HASH as pack-HASH, the only name that go-git reads.
type withLoosePacks struct{ billy.Filesystem }

func (f withLoosePacks) ReadDir(dir string) ([]fs.FileInfo, error) {
	files, err := f.Filesystem.ReadDir(dir)
	for i, file := range files {
		if rest, isLoose := strings.CutPrefix(file.Name(), "loose-"); isLoose {
			files[i] = renamedFile{FileInfo: file, name: "pack-" + rest}
		}
	}
	return files, err
}

func (f withLoosePacks) Open(name string) (billy.File, error) {
	file, err := f.Filesystem.Open(name)
	rest, isPack := strings.CutPrefix(filepath.Base(name), "pack-")
	if isPack && errors.Is(err, fs.ErrNotExist) {
		return f.Filesystem.Open(filepath.Join(filepath.Dir(name), "loose-"+rest))
	}
	return file, err
}

type renamedFile struct {
	fs.FileInfo
	name string
}

func (f renamedFile) Name() string { return f.name }
