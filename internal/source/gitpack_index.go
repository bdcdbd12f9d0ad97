package source

import (
	"errors"
	"fmt"
	"io"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/idxfile"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
	"github.com/go-git/go-git/v5/plumbing/storer"
	"github.com/go-git/go-git/v5/storage/memory"
)

// A pack is small if it has no more than these bytes, as it was sent and once it is inflated.
const (
	smallPackBytes     = 512 << 10
	smallInflatedBytes = 2 << 20
)

var errLargePack = errors.New("the pack is too large to hold in memory")

// indexPack also puts every object in storage, unless that is nil.
func indexPack(file io.ReaderAt, size int64, storage storer.EncodedObjectStorer) (*idxfile.MemoryIndex, error) {
	indexer := &idxfile.Writer{}
	scanner := packfile.NewScanner(io.NewSectionReader(file, 0, size))
	parser, err := packfile.NewParserWithStorage(scanner, storage, indexer)
	if err != nil {
		return nil, err
	}
	if _, err := parser.Parse(); err != nil {
		return nil, fmt.Errorf("the server sent a damaged pack: %w", err)
	}
	return indexer.Index()
}

// indexInMemory is for the pack of a small commit, and leaves its trees in the cache. Most of such a pack is the tree of a
// folder with thousands of apps, which go-git would otherwise inflate twice for the index, and once more for its first reader.
func indexInMemory(file io.ReaderAt, size int64, cache *deltaCache) (*idxfile.MemoryIndex, error) {
	if size > smallPackBytes {
		return nil, errLargePack
	}
	inflated := &smallStorage{Storage: memory.NewStorage()}
	index, err := indexPack(file, size, inflated)
	if err != nil {
		return nil, err
	}
	for _, tree := range inflated.Trees {
		cache.Put(tree)
	}
	return index, nil
}

// smallStorage fails with errLargePack once it is full.
type smallStorage struct {
	*memory.Storage
	bytes int64
}

func (s *smallStorage) SetEncodedObject(object plumbing.EncodedObject) (plumbing.Hash, error) {
	s.bytes += object.Size()
	if s.bytes > smallInflatedBytes {
		return plumbing.ZeroHash, errLargePack
	}
	return s.Storage.SetEncodedObject(object)
}
