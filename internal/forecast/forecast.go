// Package forecast says what the controller will do about a change, with no
// cluster. It runs the controller's own generators, renders, plans and guards on
// both sides, and takes the cluster to be in sync with the older one.
//
// Compare goes through these steps:
//
//   - tree.go, generate.go and render.go expand each side into Applications and their objects
//   - skip.go, scan.go and links.go leave out the renders that the change cannot affect
//   - broken.go and refused.go find the apps that fail, and that an object may have moved into
//   - unmade.go finds the folders of the children that parents cannot make
//   - owners.go finds which Application owns each object, before and after
//   - deletions.go, prunes.go and lineage.go ask the guards about all that is no longer wanted
//   - projects.go describes the projects that sources make
//   - changes.go describes what is added, changed or moved
//   - later.go sets apart what waits for a promotion, or for the end of a pin
package forecast

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	flotilla "github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/change"
	"github.com/flotilla-cd/flotilla/internal/desired"
	"github.com/flotilla-cd/flotilla/internal/diff"
	"github.com/flotilla-cd/flotilla/internal/manifests"
)

// Side is the world before or after a change.
type Side struct {
	// Roots are the Applications, sets and sources that a person applies.
	Roots    []metav1.Object
	World    desired.World
	Renderer *manifests.Renderer
	Cluster  manifests.OfflineCluster
	// AddProject is told of each project that an app deploys, or a source makes.
	AddProject func(*v1alpha1.AppProject)
}

// Forecast is what a change does.
type Forecast struct {
	Items []change.Item
	// Failures are those that the change causes, and those that may hide a part of it. Any other is among the Warnings.
	Failures, Warnings []error
}

// comparison is both sides, fully expanded.
type comparison struct {
	before, after *tree
	// redactor knows the Secrets of every rendered app on both sides, because a value can be copied anywhere.
	redactor     *diff.Redactor
	broken       []brokenApp
	searchBroken brokenSearch
	searchUnmade unmadeSearch
	// reserved holds the objects that pinned apps would declare if they followed git.
	reserved map[objectID]types.NamespacedName
}

// Compare renders the apps that the change may touch, and those that may make apps.
func Compare(ctx context.Context, before, after Side) Forecast {
	merged := expandBoth(ctx, before, after, false)
	if len(merged.after.pinned()) == 0 {
		return merged.forecast()
	}

	unpinned := expandBoth(ctx, before, after, true)
	merged.reserved = unpinned.after.reservations()
	merged.redactor = merged.redactor.With(unpinned.redactor)
	unpinned.redactor = merged.redactor
	forecast := merged.forecast()
	forecast.addPutOff(merged, unpinned)
	return forecast
}

func expandBoth(ctx context.Context, before, after Side, ignoresPins bool) *comparison {
	older := &tree{Side: before, ignoresPins: ignoresPins}
	older.untouched = older.newSearch(ctx, after.World.Sources, v1alpha1.GroupVersion.String(), flotilla.GroupVersion.String())
	older.expand(ctx)
	newer := &tree{Side: after, ignoresPins: ignoresPins, older: older}
	newer.expand(ctx)

	c := &comparison{before: older, after: newer}
	c.renderSkippedIfNeeded(ctx)
	c.redactor = redactorOf(slices.Concat(older.sorted(), newer.sorted()))
	c.broken = c.brokenApps(ctx)
	c.searchBroken = c.newBrokenSearch(ctx)
	c.searchUnmade = c.newUnmadeSearch(ctx)
	c.keepLastTargets()
	return c
}

// settleDeletions judges twice. An app that is held or kept goes on declaring its objects, and that can spare others in turn.
func (c *comparison) settleDeletions() *deletions {
	remaining := c.judgeDeletions(c.findOwners(nil)).remainingApps()
	return c.judgeDeletions(c.findOwners(remaining))
}

func (c *comparison) forecast() Forecast {
	deletions := c.settleDeletions()
	forecast := Forecast{Items: deletions.describeProjects()}
	for _, n := range c.after.sorted() {
		forecast.addProblems(n, c.before.nodes[n.key])
		item := c.describe(n, deletions)
		if item.Action == change.Added || item.Diff != "" || len(item.Objects) > 0 {
			forecast.Items = append(forecast.Items, c.place(item, n))
		}
	}
	for _, n := range c.removed() {
		item := deletions.outcomeOf(n)
		if item.Action != "" {
			forecast.Items = append(forecast.Items, c.place(item, n))
		}
	}
	forecast.Items = change.InStages(forecast.Items)
	return forecast
}

// removed lists the nodes that only the older side has.
func (c *comparison) removed() []*node {
	return slices.DeleteFunc(c.before.sorted(), func(n *node) bool { return c.after.nodes[n.key] != nil })
}

// redactorOf merges by halves, because each merge sorts all the values again.
func redactorOf(nodes []*node) *diff.Redactor {
	switch len(nodes) {
	case 0:
		return nil
	case 1:
		return nodes[0].redactor
	}
	half := len(nodes) / 2
	return redactorOf(nodes[:half]).With(redactorOf(nodes[half:]))
}

// keepLastTargets lets an app that fails go on declaring what it did, as the controller does.
func (c *comparison) keepLastTargets() {
	for key, n := range c.after.nodes {
		older := c.before.nodes[key]
		if n.target == nil && older != nil {
			n.target = older.target
			n.server = older.server
		}
	}
}

func (f *Forecast) addProblems(n, older *node) {
	for _, err := range n.errs {
		switch {
		case !older.failsWith(err):
			f.Failures = append(f.Failures, fmt.Errorf("%s: %w", n.key, err))
		case n.isBrokenAppOfApps:
			// Its children go on syncing in the cluster, so to report no change to them would be wrong.
			failure := fmt.Errorf("%s: %w (and so it did before this change: mend it, since its children cannot be compared)", n.key, err)
			f.Failures = append(f.Failures, failure)
		case n.generated != nil && n.generated.HasUnknownChildren:
			const consequence = "where it fails, any children that it made earlier go on syncing, and are not compared"
			f.Warnings = append(f.Warnings, fmt.Errorf("%s: %w (and so it did before this change: %s)", n.key, err, consequence))
		default:
			f.Warnings = append(f.Warnings, fmt.Errorf("%s: %w (and so it did before this change)", n.key, err))
		}
	}
	for _, warning := range n.warnings() {
		if !slices.Contains(older.warnings(), warning) {
			f.Warnings = append(f.Warnings, fmt.Errorf("%s: %s", n.key, n.redactor.Text(warning)))
		}
	}
	if n.result != nil && len(n.result.Unopened) > 0 {
		f.Warnings = append(f.Warnings, fmt.Errorf("%s: with no key, only changes to the ciphertext of %q are shown", n.key, n.result.Unopened))
	}
	if older != nil && len(older.errs) > 0 && len(n.errs) == 0 {
		warning := fmt.Errorf("%s failed before this change, so some of what is shown as added may exist: %w", n.key, older.errs[0])
		f.Warnings = append(f.Warnings, warning)
	}
	if older != nil && older.isGenerated() && !older.hasSameParent(n) {
		warning := fmt.Errorf("%s belongs to %s, which no longer makes it: unless a guard stops that, it is deleted before it is made again",
			n.key, older.parent.key)
		f.Warnings = append(f.Warnings, warning)
	}
}
