package replicas

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestPlan(t *testing.T) {
	cases := map[string]struct {
		current state
		sizes   map[string]int
		want    table
	}{
		"a new cluster goes to whoever has the least": {
			current: state{members: []string{"a", "b"}, table: table{"east": "a"}},
			sizes:   map[string]int{"east": 3, "west": 1},
			want:    table{"east": "a", "west": "b"},
		},
		"only a dead replica's clusters move": {
			current: state{members: []string{"a", "b"}, table: table{"east": "a", "west": "b", "north": "dead", "south": "dead"}},
			sizes:   map[string]int{"east": 1, "west": 1, "north": 1, "south": 1},
			want:    table{"east": "a", "west": "b", "north": "a", "south": "b"},
		},
		"a replica that joins gets what evens the load": {
			current: state{members: []string{"a", "b"}, table: table{"large": "a", "middle": "a", "small": "a"}},
			sizes:   map[string]int{"large": 3, "middle": 2, "small": 1},
			want:    table{"large": "b", "middle": "a", "small": "a"},
		},
		"one cluster stays where it is": {
			current: state{members: []string{"a", "b"}, leader: "b", table: table{"east": "a"}},
			sizes:   map[string]int{"east": 5000},
			want:    table{"east": "a"},
		},
		"a small difference is worth no move": {
			current: state{members: []string{"a", "b"}, table: table{"east": "a", "tiny": "a", "west": "b"}},
			sizes:   map[string]int{"east": 105, "tiny": 1, "west": 100},
			want:    table{"east": "a", "tiny": "a", "west": "b"},
		},
		"the leader takes less": {
			current: state{members: []string{"a", "b"}, leader: "a"},
			sizes:   map[string]int{"1": 100, "2": 100, "3": 100},
			want:    table{"1": "b", "2": "a", "3": "b"},
		},
		"a cluster with no app is nobody's": {
			current: state{members: []string{"a"}, table: table{"empty": "a"}},
			want:    table{},
		},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) { assert.Equal(t, c.want, plan(c.current, c.sizes)) })
	}
}

// Each replica carries out only its own part of its own plan, in any order.
func TestReplicasThatActAloneComeToRestOnAnEvenShare(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		current := state{table: table{}}
		for i := range 1 + random.IntN(6) {
			current.members = append(current.members, fmt.Sprint("replica-", i))
		}
		current.leader = current.members[0]
		sizes := map[string]int{}
		for i := range random.IntN(40) {
			sizes[fmt.Sprint(i)] = 1 + random.IntN(100)
			current.table[fmt.Sprint(i)] = current.members[random.IntN(1+len(current.members)/2)%len(current.members)]
		}

		for turns := 0; !maps.Equal(plan(current, sizes), current.table); turns++ {
			require.Less(t, turns, 500, "seed %d", seed)
			actor := current.members[random.IntN(len(current.members))]
			for key, receiver := range plan(current, sizes) {
				if current.table[key] == actor {
					current.table[key] = receiver
				}
			}
		}

		even := newBalance(current, current.table, sizes)
		least := even.loads[slices.MinFunc(current.members, even.byLoad)]
		for key, member := range current.table {
			isClose := float64(even.loads[member]) <= tolerance*float64(least)
			assert.True(t, isClose || even.loads[member]-sizes[key] <= least, "seed %d: the cluster %s should move", seed, key)
		}
	}
}

func TestTableOutlastsItsLeaseAndAGarbledOneIsEmpty(t *testing.T) {
	inLease := func(text string) *coordinationv1.Lease {
		return &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{annotationClusters: text}}}
	}
	assigned := table{keyOf("https://admin:hidden@east.test"): "a", keyOf(""): "b"}

	assert.Equal(t, assigned, readTable(inLease(assigned.encode())))
	assert.NotContains(t, assigned.encode(), "hidden")
	assert.Empty(t, readTable(inLease(`{"a": [`)))
	assert.Empty(t, readTable(nil))
}
