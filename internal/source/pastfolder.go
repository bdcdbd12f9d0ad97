package source

import (
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"
)

// manyEntries is the size from which a folder is worth listing ahead of time.
const manyEntries = 256

// pastFolder is a checkout's folder in a commit. Its entries have no hashes, so that its facts compare with a local folder's.
// A submodule is read as it is checked out.
type pastFolder struct {
	now      *committable
	root     plumbing.Hash
	listings listingCache

	mu sync.Mutex
	// objects holds the hash of each path that has been listed.
	objects    map[string]plumbing.Hash
	submodules []string
}

func newPastFolder(now *committable, root plumbing.Hash) *pastFolder {
	return &pastFolder{now: now, root: root, objects: map[string]plumbing.Hash{}}
}

// locate takes a path whose folder has been listed.
func (p *pastFolder) locate(at string) (hash plumbing.Hash, inSubmodule bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.objects[at], slices.ContainsFunc(p.submodules, func(dir string) bool { return strings.HasPrefix(at+"/", dir+"/") })
}

// topTree goes down from the top of the commit to the folder. The tree is empty if the folder is newer than the commit.
func (p *pastFolder) topTree() (*object.Tree, error) {
	tree, err := p.now.clone.tree(p.root)
	for name := range strings.SplitSeq(p.now.inside, "/") {
		if err != nil || name == "." {
			break
		}
		i := slices.IndexFunc(tree.Entries, func(e object.TreeEntry) bool { return e.Name == name && e.Mode == filemode.Dir })
		if i < 0 {
			return &object.Tree{}, nil
		}
		tree, err = p.now.clone.tree(tree.Entries[i].Hash)
	}
	return tree, err
}

func (p *pastFolder) list(at string, dir entry) ([]entry, error) {
	return p.listings.get(at, func() ([]entry, error) { return p.decode(at, dir) })
}

func (p *pastFolder) decode(at string, dir entry) ([]entry, error) {
	hash, inSubmodule := p.locate(at)
	var tree *object.Tree
	var err error
	switch {
	case inSubmodule && p.now.skippedFiles[path.Join(p.now.inside, at)] != nil:
		return nil, nil
	case inSubmodule:
		return p.now.folder.list(at, dir)
	case at == ".":
		tree, err = p.topTree()
	default:
		tree, err = p.now.clone.tree(hash)
	}
	if err != nil {
		return nil, err
	}

	if len(tree.Entries) >= manyEntries {
		// A diff will list it on the disk too, which takes a look into each of its folders.
		go func() { _, _ = p.now.list(at, dir) }()
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	var entries []entry
	for _, e := range tree.Entries {
		name := path.Join(at, e.Name)
		p.objects[name] = e.Hash
		mode := entryModes[e.Mode]
		if mode == gitlink {
			mode = fs.ModeDir
			p.submodules = append(p.submodules, name)
		}
		entries = append(entries, entry{name: e.Name, mode: mode})
	}
	slices.SortFunc(entries, byName)
	return entries, nil
}

func (p *pastFolder) read(at string, file entry) ([]byte, error) {
	hash, inSubmodule := p.locate(at)
	if inSubmodule {
		return p.now.folder.read(at, file)
	}
	return p.now.blob(hash)
}
