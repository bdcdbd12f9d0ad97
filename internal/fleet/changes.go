package fleet

import (
	"math"
	"slices"
	"sync"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

// The clock of Changes counts commits. These are its special values.
const (
	// beforeRestart is the time of whatever an earlier process saw.
	beforeRestart = -1
	processStart  = 0
	forever       = math.MaxInt64
)

const (
	maxChangesPerApp = 32
	// markUnsettled is the mark of a broken app that an object may still be on its way to.
	markUnsettled = "unsettled"
)

// Changes knows which apps changed together, and which of them fail to render.
//
// A move of an object into an app that fails to render cannot be seen. So what an
// app drops is held while an app that changed together with it is broken.
//
// For example:
//
//	tick 1   a commit touches a and b, and b fails to render.  a's prunes are held.
//	tick 2   a commit touches only c.                          c's prunes go ahead.
//	restart  the ticks are lost, and b still fails.
//
// After the restart only b's annotation flotilla.dev/broken tells the two cases apart.
// If it is the digest of what b fails on now, then no app was waiting for b, and no commit
// has changed it since. Otherwise b's change may lie anywhere in the past, and overlaps that of every app.
type Changes struct {
	waiters   *waiters
	renders   *Renders
	readiness *Readiness

	mu    sync.Mutex
	clock int64
	apps  map[Name]*appChanges
	// broken is the part of apps that fails to render, so that a prune need not scan the fleet.
	broken map[Name]*appChanges
}

type appChanges struct {
	placement
	// changes lists what has touched the app since it last had nothing to prune.
	changes     []change
	hasRendered bool
	// brokenInputs is the digest of what a failed render read.
	brokenInputs string
	// unreachable is true if a source did not answer.
	unreachable bool
	// holdsPrune is true from when another app's prune is held for this one, until its mark is settled.
	holdsPrune bool
}

// change says when an app's inputs changed. A commit that was seen has one tick of
// the clock. Commits that went unseen have the whole span in which they may have come.
type change struct {
	revisions []string
	from, to  int64
}

// renderOutcome is the part of a Render that matters here.
type renderOutcome struct {
	revisions []string
	// cluster is empty if the render failed.
	cluster      string
	broken       bool
	brokenInputs string
}

func outcomeOf(render Render) renderOutcome {
	outcome := renderOutcome{revisions: render.Revisions, broken: render.Err != nil && !render.Absent}
	if render.Err == nil {
		outcome.cluster = render.Declared.Cluster
	}
	if outcome.broken {
		outcome.brokenInputs = render.Reads.Fingerprint()
	}
	return outcome
}

func newChanges(waiters *waiters, renders *Renders, readiness *Readiness) *Changes {
	return &Changes{
		waiters:   waiters,
		renders:   renders,
		readiness: readiness,
		apps:      map[Name]*appChanges{},
		broken:    map[Name]*appChanges{},
	}
}

// BrokenAlongside finds a broken app in the same cluster that changed together with this one.
func (c *Changes) BrokenAlongside(name Name) (Name, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	app := c.apps[name]
	if app == nil {
		return Name{}, false
	}
	var first Name
	for otherName, other := range c.broken {
		if !app.changedWith(other) {
			continue
		}
		if sortsBefore(otherName, first) {
			first = otherName
		}
		// The other's mark may have been settled before this app was restored. The next process would then not hold.
		if !other.holdsPrune && app.brokenInputs == "" {
			other.holdsPrune = true
			c.waiters.wake(appReader(otherName))
		}
	}
	if first == (Name{}) {
		return Name{}, false
	}
	c.waiters.add(renderOf(first), appReader(name))
	return first, true
}

// NothingToPrune notes that an app has rendered and has no extra object, so that
// the commits up to now can hold back no later prune.
func (c *Changes) NothingToPrune(name Name) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if app := c.apps[name]; app != nil && !c.renders.isPending(name) {
		app.changes = nil
	}
}

// BrokenMark returns the next value of an app's annotation flotilla.dev/broken, which
// is all that survives a restart. The mark is "unsettled" while an object may be on
// its way to the app. After that it is the digest of the inputs that fail.
func (c *Changes) BrokenMark(name Name, stored string) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	app := c.apps[name]
	switch {
	case app == nil || app.unreachable:
		return stored
	case stored == app.brokenInputs && !app.holdsPrune:
		return stored
	case len(app.changes) == 0:
		return ""
	case app.brokenInputs == "":
		return markUnsettled
	case c.mayBeAwaited(name, app):
		return markUnsettled
	}
	app.holdsPrune = false
	return app.brokenInputs
}

// mayBeAwaited reports whether another app may need a broken app's mark to hold a prune. The broken one is woken when that may have ended.
func (c *Changes) mayBeAwaited(name Name, app *appChanges) bool {
	if c.renders.awaitReturnTo(app.cluster, appReader(name)) {
		return true
	}
	for otherName, other := range c.apps {
		if !app.changedWith(other) {
			continue
		}
		progress := c.readiness.follow(otherName, appReader(name))
		hasItsOwnMark := other.brokenInputs != "" && !other.unreachable && progress.Known
		if !hasItsOwnMark {
			return true
		}
	}
	return false
}

// changedWith reports whether one commit may have changed both apps.
func (a *appChanges) changedWith(other *appChanges) bool {
	if a == other || len(other.changes) == 0 || a.cluster != other.cluster {
		return false
	}
	shareRepository := intersect(a.repositories, other.repositories)
	for _, ours := range a.changes {
		for _, theirs := range other.changes {
			overlap := ours.from <= theirs.to && theirs.from <= ours.to
			if intersect(ours.revisions, theirs.revisions) || (shareRepository && overlap) {
				return true
			}
		}
	}
	return false
}

// note merges a change into the last one if the list is full. That can only hold more.
func (a *appChanges) note(added change) {
	if len(a.changes) < maxChangesPerApp {
		a.changes = append(a.changes, added)
		return
	}
	last := &a.changes[maxChangesPerApp-1]
	*last = change{revisions: added.revisions, from: min(last.from, added.from), to: max(last.to, added.to)}
}

func (c *Changes) now() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.clock
}

func (c *Changes) noteCommit(touched []Name, revisions []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.clock++
	for _, name := range touched {
		if app := c.apps[name]; app != nil {
			app.note(change{revisions: revisions, from: c.clock, to: c.clock})
		}
	}
}

func (c *Changes) noteMissedCommit(ticket Ticket) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if app := c.apps[ticket.name]; app != nil {
		app.note(c.missedSince(ticket))
	}
}

// missedSince stands for a commit that arrived during a render. It may not have had its tick yet.
func (c *Changes) missedSince(ticket Ticket) change {
	return change{from: ticket.clock + 1, to: c.clock + 1}
}

func (c *Changes) add(name Name, application *v1alpha1.Application) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.apps[name] = &appChanges{changes: []change{unknownPast(application)}}
}

// unknownPast stands for all that happened before this process first rendered an app.
func unknownPast(application *v1alpha1.Application) change {
	if application.Annotations[v1alpha1.AnnotationBroken] != "" {
		return change{from: beforeRestart, to: forever}
	}
	return change{from: processStart, to: forever}
}

func (c *Changes) place(name Name, place placement) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.apps[name].placement = place
}

func (c *Changes) rendered(ticket Ticket, application *v1alpha1.Application, outcome renderOutcome) {
	c.mu.Lock()
	defer c.mu.Unlock()
	app := c.apps[ticket.name]
	app.brokenInputs = outcome.brokenInputs
	app.unreachable = slices.Contains(outcome.revisions, "")
	if outcome.cluster != "" {
		app.cluster = outcome.cluster
	}
	if outcome.broken {
		c.broken[ticket.name] = app
	} else {
		app.holdsPrune = false
		delete(c.broken, ticket.name)
	}

	if !app.hasRendered {
		c.narrowPast(app, application, outcome.revisions)
		if c.renders.wasTouchedSince(ticket) {
			app.note(c.missedSince(ticket))
		}
	}
}

// narrowPast ends the unknown past of an app, now that its present state is known.
func (c *Changes) narrowPast(app *appChanges, application *v1alpha1.Application, revisions []string) {
	past := unknownPast(application)
	past.to = c.clock
	past.revisions = slices.DeleteFunc(slices.Clone(revisions), func(revision string) bool { return revision == "" })
	switch app.brokenInputs {
	case "":
	case application.Annotations[v1alpha1.AnnotationBroken]:
		// It fails on the same inputs as before the restart, so no newer commit has changed it.
		past = change{from: beforeRestart, to: beforeRestart}
	default:
		past.from = beforeRestart
	}
	app.changes = []change{past}
	app.hasRendered = true
}

func (c *Changes) deleting(name Name, application *v1alpha1.Application, cluster string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	app := c.apps[name]
	app.brokenInputs = ""
	app.holdsPrune = false
	app.cluster = cluster
	if !app.hasRendered {
		c.narrowPast(app, application, nil)
	}
	delete(c.broken, name)
}

func (c *Changes) remove(name Name) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.apps, name)
	delete(c.broken, name)
}
