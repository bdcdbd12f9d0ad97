package source

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/format/idxfile"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
	"github.com/go-git/go-git/v5/plumbing/object"
)

// gitlink marks the directory of a submodule, whose hash is a commit.
const gitlink = fs.ModeDir | fs.ModeSticky

// pack is the objects of one fetch, on disk. It never changes.
type pack struct {
	bytes int64
	// Neither of go-git's types is safe for concurrent reads.
	mu    sync.Mutex
	index *idxfile.MemoryIndex
	file  *packfile.Packfile
	cache *deltaCache
}

type lockless struct{ *os.File }

func (lockless) Lock() error   { return nil }
func (lockless) Unlock() error { return nil }

func readPack(r io.Reader) (_ *pack, err error) {
	file, err := spoolFile()
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			_ = file.Close()
		}
	}()
	p := &pack{cache: newDeltaCache()}
	if p.bytes, err = bufio.NewReader(r).WriteTo(file); err != nil {
		return nil, err
	}
	indexer := &idxfile.Writer{}
	parser, err := packfile.NewParser(packfile.NewScanner(io.NewSectionReader(file, 0, p.bytes)), indexer)
	if err != nil {
		return nil, err
	}
	if _, err := parser.Parse(); err != nil {
		return nil, fmt.Errorf("the server sent a damaged pack: %w", err)
	}
	if p.index, err = indexer.Index(); err != nil {
		return nil, err
	}
	p.file = packfile.NewPackfileWithCache(p.index, nil, lockless{file}, p.cache, 0)
	return p, nil
}

func (p *pack) has(hash plumbing.Hash) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	found, _ := p.index.Contains(hash)
	return found
}

func (p *pack) object(hash plumbing.Hash, maxBytes int64) (plumbing.EncodedObject, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	offset, err := p.index.FindOffset(hash)
	if err != nil {
		return nil, err
	}
	if size, err := p.file.GetSizeByOffset(offset); err != nil {
		return nil, err
	} else if size > maxBytes {
		return nil, &LimitError{maxBytes, flagFileSize}
	}
	return p.file.Get(hash)
}

// store is the packs that some commits need. Adding a pack makes a new store,
// so a fetch never disturbs a reader.
type store struct {
	repository   int64
	cache        *objectCache
	maxFileBytes int64
	packs        []*pack
	// shallows are the commits whose parents were not fetched.
	shallows []plumbing.Hash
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
	s.packs, s.shallows = nil, nil
	return s
}

func (s store) bytes() (total int64) {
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
		entries, err := p.index.Entries()
		if err != nil {
			return nil, err
		}
		for e, err := entries.Next(); err == nil; e, err = entries.Next() {
			if !strings.HasPrefix(e.Hash.String(), prefix) || slices.Contains(found, e.Hash) {
				continue
			}
			if _, err := s.commit(e.Hash); err == nil {
				found = append(found, e.Hash)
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
	cached, err := s.cache.get(cacheKey{s.repository, Hash(hash)}, func() (*cachedObject, error) { return s.loadTree(hash) })
	if err != nil {
		return nil, err
	}
	return cached.entries, nil
}

var entryModes = map[filemode.FileMode]fs.FileMode{
	filemode.Dir: fs.ModeDir, filemode.Symlink: fs.ModeSymlink, filemode.Submodule: gitlink,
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
	cached, err := s.cache.get(cacheKey{s.repository, file.hash}, func() (*cachedObject, error) {
		encoded, err := s.object(plumbing.Hash(file.hash))
		if err != nil {
			return nil, err
		}
		reader, err := encoded.Reader()
		if err != nil {
			return nil, err
		}
		defer reader.Close()
		data := make([]byte, encoded.Size())
		_, err = io.ReadFull(reader, data)
		return &cachedObject{data: data}, err
	})
	if err != nil {
		return nil, err
	}
	return cached.data, nil
}
