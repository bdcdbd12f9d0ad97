package source

import (
	"context"
	"errors"
	"fmt"

	"github.com/go-git/go-git/v5/plumbing"
	"k8s.io/apimachinery/pkg/util/sets"
)

// ErrNoDescendant is the answer for a Ref whose commit does not descend from its DescendsFrom.
var ErrNoDescendant = errors.New("it does not descend from that commit")

// resolveDescendant gives a Ref's snapshot only if its commit is the Ref's DescendsFrom, or comes after that.
func (g *gitOrigin) resolveDescendant(ctx context.Context, refs listing, ref Ref) (*Snapshot, error) {
	question := fmt.Sprint(ref.Revision, " ", ref.DescendsFrom)
	if _, wasRefuted := g.refutedAncestries.Get(question); wasRefuted {
		return nil, ErrNoDescendant
	}
	snapshot, err := g.resolve(ctx, refs, Ref{Revision: ref.Revision}, nil)
	if err != nil {
		return nil, err
	}
	older, err := g.resolve(ctx, refs, Ref{Revision: ref.DescendsFrom}, nil)
	if err != nil {
		return nil, err
	}

	descends, err := g.descends(ctx, refs, plumbing.NewHash(snapshot.revision), plumbing.NewHash(older.revision))
	if err != nil {
		return nil, err
	}
	if !descends {
		// A branch or a tag may move, and be asked about again.
		if g.fixed(ref, snapshot) && g.fixed(Ref{Revision: ref.DescendsFrom}, older) {
			g.refutedAncestries.Add(question, true)
		}
		return nil, ErrNoDescendant
	}
	return snapshot, nil
}

func (g *gitOrigin) descends(ctx context.Context, refs listing, commit, ancestor plumbing.Hash) (bool, error) {
	// The store mostly has the commits in between already, since it has followed the branch.
	if g.store.leadsBack(commit, ancestor) {
		return true, nil
	}
	if g.store.leadsBack(ancestor, commit) {
		return false, nil
	}

	between, _, err := g.remote.fetch(ctx, fetchRequest{wants: []plumbing.Hash{commit}, haves: []plumbing.Hash{ancestor}})
	if errors.Is(err, errNotAdvertised) {
		whole, _, err := g.searchHistory(ctx, refs, commit.String())
		return err == nil && whole.leadsBack(commit, ancestor), err
	}
	if err != nil {
		return false, err
	}
	return g.store.emptied().with(between).leadsBack(commit, ancestor), nil
}

// leadsBack follows parents as far as the store has them. The ancestor itself need not be there.
func (s store) leadsBack(from, ancestor plumbing.Hash) bool {
	seen := sets.New(from)
	for queue := []plumbing.Hash{from}; len(queue) > 0; queue = queue[1:] {
		if queue[0] == ancestor {
			return true
		}
		commit, err := s.commit(queue[0])
		if err != nil {
			continue
		}
		for _, parent := range commit.ParentHashes {
			if !seen.Has(parent) {
				seen.Insert(parent)
				queue = append(queue, parent)
			}
		}
	}
	return false
}
