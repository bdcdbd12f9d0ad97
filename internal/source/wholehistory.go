package source

import (
	"context"
	"errors"

	"github.com/go-git/go-git/v5/plumbing"
	"k8s.io/utils/lru"
)

// WholeHistory returns the Ref of a snapshot that holds every ancestor of a commit. The snapshot is for SignedCommit alone.
func (r Ref) WholeHistory(commit string) Ref {
	return Ref{URL: r.URL, Project: r.Project, Anonymous: r.Anonymous, Revision: commit, WithHistory: true}
}

// historyOrigin fetches commits with all their ancestors. It keeps none, so each is freed once nobody reads it.
type historyOrigin struct {
	remote *gitRemote
	empty  store
	// tooLarge holds the error for each commit whose history has met the size limit, which it always will.
	tooLarge *lru.Cache
}

func (*historyOrigin) fixed(Ref, *Snapshot) bool { return true }

func (h *historyOrigin) begin(ctx context.Context) (resolver, error) {
	return func(ref Ref, _ *Snapshot) (*Snapshot, error) { return h.fetch(ctx, plumbing.NewHash(ref.Revision)) }, nil
}

func (h *historyOrigin) fetch(ctx context.Context, hash plumbing.Hash) (*Snapshot, error) {
	if err, found := h.tooLarge.Get(hash); found {
		return nil, err.(error)
	}
	fetched, _, err := h.remote.fetch(ctx, fetchRequest{wants: []plumbing.Hash{hash}})
	if errors.Is(err, errNotAdvertised) {
		fetched, _, err = h.remote.fetch(ctx, fetchRequest{everything: true})
	}
	if _, tooLarge := errors.AsType[*LimitError](err); tooLarge {
		h.tooLarge.Add(hash, err)
	}
	if err != nil {
		return nil, err
	}

	whole := h.empty.with(fetched)
	commit, err := whole.commit(hash)
	if err != nil {
		return nil, unknownCommit(hash.String())
	}
	snapshot := newSnapshot(whole, Hash(commit.TreeHash), hash.String())
	snapshot.named = hash
	return snapshot, nil
}
