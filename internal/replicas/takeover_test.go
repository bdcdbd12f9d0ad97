package replicas

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestInheritance(t *testing.T) {
	current := state{
		members: []string{"a", "b", "c"},
		table:   table{"east": "a", "west": "b", "north": "c", "south": "c", "empty": "c"},
	}
	sizes := map[string]int{"east": 3, "west": 1, "north": 4, "south": 2, "new": 1}
	cases := map[string]struct {
		leaving []string
		heir    string
		want    []string
	}{
		"the largest goes to whoever has the least": {leaving: []string{"c"}, heir: "b", want: []string{"north"}},
		"the next goes to the other":                {leaving: []string{"c"}, heir: "a", want: []string{"south"}},
		"the last member gets all that have apps":   {leaving: []string{"b", "c"}, heir: "a", want: []string{"north", "south", "west"}},
		"nobody leaves":                             {heir: "b"},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) { assert.ElementsMatch(t, c.want, inheritance(current, sizes, c.leaving, c.heir)) })
	}
}

func TestInheritanceIsEmptyBeforeTheFirstClusterIsServed(t *testing.T) {
	assert.Empty(t, inheritance(state{members: []string{"a", "b"}}, map[string]int{"east": 1}, []string{"b"}, "a"))
}
