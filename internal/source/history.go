package source

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"weak"

	"github.com/go-git/go-git/v5/plumbing"
	"k8s.io/apimachinery/pkg/util/sets"
)

// maxFailedSearches bounds how many unresolved revisions of one repository are remembered.
const maxFailedSearches = 1024

// failedSearch is a revision that could not be resolved in the history behind some tips.
// That history never changes, so only commits that are pushed later need to be looked at.
type failedSearch struct {
	tips []plumbing.Hash
	err  error
}

// searchHistory finds a full or abbreviated commit that no ref names. The store that it returns holds all history.
// It is kept apart from the origin's own, so that it is freed with the snapshot. refs is nil if they have not been listed.
func (g *gitOrigin) searchHistory(ctx context.Context, refs listing, revision string) (store, plumbing.Hash, error) {
	if refs == nil {
		listed, err := g.remote.list(ctx)
		if err != nil {
			return store{}, plumbing.ZeroHash, err
		}
		refs = listed
	}
	tips := refs.tips()

	if remembered, found := g.failedSearches.Get(revision); found {
		earlier := remembered.(failedSearch)
		if !g.mayHaveArrived(ctx, revision, earlier.tips, tips) {
			g.failedSearches.Add(revision, failedSearch{tips: tips, err: earlier.err})
			return store{}, plumbing.ZeroHash, earlier.err
		}
	}

	fetched, _, err := g.remote.fetch(ctx, fetchRequest{everything: true})
	if _, tooLarge := errors.AsType[*LimitError](err); tooLarge {
		g.failedSearches.Add(revision, failedSearch{tips: tips, err: err})
	}
	if err != nil {
		return store{}, plumbing.ZeroHash, err
	}

	g.history = weak.Make(fetched)
	whole := g.store.emptied().with(fetched)
	commit, err := findCommit(whole, revision)
	if err != nil {
		g.failedSearches.Add(revision, failedSearch{tips: tips, err: err})
		return store{}, plumbing.ZeroHash, err
	}
	g.failedSearches.Remove(revision)
	return whole, commit, nil
}

// mayHaveArrived fetches only what was pushed since the old tips, and looks for the revision there.
func (g *gitOrigin) mayHaveArrived(ctx context.Context, revision string, oldTips, tips []plumbing.Hash) bool {
	searched := sets.New(oldTips...)
	newTips := slices.DeleteFunc(slices.Clone(tips), searched.Has)
	if len(newTips) == 0 {
		return false
	}

	fetched, _, err := g.remote.fetch(ctx, fetchRequest{wants: newTips, haves: searched.UnsortedList()})
	if err != nil {
		return true
	}
	commits, err := g.store.emptied().with(fetched).commitsWithPrefix(revision)
	return err != nil || len(commits) > 0
}

func findCommit(whole store, revision string) (plumbing.Hash, error) {
	if fullCommit.MatchString(revision) {
		hash := plumbing.NewHash(revision)
		if _, err := whole.commit(hash); err != nil {
			return plumbing.ZeroHash, unknownCommit(revision)
		}
		return hash, nil
	}

	commits, err := whole.commitsWithPrefix(revision)
	switch {
	case err != nil:
		return plumbing.ZeroHash, err
	case len(commits) == 0:
		return plumbing.ZeroHash, &revisionError{revision: revision, kinds: "branch, tag or commit"}
	case len(commits) > 1:
		return plumbing.ZeroHash, fmt.Errorf("revision %q matches several commits: give more digits", revision)
	}
	return commits[0], nil
}

func unknownCommit(hash string) error {
	return &revisionError{revision: hash, kinds: "commit on any branch or tag"}
}
