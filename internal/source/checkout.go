package source

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/plumbing"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/flotilla-cd/flotilla/internal/settings"
)

// Checkout is a local folder as it was at a base revision, as it would be committed now, and at any other revision of its clone.
type Checkout struct {
	Before, After *Snapshot

	// clone is nil for a folder that is in no checkout.
	clone    *clone
	now      *committable
	branches *branches
	// resolved holds a snapshot for each revisionKey, so that a fleet's apps do not queue for the clone's lock to ask the same.
	resolved sync.Map

	// The clone's lock guards the rest. followed holds the revisions that have been asked for.
	followed       sets.Set[string]
	intoIsFollowed bool
	commits        map[plumbing.Hash]*Snapshot
}

// revisionKey is all that decides which snapshot a Ref leads to.
type revisionKey struct {
	revision, tagPrefix string
	side                *Snapshot
}

// OpenCheckout reads a folder at or below the top of a git checkout.
func OpenCheckout(dir string, merge Merge, limits Limits) (*Checkout, error) {
	working, err := openFolder(dir, limits)
	if err != nil {
		return nil, err
	}
	c := &Checkout{followed: sets.New[string](), commits: map[plumbing.Hash]*Snapshot{}}
	c.clone, err = openClone(dir)
	if err != nil {
		return nil, err
	}
	c.branches, err = c.clone.readBranches(merge)
	if err != nil {
		return nil, err
	}
	c.now, err = newCommittable(working, c.clone, dir)
	if err != nil {
		return nil, err
	}

	revision, err := c.clone.expandAbbreviation(merge.Base)
	if err != nil {
		return nil, err
	}
	base := c.commit(revision)
	if base == nil {
		return nil, c.clone.storage.orUnreadable(fmt.Errorf("the checkout at %s has no revision %q: fetch it first", dir, merge.Base))
	}
	c.Before = newSnapshot(base.storage, Hash{}, "HEAD")
	c.After = newSnapshot(c.now, Hash{}, "HEAD")
	return c, nil
}

// Unchanged stands for a folder that has no history. It reads the same on both sides, and at every revision.
func Unchanged(folder *Snapshot) *Checkout { return &Checkout{Before: folder, After: folder} }

// commit takes any revision that git understands, after expandAbbreviation. It is nil if the clone lacks that.
func (c *Checkout) commit(revision string) *Snapshot {
	repository := &git.Repository{Storer: c.clone.storage}
	hash, err := repository.ResolveRevision(plumbing.Revision(revision))
	if err != nil {
		return nil
	}
	if c.commits[*hash] == nil {
		commit, err := repository.CommitObject(*hash)
		if err != nil {
			return nil
		}
		c.commits[*hash] = newSnapshot(newPastFolder(c.now, commit.TreeHash), Hash{}, hash.String())
	}
	return c.commits[*hash]
}

// at gives one side of the change for a Ref that follows the branch that it merges into, and the same commit on both for any other.
func (c *Checkout) at(ref Ref, side *Snapshot) (*Snapshot, error) {
	revision := cmp.Or(ref.Revision, "HEAD")
	if c.clone == nil || ref.Chart != "" || strings.HasPrefix(ref.URL, "oci://") {
		return newSnapshot(side.storage, Hash{}, revision), nil
	}

	key := revisionKey{revision: revision, tagPrefix: ref.TagPrefix, side: side}
	if known, found := c.resolved.Load(key); found {
		return known.(*Snapshot), nil
	}
	snapshot, err := c.resolve(key)
	if err != nil {
		return nil, err
	}
	c.resolved.Store(key, snapshot)
	return snapshot, nil
}

func (c *Checkout) resolve(key revisionKey) (*Snapshot, error) {
	c.clone.mu.Lock()
	defer c.clone.mu.Unlock()
	revision := key.revision
	c.followed.Insert(revision)

	hash, isNamed := c.branches.refs.resolve(revision, key.tagPrefix)
	var found *Snapshot
	switch {
	case isNamed && hash == mergeTarget:
		c.intoIsFollowed = true
		found = newSnapshot(key.side.storage, Hash{}, revision)
	case isNamed:
		found = c.commit(hash.String())
	case fullCommit.MatchString(revision) || abbreviatedCommit.MatchString(revision):
		expanded, err := c.clone.expandAbbreviation(strings.ToLower(revision))
		if err != nil {
			return nil, c.clone.noteGap(err)
		}
		found = c.commit(expanded)
	default:
		return nil, c.lacks(revision)
	}
	if found == nil && c.clone.storage.unreadable != nil {
		missing := fmt.Errorf("the clone at %s has no revision %q: fetch it, or correct it", c.clone.top, revision)
		return nil, c.clone.noteGap(c.clone.storage.orUnreadable(missing))
	}
	if found == nil {
		return nil, c.lacks(revision)
	}
	view := *found
	if !c.branches.defaultIsGuess {
		view.defaultBranches = []string{c.branches.defaultBranch}
	}
	return &view, nil
}

// lacks notes a gap if the clone is narrow. A whole clone more likely lacks a revision because the app's spec is wrong.
func (c *Checkout) lacks(revision string) error {
	missing := fmt.Sprintf("the clone at %s has no revision %q", c.clone.top, revision)
	remote := c.branches.remote
	if !c.clone.isNarrow(remote) {
		return fmt.Errorf("%s: run git fetch --tags %s, or correct it", missing, remote)
	}
	return c.clone.noteGap(fmt.Errorf("%s, and is shallow or lacks branches or tags: clone it whole, as with fetch-depth: 0 in CI", missing))
}

// Gaps are the errors for all that was read, and that the clone was made without. Any of them may hide a change.
func (c *Checkout) Gaps() []error {
	if c.clone == nil {
		return nil
	}
	c.clone.mu.Lock()
	defer c.clone.mu.Unlock()
	return slices.SortedFunc(slices.Values(c.clone.gaps), func(a, b error) int { return strings.Compare(a.Error(), b.Error()) })
}

// Doubts say why the branch that the change was taken to merge into may be the wrong one. Ask after all has been read.
func (c *Checkout) Doubts() []string {
	if c.clone == nil {
		return nil
	}
	c.clone.mu.Lock()
	defer c.clone.mu.Unlock()
	return c.branches.doubts(sets.List(c.followed), c.intoIsFollowed)
}

// WithCheckouts reads some repositories from checkouts, before or after their change, and asks next for the rest. The map is by URL.
func WithCheckouts(checkouts map[string]*Checkout, next Provider) (before, after Provider) {
	byName := map[string]*Checkout{}
	for url, checkout := range checkouts {
		byName[settings.RepositoryName(url)] = checkout
	}
	return &checkoutProvider{checkouts: byName, next: next}, &checkoutProvider{checkouts: byName, next: next, isAfter: true}
}

type checkoutProvider struct {
	checkouts map[string]*Checkout
	isAfter   bool
	next      Provider
}

func (p *checkoutProvider) Snapshot(ctx context.Context, ref Ref) (*Snapshot, error) {
	checkout := p.checkouts[settings.RepositoryName(ref.URL)]
	switch {
	case checkout == nil || ref.File:
		return p.next.Snapshot(ctx, ref)
	case p.isAfter:
		return checkout.at(ref, checkout.After)
	}
	return checkout.at(ref, checkout.Before)
}
