package source

import (
	"sync"
	"sync/atomic"
)

// listingCache keeps each folder's entries, so that its many readers list it once.
type listingCache struct{ byPath sync.Map }

func (l *listingCache) get(at string, list func() ([]entry, error)) ([]entry, error) {
	listing, found := l.byPath.Load(at)
	if !found {
		listing, _ = l.byPath.LoadOrStore(at, &keptListing{})
	}
	return listing.(*keptListing).get(list)
}

// keptListing makes readers that come together wait for the first. A failure is not kept.
type keptListing struct {
	mu      sync.Mutex
	entries atomic.Pointer[[]entry]
}

func (k *keptListing) get(list func() ([]entry, error)) ([]entry, error) {
	if entries := k.entries.Load(); entries != nil {
		return *entries, nil
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if entries := k.entries.Load(); entries != nil {
		return *entries, nil
	}
	entries, err := list()
	if err != nil {
		return nil, err
	}
	k.entries.Store(&entries)
	return entries, nil
}
