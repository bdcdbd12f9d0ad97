package source

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/lru"
)

const (
	// maxPointerBytes is set by Git LFS.
	maxPointerBytes = 1024
	maxLargeFiles   = 100_000
	rememberedTrees = 50_000
)

var (
	pointerStart  = []byte("version https://git-lfs.github.com/spec/")
	pointerFormat = regexp.MustCompile(`^version \S+\s+oid sha256:([0-9a-f]{64})\s+size (\d{1,18})\s*$`)
)

// errNotInLFS is the server's own answer about one file, and so fails only those who read that.
var errNotInLFS = errors.New("is in Git LFS, whose server does not offer it: push it with git lfs push --all")

// pointer is what git holds in place of a file that is stored in Git LFS.
type pointer struct {
	OID  string `json:"oid"`
	Size int64  `json:"size"`
}

func parsePointer(data []byte) (pointer, bool) {
	if !bytes.HasPrefix(data, pointerStart) {
		return pointer{}, false
	}
	found := pointerFormat.FindSubmatch(data)
	if found == nil {
		return pointer{}, false
	}
	size, _ := strconv.ParseInt(string(found[2]), 10, 64) // The pattern lets only a number through.
	return pointer{OID: string(found[1]), Size: size}, true
}

// largeFileStorage is a storage that may have the files behind its pointers.
type largeFileStorage interface {
	readLarge(pointer) ([]byte, error)
}

// followLFS gives any other content back as it is. A pointer is never passed on as if it were the file.
func (s *Snapshot) followLFS(data []byte) ([]byte, error) {
	if !bytes.HasPrefix(data, pointerStart) {
		return data, nil
	}
	s.report(LFS, "", s.lfsHash())
	p, isValid := parsePointer(data)
	if !isValid {
		return nil, errors.New("is a Git LFS pointer that is malformed, or needs an extension: commit the file again")
	}
	if large, hasAny := s.storage.(largeFileStorage); hasAny {
		content, err := large.readLarge(p)
		if errors.Is(err, errNotInLFS) {
			s.report(LFSGaps, "", s.lfsGaps())
		}
		return content, err
	}
	return nil, errors.New("is only a Git LFS pointer: run git lfs pull where it comes from")
}

func (s *Snapshot) lfsHash() Hash {
	if git, isGit := s.storage.(store); isGit && git.fetchesLFS {
		return Hash{1}
	}
	return Hash{}
}

// lfsGaps is zero unless the server lacked some of the snapshot's files.
func (s *Snapshot) lfsGaps() Hash {
	git, _ := s.storage.(store)
	return git.lackingHash
}

func hashOfPointers(pointers sets.Set[pointer]) Hash {
	if len(pointers) == 0 {
		return Hash{}
	}
	byOID := func(a, b pointer) int { return cmp.Or(cmp.Compare(a.OID, b.OID), cmp.Compare(a.Size, b.Size)) }
	return hashOf(fmt.Append(nil, slices.SortedFunc(maps.Keys(pointers), byOID)))
}

// largeFile is where a download lies.
type largeFile struct {
	spool  *os.File
	offset int64
}

func (s store) readLarge(p pointer) ([]byte, error) {
	if p.Size > s.maxFileBytes {
		return nil, &LimitError{Bytes: s.maxFileBytes, Flag: flagFileSize}
	}
	file, found := s.largeFiles[p]
	if !found && s.lacking.Has(p) {
		return nil, errNotInLFS
	}
	if !found {
		return nil, errors.New(`is stored in Git LFS: set enableLfs to "true" in the repository's Secret`)
	}
	data := make([]byte, p.Size)
	_, err := file.spool.ReadAt(data, file.offset)
	return data, err
}

func (p *pastFolder) readLarge(file pointer) ([]byte, error) { return p.now.readLarge(file) }

// readLarge looks where git lfs keeps what it has fetched.
func (c *committable) readLarge(p pointer) ([]byte, error) {
	file, err := os.Open(filepath.Join(c.clone.commonDir, "lfs", "objects", p.OID[:2], p.OID[2:4], p.OID))
	if err != nil {
		c.clone.mu.Lock()
		defer c.clone.mu.Unlock()
		return nil, c.clone.noteGap(fmt.Errorf("the clone at %s lacks files that are stored in Git LFS: run git lfs fetch --all", c.clone.top))
	}
	defer file.Close()
	return io.ReadAll(limit(file, c.maxBytes, flagFileSize))
}

// lfsCache holds the large files of one repository. One goroutine uses it.
type lfsCache struct {
	// trees holds the pointersIn of each tree, so that a commit costs a look at only the folders that it changes.
	trees *lru.Cache
	files map[pointer]largeFile
	bytes int64
}

// pointersIn gives a path for each pointer. It is shared, and must not be changed.
type pointersIn map[pointer]string

// addLargeFiles downloads, if the Secret asks for that, each file of a tree that is small enough to be read.
// That happens now because a reader must never wait for the network.
func (g *gitOrigin) addLargeFiles(ctx context.Context, to *store, tree *Snapshot) error {
	if !g.remote.access.EnableLFS {
		return nil
	}
	if g.lfs == nil {
		g.lfs = &lfsCache{trees: lru.New(rememberedTrees), files: map[pointer]largeFile{}}
	}
	pointers, err := g.lfs.find(tree.storage.(store), tree.root, 0)
	if err != nil {
		return err
	}

	var total int64
	var missing []pointer
	for p := range pointers {
		total += p.Size
		if _, held := g.lfs.files[p]; !held {
			missing = append(missing, p)
		}
	}
	if most := g.remote.options.Limits.PackBytes; total > most {
		return fmt.Errorf("what it has in Git LFS %w", &LimitError{Bytes: most, Flag: flagPackSize})
	}
	// In this order, the same file is named each time that a download fails.
	slices.SortFunc(missing, func(a, b pointer) int { return strings.Compare(pointers[a], pointers[b]) })
	if err := g.downloadLargeFiles(ctx, tree, missing, pointers); err != nil {
		return err
	}

	current := make(map[pointer]largeFile, len(pointers))
	for p := range pointers {
		if file, held := g.lfs.files[p]; held {
			current[p] = file
		} else {
			to.lacking.Insert(p)
		}
	}
	if g.lfs.bytes > 2*total+minStoreSlack {
		// Snapshots keep the files that they need.
		g.lfs.files = maps.Clone(current)
		g.lfs.bytes = total
	}
	maps.Copy(current, to.largeFiles)
	to.largeFiles = current
	return nil
}

func (c *lfsCache) find(from store, dir entry, depth int) (pointersIn, error) {
	if known, found := c.trees.Get(dir.hash); found {
		return known.(pointersIn), nil
	}
	if depth > maxDepth {
		return nil, fmt.Errorf("it exceeds the limit of %d nested directories", maxDepth)
	}
	entries, err := from.list("", dir)
	if err != nil {
		return nil, err
	}

	pointers := pointersIn{}
	for _, e := range entries {
		var below pointersIn
		switch {
		case e.mode == fs.ModeDir:
			below, err = c.find(from, e, depth+1)
		case e.mode.IsRegular():
			below, err = pointerAt(from, e)
		}
		if err != nil {
			return nil, err
		}
		for p, name := range below {
			pointers[p] = path.Join(e.name, name)
		}
		if len(pointers) > maxLargeFiles {
			return nil, fmt.Errorf("it exceeds the limit of %d files in Git LFS", maxLargeFiles)
		}
	}
	c.trees.Add(dir.hash, pointers)
	return pointers, nil
}

// pointerAt is empty for any other file, and for a pointer to one that is too large to be read.
func pointerAt(from store, file entry) (pointersIn, error) {
	small := from
	small.maxFileBytes = maxPointerBytes
	blob, err := small.loadBlob(plumbing.Hash(file.hash))
	if _, tooLarge := errors.AsType[*LimitError](err); tooLarge {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	p, isPointer := parsePointer(blob.data)
	if !isPointer || p.Size > from.maxFileBytes {
		return nil, nil
	}
	return pointersIn{p: ""}, nil
}
