package fleet

import (
	"slices"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

// A new process, or a replica that takes a cluster over, does not know which apps changed together. It has only their
// marks, in the annotation flotilla.dev/broken. These must hold every prune that the last process would have held.
//
//	On a broken app, the digest of what fails   Nobody waited for it then. If it still fails so, no commit has changed it since.
//	On a broken app, anything else or no mark   It may have changed together with any app.
//	On an app that renders, any mark            It may have changed together with any broken app, however long that has been broken.

// markUnsettled is the mark of an app that an object may still be on its way to, or from.
const markUnsettled = "unsettled"

// BrokenMark returns the next value of an app's annotation flotilla.dev/broken.
func (c *Changes) BrokenMark(name Name, stored string) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	app := c.apps[name]
	if app == nil {
		return stored
	}
	// The next process could not tell that it was a newcomer. A digest that came with a copy was settled among other apps.
	hasOwnMark := stored != "" && app.hasSettled
	if app.isNewcomer && !hasOwnMark {
		stored = markUnsettled
	}
	switch {
	case app.unreachable || stored == app.brokenInputs:
		return stored
	case len(app.changes) == 0:
		return ""
	case app.brokenInputs == "" || c.mayBeAwaited(name, app):
		return markUnsettled
	}
	app.hasSettled = true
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

// isNewcomer is true of an app that has just been made or restored, or that arrives after the others of its cluster.
// It may replace one that had objects, as after a restore. Marks that were settled without it say nothing about it.
func (c *Changes) isNewcomer(application *v1alpha1.Application, cluster string) bool {
	return application.Status.Sync.Status == "" || HasRestoredStatus(application) || c.knownClusters.Has(cluster)
}

// HasRestoredStatus is true of a copy of an app, whose status is older than itself until that is first written.
func HasRestoredStatus(application *v1alpha1.Application) bool {
	return application.Status.ReconciledAt.Before(&application.CreationTimestamp)
}

// unknownPast stands for all that happened before this process first rendered an app.
func (a *appChanges) unknownPast(application *v1alpha1.Application) change {
	if a.isNewcomer || application.Annotations[v1alpha1.AnnotationBroken] != "" {
		return change{from: beforeRestart, to: forever}
	}
	return change{from: processStart, to: forever}
}

// narrowPast ends the unknown past of an app, now that its present state is known.
func (c *Changes) narrowPast(app *appChanges, application *v1alpha1.Application, revisions []string) {
	past := app.unknownPast(application)
	past.to = c.clock
	past.revisions = slices.DeleteFunc(slices.Clone(revisions), func(revision string) bool { return revision == "" })

	isBroken := app.brokenInputs != ""
	failsAsBefore := isBroken && app.brokenInputs == application.Annotations[v1alpha1.AnnotationBroken]
	switch {
	case failsAsBefore && !app.isNewcomer:
		past = change{from: beforeRestart, to: beforeRestart}
	case isBroken:
		past.from = beforeRestart
	}
	app.changes = []change{past}
	app.hasRendered = true
	c.knownClusters.Insert(app.cluster)
}
