package source

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/go-git/go-git/v5/plumbing/format/gitignore"
)

// ignoreRules reads a folder's .gitignore only once something in it is untracked. go-git would first walk the whole checkout.
type ignoreRules struct {
	clone *clone
	// byFolder holds the patterns that apply in a folder, its parents' first.
	byFolder sync.Map
}

// matches takes a path from the top of the checkout.
func (r *ignoreRules) matches(name string, isDir bool) bool {
	return gitignore.NewMatcher(r.patternsIn(path.Dir(name))).Match(strings.Split(name, "/"), isDir)
}

func (r *ignoreRules) patternsIn(dir string) []gitignore.Pattern {
	if known, found := r.byFolder.Load(dir); found {
		return known.([]gitignore.Pattern)
	}
	own := filepath.Join(r.clone.top, dir, ".gitignore")
	var patterns []gitignore.Pattern
	switch {
	case dir == ".":
		patterns = slices.Concat(readPatterns(filepath.Join(r.clone.commonDir, "info", "exclude"), nil), readPatterns(own, nil))
	case r.matches(dir, true):
		// Nothing in an ignored folder can be taken back in.
		patterns = r.patternsIn(path.Dir(dir))
	default:
		patterns = slices.Concat(r.patternsIn(path.Dir(dir)), readPatterns(own, strings.Split(dir, "/")))
	}
	r.byFolder.Store(dir, patterns)
	return patterns
}

// readPatterns goes on without a file that it cannot read, as git does.
func readPatterns(name string, domain []string) []gitignore.Pattern {
	text, _ := os.ReadFile(name) //nolint:gosec // The user named the checkout.
	var patterns []gitignore.Pattern
	for line := range strings.Lines(strings.TrimPrefix(string(text), "\ufeff")) {
		line = strings.TrimRight(line, "\r\n")
		if !strings.HasPrefix(line, "#") && strings.TrimSpace(line) != "" {
			patterns = append(patterns, gitignore.ParsePattern(line, domain))
		}
	}
	return patterns
}
