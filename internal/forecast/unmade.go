package forecast

import (
	"context"
	"sync"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/desired"
	"github.com/flotilla-cd/flotilla/internal/unmade"
)

// unmadeSearch reads, for an app that prunes, the folders of the children that parents cannot make after the change.
type unmadeSearch func(asker *node) unmade.Leads

func (c *comparison) newUnmadeSearch(ctx context.Context) unmadeSearch {
	var lists []unmade.List
	for _, n := range c.after.sorted() {
		if n.generated != nil && len(n.errs) > 0 {
			lists = append(lists, c.unmadeOfGenerator(n))
		}
		if n.renderFailed {
			list := c.unmadeOfBrokenApp(ctx, n)
			n.isBrokenAppOfApps = list.Parent != ""
			lists = append(lists, list)
		}
	}
	world := c.after.World
	surroundings := unmade.Surroundings{Apps: sync.OnceValue(c.existingApps), Git: world.Git}
	return func(asker *node) unmade.Leads {
		request := desired.Request(asker.app(), world.Settings, asker.project, nil)
		return unmade.Search(ctx, lists, asker.app(), request, world.Sources, surroundings)
	}
}

func (c *comparison) unmadeOfGenerator(parent *node) unmade.List {
	isMade := func(app *v1alpha1.Application) bool {
		child := c.after.nodes[keyOf(app)]
		return child != nil && child.parent == parent
	}
	// A parent that fails deletes no child, so those of the older side are still there.
	namesake := func(app *v1alpha1.Application) *v1alpha1.Application {
		for _, side := range []*tree{c.after, c.before} {
			if existing := side.nodes[keyOf(app)]; existing != nil {
				return existing.app()
			}
		}
		return nil
	}
	missing := parent.generated.Missing(c.after.olderChildren(parent), isMade)
	list := unmade.OfChildren(parent.key.Kind, parent.object, missing, namesake, c.after.World.Settings)
	if parent.generated.HasUnknownChildren {
		return list.WithReaches(unmade.ReachesOf(parent.object))
	}
	return list
}

func (c *comparison) unmadeOfBrokenApp(ctx context.Context, parent *node) unmade.List {
	broken := unmade.BrokenApp{App: parent.app(), Request: parent.request}
	for _, object := range c.before.nodes[parent.key].objects() {
		broken.Deployed = append(broken.Deployed, object.Key)
	}
	list, _ := broken.List(ctx, c.after.World.Sources, c.existingApps)
	return list
}

// existingApps includes those that only the older side has, because a broken parent keeps its children.
func (c *comparison) existingApps() []*v1alpha1.Application {
	var apps []*v1alpha1.Application
	for _, n := range append(c.after.sorted(), c.removed()...) {
		if n.app() != nil {
			apps = append(apps, n.app())
		}
	}
	return apps
}
