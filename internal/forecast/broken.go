package forecast

import (
	"context"
	"slices"

	"github.com/flotilla-cd/flotilla/internal/desired"
	"github.com/flotilla-cd/flotilla/internal/unmade"
)

// brokenApp is an app that does not render, and that the change may have moved an object into.
type brokenApp struct {
	*node
	// onlyForTenant, if set, is the one tenant whose prunes it holds.
	onlyForTenant string
}

func (b brokenApp) holdsPrunesOf(other *node) bool {
	return b.server == other.server && (b.onlyForTenant == "" || b.onlyForTenant == other.tenant)
}

// brokenApps finds the apps that the change breaks, and the broken or refused ones whose files it touches.
func (c *comparison) brokenApps(ctx context.Context) []brokenApp {
	var broken []brokenApp
	var refused []*node
	for _, n := range c.after.sorted() {
		if n.isRefused {
			refused = append(refused, n)
		} else if n.breaksOrChangesSince(c.before.nodes[n.key]) {
			broken = append(broken, brokenApp{node: n})
		}
	}
	if len(refused) == 0 {
		return broken
	}

	fetched := c.fetchedRefs()
	for _, n := range refused {
		if !c.mayMoveIntoRefused(ctx, n, fetched) {
			continue
		}
		app := brokenApp{node: n}
		// A new app holds the prunes of every tenant, as it does in the controller.
		if c.before.nodes[n.key] != nil {
			app.onlyForTenant = n.tenant
		}
		broken = append(broken, app)
	}
	return broken
}

// breaksOrChangesSince takes nil for an app that is new.
func (n *node) breaksOrChangesSince(older *node) bool {
	// No object can have moved into a folder that is gone.
	if n.result == nil || n.result.LacksAllFolders {
		return false
	}
	failsAnew := slices.ContainsFunc(n.errs, func(err error) bool { return !older.failsWith(err) })
	if failsAnew {
		return true
	}
	if !n.renderFailed {
		return false
	}
	return older.result == nil || older.result.Reads.Fingerprint() != n.result.Reads.Fingerprint()
}

// brokenSearch reads, for an app that prunes, the folders of the apps that are broken after the change, whenever they broke.
type brokenSearch func(asker *node, remaining []*node) unmade.BrokenFiles

func (c *comparison) newBrokenSearch(ctx context.Context) brokenSearch {
	isSound := func(n *node) bool { return n.app() == nil || len(n.errs) == 0 }
	broken := slices.DeleteFunc(c.after.sorted(), isSound)
	world := c.after.World
	return func(asker *node, remaining []*node) unmade.BrokenFiles {
		var nearby []*unmade.Broken
		for _, other := range slices.Concat(broken, remaining) {
			isNearby := brokenApp{node: other, onlyForTenant: other.tenant}.holdsPrunesOf(asker)
			if isSound(other) || other.key == asker.key || !isNearby {
				continue
			}
			app := unmade.NewBroken(other.app())
			app.UID = uidOf(other.key)
			nearby = append(nearby, app)
		}
		request := desired.Request(asker.app(), world.Settings, asker.project, nil)
		return unmade.SearchBroken(ctx, nearby, asker.app(), request, world.Sources)
	}
}
