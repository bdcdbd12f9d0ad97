package discovery

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

func validatePatterns(patterns []string) error {
	for _, pattern := range patterns {
		if !doublestar.ValidatePattern(pattern) {
			return fmt.Errorf("the pattern %q is malformed: check its brackets and braces", pattern)
		}
	}
	return nil
}

// cleanPath takes a leading ./ or /, and a trailing /, as people type them.
func cleanPath(name string) string { return path.Join(".", strings.TrimSpace(name)) }

func segments(dir string) []string {
	if dir == "." {
		return nil
	}
	return strings.Split(dir, "/")
}

// covers reports whether a pattern matches a folder, or one above it.
func covers(pattern, dir string) bool {
	pattern = cleanPath(pattern)
	for ancestor := dir; ancestor != "."; ancestor = path.Dir(ancestor) {
		if doublestar.MatchUnvalidated(pattern, ancestor) {
			return true
		}
	}
	return pattern == "." || pattern == "**"
}

// firstCovering gives the index of the first pattern that covers a folder, or -1.
func firstCovering(patterns []string, dir string) int {
	return slices.IndexFunc(patterns, func(pattern string) bool { return covers(pattern, dir) })
}

// anyHasSegment reports whether any of the patterns spells out a folder's name.
func anyHasSegment(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return slices.Contains(segments(cleanPath(pattern)), name) })
}
