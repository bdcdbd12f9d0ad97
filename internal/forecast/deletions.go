package forecast

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/change"
	"github.com/flotilla-cd/flotilla/internal/children"
	"github.com/flotilla-cd/flotilla/internal/desired"
	"github.com/flotilla-cd/flotilla/internal/guard"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

var outcomes = map[guard.Outcome]change.Action{
	guard.Delete: change.Deleted, guard.Release: change.Kept, guard.Keep: change.Kept, guard.Disown: change.Kept, guard.Wait: change.Held, guard.Hold: change.Held, guard.Confirm: change.Held,
}

func itemOf(key resource.Key, verdict guard.Verdict) change.Item {
	note := verdict.Message
	if verdict.Guard == guard.MassDeletion {
		note += ", so it will wait for flotilla approve"
	}
	return change.New(key, outcomes[verdict.Outcome], note)
}

// leaving gives no action for what lies beneath something that stays.
func (c *comparison) leaving(n *node) change.Item {
	if item, known := c.fates[n]; known {
		return item
	}
	item := change.New(n.key, change.Deleted, "it has left the files, and goes when you delete it")
	switch parent := n.parent; {
	case parent == nil:
	case c.after.nodes[parent.key] == nil:
		above := c.leaving(parent)
		if item = (change.Item{}); above.Action == change.Deleted && parent.app() == nil {
			item = change.New(n.key, change.Deleted, "")
		} else if above.Action == change.Deleted {
			item = find(above.Objects, n.key)
		}
	case parent.app() == nil:
		item = itemOf(n.key, c.surplusVerdict(n))
	default:
		item = find(c.prunes(parent, c.after.nodes[parent.key]), n.key)
	}
	if item.Diff = ""; item.Action == change.Deleted && n.app() != nil {
		item.Objects = c.cascade(n)
	}
	c.fates[n] = item
	return item
}

func find(items []change.Item, key resource.Key) change.Item {
	for _, item := range items {
		if key == (resource.Key{Group: item.Group, Kind: item.Kind, Namespace: item.Namespace, Name: item.Name}) {
			return item
		}
	}
	return change.Item{}
}

// surplusVerdict asks the plan of a child's set or source.
func (c *comparison) surplusVerdict(child *node) guard.Verdict {
	parent := c.after.nodes[child.parent.key]
	if parent.surplus != nil {
		return parent.surplus[child.key]
	}
	doubts := children.Doubts{SetFailed: len(parent.errs) > 0, MayEmpty: parent.generated.MayEmpty, Caution: parent.generated.Caution}
	doubts.Descendants = func(app *v1alpha1.Application) guard.Descendants {
		return descendants(c.before.nodes[resource.NewKey(resource.Application, app.Namespace, app.Name)])
	}
	for _, successor := range parent.children {
		if c.before.nodes[successor.key] == nil && len(successor.errs) > 0 {
			doubts.SuccessorBroken = cmp.Or(doubts.SuccessorBroken, successor.key.Name)
		}
	}
	var surplus []*v1alpha1.Application
	for _, sibling := range child.parent.children {
		if c.after.nodes[sibling.key] == nil {
			app := sibling.app().DeepCopy()
			for _, o := range sibling.objects() {
				app.Status.Resources = append(app.Status.Resources, v1alpha1.ResourceStatus{Group: o.Group, Kind: o.Kind, Name: o.Name})
			}
			surplus = append(surplus, app)
		}
	}
	removal := parent.plan.JudgeSurplus(surplus, parent.generated.Applications, doubts, time.Time{})
	parent.surplus = map[resource.Key]guard.Verdict{}
	for i, app := range surplus {
		parent.surplus[resource.NewKey(resource.Application, app.Namespace, app.Name)] = removal.Verdicts[i]
	}
	return parent.surplus[child.key]
}

func (c *comparison) cascade(n *node) (items []change.Item) {
	dropped := c.dropped(n)
	verdicts := c.judge(n, guard.Removal{Cascade: true, Options: n.options()}, dropped)
	for i, o := range dropped {
		item := change.New(o.Key, change.Kept, "its Application has no resources finalizer")
		if v1alpha1.Cascades(n.app()) {
			item = itemOf(o.Key, verdicts[i])
		}
		items = append(items, item)
	}
	return items
}

// dropped lists what an app owned, and no app declares any more.
func (c *comparison) dropped(n *node) []*desired.Object {
	return slices.DeleteFunc(n.objects(), func(o *desired.Object) bool {
		at := place{n.server, o.Key}
		return o.Hook || c.was[at].app != n || c.will[at].app != nil
	})
}

func (c *comparison) judge(n *node, removal guard.Removal, objects []*desired.Object) []guard.Verdict {
	removal.Neighbours = neighbours{c, n}
	for _, o := range objects {
		subject := guard.Object{Key: o.Key, Directives: &o.Directives, Owned: o.Marker.Owner() != "", IsApp: o.Key == n.key}
		subject.Descendants = descendants(c.before.nodes[o.Key])
		if o.Definition != nil {
			subject.Defines = o.Definition.Kind
		}
		removal.Objects = append(removal.Objects, subject)
	}
	return removal.Judge().Verdicts
}

// prunes is what becomes of the objects that a surviving app has dropped.
func (c *comparison) prunes(earlier, n *node) []change.Item {
	if earlier == nil || n.app() == nil || n.prunes != nil {
		return n.prunes
	}
	dropped := c.dropped(earlier)
	if len(dropped) == 0 {
		return nil
	}
	policy := cmp.Or(n.app().Spec.SyncPolicy, &v1alpha1.SyncPolicy{}).Automated
	removal := guard.Removal{Options: n.options(), Brake: guard.Brake{Annotations: n.app().Annotations}}
	if n.target != nil {
		removal.Protect(n.app(), n.target.Keys(), n.syncsItself() && n.target.IsEmpty())
	}
	for _, child := range n.children {
		removal.StayingChildren += 1 + descendants(child).Count()
	}
	verdicts := c.judge(n, removal, dropped)
	for i, o := range dropped {
		item := itemOf(o.Key, verdicts[i])
		switch {
		case item.Action == change.Kept:
		case earlier.server != n.server:
			item.Action, item.Note = change.Kept, "its Application has left that cluster"
		case policy != nil && !policy.Prune:
			item.Action, item.Note = change.Kept, "prune is off"
		case item.Action == change.Deleted && !resource.MakesApps(o.GroupKind()):
			item.Diff = change.Between(unmarked(o), nil, earlier.target.Redactor)
		}
		n.prunes = append(n.prunes, item)
	}
	return n.prunes
}

func descendants(n *node) (found guard.Descendants) {
	if n == nil {
		return found
	}
	for _, child := range n.children {
		found.Unlisted += 1 + descendants(child).Count()
	}
	return found
}

// neighbours answers the guards' questions for a fleet that has come to rest.
type neighbours struct {
	*comparison
	asker *node
}

func nameOf(n *node) types.NamespacedName {
	return types.NamespacedName{Namespace: n.key.Namespace, Name: n.key.Name}
}

func (neighbours) Awaited(bool) string { return "" }

// NewOwner finds none, since an object that has one was not dropped.
func (neighbours) NewOwner(resource.Key) (types.NamespacedName, bool) {
	return types.NamespacedName{}, false
}

func (f neighbours) BrokenAlongside() (types.NamespacedName, bool) {
	for _, n := range f.broken {
		if n.server == f.asker.server {
			return nameOf(n), true
		}
	}
	return types.NamespacedName{}, false
}

func (f neighbours) Occupant(matches func(resource.Key) bool) (first types.NamespacedName, found bool) {
	for at, owner := range f.will {
		if at.server == f.asker.server && owner.app.key != f.asker.key && matches(at.Key) && (!found || owner.app.key.Name < first.Name) {
			first, found = nameOf(owner.app), true
		}
	}
	return first, found
}
