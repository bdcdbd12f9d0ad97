package live

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
)

// index maps a key to a set that mostly has one member, which then costs no map of its own.
type index[K, V comparable] map[K]members[V]

// members is a slice until it outgrows that, and then a set.
type members[V comparable] struct {
	few  []V
	many sets.Set[V]
}

func (m members[V]) all() []V {
	if m.many != nil {
		return m.many.UnsortedList()
	}
	return m.few
}

func (x index[K, V]) add(key K, value V) {
	const maxFew = 8
	m := x[key]
	if m.many != nil {
		m.many.Insert(value)
		return
	}

	m.few = append(without(m.few, value), value)
	if len(m.few) > maxFew {
		m = members[V]{many: sets.New(m.few...)}
	}
	x[key] = m
}

func (x index[K, V]) remove(key K, value V) {
	m := x[key]
	delete(m.many, value)
	m.few = without(m.few, value)

	if len(m.few)+len(m.many) == 0 {
		delete(x, key)
	} else {
		x[key] = m
	}
}

func without[V comparable](list []V, value V) []V {
	return slices.DeleteFunc(list, func(other V) bool { return other == value })
}
