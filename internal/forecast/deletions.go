package forecast

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/change"
	"github.com/flotilla-cd/flotilla/internal/children"
	"github.com/flotilla-cd/flotilla/internal/guard"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// DescribeVerdict says what becomes of something that is no longer wanted.
func DescribeVerdict(key resource.Key, verdict guard.Verdict) change.Item {
	switch verdict.Outcome {
	case guard.Delete:
		return change.New(key, change.Deleted, "")
	case guard.Hold, guard.Wait, guard.Confirm:
		note := verdict.Message
		if verdict.Outcome == guard.Hold && verdict.Guard == guard.MassDeletion {
			note += ", so it will wait for flotilla approve"
		}
		return change.New(key, change.Held, note)
	}
	return change.New(key, change.Kept, verdict.Message)
}

// deletions is what becomes of all that a change removes.
type deletions struct {
	*comparison
	owners owners
	// lineage copies every app, so it is built only when one may go.
	lineage func() *children.Lineage

	// prunes holds, for each app that stays, the objects that it drops.
	prunes map[resource.Key][]change.Item
	// surplus holds the verdict on each child that its set or source no longer generates.
	surplus map[resource.Key]guard.Verdict
	// held holds the reason of each item in a list that waits for approval.
	held map[resource.Key]string
	// outcomes remembers the results of outcomeOf.
	outcomes map[*node]change.Item
}

func (c *comparison) judgeDeletions(owners owners) *deletions {
	d := &deletions{
		comparison: c,
		owners:     owners,
		lineage:    sync.OnceValue(func() *children.Lineage { return c.lineage(owners) }),
		prunes:     map[resource.Key][]change.Item{},
		surplus:    map[resource.Key]guard.Verdict{},
		held:       map[resource.Key]string{},
		outcomes:   map[*node]change.Item{},
	}
	for _, newer := range c.after.sorted() {
		older := c.before.nodes[newer.key]
		switch {
		case older == nil:
		case newer.app() == nil:
			d.judgeSurplus(older, newer)
		default:
			d.prunes[newer.key] = d.judgePrunes(older, newer)
		}
	}
	return d
}

// remainingApps lists the apps that the change removes, and that are not deleted.
func (d *deletions) remainingApps() []*node {
	return slices.DeleteFunc(d.removed(), func(n *node) bool {
		return n.app() == nil || d.outcomeOf(n).Action == change.Deleted
	})
}

// outcomeOf takes a node that only the older side has. It gives no action for one that nothing tries to delete.
func (d *deletions) outcomeOf(n *node) change.Item {
	if item, known := d.outcomes[n]; known {
		return item
	}
	item := d.askParent(n)
	if reason := d.held[n.key]; reason != "" && item.Action == "" {
		item = change.New(n.key, change.Held, reason)
	}
	if item.Action == change.Deleted && n.app() != nil {
		item.Objects = d.judgeCascade(n)
	}
	d.outcomes[n] = item
	return item
}

func (d *deletions) askParent(n *node) change.Item {
	parent := n.parent
	if parent == nil {
		return change.New(n.key, change.Deleted, "it has left the files, and goes when you delete it")
	}

	parentStays := d.after.nodes[parent.key] != nil
	if parentStays && n.isGenerated() {
		return DescribeVerdict(n.key, d.surplus[n.key])
	}
	if parentStays {
		return findItem(d.prunes[parent.key], n.key)
	}

	above := d.outcomeOf(parent)
	if above.Action != change.Deleted {
		return change.Item{}
	}
	if !n.isGenerated() {
		return findItem(above.Objects, n.key)
	}
	// JudgeTeardown would also order the deletions, which changes nothing about where they end.
	if reason := guard.OutlivesParent(parent.rules.Policy, n.app()); reason != "" {
		return change.New(n.key, change.Kept, reason)
	}
	return change.New(n.key, change.Deleted, "")
}

func findItem(items []change.Item, key resource.Key) change.Item {
	for _, item := range items {
		if key == item.Key() {
			return item
		}
	}
	return change.Item{}
}

// judgeSurplus asks what package parent asks about the children that a set or a source no longer generates.
func (d *deletions) judgeSurplus(older, newer *node) {
	stillMade := map[resource.Key]bool{}
	for _, app := range newer.generated.Applications {
		stillMade[resource.NewKey(resource.Application, cmp.Or(app.Namespace, newer.key.Namespace), app.Name)] = true
	}
	var surplus []*v1alpha1.Application
	for _, child := range older.children {
		if !stillMade[child.key] {
			surplus = append(surplus, withStatus(child))
		}
	}
	if len(surplus) == 0 {
		return
	}

	doubts := children.Doubts{
		SetFailed:   len(newer.errs) > 0,
		MayEmpty:    newer.generated.MayEmpty,
		Caution:     newer.generated.Caution,
		Descendants: d.lineage().OfApplication,
	}
	for _, child := range newer.children {
		if d.before.nodes[child.key] == nil && len(child.errs) > 0 {
			doubts.SuccessorBroken = cmp.Or(doubts.SuccessorBroken, child.key.Name)
		}
	}

	removal := newer.rules.JudgeSurplus(surplus, newer.generated.Applications, doubts, time.Time{})
	for i, child := range surplus {
		d.surplus[keyOf(child)] = removal.Verdicts[i]
	}
	d.noteHold(removal.Hold)
}

// withStatus copies an app, and lists its objects in the status. A source looks there for objects that hold data.
func withStatus(n *node) *v1alpha1.Application {
	app := n.app().DeepCopy()
	for _, o := range n.objects() {
		app.Status.Resources = append(app.Status.Resources, v1alpha1.ResourceStatus{Group: o.Group, Kind: o.Kind, Name: o.Name})
	}
	return app
}

// noteHold lets the forecast show the same list as flotilla approve will, descendants included.
func (d *deletions) noteHold(hold *guard.HeldDeletion) {
	if hold == nil {
		return
	}
	for _, item := range hold.Items {
		d.held[KeyOfItem(item)] = item.Reason
	}
}

// KeyOfItem identifies an Application, a set or a source in a list of the guards.
func KeyOfItem(item guard.Item) resource.Key {
	return resource.KeyOfMaker(item.Kind, item.Namespace, item.Name)
}
