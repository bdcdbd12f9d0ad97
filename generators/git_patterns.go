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
	// This has an entry for each path that any pattern matches.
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
	_, err := path.Match(pattern, "")
	if err != nil || path.Clean(pattern) != pattern || path.IsAbs(pattern) {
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
				if r.matchesDirectory(segment, entry) {
					found = append(found, path.Join(parent, entry.Name()))
				}
			}
		}
	}
	return found, nil
}

func (r *run) matchesDirectory(segment string, entry fs.DirEntry) bool {
	isHidden := strings.HasPrefix(entry.Name(), ".")
	if !entry.IsDir() || (isHidden && !r.HiddenDirectories) {
		return false
	}
	matches, _ := path.Match(segment, entry.Name())
	return matches
}

func (r *run) matchFiles(files fs.FS, pattern string) ([]string, error) {
	pattern = path.Join(".", pattern)
	if r.DoublestarFiles {
		return doublestar.Glob(files, pattern, doublestar.WithFilesOnly(), doublestar.WithFailOnIOErrors(), doublestar.WithNoFollow())
	}

	// The walk starts at the last folder before the first wildcard.
	root := pattern
	if wildcard := strings.IndexAny(pattern, `*?[\`); wildcard >= 0 {
		root = path.Dir(pattern[:wildcard] + "x")
	}
	hasWildcard := root != pattern

	var found []string
	err := fs.WalkDir(files, root, func(name string, entry fs.DirEntry, err error) error {
		if name == root && errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if err != nil {
			return err
		}
		if !entry.IsDir() && (!hasWildcard || matchesPathspec(pattern, name)) {
			found = append(found, name)
		}
		return nil
	})

	if hasWildcard && !strings.Contains(pattern, "**") {
		r.warnOfDeeperMatch(pattern, found)
	}
	return found, err
}

func (r *run) warnOfDeeperMatch(pattern string, found []string) {
	depth := strings.Count(pattern, "/")
	i := slices.IndexFunc(found, func(name string) bool { return strings.Count(name, "/") > depth })
	if i >= 0 {
		r.warn("the file pattern %q also matches %s, because its * crosses slashes: exclude that path if it is not meant",
			pattern, found[i])
	}
}

// In a git pathspec a wildcard matches slashes too, so they are hidden from path.Match.
var pathspecToGlob = strings.NewReplacer("/", "\x00", "[!", "[^")

func matchesPathspec(pattern, name string) bool {
	matches, _ := path.Match(pathspecToGlob.Replace(pattern), strings.ReplaceAll(name, "/", "\x00"))
	return matches || name == pattern
}
