package commitstatus

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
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
	// NotedAt is when Commit was first seen.
	NotedAt time.Time

	// readAt is the commit of the last look, which may be newer than Commit.
	readAt string
}

// Read describes a look at a source. Another targetRevision counts as a change, even if the files are the same.
func Read(ref source.Ref, commit string, reads *readset.Set) Reading {
	digest := sha256.Sum256([]byte(ref.Revision + " " + reads.FingerprintOf(ref.URL)))
	return Reading{Ref: ref, Commit: commit, Fingerprint: fmt.Sprintf("%x", digest[:4]), NotedAt: time.Now(), readAt: commit}
}

func (r Reading) repository() string { return settings.RepositoryName(r.Ref.URL) }

// after keeps the earlier commit, unless the source has moved and what was read has changed.
func (r Reading) after(earlier Reading) Reading {
	if r.readAt == earlier.readAt || r.Fingerprint == earlier.Fingerprint {
		r.Commit = earlier.Commit
		r.IsOld = earlier.IsOld
		r.NotedAt = earlier.NotedAt
	} else {
		r.IsOld = false
	}
	return r
}

// StoredReading is a Reading as an app stores it, for a parent in another replica.
type StoredReading struct {
	URL         string `json:"url"`
	Revision    string `json:"revision,omitempty"`
	Project     string `json:"project,omitempty"`
	Commit      string `json:"commit"`
	Fingerprint string `json:"fingerprint"`
	// NotedAt is zero for one that is no news.
	NotedAt time.Time `json:"notedAt,omitzero"`
}

// StoreReadings is the reverse of LoadReadings.
func StoreReadings(readings []Reading) []StoredReading {
	var stored []StoredReading
	for _, r := range readings {
		one := StoredReading{URL: r.Ref.URL, Revision: r.Ref.Revision, Project: r.Ref.Project, Commit: r.Commit, Fingerprint: r.Fingerprint}
		if !r.IsOld {
			one.NotedAt = r.NotedAt.UTC()
		}
		stored = append(stored, one)
	}
	return stored
}

// LoadReadings gives none if any is malformed, since a commit becomes a part of an address.
func LoadReadings(stored []StoredReading) []Reading {
	var readings []Reading
	for _, s := range stored {
		if !plumbing.IsHash(s.Commit) {
			return nil
		}
		ref := source.Ref{URL: s.URL, Revision: s.Revision, Project: s.Project}
		readings = append(readings, Reading{Ref: ref, Commit: s.Commit, Fingerprint: s.Fingerprint, IsOld: s.NotedAt.IsZero(), NotedAt: s.NotedAt})
	}
	return readings
}

// Readings holds what each app last read. It is safe for concurrent use.
type Readings struct {
	mu   sync.Mutex
	apps map[types.UID][]Reading
}

// Note takes one look for each of an app's git sources, in the order of its spec. A first look goes on from the stored ones, if there are any.
func (r *Readings) Note(app types.UID, looks []Reading, stored []StoredReading) {
	r.mu.Lock()
	defer r.mu.Unlock()
	earlier, hasLooked := r.apps[app]
	if !hasLooked {
		earlier = LoadReadings(stored)
	}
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
