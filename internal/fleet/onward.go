package fleet

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
)

// An object can move twice before anyone has seen it arrive:
//
//	tick 1   a commit moves it from a to b. Nothing shows that yet, since b is broken, has yet to render, or does not exist yet.
//	tick 2   a commit moves it from b to c, which is broken.
//
// Now b renders without the object, and c did not change together with a. So tick 2 is noted as an onward
// change of a. It holds a's prunes as its own changes do, but does not make a, if broken, hold those of others.

// noteOnward notes the newest commit for the apps whose dropped objects it may have moved on.
// backlog has the repositories in which something had yet to render when the commit came. It needs the lock.
func (c *Changes) noteOnward(touched []Name, backlog sets.Set[string]) {
	var touchedAndBroken []*appChanges
	for _, name := range touched {
		if app := c.broken[name]; app != nil {
			touchedAndBroken = append(touchedAndBroken, app)
		}
	}
	for _, app := range c.apps {
		if len(app.changes) == 0 {
			continue
		}
		mayBeUnrendered := app.hasChangeAt(c.clock-1) &&
			(backlog.HasAny(app.repositories...) || c.renders.peers.hasPendingMaker(app.repositories))
		if mayBeUnrendered || slices.ContainsFunc(touchedAndBroken, app.changedWith) {
			app.addOnward(c.clock)
		}
	}
}

func (a *appChanges) hasChangeAt(tick int64) bool {
	endsThen := func(each change) bool { return each.to == tick }
	return slices.ContainsFunc(a.changes, endsThen) || slices.ContainsFunc(a.onward, endsThen)
}

// addOnward widens the last change if the list is full. That can only hold more.
func (a *appChanges) addOnward(tick int64) {
	last := len(a.onward) - 1
	if last >= 0 && (a.onward[last].to == tick-1 || len(a.onward) >= maxChangesPerApp) {
		a.onward[last].to = tick
		return
	}
	a.onward = append(a.onward, change{from: tick, to: tick})
}

// backlog lists the repositories of the apps and parents that have yet to render.
func (r *Renders) backlog() sets.Set[string] {
	r.mu.Lock()
	defer r.mu.Unlock()
	repositories := sets.New[string]()
	for _, app := range r.pending {
		repositories.Insert(app.repositories...)
	}
	for _, parent := range r.parents {
		if parent.pending {
			repositories.Insert(parent.repositories...)
		}
	}
	return repositories
}

// hasPendingMaker reports whether another replica has a parent or an app-of-apps of these repositories that has yet to render.
func (p *Peers) hasPendingMaker(repositories []string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.pendingMakers(repositories)) > 0
}
