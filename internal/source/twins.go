package source

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
)

// Twins are one git repository that a Hub reads with different credentials, or over different protocols. Each has its
// own poll, so one can see an object leave an app minutes before the other sees it arrive in another. A round that finds
// a commit therefore puts the twins in doubt. Only deletions wait for that, so that one slow credential delays nothing else.

// doubtTwins comes in the same step as the round's answers become visible.
func (r *repository) doubtTwins(answers []answer) {
	positions := sets.New[string]()
	for _, a := range answers {
		// Some Refs get a new snapshot in every round. To go by that would have two twins list in turn for ever.
		if a.held != nil && a.snapshot.revision != a.held.revision {
			positions.Insert(positionOf(a.ref, a.snapshot))
		}
	}
	if len(positions) == 0 || r.access.kind != kindGit {
		return
	}
	for _, other := range r.hub.repositories {
		isTwin := other != r && other.key == r.key && other.access.kind == kindGit
		if !isTwin || !other.servesMovingRef() {
			continue
		}
		for position := range positions {
			if !other.holds(position) {
				other.doubt(doubt{position: position, isOfTwin: true})
			}
		}
	}
}

// servesMovingRef is false if all such Refs fail. Their readers then know that they lack the newest commit.
func (r *repository) servesMovingRef() bool {
	for ref, t := range r.refs {
		if t.err == nil && !r.isFixed(ref, t) {
			return true
		}
	}
	return false
}

// TwinLags reports whether one of some repositories, given by settings.RepositoryKey, has a twin that may lack its newest commit.
// Options.DoubtsEnded is called when that may have changed.
func (h *Hub) TwinLags(keys ...string) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	isOfTwin := func(d doubt) bool { return d.isOfTwin }
	for _, repositories := range h.doubted {
		for r := range repositories {
			if slices.Contains(keys, r.key) && slices.ContainsFunc(r.doubts, isOfTwin) {
				return true
			}
		}
	}
	return false
}
