package source

import (
	"sync"
)

// listingCache keeps each folder's entries, so that its many readers list it once.
type listingCache struct{ byPath sync.Map }

func (l *listingCache) get(at string, list func() ([]entry, error)) ([]entry, error) {
	if cached, found := l.byPath.Load(at); found {
		return cached.([]entry), nil
	}
	entries, err := list()
	if err != nil {
		return nil, err
	}
	l.byPath.Store(at, entries)
	return entries, nil
}
