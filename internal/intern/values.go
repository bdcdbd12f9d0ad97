package intern

import (
	"hash/maphash"
	"reflect"
	"sync"
)

// Values does for pointers and slices what String does for strings. Its zero value is ready, and safe for concurrent use.
type Values[T any] struct {
	mu     sync.Mutex
	recent [1 << 10]T
}

// Value gives an equal value, which others may be using too. Neither may be changed afterwards.
// It looks only at the last value that came with the same hint.
func (v *Values[T]) Value(hint string, value T) T {
	slot := &v.recent[maphash.String(seed, hint)%uint64(len(v.recent))]
	v.mu.Lock()
	defer v.mu.Unlock()
	if !reflect.DeepEqual(*slot, value) {
		*slot = value
	}
	return *slot
}
