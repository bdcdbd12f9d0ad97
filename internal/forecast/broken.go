package forecast

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/flotilla-cd/flotilla/internal/desired"
	"github.com/flotilla-cd/flotilla/internal/settings"
	"github.com/flotilla-cd/flotilla/internal/source"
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

	repositories := c.before.admittedRepositories().Union(c.after.admittedRepositories())
	for _, n := range refused {
		if c.before.nodes[n.key] == nil {
			broken = append(broken, brokenApp{node: n})
			continue
		}
		before := c.before.fingerprintOfRefused(ctx, n, repositories)
		after := c.after.fingerprintOfRefused(ctx, n, repositories)
		everyCommitCounts := desired.HidesFilesFrom(n.app(), c.after.World.Settings, c.after.World.Projects)
		if before != after || everyCommitCounts {
			broken = append(broken, brokenApp{node: n, onlyForTenant: n.tenant})
		}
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

func (t *tree) admittedRepositories() sets.Set[string] {
	repositories := sets.New[string]()
	for _, n := range t.nodes {
		for _, spec := range n.request.Sources {
			repositories.Insert(settings.RepositoryName(spec.RepoURL))
		}
	}
	return repositories
}

// fingerprintOfRefused stands for what a refused app would read of some repositories, on this side.
func (t *tree) fingerprintOfRefused(ctx context.Context, n *node, repositories sets.Set[string]) string {
	sources := limitedSources{all: t.World.Sources, repositories: repositories}
	return desired.ReadsOfRefused(ctx, n.app(), t.World.Settings, t.World.Projects, sources).Fingerprint()
}

// limitedSources keeps a refused app from having a repository fetched that no admitted app reads.
type limitedSources struct {
	all          source.Provider
	repositories sets.Set[string]
}

func (l limitedSources) Snapshot(ctx context.Context, ref source.Ref) (*source.Snapshot, error) {
	if !l.repositories.Has(settings.RepositoryName(ref.URL)) {
		return nil, source.ErrNotFetched
	}
	return l.all.Snapshot(ctx, ref)
}
