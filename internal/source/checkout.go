package source

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/cache"
	"github.com/go-git/go-git/v5/plumbing/format/gitignore"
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
	repository, err := git.PlainOpenWithOptions(dir, &git.PlainOpenOptions{DetectDotGit: true, EnableDotGitCommonDir: true})
	if err != nil {
		return Checkout{}, err
	}
	// By default go-git opens a pack anew for every object.
	if stored, onDisk := repository.Storer.(*filesystem.Storage); onDisk {
		repository.Storer = filesystem.NewStorageWithOptions(stored.Filesystem(), cache.NewObjectLRUDefault(), filesystem.Options{KeepDescriptors: true})
	}
	hash, err := repository.ResolveRevision(plumbing.Revision(revision))
	if err != nil {
		return Checkout{}, fmt.Errorf("the checkout at %s has no revision %q: fetch it first", dir, revision)
	}
	commit, err := repository.CommitObject(*hash)
	if err != nil {
		return Checkout{}, err
	}
	past := &pastFolder{working: working, trees: map[string]*object.Tree{}}
	if past.trees["."], err = commit.Tree(); err != nil {
		return Checkout{}, err
	}
	now := &committable{folder: working, tracked: map[string]bool{}}
	if err := now.learn(repository, dir); err != nil {
		return Checkout{}, err
	}
	past.inside = now.inside
	return Checkout{Before: newSnapshot(past, Hash{}, "HEAD"), After: newSnapshot(now, Hash{}, "HEAD")}, nil
}

// committable is a folder without what git would leave out: ignored files and empty folders.
type committable struct {
	*folder
	inside  string
	ignored gitignore.Matcher
	tracked map[string]bool
	// kept holds the listings, each of which costs a look into every folder that it names.
	kept listingCache
}

func (c *committable) learn(repository *git.Repository, dir string) error {
	worktree, err := repository.Worktree()
	if err != nil {
		return err
	}
	absolute, errAbs := filepath.Abs(dir)
	absolute, errDir := filepath.EvalSymlinks(absolute)
	top, errTop := filepath.EvalSymlinks(worktree.Filesystem.Root())
	inside, errRel := filepath.Rel(top, absolute)
	patterns, errIgnore := gitignore.ReadPatterns(worktree.Filesystem, nil)
	index, errIndex := repository.Storer.Index()
	if err := errors.Join(errAbs, errDir, errTop, errRel, errIgnore, errIndex); err != nil {
		return err
	}
	c.inside, c.ignored = filepath.ToSlash(inside), gitignore.NewMatcher(patterns)
	for _, file := range index.Entries {
		for name := file.Name; name != "."; name = path.Dir(name) {
			c.tracked[name] = true
		}
	}
	return nil
}

func (c *committable) list(at string, dir entry) ([]entry, error) {
	return c.kept.get(at, func() ([]entry, error) {
		entries, err := c.folder.list(at, dir)
		return slices.DeleteFunc(slices.Clone(entries), func(e entry) bool { return c.leavesOut(path.Join(at, e.name), e) }), err
	})
}

func (c *committable) leavesOut(at string, e entry) bool {
	if name := path.Join(c.inside, at); !c.tracked[name] && c.ignored.Match(strings.Split(name, "/"), e.IsDir()) {
		return true
	}
	if !e.IsDir() {
		return false
	}
	below, err := c.folder.list(at, e)
	return err == nil && !slices.ContainsFunc(below, func(e entry) bool { return !c.leavesOut(path.Join(at, e.name), e) })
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
	if err == nil {
		p.trees[name], err = parent.Tree(path.Base(name))
	}
	return p.trees[name], err
}

func (p *pastFolder) list(at string, dir entry) ([]entry, error) {
	return p.listings.get(at, func() ([]entry, error) { return p.decode(at, dir) })
}

func (p *pastFolder) decode(at string, dir entry) (entries []entry, err error) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.inSubmodule(at) {
		return p.working.list(at, dir)
	}
	tree, err := p.tree(path.Join(p.inside, at))
	if at == "." && errors.Is(err, object.ErrDirectoryNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	for _, e := range tree.Entries {
		mode := entryModes[e.Mode]
		if mode == gitlink {
			mode, p.submodules = fs.ModeDir, append(p.submodules, path.Join(at, e.Name))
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
