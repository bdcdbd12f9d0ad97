package source

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/flotilla-cd/flotilla/internal/settings"
)

// Each replica has a Hub of its own. When one sees a branch move, the others doubt what they hold of that
// repository, until they hold the same commit or have listed the repository again.

// Head says where a branch, a tag or a range of versions stands. It holds only digests, so it may be shown to anyone.
type Head struct {
	Repository string `json:"repository"`
	Position   string `json:"position"`
}

type doubt struct {
	// position is empty if only a new listing will do.
	position string
	since    time.Time
	// isOfTwin is true if the commit was seen in this very Hub. See twins.go.
	isOfTwin bool
}

func shortDigest(parts ...string) string {
	const length = 9
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return base64.RawURLEncoding.EncodeToString(sum[:length])
}

func repositoryDigest(url string) string { return shortDigest(settings.RepositoryName(url)) }

func positionOf(ref Ref, snapshot *Snapshot) string {
	return shortDigest(ref.Chart, ref.TagPrefix, ref.Revision, snapshot.revision)
}

// HeadOf is false for a Ref that cannot move, or has no answer.
func (h *Hub) HeadOf(ref Ref) (Head, bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	t := h.refs[ref]
	if t == nil || t.err != nil || t.repository.isFixed(ref, t) {
		return Head{}, false
	}
	return Head{Repository: t.repository.digest, Position: positionOf(ref, t.snapshot)}, true
}

// Doubt takes a Head that another replica has seen.
func (h *Hub) Doubt(head Head) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, r := range h.repositories {
		if r.digest == head.Repository && !r.holds(head.Position) {
			r.doubt(doubt{position: head.Position})
		}
	}
}

// DoubtAll is for when another replica may have seen commits, and not said which.
func (h *Hub) DoubtAll() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, r := range h.repositories {
		if r.hasMovingRef() {
			r.doubt(doubt{})
		}
	}
}

// HasDoubts reports whether DoubtedSince could give a time for any repository.
func (h *Hub) HasDoubts() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(h.doubted) > 0
}

// DoubtedSince is when one of these repositories was last put in doubt by another replica. It is zero if none is in doubt.
func (h *Hub) DoubtedSince(urls ...string) time.Time {
	h.mu.Lock()
	defer h.mu.Unlock()
	var latest time.Time
	if len(h.doubted) == 0 {
		return latest
	}
	for _, url := range urls {
		for r := range h.doubted[h.digestOf(url)] {
			for _, d := range r.doubts {
				if !d.isOfTwin && d.since.After(latest) {
					latest = d.since
				}
			}
		}
	}
	return latest
}

// digestOf remembers its answers, since it is asked for each app while any repository is in doubt.
func (h *Hub) digestOf(url string) string {
	digest, isKnown := h.digests[url]
	if !isKnown {
		digest = repositoryDigest(url)
		h.digests[url] = digest
	}
	return digest
}

func (r *repository) holds(position string) bool {
	for ref, t := range r.refs {
		if t.err == nil && positionOf(ref, t.snapshot) == position {
			return true
		}
	}
	return false
}

func (r *repository) doubt(added doubt) {
	added.since = time.Now()
	r.doubts = append(r.doubts, added)
	r.hub.doubted[r.digest] = sets.New(r).Union(r.hub.doubted[r.digest])
	// A webhook reaches all replicas, so the round under way mostly finds that very commit.
	if r.roundStart.IsZero() {
		r.request(nil)
	}
}

// settleDoubts follows a round whose changes have been delivered. It reports whether any doubt has ended.
func (r *repository) settleDoubts() bool {
	h := r.hub
	h.mu.Lock()
	defer h.mu.Unlock()
	before := len(r.doubts)
	r.doubts = slices.DeleteFunc(r.doubts, func(d doubt) bool { return r.listedAt.After(d.since) || r.holds(d.position) })
	if len(r.doubts) > 0 {
		r.request(nil)
	} else if h.doubted[r.digest].Delete(r).Len() == 0 {
		delete(h.doubted, r.digest)
	}
	if len(h.doubted) == 0 {
		clear(h.digests)
	}
	return len(r.doubts) < before
}
