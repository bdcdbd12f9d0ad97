package source

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-billy/v5/helper/mount"
	"github.com/go-git/go-billy/v5/helper/polyfill"
	"github.com/go-git/go-billy/v5/memfs"
	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/cache"
	"github.com/go-git/go-git/v5/storage/filesystem"
	"github.com/go-git/go-git/v5/storage/filesystem/dotgit"
	"k8s.io/apimachinery/pkg/util/sets"
)

// cloneStorage has a clone's refs and objects, and the objects that it borrows from its alternates, as after git clone --reference.
// go-git would read an alternate's indexes anew for every object, and follows neither a relative path nor an alternate's own alternates.
type cloneStorage struct {
	// Storage has the refs. It knows only some objects, so read those through EncodedObject.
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
		files := polyfill.New(mount.New(memfs.New(), "objects", packsAsGitSeesThem{osfs.New(dir)}))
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
		if line != "" && !strings.HasPrefix(line, "#") {
			named = append(named, joinIfRelative(dir, line))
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

// HashesWithPrefix keeps go-git from taking a branch such as db for the start of a hash. The clone expands abbreviations itself.
func (*cloneStorage) HashesWithPrefix([]byte) ([]plumbing.Hash, error) { return nil, nil }

// commitsWithPrefix lists the commits and tags whose hashes begin with some hex digits, in lower case.
func (s *cloneStorage) commitsWithPrefix(digits string) []plumbing.Hash {
	wholeBytes, _ := hex.DecodeString(digits[:len(digits)/2*2]) // The caller has checked the digits.
	found := sets.New[plumbing.Hash]()
	for _, store := range s.stores {
		hashes, err := store.HashesWithPrefix(wholeBytes)
		if err != nil {
			s.noteUnreadable(store.dir, err)
		}
		for _, hash := range hashes {
			if strings.HasPrefix(hash.String(), digits) && s.isCommitOrTag(hash) {
				found.Insert(hash)
			}
		}
	}
	return found.UnsortedList()
}

func (s *cloneStorage) isCommitOrTag(hash plumbing.Hash) bool {
	found, err := s.EncodedObject(plumbing.AnyObject, hash)
	return err == nil && (found.Type() == plumbing.CommitObject || found.Type() == plumbing.TagObject)
}

// orUnreadable adds another possible cause to the error for something that is missing.
func (s *cloneStorage) orUnreadable(missing error) error {
	if s.unreadable == nil {
		return missing
	}
	// The cause is not wrapped, so that it cannot pass as a file of the repository that does not exist.
	return fmt.Errorf("%w (or it is because %s: make them readable, or clone with --dissociate)", missing, s.unreadable.Error())
}
