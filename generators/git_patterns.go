package generators

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

// selectPaths lets any exclusion beat any inclusion.
func selectPaths(patterns []v1alpha1.GitPathPattern, match func(pattern string) ([]string, error)) ([]string, error) {
	excluded := map[string]bool{}
	for _, pattern := range patterns {
		found, err := match(pattern.Path)
		if err != nil {
			return nil, fmt.Errorf("pattern %q: %w", pattern.Path, err)
		}
		for _, name := range found {
			excluded[name] = excluded[name] || pattern.Exclude
		}
	}
	maps.DeleteFunc(excluded, func(_ string, isExcluded bool) bool { return isExcluded })
	return slices.Collect(maps.Keys(excluded)), nil
}

// matchDirectories lists only the folders on the pattern's way, so that no other commit wakes the set.
func (r *run) matchDirectories(files fs.FS, pattern string) ([]string, error) {
	if _, err := path.Match(pattern, ""); err != nil || path.Clean(pattern) != pattern || path.IsAbs(pattern) {
		r.warn("the directory pattern %q can match nothing: check its brackets, and remove any leading ./ or / and trailing /", pattern)
		return nil, nil
	}
	found := []string{"."}
	for segment := range strings.SplitSeq(pattern, "/") {
		parents := found
		found = nil
		for _, parent := range parents {
			entries, err := fs.ReadDir(files, parent)
			if err != nil {
				return nil, err
			}
			for _, entry := range entries {
				if fits, _ := path.Match(segment, entry.Name()); fits && entry.IsDir() && (r.HiddenDirectories || entry.Name()[0] != '.') {
					found = append(found, path.Join(parent, entry.Name()))
				}
			}
		}
	}
	return found, nil
}

func (r *run) matchFiles(files fs.FS, pattern string) ([]string, error) {
	pattern = path.Join(".", pattern)
	if r.DoublestarFiles {
		return doublestar.Glob(files, pattern, doublestar.WithFilesOnly(), doublestar.WithFailOnIOErrors(), doublestar.WithNoFollow())
	}
	root := pattern
	if wildcard := strings.IndexAny(pattern, `*?[\`); wildcard >= 0 {
		root = path.Dir(pattern[:wildcard] + "x")
	}
	var found []string
	var deeper string
	err := fs.WalkDir(files, root, func(name string, entry fs.DirEntry, err error) error {
		if name == root && errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if err != nil || entry.IsDir() || (root != pattern && !fitsPathspec(pattern, name)) {
			return err
		}
		if found = append(found, name); deeper == "" && root != pattern && strings.Count(name, "/") > strings.Count(pattern, "/") {
			deeper = name
		}
		return nil
	})
	if deeper != "" && !strings.Contains(pattern, "**") {
		r.warn("the file pattern %q also matches %s, because its * crosses slashes: exclude that path if it is not meant", pattern, deeper)
	}
	return found, err
}

// In a git pathspec a wildcard matches slashes too, so they are hidden from path.Match.
var pathspecToGlob = strings.NewReplacer("/", "\x00", "[!", "[^")

func fitsPathspec(pattern, name string) bool {
	fits, _ := path.Match(pathspecToGlob.Replace(pattern), strings.ReplaceAll(name, "/", "\x00"))
	return fits || name == pattern
}
