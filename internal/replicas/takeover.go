package replicas

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/flotilla-cd/flotilla/internal/leader"
)

// prepareTakeover uses the wait for a dead replica's Lease to get ready for its clusters. A wrong guess costs only some reads.
func (g *Group) prepareTakeover(ctx context.Context, current state, wanted demand) {
	overdue := g.roster.overdue()
	isNews := !slices.Equal(overdue, g.overdue)
	g.overdue = overdue
	// If this replica's own Lease is overdue too, the fault lies with the control plane, which needs no more load.
	if !isNews || slices.Contains(overdue, g.identity) || !slices.Contains(current.members, g.identity) {
		return
	}

	var clusters []string
	for _, key := range inheritance(current, wanted.sizes, overdue, g.identity) {
		clusters = append(clusters, wanted.clusters[key])
	}
	if len(clusters) == 0 {
		return
	}
	g.log.Info("Preparing to take clusters over", "clusters", len(clusters), "cause", "no renewal of the Lease of "+strings.Join(overdue, " and "))
	go func() {
		ctx, cancel := context.WithTimeout(ctx, leader.LeaseDuration-overdueAfter)
		defer cancel()
		g.replica.Prepare(ctx, clusters)
	}()
}

// inheritance gives the keys of the clusters that one member would gain if some others left.
func inheritance(current state, sizes map[string]int, leaving []string, heir string) (keys []string) {
	remaining := current
	remaining.members = slices.DeleteFunc(slices.Clone(current.members), func(member string) bool { return slices.Contains(leaving, member) })
	next := table{}
	maps.Copy(next, current.table)
	shareOutUnserved(remaining, next, sizes)
	for key, holder := range next {
		if holder == heir && slices.Contains(leaving, current.table[key]) {
			keys = append(keys, key)
		}
	}
	return keys
}
