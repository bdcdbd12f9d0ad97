package fleet

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/flotilla-cd/flotilla/internal/desired"
	"github.com/flotilla-cd/flotilla/internal/settings"
	"github.com/flotilla-cd/flotilla/internal/source"
)

// Refusal is what an app that was not admitted would read.
type Refusal struct {
	desired.RefusedReads
	// Sources gave the reads. It has only what was fetched for other apps.
	Sources source.Provider
}

// refusals finds the refused apps that a commit touches. They are not in the index of Paths,
// because that would keep their repositories fetched, and they hear of a commit through the Refs of others.
type refusals struct {
	mu   sync.Mutex
	apps map[Name]*watchedRefusal
}

type watchedRefusal struct {
	*Refusal
	repositories []string
	// isOutdated is set once a commit has changed the reads, so that they are not compared again for each Ref.
	isOutdated atomic.Bool
}

// record returns false if a commit has changed some of the reads already.
func (r *refusals) record(ctx context.Context, name Name, refusal *Refusal) bool {
	watched := &watchedRefusal{Refusal: refusal}
	for _, ref := range refusal.Reads.Refs() {
		watched.repositories = append(watched.repositories, settings.RepositoryName(ref.URL))
	}

	r.mu.Lock()
	r.apps[name] = watched
	r.mu.Unlock()
	return refusal.Reads.IsCurrent(ctx, refusal.Sources)
}

func (r *refusals) forget(name Name) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.apps, name)
}

// touched lists an outdated app for every commit until it is recorded again, because its old reads cannot rule one out.
func (r *refusals) touched(ctx context.Context, change source.Change) []reader {
	var touched []reader
	for name, refusal := range r.naming(change.Ref.URL) {
		if refusal.isOutdated.Load() || !refusal.Reads.IsCurrent(ctx, refusal.Sources) {
			refusal.isOutdated.Store(true)
			touched = append(touched, appReader(name))
		}
	}
	return touched
}

func (r *refusals) naming(url string) map[Name]*watchedRefusal {
	repository := settings.RepositoryName(url)
	r.mu.Lock()
	defer r.mu.Unlock()
	found := map[Name]*watchedRefusal{}
	for name, watched := range r.apps {
		if slices.Contains(watched.repositories, repository) {
			found[name] = watched
		}
	}
	return found
}
