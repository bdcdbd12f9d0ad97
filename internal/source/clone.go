package source

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/config"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/plumbing/storer"
)

// ErrNoCheckout says that a folder lies in no git checkout.
var ErrNoCheckout = errors.New("it is not in a git checkout")

var errSHA256 = errors.New("its objects are named by SHA-256, which is not supported: use a repository made with --object-format=sha1")

// shortHash is what git takes for an abbreviated commit.
var shortHash = regexp.MustCompile(`^[0-9a-fA-F]{4,39}$`)

// clone is the repository of a local checkout.
type clone struct {
	// top is the checkout's folder. gitDir is its own git folder, and commonDir the one that linked worktrees share.
	top, gitDir, commonDir string
	config                 *config.Config

	// mu guards storage, which is not safe for concurrent use, and gaps.
	mu      sync.Mutex
	storage *cloneStorage
	// gaps are the errors for what was asked for, and was left out of the clone.
	gaps []error
}

// LocateCheckout finds the top of the checkout that a folder lies in, and the URL of its origin, which may be empty.
func LocateCheckout(dir string) (top, origin string, err error) {
	c, err := findClone(dir)
	if err != nil {
		return "", "", err
	}
	urls := c.config.Section("remote").Subsection("origin").OptionAll("url")
	return c.top, cmp.Or(urls...), nil
}

// findClone stands in for go-git's PlainOpen, which refuses the extensions that sparse and partial clones have.
func findClone(dir string) (*clone, error) {
	top, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	for {
		info, err := os.Stat(filepath.Join(top, ".git"))
		switch {
		case err == nil:
			return readClone(top, info.IsDir())
		case !errors.Is(err, fs.ErrNotExist):
			return nil, err
		case top == filepath.Dir(top):
			return nil, ErrNoCheckout
		}
		top = filepath.Dir(top)
	}
}

func readClone(top string, hasOwnGitDir bool) (*clone, error) {
	c := &clone{top: top, gitDir: filepath.Join(top, ".git"), config: config.New()}
	var err error
	if !hasOwnGitDir {
		c.gitDir, err = followPointer(c.gitDir, "gitdir: ")
		if err != nil {
			return nil, err
		}
	}
	c.commonDir, err = followPointer(filepath.Join(c.gitDir, "commondir"), "")
	if errors.Is(err, fs.ErrNotExist) {
		c.commonDir = c.gitDir
	} else if err != nil {
		return nil, err
	}

	name := filepath.Join(c.commonDir, "config")
	text, err := os.ReadFile(name) //nolint:gosec // The user named the checkout.
	if err != nil {
		return nil, err
	}
	if err := config.NewDecoder(bytes.NewReader(text)).Decode(c.config); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return c, nil
}

// followPointer reads a file that holds a path, which may be relative to the file's folder.
func followPointer(name, prefix string) (string, error) {
	text, err := os.ReadFile(name) //nolint:gosec // The user named the checkout.
	target := strings.TrimPrefix(strings.TrimSpace(string(text)), prefix)
	return joinIfRelative(filepath.Dir(name), target), err
}

// joinIfRelative gives a path that one of git's files holds, which may be relative to a folder.
func joinIfRelative(dir, target string) string {
	if filepath.IsAbs(target) {
		return target
	}
	return filepath.Join(dir, target)
}

func openClone(dir string) (*clone, error) {
	c, err := findClone(dir)
	if err != nil {
		return nil, err
	}
	extensions := c.config.Section("extensions")
	if extensions.Option("objectFormat") == "sha256" {
		return nil, fmt.Errorf("cannot read the clone at %s: %w", c.top, errSHA256)
	}
	if extensions.Option("refStorage") == "reftable" {
		return nil, fmt.Errorf("cannot read the clone at %s: its refs are in a reftable: run git refs migrate --ref-format=files", c.top)
	}

	c.storage = openCloneStorage(c.gitDir, c.commonDir)
	return c, nil
}

// isNarrow reports whether the clone was made without some of the remote's history, branches or tags.
func (c *clone) isNarrow(remoteName string) bool {
	if _, err := os.Stat(filepath.Join(c.commonDir, "shallow")); err == nil {
		return true
	}
	remote := c.config.Section("remote").Subsection(remoteName)
	refspecs := remote.OptionAll("fetch")
	fetchesAll := slices.ContainsFunc(refspecs, func(refspec string) bool { return strings.Contains(refspec, "refs/heads/*:") })
	return (len(refspecs) > 0 && !fetchesAll) || remote.Option("tagOpt") == "--no-tags"
}

// noteGap remembers an error, and returns it. The caller holds the lock.
func (c *clone) noteGap(gap error) error {
	isKnown := slices.ContainsFunc(c.gaps, func(known error) bool { return known.Error() == gap.Error() })
	if !isKnown {
		c.gaps = append(c.gaps, gap)
	}
	return gap
}

// asGap keeps an object that cannot be read, or that a partial clone has yet to fetch, from passing as a file that does not exist.
func (c *clone) asGap(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, plumbing.ErrObjectNotFound):
		missing := fmt.Errorf("the clone at %s lacks some files' content, as one made with --filter does: run git fetch --refetch --no-filter", c.top)
		return c.noteGap(c.storage.orUnreadable(missing))
	}
	// go-git opens the pack again to read a large object, and git may have repacked meanwhile.
	return c.noteGap(fmt.Errorf("cannot read an object of the clone at %s: %s: try again, or run git fsck", c.top, err.Error()))
}

// expandAbbreviation spells out the hex digits that a revision may begin with. As in git, a ref of that name comes first.
// go-git would prefer any commit to the ref, take the first of several, and see none in an alternate.
func (c *clone) expandAbbreviation(revision string) (string, error) {
	name := revision
	if end := strings.IndexAny(revision, "^~"); end >= 0 {
		name = revision[:end]
	}
	if !shortHash.MatchString(name) {
		return revision, nil
	}
	suffix := revision[len(name):]
	for _, rule := range plumbing.RefRevParseRules {
		ref, err := storer.ResolveReference(c.storage, plumbing.ReferenceName(fmt.Sprintf(rule, name)))
		if err == nil {
			return ref.Hash().String() + suffix, nil
		}
	}

	commits := c.storage.commitsWithPrefix(strings.ToLower(name))
	switch len(commits) {
	case 0:
		return revision, nil
	case 1:
		return commits[0].String() + suffix, nil
	}
	return "", fmt.Errorf("%d commits of the clone at %s begin with %s: give more of the hash", len(commits), c.top, name)
}

func (c *clone) tree(hash plumbing.Hash) (*object.Tree, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	tree, err := object.GetTree(c.storage, hash)
	return tree, c.asGap(err)
}

func (c *clone) blob(hash plumbing.Hash, maxBytes int64) ([]byte, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	blob, err := object.GetBlob(c.storage, hash)
	if err != nil {
		return nil, c.asGap(err)
	}
	reader, err := blob.Reader()
	if err != nil {
		return nil, c.asGap(err)
	}
	defer reader.Close()
	return io.ReadAll(limit(reader, maxBytes, flagFileSize))
}
