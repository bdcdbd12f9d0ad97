package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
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
}

func newGitOrigin(remote *gitRemote, empty store) *gitOrigin {
	return &gitOrigin{remote: remote, store: empty, modules: map[string]*gitOrigin{}}
}

func (*gitOrigin) fixed(ref Ref, held *Snapshot) bool {
	return abbreviatedCommit.MatchString(ref.Revision) && strings.HasPrefix(held.revision, strings.ToLower(ref.Revision)) ||
		fullCommit.MatchString(ref.Revision)
}

func (g *gitOrigin) begin(ctx context.Context) (resolver, error) {
	if g.remote.access.EnableLFS {
		return nil, errors.New("its Secret sets enableLfs, but Git LFS is not supported: remove the key if no manifest is stored in LFS")
	}
	refs, err := g.remote.list(ctx)
	if err != nil {
		return nil, err
	}
	g.shed()
	g.defaultBranches = refs.defaultBranches()
	return func(ref Ref, held *Snapshot) (*Snapshot, error) { return g.resolve(ctx, refs, ref, held) }, nil
}

// shed starts a new store when the old has grown. Snapshots keep the packs that they need.
func (g *gitOrigin) shed() {
	if len(g.store.packs) >= maxPacks || g.store.bytes() > 2*g.baseBytes+minStoreSlack {
		g.store, g.baseBytes = g.store.emptied(), 0
	}
}

func (g *gitOrigin) resolve(ctx context.Context, refs listing, ref Ref, held *Snapshot) (*Snapshot, error) {
	hash, found := refs.resolve(ref.Revision, ref.TagPrefix)
	if fullCommit.MatchString(ref.Revision) {
		hash, found = plumbing.NewHash(ref.Revision), true
	}
	if !found && abbreviatedCommit.MatchString(ref.Revision) {
		return g.abbreviated(ctx, refs, strings.ToLower(ref.Revision))
	}
	if !found {
		return nil, &revisionError{cmp.Or(ref.Revision, "HEAD"), "branch, tag or commit"}
	}
	var previous plumbing.Hash
	if held != nil {
		if previous = plumbing.NewHash(held.revision); held.named == hash {
			return held, nil
		}
	}
	from, err := g.obtain(ctx, hash, previous)
	if err != nil {
		return nil, err
	}
	return g.snapshot(ctx, from, hash, 0)
}

// obtain gives a store that holds a commit, by the cheapest fetch that works.
func (g *gitOrigin) obtain(ctx context.Context, commit, previous plumbing.Hash) (store, error) {
	if g.store.has(commit) {
		return g.store, nil
	}
	wants := []plumbing.Hash{commit}
	if g.store.has(previous) {
		// No depth here: with one, the server would send the whole tree again. A
		// merge can then pull in all of history, so the size is capped.
		request := fetchRequest{wants: wants, haves: []plumbing.Hash{previous}, shallows: g.store.shallows, maxBytes: g.baseBytes + minStoreSlack}
		if p, _, err := g.remote.fetch(ctx, request); err == nil && complete(g.store.with(p), commit, previous) {
			g.store = g.store.with(p)
			return g.store, nil
		}
		g.store, g.baseBytes = g.store.emptied(), 0
	}
	p, shallows, err := g.remote.fetch(ctx, fetchRequest{wants: wants, depth: 1})
	if errors.Is(err, errNotAdvertised) {
		return g.history(ctx, commit.String())
	}
	if err != nil {
		return store{}, err
	}
	g.store, g.baseBytes = g.store.with(p), g.baseBytes+p.bytes
	g.store.shallows = append(g.store.shallows, shallows...)
	return g.store, nil
}

// complete checks that an incremental fetch brought all that the new commit changed.
func complete(s store, commit, previous plumbing.Hash) bool {
	var sides [2]*Snapshot
	for i, hash := range []plumbing.Hash{commit, previous} {
		found, err := s.commit(hash)
		if err != nil {
			return false
		}
		sides[i] = newSnapshot(s, Hash(found.TreeHash), "")
	}
	facts, err := changedFacts(sides[0], sides[1])
	for _, fact := range facts {
		if fact.Aspect != Content {
			continue
		}
		if file, _, err := sides[0].lookup(fact.Path); err != nil || !s.has(plumbing.Hash(file.hash)) {
			return false
		}
	}
	return err == nil
}

// history fetches every branch and tag, for a commit that no ref names. It is
// kept apart from the store, and goes when the snapshot does.
func (g *gitOrigin) history(ctx context.Context, revision string) (store, error) {
	p, _, err := g.remote.fetch(ctx, fetchRequest{everything: true})
	if err != nil {
		return store{}, err
	}
	whole := g.store.emptied().with(p)
	if fullCommit.MatchString(revision) && !whole.has(plumbing.NewHash(revision)) {
		return store{}, &revisionError{revision, "commit on any branch or tag"}
	}
	return whole, nil
}

func (g *gitOrigin) abbreviated(ctx context.Context, refs listing, prefix string) (*Snapshot, error) {
	for _, tip := range refs.tips() {
		if strings.HasPrefix(tip.String(), prefix) {
			return g.resolve(ctx, refs, Ref{Revision: tip.String()}, nil)
		}
	}
	whole, err := g.history(ctx, prefix)
	if err != nil {
		return nil, err
	}
	commits, err := whole.commitsWithPrefix(prefix)
	switch {
	case err != nil:
		return nil, err
	case len(commits) == 0:
		return nil, &revisionError{prefix, "branch, tag or commit"}
	case len(commits) > 1:
		return nil, fmt.Errorf("revision %q matches several commits: give more digits", prefix)
	}
	return g.snapshot(ctx, whole, commits[0], 0)
}

func (g *gitOrigin) snapshot(ctx context.Context, from store, hash plumbing.Hash, nesting int) (*Snapshot, error) {
	commit, err := from.commit(hash)
	if err != nil {
		return nil, fmt.Errorf("revision %s is not a commit: %w", hash, err)
	}
	packs, err := g.submodules(ctx, newSnapshot(from, Hash(commit.TreeHash), ""), nesting)
	if err != nil {
		return nil, err
	}
	snapshot := newSnapshot(from.with(packs...), Hash(commit.TreeHash), commit.Hash.String())
	snapshot.named, snapshot.defaultBranches = hash, g.defaultBranches
	return snapshot, nil
}
