package source

// Prefetch starts to download a commit that a Ref will soon be asked for. The first
// reader still has the remote asked what the Ref means, so its answer is as new as without this.
func (h *Hub) Prefetch(ref Ref) {
	if !ref.IsGit() {
		return
	}
	ref.isPrefetch = true
	h.mu.Lock()
	defer h.mu.Unlock()
	h.track(ref)
}

// Fetched holds the snapshots that a Hub had at one moment. They may be out of date, and any project's, so they are good only for a guess.
type Fetched map[fetchedKey]*Snapshot

type fetchedKey struct{ url, revision, tagPrefix string }

// Fetched includes what was prefetched, and starts no fetch.
func (h *Hub) Fetched() Fetched {
	h.mu.Lock()
	defer h.mu.Unlock()
	fetched := Fetched{}
	for ref, t := range h.refs {
		if t.err == nil && ref.IsGit() {
			fetched[fetchedKey{ref.URL, ref.Revision, ref.TagPrefix}] = t.snapshot
		}
	}
	return fetched
}

// Of gives nil for a Ref that had not been fetched.
func (f Fetched) Of(ref Ref) *Snapshot { return f[fetchedKey{ref.URL, ref.Revision, ref.TagPrefix}] }
