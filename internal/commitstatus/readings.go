package commitstatus

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"github.com/flotilla-cd/flotilla/internal/readset"
	"github.com/flotilla-cd/flotilla/internal/settings"
	"github.com/flotilla-cd/flotilla/internal/source"
)

// Reading says which commit last changed what an app, or a parent's generators, read from one git source.
type Reading struct {
	Ref    source.Ref
	Commit string
	// Fingerprint stands for what was read.
	Fingerprint string
	// IsOld is true if the change came before this process looked, and so is no news.
	IsOld bool

	// readAt is the commit of the last look, which may be newer than Commit.
	readAt string
}

// Read describes a look at a source. Another targetRevision counts as a change, even if the files are the same.
func Read(ref source.Ref, commit string, reads *readset.Set) Reading {
	digest := sha256.Sum256([]byte(ref.Revision + " " + reads.FingerprintOf(ref.URL)))
	return Reading{Ref: ref, Commit: commit, Fingerprint: fmt.Sprintf("%x", digest[:4]), readAt: commit}
}

func (r Reading) repository() string { return settings.RepositoryName(r.Ref.URL) }

// after keeps the earlier commit, unless the source has moved and what was read has changed.
func (r Reading) after(earlier Reading) Reading {
	if r.readAt == earlier.readAt || r.Fingerprint == earlier.Fingerprint {
		r.Commit = earlier.Commit
		r.IsOld = earlier.IsOld
	} else {
		r.IsOld = false
	}
	return r
}

// Readings holds what each app last read. It is safe for concurrent use.
type Readings struct {
	mu   sync.Mutex
	apps map[types.UID][]Reading
}

// Note takes one look for each of an app's git sources, in the order of its spec.
func (r *Readings) Note(app types.UID, looks []Reading) {
	r.mu.Lock()
	defer r.mu.Unlock()
	earlier := r.apps[app]
	looks = slices.Clone(looks)
	for i := range looks {
		if i < len(earlier) && earlier[i].repository() == looks[i].repository() {
			looks[i] = looks[i].after(earlier[i])
		}
	}
	if r.apps == nil {
		r.apps = map[types.UID][]Reading{}
	}
	r.apps[app] = looks
}

// Of returns an app's readings, which the caller must not change.
func (r *Readings) Of(app types.UID) []Reading {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.apps[app]
}

// Forget drops an app that has gone, or whose parent no longer reports.
func (r *Readings) Forget(app types.UID) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.apps, app)
}
