package source

import (
	"context"
	"errors"
	"slices"
	"strings"
)

// ErrNotFetched says that nobody has had a Ref fetched.
var ErrNotFetched = errors.New("nobody else reads it")

// AlreadyFetched is a Provider of what the Hub has fetched for others, under the credentials that the Ref itself would be given.
// It starts no fetch, and keeps none going.
func (h *Hub) AlreadyFetched() Provider { return fetchedSnapshots{hub: h} }

type fetchedSnapshots struct{ hub *Hub }

func (p fetchedSnapshots) Snapshot(_ context.Context, ref Ref) (*Snapshot, error) {
	h := p.hub
	h.mu.Lock()
	defer h.mu.Unlock()
	a, err := authorize(ref, h.options.Settings())
	if err != nil {
		return nil, ErrNotFetched
	}
	r := h.repositories[a.shared()]
	if r == nil {
		return nil, ErrNotFetched
	}
	for other, t := range r.refs {
		if t.err == nil && ref.NamesSameContent(other, t.snapshot.defaultBranches) {
			return t.snapshot, nil
		}
	}
	return nil, ErrNotFetched
}

// NamesSameContent takes another Ref of the same repository, and the names that mean the same as HEAD there.
func (r Ref) NamesSameContent(other Ref, defaultBranches []string) bool {
	// No Change tells of a prefetch, and it may be out of date.
	if other.isPrefetch || other.Chart != r.Chart || other.TagPrefix != r.TagPrefix {
		return false
	}
	isDefaultBranch := func(revision string) bool {
		return revision == "" || revision == "HEAD" || slices.Contains(defaultBranches, revision)
	}
	ours := strings.TrimPrefix(r.Revision, "refs/heads/")
	theirs := strings.TrimPrefix(other.Revision, "refs/heads/")
	return ours == theirs || (isDefaultBranch(ours) && isDefaultBranch(theirs))
}
