package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"weak"

	"github.com/go-git/go-git/v5/plumbing"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/lru"
)

const (
	// A store is replaced once it has this many packs, or has doubled in size.
	maxPacks      = 64
	minStoreSlack = 8 << 20
)

// gitOrigin fetches one repository with one credential. One goroutine uses it.
type gitOrigin struct {
	remote *gitRemote
	store  store
	// baseBytes is the size that the store had before its first incremental fetch.
	baseBytes       int64
	defaultBranches []string
	modules         map[string]*gitOrigin
	// failedSearches holds a failedSearch for each revision that history could not resolve.
	failedSearches *lru.Cache
	// refutedAncestries holds the pairs of commits of which the first does not descend from the second.
	refutedAncestries *lru.Cache
	// history is the last pack of all history, for as long as a snapshot needs it.
	history weak.Pointer[pack]
	// lfs is nil unless the Secret sets enableLfs.
	lfs *lfsCache
}

func newGitOrigin(remote *gitRemote, empty store) *gitOrigin {
	return &gitOrigin{
		remote:            remote,
		store:             empty,
		modules:           map[string]*gitOrigin{},
		failedSearches:    lru.New(maxFailedSearches),
		refutedAncestries: lru.New(maxFailedSearches),
	}
}

func (*gitOrigin) fixed(ref Ref, held *Snapshot) bool {
	if abbreviatedCommit.MatchString(ref.Revision) {
		return strings.HasPrefix(held.revision, strings.ToLower(ref.Revision))
	}
	return fullCommit.MatchString(ref.Revision)
}

func (g *gitOrigin) begin(ctx context.Context) (resolver, error) {
	refs, err := g.remote.list(ctx)
	if err != nil {
		return nil, err
	}
	g.resetStoreIfLarge()
	g.defaultBranches = refs.defaultBranches()
	return func(ref Ref, held *Snapshot) (*Snapshot, error) { return g.resolve(ctx, refs, ref, held) }, nil
}

func (g *gitOrigin) resolve(ctx context.Context, refs listing, ref Ref, held *Snapshot) (*Snapshot, error) {
	if ref.DescendsFrom != "" {
		return g.resolveDescendant(ctx, refs, ref)
	}
	hash, found := refs.resolve(ref.Revision, ref.TagPrefix)
	switch {
	case fullCommit.MatchString(ref.Revision):
		hash = plumbing.NewHash(ref.Revision)
	case found:
	case abbreviatedCommit.MatchString(ref.Revision):
		return g.resolveAbbreviated(ctx, refs, strings.ToLower(ref.Revision))
	default:
		return nil, &revisionError{revision: cmp.Or(ref.Revision, "HEAD"), kinds: "branch, tag or commit"}
	}

	var previous plumbing.Hash
	if held != nil {
		// A file that Git LFS lacked may have been pushed since, which makes no commit.
		if held.named == hash && held.lfsGaps() == (Hash{}) {
			return held, nil
		}
		previous = plumbing.NewHash(held.revision)
	}
	from, err := g.obtain(ctx, refs, hash, previous)
	if err != nil {
		return nil, err
	}
	snapshot, err := g.snapshot(ctx, from, hash, 0)
	if err != nil {
		return nil, err
	}
	if held != nil && held.named == hash && held.lfsGaps() == snapshot.lfsGaps() {
		return held, nil
	}
	snapshot.tags = refs.tagsOf(plumbing.NewHash(snapshot.revision))
	return snapshot, nil
}

func (g *gitOrigin) resolveAbbreviated(ctx context.Context, refs listing, prefix string) (*Snapshot, error) {
	for _, tip := range refs.tips() {
		if strings.HasPrefix(tip.String(), prefix) {
			return g.resolve(ctx, refs, Ref{Revision: tip.String()}, nil)
		}
	}
	whole, commit, err := g.searchHistory(ctx, refs, prefix)
	if err != nil {
		return nil, err
	}
	return g.snapshot(ctx, whole, commit, 0)
}

// obtain gives a store that holds a commit, by the cheapest fetch that works. refs is nil if they have not been listed.
func (g *gitOrigin) obtain(ctx context.Context, refs listing, commit, previous plumbing.Hash) (store, error) {
	if g.store.has(commit) {
		return g.store, nil
	}
	if history := g.history.Value(); history != nil && history.has(commit) && previous.IsZero() {
		return g.store.emptied().with(history), nil
	}
	if g.store.has(previous) {
		if g.fetchIncrementally(ctx, refs, commit, previous) {
			return g.store, nil
		}
		g.resetStore()
	}

	// A server that refused the commit before refuses it until a ref names it.
	_, searchedBefore := g.failedSearches.Get(commit.String())
	if !searchedBefore || refs == nil || refs.names(commit) {
		err := g.fetchShallow(ctx, commit)
		if !errors.Is(err, errNotAdvertised) {
			return g.store, err
		}
	}
	whole, _, err := g.searchHistory(ctx, refs, commit.String())
	return whole, err
}

// fetchIncrementally adds what changed since the previous commit to the store, and reports whether that worked.
func (g *gitOrigin) fetchIncrementally(ctx context.Context, refs listing, commit, previous plumbing.Hash) bool {
	// The request has no depth, because with one the server would send the whole tree again.
	// A merge can then pull in all of history, so the size is capped.
	fetched, _, err := g.remote.fetch(ctx, fetchRequest{
		wants:      []plumbing.Hash{commit},
		haves:      []plumbing.Hash{previous},
		shallows:   g.store.shallows,
		maxBytes:   g.baseBytes + minStoreSlack,
		justListed: refs.branchAt(commit),
	})
	if err != nil {
		return false
	}
	extended := g.store.with(fetched)
	if !hasChangedFiles(extended, commit, previous) {
		return false
	}
	g.store = extended
	return true
}

// prefetchCommits fetches in one pack the commits that a round asks for by hash. After a
// restart each app that is pinned or promoted may ask for another, and they share most of their files.
func (g *gitOrigin) prefetchCommits(ctx context.Context, answers []answer) {
	missing := sets.New[plumbing.Hash]()
	for _, asked := range answers {
		hash := plumbing.NewHash(asked.ref.Revision)
		// A commit that has failed would fail the whole request again.
		if fullCommit.MatchString(asked.ref.Revision) && asked.isFirst && !g.store.has(hash) {
			missing.Insert(hash)
		}
	}
	if len(missing) > 1 {
		_ = g.fetchShallow(ctx, missing.UnsortedList()...) // Each is then fetched alone, and reports its own failure.
	}
}

// fetchShallow adds commits and their whole trees to the store.
func (g *gitOrigin) fetchShallow(ctx context.Context, commits ...plumbing.Hash) error {
	fetched, shallows, err := g.remote.fetch(ctx, fetchRequest{wants: commits, depth: 1})
	// A server that sends single commits says this of one that it lacks.
	if err != nil && strings.Contains(err.Error(), "not our ref") {
		return unknownCommit(commits[0].String())
	}
	if err != nil {
		return err
	}
	g.store = g.store.with(fetched)
	g.store.shallows = append(g.store.shallows, shallows...)
	g.baseBytes += fetched.bytes
	return nil
}

// hasChangedFiles checks that an incremental fetch brought all that the new commit changed.
func hasChangedFiles(s store, commit, previous plumbing.Hash) bool {
	newCommit, err := s.commit(commit)
	if err != nil {
		return false
	}
	oldCommit, err := s.commit(previous)
	if err != nil {
		return false
	}

	newTree := newSnapshot(s, Hash(newCommit.TreeHash), "")
	oldTree := newSnapshot(s, Hash(oldCommit.TreeHash), "")
	facts, err := changedFacts(newTree, oldTree)
	if err != nil {
		return false
	}
	for _, fact := range facts {
		if fact.Aspect != Content {
			continue
		}
		file, _, err := newTree.lookup(fact.Path)
		if err != nil || !s.has(plumbing.Hash(file.hash)) {
			return false
		}
	}
	return true
}

func (g *gitOrigin) snapshot(ctx context.Context, from store, hash plumbing.Hash, nesting int) (*Snapshot, error) {
	commit, err := from.commit(hash)
	if err != nil {
		return nil, fmt.Errorf("revision %s is not a commit: %w", hash, err)
	}
	whole, err := g.complete(ctx, newSnapshot(from, Hash(commit.TreeHash), ""), nesting)
	if err != nil {
		return nil, err
	}
	snapshot := newSnapshot(whole, Hash(commit.TreeHash), commit.Hash.String())
	snapshot.named = hash
	snapshot.commit = describeCommit(commit)
	snapshot.defaultBranches = g.defaultBranches
	return snapshot, nil
}

// resetStoreIfLarge bounds the store. Snapshots keep the packs that they need.
func (g *gitOrigin) resetStoreIfLarge() {
	if len(g.store.packs) >= maxPacks || g.store.bytes() > 2*g.baseBytes+minStoreSlack {
		g.resetStore()
	}
}

func (g *gitOrigin) resetStore() {
	g.store = g.store.emptied()
	g.baseBytes = 0
}
