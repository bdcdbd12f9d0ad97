package source

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"
	"k8s.io/apimachinery/pkg/util/sets"
)

// gitlink marks the directory of a submodule, whose hash is a commit.
const gitlink = fs.ModeDir | fs.ModeSticky

// store is the packs that some commits need. Adding a pack makes a new store,
// so a fetch never disturbs a reader.
type store struct {
	repository   int64
	cache        *objectCaches
	maxFileBytes int64
	packs        []*pack
	// shallows are the commits whose parents were not fetched.
	shallows []plumbing.Hash
	// largeFiles are those of one snapshot that are stored in Git LFS.
	largeFiles map[pointer]largeFile
	// lacking are those that its server did not offer, and lackingHash stands for them.
	lacking     sets.Set[pointer]
	lackingHash Hash
	// These say how the snapshot was fetched, which changes what one commit holds.
	fetchesLFS, skipsSubmodules bool
}

func (s store) with(packs ...*pack) store {
	for _, p := range packs {
		if !slices.Contains(s.packs, p) {
			s.packs = append(slices.Clip(s.packs), p)
		}
	}
	return s
}

func (s store) emptied() store {
	s.packs = nil
	s.shallows = nil
	return s
}

func (s store) bytes() int64 {
	var total int64
	for _, p := range s.packs {
		total += p.bytes
	}
	return total
}

func (s store) has(hash plumbing.Hash) bool {
	return slices.ContainsFunc(s.packs, func(p *pack) bool { return p.has(hash) })
}

func (s store) object(hash plumbing.Hash) (plumbing.EncodedObject, error) {
	for _, p := range s.packs {
		if p.has(hash) {
			return p.object(hash, s.maxFileBytes)
		}
	}
	return nil, fmt.Errorf("git object %s was not fetched", hash)
}

// commit peels annotated tags.
func (s store) commit(hash plumbing.Hash) (*object.Commit, error) {
	for range maxLinks {
		encoded, err := s.object(hash)
		if err != nil {
			return nil, err
		}
		if encoded.Type() != plumbing.TagObject {
			commit := &object.Commit{}
			return commit, commit.Decode(encoded)
		}
		var tag object.Tag
		if err := tag.Decode(encoded); err != nil {
			return nil, err
		}
		hash = tag.Target
	}
	return nil, errors.New("its tags are nested too deeply")
}

// commitsWithPrefix finds the commits that an abbreviation could mean.
func (s store) commitsWithPrefix(prefix string) ([]plumbing.Hash, error) {
	var found []plumbing.Hash
	for _, p := range s.packs {
		hashes, err := p.hashesWithPrefix(prefix)
		if err != nil {
			return nil, err
		}
		for _, hash := range hashes {
			if _, err := s.commit(hash); err == nil && !slices.Contains(found, hash) {
				found = append(found, hash)
			}
		}
	}
	return found, nil
}

func (s store) list(_ string, dir entry) ([]entry, error) {
	hash := plumbing.Hash(dir.hash)
	if dir.mode == gitlink {
		// Every declared submodule was fetched. Git leaves an undeclared one empty.
		if !s.has(hash) {
			return nil, nil
		}
		commit, err := s.commit(hash)
		if err != nil {
			return nil, err
		}
		hash = commit.TreeHash
	}

	key := cacheKey{repository: s.repository, hash: Hash(hash)}
	cached, err := s.cache.trees.get(key, func() (*cachedObject, error) { return s.loadTree(hash) })
	if err != nil {
		return nil, err
	}
	return cached.entries, nil
}

var entryModes = map[filemode.FileMode]fs.FileMode{
	filemode.Dir: fs.ModeDir, filemode.Symlink: fs.ModeSymlink, filemode.Submodule: gitlink, filemode.Executable: executable,
}

func (s store) loadTree(hash plumbing.Hash) (*cachedObject, error) {
	encoded, err := s.object(hash)
	if err != nil {
		return nil, err
	}
	var tree object.Tree
	if err := tree.Decode(encoded); err != nil {
		return nil, err
	}
	entries := make([]entry, 0, len(tree.Entries))
	for _, e := range tree.Entries {
		if e.Name == "." || e.Name == ".." || e.Name == "" || strings.Contains(e.Name, "/") {
			return nil, fmt.Errorf("git tree %s holds the invalid name %q", hash, e.Name)
		}
		entries = append(entries, entry{name: e.Name, mode: entryModes[e.Mode], hash: Hash(e.Hash)})
	}
	slices.SortFunc(entries, byName)
	return &cachedObject{entries: entries}, nil
}

func (s store) read(_ string, file entry) ([]byte, error) {
	key := cacheKey{repository: s.repository, hash: file.hash}
	cached, err := s.cache.files.get(key, func() (*cachedObject, error) { return s.loadBlob(plumbing.Hash(file.hash)) })
	if err != nil {
		return nil, err
	}
	return cached.data, nil
}

func (s store) loadBlob(hash plumbing.Hash) (*cachedObject, error) {
	encoded, err := s.object(hash)
	if err != nil {
		return nil, err
	}
	reader, err := encoded.Reader()
	if err != nil {
		return nil, err
	}
	defer reader.Close()

	data := make([]byte, encoded.Size())
	if _, err := io.ReadFull(reader, data); err != nil {
		return nil, err
	}
	return &cachedObject{data: data}, nil
}
