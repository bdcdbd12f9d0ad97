package readset

import (
	"hash/maphash"
	"iter"
	"maps"
	"slices"
	"sync"
	"unique"

	"github.com/flotilla-cd/flotilla/internal/source"
)

// wholeRef is the Fact under which every reader of a Ref is listed.
var wholeRef = source.Fact{Aspect: source.Presence}

// Index finds the readers of a Fact. It is safe for concurrent use.
type Index[K comparable] struct {
	seed maphash.Seed

	mu      sync.Mutex
	entries map[K]*reader[K]
	// The maps below are keyed by a hash of the Ref and the Fact. A collision costs one needless wake-up.
	// firstReader spares a set for each of the many Facts that have one reader.
	firstReader  map[uint64]*reader[K]
	otherReaders map[uint64]map[*reader[K]]struct{}
}

type reader[K comparable] struct {
	key K
	set *Set
}

// NewIndex makes an empty Index.
func NewIndex[K comparable]() *Index[K] {
	return &Index[K]{
		seed:         maphash.MakeSeed(),
		entries:      map[K]*reader[K]{},
		firstReader:  map[uint64]*reader[K]{},
		otherReaders: map[uint64]map[*reader[K]]struct{}{},
	}
}

// factOfRef is what the Index hashes.
type factOfRef struct {
	ref  unique.Handle[source.Ref]
	fact source.Fact
}

func (x *Index[K]) hash(ref unique.Handle[source.Ref], fact source.Fact) uint64 {
	return maphash.Comparable(x.seed, factOfRef{ref: ref, fact: fact})
}

// hashes yields all under which a Set's reader is listed.
func (x *Index[K]) hashes(set *Set) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		for _, s := range set.sources {
			if !yield(x.hash(s.ref, wholeRef)) {
				return
			}
			for _, r := range s.reads {
				if !yield(x.hash(s.ref, r.fact())) {
					return
				}
			}
		}
	}
}

// Put replaces what a reader read.
func (x *Index[K]) Put(key K, set *Set) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if old := x.entries[key]; old != nil && old.set == set {
		return
	}
	x.remove(key)

	entry := &reader[K]{key: key, set: set}
	x.entries[key] = entry
	for hash := range x.hashes(set) {
		switch {
		case x.firstReader[hash] == nil:
			x.firstReader[hash] = entry
		case x.otherReaders[hash] == nil:
			x.otherReaders[hash] = map[*reader[K]]struct{}{entry: {}}
		default:
			x.otherReaders[hash][entry] = struct{}{}
		}
	}
}

// Get returns what a reader read, or nil.
func (x *Index[K]) Get(key K) *Set {
	x.mu.Lock()
	defer x.mu.Unlock()
	if entry := x.entries[key]; entry != nil {
		return entry.set
	}
	return nil
}

// Delete forgets a reader.
func (x *Index[K]) Delete(key K) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.remove(key)
}

func (x *Index[K]) remove(key K) {
	entry := x.entries[key]
	if entry == nil {
		return
	}
	delete(x.entries, key)
	for hash := range x.hashes(entry.set) {
		if x.firstReader[hash] == entry {
			delete(x.firstReader, hash)
		}
		delete(x.otherReaders[hash], entry)
		if len(x.otherReaders[hash]) == 0 {
			delete(x.otherReaders, hash)
		}
	}
}

// Touched lists the readers whose reads the change may have broken.
func (x *Index[K]) Touched(change source.Change) []K {
	ref := unique.Make(change.Ref)
	facts := change.Facts
	if change.Everything {
		facts = []source.Fact{wholeRef}
	}

	x.mu.Lock()
	defer x.mu.Unlock()
	touched := map[K]struct{}{}
	for _, fact := range facts {
		hash := x.hash(ref, fact)
		if entry := x.firstReader[hash]; entry != nil {
			touched[entry.key] = struct{}{}
		}
		for entry := range x.otherReaders[hash] {
			touched[entry.key] = struct{}{}
		}
	}
	return slices.Collect(maps.Keys(touched))
}

// InUse reports whether anyone reads the Ref.
func (x *Index[K]) InUse(ref source.Ref) bool {
	hash := x.hash(unique.Make(ref), wholeRef)
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.firstReader[hash] != nil || x.otherReaders[hash] != nil
}
