package source

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/plumbing/format/gitignore"
)

// committable is a folder without what git would leave out: ignored files and empty folders.
type committable struct {
	*folder
	// inside is the folder's path from the top of the checkout.
	inside  string
	ignored gitignore.Matcher
	// tracked holds the files in git's index and their folders, which no ignore rule affects.
	tracked map[string]bool
	// kept holds the listings, each of which costs a look into every folder that it names.
	kept listingCache
}

func newCommittable(working *folder, repository *git.Repository, dir string) (*committable, error) {
	worktree, err := repository.Worktree()
	if err != nil {
		return nil, err
	}
	inside, err := pathFrom(worktree.Filesystem.Root(), dir)
	if err != nil {
		return nil, err
	}
	patterns, err := gitignore.ReadPatterns(worktree.Filesystem, nil)
	if err != nil {
		return nil, err
	}
	index, err := repository.Storer.Index()
	if err != nil {
		return nil, err
	}

	tracked := map[string]bool{}
	for _, file := range index.Entries {
		for name := file.Name; name != "."; name = path.Dir(name) {
			tracked[name] = true
		}
	}
	return &committable{folder: working, inside: inside, ignored: gitignore.NewMatcher(patterns), tracked: tracked}, nil
}

// pathFrom returns the path of dir below top, although either may be reached through links.
func pathFrom(top, dir string) (string, error) {
	absolute, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	realDir, err := filepath.EvalSymlinks(absolute)
	if err != nil {
		return "", err
	}
	realTop, err := filepath.EvalSymlinks(top)
	if err != nil {
		return "", err
	}
	relative, err := filepath.Rel(realTop, realDir)
	return filepath.ToSlash(relative), err
}

func (c *committable) list(at string, dir entry) ([]entry, error) {
	return c.kept.get(at, func() ([]entry, error) {
		entries, err := c.folder.list(at, dir)
		if err != nil {
			return nil, err
		}
		leftOut := func(e entry) bool { return c.leavesOut(path.Join(at, e.name), e) }
		return slices.DeleteFunc(slices.Clone(entries), leftOut), nil
	})
}

func (c *committable) leavesOut(at string, e entry) bool {
	name := path.Join(c.inside, at)
	if !c.tracked[name] && c.ignored.Match(strings.Split(name, "/"), e.IsDir()) {
		return true
	}
	if !e.IsDir() {
		return false
	}

	children, err := c.folder.list(at, e)
	if err != nil {
		// The folder stays, so that its reader gets the error.
		return false
	}
	for _, child := range children {
		if !c.leavesOut(path.Join(at, child.name), child) {
			return false
		}
	}
	return true
}
