package replicas

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	coordinationv1 "k8s.io/api/coordination/v1"
)

func TestOverdue(t *testing.T) {
	cases := map[string]struct {
		secondsSilent map[string]int
		want          []string
	}{
		"all renew":                      {secondsSilent: map[string]int{"self": 0, "other": 2}},
		"one is a little late":           {secondsSilent: map[string]int{"self": 0, "other": 3}},
		"two have died":                  {secondsSilent: map[string]int{"self": 1, "b": 6, "a": 9, "c": 0}, want: []string{"a", "b"}},
		"the control plane has stalled":  {secondsSilent: map[string]int{"self": 6, "other": 8}},
		"the observer has lost its own":  {secondsSilent: map[string]int{"other": 8}},
		"only the observer cannot renew": {secondsSilent: map[string]int{"self": 8, "other": 0}},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			r := newRoster()
			now := time.Now()
			for member, seconds := range c.secondsSilent {
				lease := &coordinationv1.Lease{Spec: coordinationv1.LeaseSpec{HolderIdentity: &member}}
				lease.Name = memberPrefix + member
				r.leases[lease.Name] = sighting{lease: lease, at: now.Add(-time.Duration(seconds) * time.Second)}
			}
			assert.Equal(t, c.want, r.overdue("self"))
		})
	}
}

func TestLeaseRunsOutWhenItsHolderExpects(t *testing.T) {
	cases := map[string]struct {
		declaredSeconds, secondsSilent int
		want                           bool
	}{
		"it has time left":               {declaredSeconds: 9, secondsSilent: 8},
		"it has run out":                 {declaredSeconds: 9, secondsSilent: 9, want: true},
		"its holder has a longer one":    {declaredSeconds: 12, secondsSilent: 11},
		"the longer one has run out too": {declaredSeconds: 12, secondsSilent: 12, want: true},
		"someone has shortened it":       {declaredSeconds: 1, secondsSilent: 8},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				lease := &coordinationv1.Lease{}
				lease.Name = memberPrefix + "0"
				lease.Spec = coordinationv1.LeaseSpec{HolderIdentity: new("other"), LeaseDurationSeconds: new(int32(c.declaredSeconds))}
				r := newRoster()
				r.note(lease.Name, lease)
				time.Sleep(time.Duration(c.secondsSilent) * time.Second)

				expired, _ := r.expired()

				assert.Equal(t, c.want, len(expired) == 1)
			})
		})
	}
}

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
