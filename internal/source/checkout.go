package source

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/cache"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/storage/filesystem"
)

// ErrNoCheckout says that a folder lies in no git checkout.
var ErrNoCheckout = git.ErrRepositoryNotExists

// Checkout is a local folder as it was at a revision, and as it would be committed now.
type Checkout struct {
	Before, After *Snapshot
}

// OpenCheckout reads a folder at or below the top of a git checkout.
func OpenCheckout(dir, revision string, limits Limits) (Checkout, error) {
	working, err := openFolder(dir, limits)
	if err != nil {
		return Checkout{}, err
	}
	repository, err := openRepository(dir)
	if err != nil {
		return Checkout{}, err
	}

	hash, err := repository.ResolveRevision(plumbing.Revision(revision))
	if err != nil {
		return Checkout{}, fmt.Errorf("the checkout at %s has no revision %q: fetch it first", dir, revision)
	}
	commit, err := repository.CommitObject(*hash)
	if err != nil {
		return Checkout{}, err
	}
	root, err := commit.Tree()
	if err != nil {
		return Checkout{}, err
	}

	now, err := newCommittable(working, repository, dir)
	if err != nil {
		return Checkout{}, err
	}
	past := &pastFolder{working: working, inside: now.inside, trees: map[string]*object.Tree{".": root}}
	return Checkout{Before: newSnapshot(past, Hash{}, "HEAD"), After: newSnapshot(now, Hash{}, "HEAD")}, nil
}

func openRepository(dir string) (*git.Repository, error) {
	repository, err := git.PlainOpenWithOptions(dir, &git.PlainOpenOptions{DetectDotGit: true, EnableDotGitCommonDir: true})
	if err != nil {
		return nil, err
	}
	// By default go-git opens a pack anew for every object.
	if stored, onDisk := repository.Storer.(*filesystem.Storage); onDisk {
		options := filesystem.Options{KeepDescriptors: true}
		repository.Storer = filesystem.NewStorageWithOptions(stored.Filesystem(), cache.NewObjectLRUDefault(), options)
	}
	return repository, nil
}

// pastFolder is a folder in a commit. Its entries have no hashes, so that its facts compare with a local folder's.
// A submodule is read as it is checked out.
type pastFolder struct {
	mutex      sync.Mutex
	trees      map[string]*object.Tree
	inside     string
	working    *folder
	listings   listingCache
	submodules []string
}

func (p *pastFolder) inSubmodule(at string) bool {
	return slices.ContainsFunc(p.submodules, func(dir string) bool { return strings.HasPrefix(at+"/", dir+"/") })
}

// tree goes down one level at a time. Given a whole path, go-git decodes the folders on the way anew each time.
func (p *pastFolder) tree(name string) (*object.Tree, error) {
	if known := p.trees[name]; known != nil {
		return known, nil
	}
	parent, err := p.tree(path.Dir(name))
	if err != nil {
		return nil, err
	}
	tree, err := parent.Tree(path.Base(name))
	if err != nil {
		return nil, err
	}
	p.trees[name] = tree
	return tree, nil
}

func (p *pastFolder) list(at string, dir entry) ([]entry, error) {
	return p.listings.get(at, func() ([]entry, error) { return p.decode(at, dir) })
}

func (p *pastFolder) decode(at string, dir entry) ([]entry, error) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.inSubmodule(at) {
		return p.working.list(at, dir)
	}
	tree, err := p.tree(path.Join(p.inside, at))
	if at == "." && errors.Is(err, object.ErrDirectoryNotFound) {
		// The folder is new since that commit.
		return nil, nil
	}
	if err != nil {
		return nil, err
	}

	var entries []entry
	for _, e := range tree.Entries {
		mode := entryModes[e.Mode]
		if mode == gitlink {
			mode = fs.ModeDir
			p.submodules = append(p.submodules, path.Join(at, e.Name))
		}
		entries = append(entries, entry{name: e.Name, mode: mode})
	}
	slices.SortFunc(entries, byName)
	return entries, nil
}

func (p *pastFolder) read(at string, file entry) ([]byte, error) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.inSubmodule(at) {
		return p.working.read(at, file)
	}
	parent, err := p.tree(path.Dir(path.Join(p.inside, at)))
	if err != nil {
		return nil, err
	}
	found, err := parent.File(path.Base(at))
	if err != nil {
		return nil, err
	}
	reader, err := found.Reader()
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	return io.ReadAll(limit(reader, p.working.maxBytes, flagFileSize))
}
