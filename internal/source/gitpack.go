package source

import (
	"bufio"
	"errors"
	"io"
	"os"
	"strings"
	"sync"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/idxfile"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
)

// pack is the objects of one fetch, on disk. It never changes.
type pack struct {
	bytes int64
	// Neither of go-git's types is safe for concurrent reads.
	mu    sync.Mutex
	index *idxfile.MemoryIndex
	file  *packfile.Packfile
}

// lockless gives a file the methods that go-git asks for. No other process can open it, so they do nothing.
type lockless struct{ *os.File }

func (lockless) Lock() error   { return nil }
func (lockless) Unlock() error { return nil }

func readPack(r io.Reader) (*pack, error) {
	file, err := spoolFile()
	if err != nil {
		return nil, err
	}
	p, err := writeAndIndex(file, r)
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	return p, nil
}

func writeAndIndex(file *os.File, r io.Reader) (*pack, error) {
	size, err := bufio.NewReader(r).WriteTo(file)
	if err != nil {
		return nil, err
	}

	cache := newDeltaCache()
	index, err := indexInMemory(file, size, cache)
	if errors.Is(err, errLargePack) {
		index, err = indexPack(file, size, nil)
	}
	if err != nil {
		return nil, err
	}
	objects := packfile.NewPackfileWithCache(index, nil, lockless{file}, cache, 0)
	return &pack{bytes: size, index: index, file: objects}, nil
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
	size, err := p.file.GetSizeByOffset(offset)
	if err != nil {
		return nil, err
	}
	if size > maxBytes {
		return nil, &LimitError{Bytes: maxBytes, Flag: flagFileSize}
	}
	return p.file.Get(hash)
}

func (p *pack) hashesWithPrefix(prefix string) ([]plumbing.Hash, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	entries, err := p.index.Entries()
	if err != nil {
		return nil, err
	}
	var hashes []plumbing.Hash
	for {
		indexed, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return hashes, nil
		}
		if err != nil {
			return nil, err
		}
		if strings.HasPrefix(indexed.Hash.String(), prefix) {
			hashes = append(hashes, indexed.Hash)
		}
	}
}
