package fleet

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
)

// An object can move twice before the second app has taken it over:
//
//	tick 1   a commit moves it from a to b, which is broken, has yet to render or to sync, or does not exist yet.
//	tick 2   a commit moves it from b to c, which is broken.
//
// The object still has a's marker, nobody is seen to declare it, and c did not change together with a. So tick 2 is noted
// as an onward change of a. It holds a's prunes as its own changes do, but does not make a, if broken, hold those of others.

// SetInTransit says whether an app has an object that is known to be on its way to another.
func (c *Changes) SetInTransit(name Name, isInTransit bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if app := c.apps[name]; app != nil {
		app.hasObjectInTransit = isInTransit
	}
}

// noteOnward notes the newest commit for the apps whose dropped objects it may have moved a second time.
// backlog has the repositories in which something had yet to render when the commit came. It needs the lock.
func (c *Changes) noteOnward(touched []Name, revisions []string, backlog sets.Set[string]) {
	repositories := sets.New[string]()
	var touchedAndBroken []*appChanges
	for _, name := range touched {
		if app := c.apps[name]; app != nil {
			repositories.Insert(app.repositories...)
		}
		if app := c.broken[name]; app != nil {
			touchedAndBroken = append(touchedAndBroken, app)
		}
	}
	for _, app := range c.apps {
		if len(app.changes) == 0 && !app.hasObjectInTransit {
			continue
		}
		mayBeTakenAlong := app.hasObjectInTransit && repositories.HasAny(app.repositories...)
		mayBeUnrendered := app.hasChangeEndingAt(c.clock-1) &&
			(backlog.HasAny(app.repositories...) || c.renders.peers.hasPendingMaker(app.repositories))
		if mayBeTakenAlong || mayBeUnrendered || slices.ContainsFunc(touchedAndBroken, app.mayHaveMovedTo) {
			app.addOnward(c.clock, revisions)
		}
	}
}

func (a *appChanges) hasChangeEndingAt(tick int64) bool {
	return anyEndsAt(a.changes, tick) || anyEndsAt(a.onward, tick)
}

func anyEndsAt(changes []change, tick int64) bool {
	return slices.ContainsFunc(changes, func(each change) bool { return each.to == tick })
}

// addOnward widens the last change if it is adjacent, or if the list is full. That can only hold more.
func (a *appChanges) addOnward(tick int64, revisions []string) {
	isApart := !anyEndsAt(a.onward, tick-1)
	if isApart && len(a.onward) < maxChangesPerApp {
		a.onward = append(a.onward, change{revisions: revisions, from: tick, to: tick})
		return
	}
	// A commit has a tick for each project, and only the first and the last commit can have ticks outside the span.
	last := &a.onward[len(a.onward)-1]
	first := last.revisions[:min(1, len(last.revisions))]
	last.revisions = slices.Concat(first, revisions)
	last.to = tick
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
