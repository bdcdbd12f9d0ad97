package replicas

import (
	"context"
	"maps"
	"slices"
	"strings"
)

// prepareTakeover uses the wait for a dead replica's Lease to get ready for its clusters. That stops when the Lease is renewed or taken away.
func (g *Group) prepareTakeover(ctx context.Context, current state, wanted demand) {
	overdue := g.roster.overdue(g.identity)
	if slices.Equal(overdue, g.overdue) {
		return
	}
	g.overdue = overdue
	g.stopPreparing()
	if len(overdue) == 0 || !slices.Contains(current.members, g.identity) {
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
	ctx, g.stopPreparing = context.WithCancel(ctx)
	go g.replica.Prepare(ctx, clusters)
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
