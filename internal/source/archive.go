package source

import (
	"archive/tar"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
)

const maxArchiveEntries = 100_000

// archive is an unpacked chart, artifact or download. Its content lies in one spool file.
type archive struct {
	spool        *os.File
	spoolBytes   int64
	maxFileBytes int64
	// dirs holds the entries while they are added. Sealing the archive turns it into listings.
	dirs     map[string]map[string]entry
	listings map[string][]entry
	extents  map[Hash]extent
}

// extent is where a file's content lies in the spool file.
type extent struct{ offset, size int64 }

// archiveFormat says how a tar archive is packed.
type archiveFormat struct {
	gzipped bool
	// chart says that all lies in one top directory, which is dropped.
	chart bool
}

func newArchive(limits Limits) (*archive, error) {
	spool, err := spoolFile()
	if err != nil {
		return nil, err
	}
	return &archive{
		spool:        spool,
		maxFileBytes: limits.FileBytes,
		dirs:         map[string]map[string]entry{".": {}},
		extents:      map[Hash]extent{},
	}, nil
}

// unpack reads a tar archive.
func unpack(r io.Reader, format archiveFormat, limits Limits) (*archive, error) {
	r = limit(r, limits.ArchiveBytes, flagArchiveSize)
	if format.gzipped {
		plain, err := gzip.NewReader(r)
		if err != nil {
			return nil, fmt.Errorf("it is not a gzip archive: %w", err)
		}
		r = limit(plain, limits.ArchiveBytes, flagArchiveSize)
	}
	a, err := newArchive(limits)
	if err != nil {
		return nil, err
	}

	files := tar.NewReader(r)
	// A sparse entry is far larger than the bytes that describe it.
	contents := limit(files, limits.ArchiveBytes, flagArchiveSize)
	for range maxArchiveEntries {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			return a, nil
		}
		if err != nil {
			return nil, fmt.Errorf("its archive %w", err)
		}
		if err := a.addHeader(header, contents, format.chart); err != nil {
			return nil, fmt.Errorf("its archive %w", err)
		}
	}
	return nil, fmt.Errorf("its archive exceeds the limit of %d entries", maxArchiveEntries)
}

func (a *archive) addHeader(header *tar.Header, content io.Reader, dropTopDir bool) error {
	name := path.Clean(header.Name)
	if !fs.ValidPath(name) {
		return fmt.Errorf("entry %q leads outside it", header.Name)
	}
	if dropTopDir {
		_, name, _ = strings.Cut(name, "/")
	}
	if name == "" || name == "." || header.Typeflag == tar.TypeXGlobalHeader {
		return nil
	}
	if strings.Count(name, "/") > maxDepth {
		return fmt.Errorf("exceeds the limit of %d nested directories", maxDepth)
	}

	switch header.Typeflag {
	case tar.TypeDir:
		a.addEntry(name, entry{mode: fs.ModeDir})
		return nil
	case tar.TypeReg:
		return a.add(name, 0, content)
	case tar.TypeSymlink:
		if !staysInside(name, header.Linkname) {
			return fmt.Errorf("link %q leads outside it", header.Name)
		}
		return a.add(name, fs.ModeSymlink, strings.NewReader(header.Linkname))
	}
	return fmt.Errorf("entry %q is not a file, directory or symbolic link", header.Name)
}

func staysInside(link, target string) bool {
	return !path.IsAbs(target) && fs.ValidPath(path.Join(path.Dir(link), target))
}

func (a *archive) add(name string, mode fs.FileMode, content io.Reader) error {
	sum := sha256.New()
	size, err := io.Copy(io.MultiWriter(a.spool, sum), content)
	if err != nil {
		return err
	}
	hash := Hash(sum.Sum(nil)[:len(Hash{})])
	a.extents[hash] = extent{offset: a.spoolBytes, size: size}
	a.spoolBytes += size
	a.addEntry(name, entry{mode: mode, hash: hash})
	return nil
}

func (a *archive) addEntry(name string, e entry) {
	dir := path.Dir(name)
	if a.dirs[dir] == nil {
		a.dirs[dir] = map[string]entry{}
		a.addEntry(dir, entry{mode: fs.ModeDir})
	}
	e.name = path.Base(name)
	a.dirs[dir][e.name] = e
}

// snapshot seals the archive. Its identity stands for all of its content.
func (a *archive) snapshot(revision, identity string) *Snapshot {
	a.listings = map[string][]entry{}
	for dir, entries := range a.dirs {
		for _, e := range entries {
			a.listings[dir] = append(a.listings[dir], e)
		}
		slices.SortFunc(a.listings[dir], byName)
	}
	a.dirs = nil
	return newSnapshot(a, hashOf([]byte(identity)), revision)
}

// isArchive reports whether a snapshot, which may be nil, was sealed with the identity.
func (s *Snapshot) isArchive(identity string) bool {
	return s != nil && s.root.hash == hashOf([]byte(identity))
}

func (a *archive) list(at string, _ entry) ([]entry, error) { return a.listings[at], nil }

func (a *archive) read(_ string, file entry) ([]byte, error) {
	at := a.extents[file.hash]
	if at.size > a.maxFileBytes {
		return nil, &LimitError{Bytes: a.maxFileBytes, Flag: flagFileSize}
	}
	data := make([]byte, at.size)
	_, err := a.spool.ReadAt(data, at.offset)
	return data, err
}
