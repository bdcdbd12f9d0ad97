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
	entries map[K]*indexed[K]
	// Facts are kept as hashes: a collision costs one needless wake-up. Most have one reader.
	sole   map[uint64]*indexed[K]
	shared map[uint64]map[*indexed[K]]struct{}
}

type indexed[K comparable] struct {
	key K
	set *Set
}

// NewIndex makes an empty Index.
func NewIndex[K comparable]() *Index[K] {
	return &Index[K]{
		seed: maphash.MakeSeed(), entries: map[K]*indexed[K]{},
		sole: map[uint64]*indexed[K]{}, shared: map[uint64]map[*indexed[K]]struct{}{},
	}
}

func (x *Index[K]) slot(ref unique.Handle[source.Ref], fact source.Fact) uint64 {
	type placed struct {
		ref  unique.Handle[source.Ref]
		fact source.Fact
	}
	return maphash.Comparable(x.seed, placed{ref, fact})
}

func (x *Index[K]) slots(set *Set) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		for _, s := range set.sources {
			if !yield(x.slot(s.ref, wholeRef)) {
				return
			}
			for _, r := range s.reads {
				if !yield(x.slot(s.ref, r.fact())) {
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
	entry := &indexed[K]{key, set}
	x.entries[key] = entry
	for slot := range x.slots(set) {
		switch {
		case x.sole[slot] == nil:
			x.sole[slot] = entry
		case x.shared[slot] == nil:
			x.shared[slot] = map[*indexed[K]]struct{}{entry: {}}
		default:
			x.shared[slot][entry] = struct{}{}
		}
	}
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
	for slot := range x.slots(entry.set) {
		if x.sole[slot] == entry {
			delete(x.sole, slot)
		}
		if delete(x.shared[slot], entry); len(x.shared[slot]) == 0 {
			delete(x.shared, slot)
		}
	}
}

// Touched lists the readers whose reads the change may have broken.
func (x *Index[K]) Touched(change source.Change) []K {
	facts, ref := change.Facts, unique.Make(change.Ref)
	if change.Everything {
		facts = []source.Fact{wholeRef}
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	touched := map[K]struct{}{}
	for _, fact := range facts {
		slot := x.slot(ref, fact)
		if entry := x.sole[slot]; entry != nil {
			touched[entry.key] = struct{}{}
		}
		for entry := range x.shared[slot] {
			touched[entry.key] = struct{}{}
		}
	}
	return slices.Collect(maps.Keys(touched))
}

// InUse reports whether anyone reads the Ref.
func (x *Index[K]) InUse(ref source.Ref) bool {
	slot := x.slot(unique.Make(ref), wholeRef)
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.sole[slot] != nil || x.shared[slot] != nil
}
