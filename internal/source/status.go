package source

import "time"

// Status says how well one repository is being followed, with one credential.
type Status struct {
	// URL is as it was given, and so may hold credentials.
	URL string
	// FetchedAt is the end of the last round that answered every Ref, or else when the repository was first wanted.
	FetchedAt time.Time
	// Failures counts the rounds since.
	Failures int
}

// Statuses lists the repositories that have something to follow. One that is read only at fixed revisions is never asked again.
func (h *Hub) Statuses() []Status {
	h.mu.Lock()
	defer h.mu.Unlock()
	var statuses []Status
	for _, r := range h.repositories {
		// A single file is no repository, and the path of its URL may be a token.
		if r.access.kind != kindFile && r.hasMovingRef() {
			statuses = append(statuses, Status{URL: r.access.URL, FetchedAt: r.fetchedAt, Failures: r.failures})
		}
	}
	return statuses
}

func (r *repository) hasMovingRef() bool {
	for ref, t := range r.refs {
		if !r.isFixed(ref, t) {
			return true
		}
	}
	return false
}
