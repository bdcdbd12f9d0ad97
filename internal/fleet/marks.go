package fleet

import (
	"slices"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

// A new process, or a replica that takes a cluster over, does not know which apps changed together. It has only their
// marks, in the annotation flotilla.dev/broken. These must hold every prune that the last process would have held.
//
//	On a broken app, the digest of what fails   Nobody waited for it then, and no commit has changed it since.
//	On a broken app, another digest             Nobody waited for it then, but a commit since may have changed it together with any app.
//	                                            If it is a tenant's refused app, only that tenant's apps count.
//	On a broken app, "hidden"                   The same as another digest.
//	On a broken app, "unsettled" or no mark     It may have changed together with any app.
//	On an app that renders, any mark            It may have changed together with any broken app, however long that has been broken.

// markUnsettled is the mark of an app that an object may still be on its way to, or from.
const markUnsettled = "unsettled"

// markHidden is the settled mark of a tenant's app that may not read its repository. A digest would tell the tenant of each commit.
const markHidden = "hidden"

// isSettled is true of a digest, and of markHidden.
func isSettled(mark string) bool { return mark != "" && mark != markUnsettled }

// BrokenMark returns the next value of an app's annotation flotilla.dev/broken.
func (c *Changes) BrokenMark(name Name, stored string) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	app := c.apps[name]
	if app == nil {
		return stored
	}
	trusted := app.trustedMark(stored)
	isBroken := app.brokenInputs != ""

	switch {
	case app.unreachable:
		// Nothing is known of its files until its source answers again.
		return trusted
	case !isBroken && trusted == "":
		// An app that renders keeps a mark that it has, but needs no new one.
		return ""
	case isBroken && trusted == app.brokenInputs:
		// It still fails as it did when its mark was settled.
		return trusted
	case len(app.changes) == 0 && !app.isRefused:
		// No commit has touched it since it had nothing to prune. A refusal comes without one, and may last, so that gets a digest.
		return ""
	case !isBroken || c.mayBeAwaited(name, app):
		return markUnsettled
	}
	app.hasSettled = true
	return app.brokenInputs
}

// trustedMark is the stored mark, unless the app is a newcomer and this process has yet to settle its mark.
// Such an app must be marked as unsettled, because the next process cannot tell that it was new.
// Any digest that it has came from a backup, and says nothing of the apps that are here now.
func (a *appChanges) trustedMark(stored string) string {
	wasSettledHere := stored != "" && a.hasSettled
	if a.isNewcomer && !wasSettledHere {
		return markUnsettled
	}
	return stored
}

// mayBeAwaited reports whether another app may need a broken app's mark to hold a prune. The broken one is woken when that may have ended.
func (c *Changes) mayBeAwaited(name Name, app *appChanges) bool {
	if c.renders.awaitReturnTo(app.cluster, appReader(name)) {
		return true
	}
	for otherName, other := range c.apps {
		if !other.mayHaveMovedTo(app) {
			continue
		}
		progress := c.readiness.follow(otherName, appReader(name))
		// A broken app that has stored its status has stored a mark too, and that holds its prunes after a restart.
		isHeldByItsMark := other.brokenInputs != "" && !other.unreachable && progress.Known
		if !isHeldByItsMark {
			return true
		}
	}
	return false
}

// isNewcomer is true of an app that has just been made or restored, or that arrives after the others of its cluster.
// Such an app may find objects that an earlier app of its name left, and that git has since moved into a broken app.
// That broken app may have settled its mark while this one did not exist, so the mark cannot rule the move out.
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
	storedMark := application.Annotations[v1alpha1.AnnotationBroken]
	failsAsBefore := isBroken && app.brokenInputs == storedMark && storedMark != markHidden
	switch {
	case failsAsBefore && !app.isNewcomer:
		past = change{from: beforeRestart, to: beforeRestart}
	case isBroken && isSettled(storedMark) && !app.isNewcomer:
		// Nobody waited for it when the last process ended, so only the commits since then count.
		past.from = beforeRestart
		past.onlyForTenant = app.tenantIfRefused()
	case isBroken:
		past.from = beforeRestart
	}
	app.changes = []change{past}
	app.hasRendered = true
	c.knownClusters.Insert(app.cluster)
}
