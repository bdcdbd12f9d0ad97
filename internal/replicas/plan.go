package replicas

import (
	"cmp"
	"maps"
	"slices"
)

const (
	// The leader keeps every parent's children, each of which costs it about a fifth of what an app of its own does.
	childrenPerApp = 5
	// A cluster moves only while one replica has a tenth more to do than another, since a move costs new watches.
	tolerance = 1.1
)

// plan says which replica should serve each cluster that has apps. It moves few, and every replica arrives at the same.
func plan(current state, sizes map[string]int) table {
	planned := table{}
	if len(current.members) == 0 {
		return planned
	}
	for key, holder := range current.table {
		if sizes[key] > 0 {
			planned[key] = holder
		}
	}
	b := shareOutUnserved(current, planned, sizes)
	for moved := true; moved; {
		moved = b.moveOne()
	}
	return planned
}

// shareOutUnserved gives out the clusters that a table leaves to no member.
func shareOutUnserved(current state, assigned table, sizes map[string]int) *balance {
	maps.DeleteFunc(assigned, func(_, holder string) bool { return !slices.Contains(current.members, holder) })
	b := newBalance(current, assigned, sizes)
	b.assignUnserved()
	return b
}

// balance changes a table, and keeps each member's load in step.
type balance struct {
	members []string
	table   table
	sizes   map[string]int
	loads   map[string]int
	// largestFirst holds the clusters' keys.
	largestFirst []string
}

func newBalance(current state, assigned table, sizes map[string]int) *balance {
	b := &balance{members: slices.Clone(current.members), table: assigned, sizes: sizes, loads: map[string]int{}}
	total := 0
	for key, size := range sizes {
		total += size
		b.loads[assigned[key]] += size
	}
	b.loads[current.leader] += total / childrenPerApp
	b.largestFirst = slices.SortedFunc(maps.Keys(sizes), func(x, y string) int { return cmp.Or(sizes[y]-sizes[x], cmp.Compare(x, y)) })
	return b
}

func (b *balance) byLoad(x, y string) int { return cmp.Or(b.loads[x]-b.loads[y], cmp.Compare(x, y)) }

func (b *balance) assign(key, member string) {
	b.loads[b.table[key]] -= b.sizes[key]
	b.loads[member] += b.sizes[key]
	b.table[key] = member
}

func (b *balance) assignUnserved() {
	for _, key := range b.largestFirst {
		if b.table[key] == "" {
			b.assign(key, slices.MinFunc(b.members, b.byLoad))
		}
	}
}

// moveOne gives a cluster to the member with the least to do, if that leaves the two closer. So the moves come to an end.
func (b *balance) moveOne() bool {
	slices.SortFunc(b.members, b.byLoad)
	idlest := b.members[0]
	for _, busy := range slices.Backward(b.members) {
		if float64(b.loads[busy]) <= tolerance*float64(b.loads[idlest]) {
			return false
		}
		if key, found := b.evensOut(busy, b.loads[busy]-b.loads[idlest]); found {
			b.assign(key, idlest)
			return true
		}
	}
	return false
}

// evensOut finds the cluster of a member whose move leaves the least of a gap.
func (b *balance) evensOut(member string, gap int) (best string, found bool) {
	leastLeft := gap
	for _, key := range b.largestFirst {
		overshoot := 2*b.sizes[key] - gap
		left := max(overshoot, -overshoot)
		if b.table[key] == member && left < leastLeft {
			best = key
			leastLeft = left
		}
	}
	return best, leastLeft < gap
}
