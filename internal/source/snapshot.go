package source

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
)

const (
	maxLinks = 40
	maxDepth = 256
)

// ErrOutside marks a path or link that leaves its source.
var ErrOutside = errors.New("leads outside the repository")

// Hash stands for the value of a Fact. The zero Hash is that of an absent path.
type Hash [20]byte

func hashOf(data []byte) Hash {
	sum := sha256.Sum256(data)
	return Hash(sum[:len(Hash{})])
}

// entry is a file, directory or link.
type entry struct {
	name string
	mode fs.FileMode
	// hash is zero where the storage has none at hand.
	hash Hash
}

func (e entry) Name() string               { return e.name }
func (e entry) IsDir() bool                { return e.mode.IsDir() }
func (e entry) Type() fs.FileMode          { return e.mode.Type() }
func (e entry) Mode() fs.FileMode          { return e.mode }
func (e entry) Info() (fs.FileInfo, error) { return e, nil }
func (entry) Size() int64                  { return 0 }
func (entry) ModTime() time.Time           { return time.Time{} }
func (entry) Sys() any                     { return nil }

func byName(a, b entry) int { return strings.Compare(a.name, b.name) }

// storage is where a snapshot's content lies. It is safe for concurrent use.
type storage interface {
	// list gives a directory's entries, sorted by name.
	list(at string, dir entry) ([]entry, error)
	// read gives a file's content, or a link's target.
	read(at string, file entry) ([]byte, error)
}

// Snapshot is an fs.FS that never changes. It is safe for concurrent use.
//
// Links are followed only while they stay inside the tree. Only a path that is
// known to be absent gives fs.ErrNotExist: a failed read never does.
type Snapshot struct {
	storage  storage
	root     entry
	revision string
	// named is the commit, or the annotated tag, that a git revision named.
	named           plumbing.Hash
	commit          Commit
	defaultBranches []string
	tags            []string
	observe         func(Fact, Hash)
}

func newSnapshot(s storage, root Hash, revision string) *Snapshot {
	return &Snapshot{storage: s, root: entry{name: ".", mode: fs.ModeDir, hash: root}, revision: revision}
}

// Observed is a view that reports each Fact that its reader learns.
func (s *Snapshot) Observed(observe func(Fact, Hash)) *Snapshot {
	view := *s
	view.observe = observe
	return &view
}

// Version is equal for two snapshots of one Ref only if every Fact is. It may be empty.
func (s *Snapshot) Version() string {
	if s.root.hash == (Hash{}) {
		return ""
	}
	version := s.revision + string(s.root.hash[:])
	if git, isGit := s.storage.(store); isGit && (git.fetchesLFS || git.skipsSubmodules) {
		return fmt.Sprint(version, git.fetchesLFS, git.skipsSubmodules, git.lackingHash)
	}
	return version
}

// Revision is the commit, chart version or digest.
func (s *Snapshot) Revision() string {
	s.report(Revision, "", hashOf([]byte(s.revision)))
	return s.revision
}

// DefaultBranches are the names that mean the same as HEAD. For a local folder they may be a guess.
func (s *Snapshot) DefaultBranches() []string {
	if !s.IsGit() && s.defaultBranches == nil {
		return []string{"main", "master"}
	}
	return s.defaultBranches
}

func (s *Snapshot) report(aspect Aspect, at string, hash Hash) {
	if s.observe != nil {
		s.observe(Fact{Aspect: aspect, Path: at}, hash)
	}
}

// Resolve follows links, and gives the path that they lead to.
func (s *Snapshot) Resolve(name string) (string, fs.FileInfo, error) {
	at, found, err := s.resolve(name)
	if err != nil {
		return "", nil, err
	}
	s.report(Presence, at, presenceOf(found))
	return at, found, nil
}

// Stat implements fs.StatFS. It gives no size, which would depend on the content.
func (s *Snapshot) Stat(name string) (fs.FileInfo, error) {
	_, info, err := s.Resolve(name)
	return info, err
}

// ReadFile implements fs.ReadFileFS.
func (s *Snapshot) ReadFile(name string) ([]byte, error) {
	at, found, err := s.resolve(name)
	if err != nil {
		return nil, err
	}
	if found.IsDir() {
		s.report(Presence, at, presenceOf(found))
		return nil, &fs.PathError{Op: "read", Path: name, Err: errors.New("is a directory")}
	}
	data, err := s.readEntry(at, found)
	if err == nil {
		data, err = s.followLFS(data)
	}
	if err != nil {
		return nil, &fs.PathError{Op: "read", Path: name, Err: err}
	}
	return slices.Clone(data), nil
}

func (s *Snapshot) readEntry(at string, file entry) ([]byte, error) {
	data, err := s.storage.read(at, file)
	if file.hash == (Hash{}) {
		file.hash = hashOf(data)
	}
	s.report(Content, at, contentOf(file))
	return data, err
}

// ReadDir implements fs.ReadDirFS.
func (s *Snapshot) ReadDir(name string) ([]fs.DirEntry, error) {
	at, found, err := s.resolve(name)
	if err != nil {
		return nil, err
	}
	if !found.IsDir() {
		s.report(Presence, at, presenceOf(found))
		return nil, &fs.PathError{Op: "list", Path: name, Err: errors.New("is not a directory")}
	}
	entries, err := s.storage.list(at, found)
	if err != nil {
		return nil, &fs.PathError{Op: "list", Path: name, Err: err}
	}
	s.report(Names, at, namesOf(entries))
	listing := make([]fs.DirEntry, len(entries))
	for i, e := range entries {
		listing[i] = e
	}
	return listing, nil
}

// Open implements fs.FS. List a directory with ReadDir.
func (s *Snapshot) Open(name string) (fs.File, error) {
	data, err := s.ReadFile(name)
	if err != nil {
		return nil, err
	}
	return openFile{bytes.NewReader(data), entry{name: path.Base(name)}}, nil
}

type openFile struct {
	*bytes.Reader
	entry entry
}

func (f openFile) Stat() (fs.FileInfo, error) { return f.entry, nil }
func (openFile) Close() error                 { return nil }

// resolve walks a path from the root, following links. It reports each Fact that decided where the path leads.
func (s *Snapshot) resolve(name string) (string, entry, error) {
	fail := func(err error) (string, entry, error) {
		return "", entry{}, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	if path.IsAbs(name) {
		return fail(ErrOutside)
	}

	at := "."
	// stack holds the entries from the root down to at.
	stack := []entry{s.root}
	links := 0
	rest := strings.Split(name, "/")
	for len(rest) > 0 {
		part := rest[0]
		rest = rest[1:]
		current := stack[len(stack)-1]

		if part == "" || part == "." {
			continue
		}
		if part == ".." {
			if len(stack) == 1 {
				return fail(ErrOutside)
			}
			s.report(Presence, at, presenceOf(current))
			at = path.Dir(at)
			stack = stack[:len(stack)-1]
			continue
		}

		next := path.Join(at, part)
		found, exists, err := s.child(at, current, part)
		if err != nil {
			return fail(err)
		}
		if !exists {
			// The parent counts too: it could be replaced by a link to somewhere that has the name.
			s.report(Presence, at, presenceOf(current))
			s.report(Presence, next, Hash{})
			return fail(fs.ErrNotExist)
		}
		if len(stack) > maxDepth || links > maxLinks {
			return fail(fmt.Errorf("exceeds the limit of %d directories or %d links", maxDepth, maxLinks))
		}
		if found.mode&fs.ModeSymlink == 0 {
			at = next
			stack = append(stack, found)
			continue
		}

		target, err := s.readEntry(next, found)
		if err != nil {
			return fail(err)
		}
		if path.IsAbs(string(target)) {
			return fail(ErrOutside)
		}
		links++
		rest = append(strings.Split(string(target), "/"), rest...)
	}
	return at, stack[len(stack)-1], nil
}

func (s *Snapshot) child(at string, dir entry, name string) (entry, bool, error) {
	if !dir.IsDir() {
		return entry{}, false, nil
	}
	entries, err := s.storage.list(at, dir)
	if err != nil {
		return entry{}, false, err
	}
	i, exists := slices.BinarySearchFunc(entries, entry{name: name}, byName)
	if !exists {
		return entry{}, false, nil
	}
	return entries[i], true, nil
}
