package source

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// This file is for readers that take whole folders, as plugins do.

const (
	maxTarEntries = 1_000_000
	maxTarBytes   = 1 << 30
)

// executable is the mode of a file that git marks so. Other files have none.
const executable fs.FileMode = 0o111

// DependOn reports that the reader depends on a path and all below it. The path need not exist.
func (s *Snapshot) DependOn(name string) error {
	at, found, err := s.resolve(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	hash, err := s.subtreeHash(at, found)
	if err != nil {
		return err
	}
	s.report(Subtree, at, hash)
	return nil
}

// subtreeHash costs nothing in git, where a folder has a hash of its own.
func (s *Snapshot) subtreeHash(at string, e entry) (Hash, error) {
	if e.hash != (Hash{}) {
		return contentOf(e), nil
	}
	if !e.IsDir() {
		data, err := s.storage.read(at, e)
		e.hash = hashOf(data)
		return contentOf(e), err
	}

	entries, err := s.storage.list(at, e)
	if err != nil {
		return Hash{}, err
	}
	var listing []byte
	for _, child := range entries {
		hash, err := s.subtreeHash(path.Join(at, child.name), child)
		if err != nil {
			return Hash{}, err
		}
		listing = fmt.Appendf(listing, "%q%d%s", child.name, child.mode, hash[:])
	}
	return hashOf(listing), nil
}

// WriteTar archives the paths and all below them. It leaves out links that lead outside, and reports no Fact.
func (s *Snapshot) WriteTar(out io.Writer, paths []string) error {
	w := &tarWriter{snapshot: s.Observed(nil), archive: tar.NewWriter(out), paths: paths}
	if err := w.addDirectory(".", s.root); err != nil {
		return err
	}
	return w.archive.Close()
}

type tarWriter struct {
	snapshot       *Snapshot
	archive        *tar.Writer
	paths          []string
	entries, bytes int
}

// wants is true of the paths, of all below them, and of the folders on the way to them.
func (w *tarWriter) wants(at string) bool {
	return slices.ContainsFunc(w.paths, func(wanted string) bool {
		return wanted == "." || strings.HasPrefix(at+"/", wanted+"/") || strings.HasPrefix(wanted, at+"/")
	})
}

func (w *tarWriter) addDirectory(at string, dir entry) error {
	if strings.Count(at, "/") > maxDepth {
		return fmt.Errorf("a path exceeds the limit of %d directories", maxDepth)
	}
	entries, err := w.snapshot.storage.list(at, dir)
	if err != nil {
		return fmt.Errorf("%s: %w", at, err)
	}
	for _, child := range entries {
		name := path.Join(at, child.name)
		// Git checks out no entry named .git, because it would obey the configuration in it.
		if strings.EqualFold(child.name, ".git") || !w.wants(name) {
			continue
		}
		if err := w.add(name, child); err != nil {
			return err
		}
	}
	return nil
}

func (w *tarWriter) add(at string, e entry) error {
	if e.IsDir() {
		if err := w.write(&tar.Header{Typeflag: tar.TypeDir, Name: at, Mode: 0o755}, nil); err != nil {
			return err
		}
		return w.addDirectory(at, e)
	}
	data, err := w.snapshot.storage.read(at, e)
	if err != nil {
		return fmt.Errorf("%s: %w", at, err)
	}
	if e.mode&fs.ModeSymlink == 0 {
		// A file that was not fetched from Git LFS stays a pointer, as in a checkout. Most are of no use to the reader.
		large, err := w.snapshot.followLFS(data)
		if errors.Is(err, errNotInLFS) {
			return fmt.Errorf("%s %w", at, err)
		}
		if err == nil {
			data = large
		}
		return w.write(&tar.Header{Name: at, Mode: int64(0o644 | e.mode&executable), Size: int64(len(data))}, data)
	}
	if !w.staysInside(at, string(data)) {
		return nil
	}
	return w.write(&tar.Header{Typeflag: tar.TypeSymlink, Name: at, Linkname: string(data)}, nil)
}

// staysInside keeps a link to what does not exist, because a plugin may yet make that.
func (w *tarWriter) staysInside(link, target string) bool {
	_, _, err := w.snapshot.resolve(link)
	if errors.Is(err, fs.ErrNotExist) {
		return !path.IsAbs(target) && filepath.IsLocal(path.Join(path.Dir(link), target))
	}
	return err == nil
}

func (w *tarWriter) write(header *tar.Header, data []byte) error {
	w.entries++
	w.bytes += len(data)
	if w.entries > maxTarEntries || w.bytes > maxTarBytes {
		return fmt.Errorf("the files exceed the limit of %d entries or %d MiB", maxTarEntries, maxTarBytes>>20)
	}
	if err := w.archive.WriteHeader(header); err != nil {
		return err
	}
	_, err := w.archive.Write(data)
	return err
}
