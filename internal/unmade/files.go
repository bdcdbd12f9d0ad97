package unmade

import (
	"errors"
	"io/fs"
	"path"
	"slices"

	"github.com/flotilla-cd/flotilla/internal/document"
)

// These bound one search, over all its folders.
const (
	maxEntries   = 2000
	maxReadBytes = 16 << 20
)

// appsAtTheirBounds is how many searches of that size SearchBroken may cost, before it begins on no further app.
const appsAtTheirBounds = 4

var (
	errTooLarge        = errors.New("there is too much to search")
	manifestExtensions = []string{".yaml", ".yml", ".json", ".jsonnet", ".libsonnet", ".tpl"}
)

// fileReader reads the files that may hold manifests, and counts them against the bounds.
type fileReader struct {
	entries, bytes int
	// skipsUnreadable passes over a file that cannot be read, where the search would otherwise end.
	skipsUnreadable bool
}

// read visits the files in and below a folder, which need not exist.
func (r *fileReader) read(files fs.FS, dir string, skips func(name string, isFolder bool) bool, visit func(name, text string)) error {
	return fs.WalkDir(files, dir, func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return r.unlessSkipped(err)
		}
		r.entries++
		if r.entries > maxEntries || r.bytes > maxReadBytes {
			return errTooLarge
		}
		isSkipped := skips(name, entry.IsDir())
		if entry.IsDir() && isSkipped {
			return fs.SkipDir
		}
		if entry.IsDir() || isSkipped || !slices.Contains(manifestExtensions, path.Ext(name)) {
			return nil
		}
		content, err := fs.ReadFile(files, name)
		if err != nil {
			return r.unlessSkipped(err)
		}
		r.bytes += len(content)
		text, err := document.Text(content)
		if err != nil {
			return r.unlessSkipped(err)
		}
		visit(name, string(text))
		return nil
	})
}

func (r *fileReader) unlessSkipped(err error) error {
	if r.skipsUnreadable || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
