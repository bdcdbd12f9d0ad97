package forecast

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/change"
	"github.com/flotilla-cd/flotilla/internal/children"
	"github.com/flotilla-cd/flotilla/internal/desired"
	"github.com/flotilla-cd/flotilla/internal/guard"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

var outcomes = map[guard.Outcome]change.Action{
	guard.Delete: change.Deleted, guard.Release: change.Kept, guard.Keep: change.Kept, guard.Hold: change.Held, guard.Confirm: change.Held,
}

func itemOf(key resource.Key, verdict guard.Verdict) change.Item {
	note := verdict.Message
	// The digest to approve depends on UIDs, which only the cluster knows.
	if _, cause, found := strings.Cut(note, "is held, because "); found {
		note = cause
	}
	if cause, _, found := strings.Cut(note, ": to go ahead"); found {
		note = cause + ", so it will wait for flotilla approve"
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
	if own := (&guard.Child{Application: child.app(), Policy: parent.plan.Policy, SetFailed: len(parent.errs) > 0}).Judge(); own.Outcome != guard.Delete {
		return own
	}
	if parent.hold != nil {
		return *parent.hold
	}
	doubts := children.Doubts{MayEmpty: parent.generated.MayEmpty, Caution: parent.generated.Caution}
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
	_, hold := parent.plan.Deletions(surplus, len(parent.generated.Applications), doubts)
	parent.hold = &hold
	return hold
}

func (c *comparison) cascade(n *node) (items []change.Item) {
	cascades := slices.ContainsFunc(n.app().Finalizers, func(name string) bool { return strings.HasPrefix(name, v1alpha1.FinalizerResources) })
	for _, o := range c.dropped(n) {
		item := change.New(o.Key, change.Kept, "its Application has no resources finalizer")
		if cascades {
			item = itemOf(o.Key, c.judge(n, n.options(), o, true))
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

func (c *comparison) judge(n *node, options resource.Options, o *desired.Object, cascade bool) guard.Verdict {
	subject := guard.Object{
		Key: o.Key, Directives: &o.Directives, AppOptions: options, Cascade: cascade, Owned: o.Marker.Owner() != "", IsApp: o.Key == n.key, Fleet: neighbours{c, n},
	}
	if o.Definition != nil {
		subject.Defines = resource.NewKey(o.Definition.Kind, "", "")
	}
	return subject.Judge()
}

// prunes is what becomes of the objects that a surviving app has dropped.
func (c *comparison) prunes(earlier, n *node) []change.Item {
	if earlier == nil || n.app() == nil || n.prunes != nil {
		return n.prunes
	}
	var doomed []guard.Doomed
	var apps []int
	policy := cmp.Or(n.app().Spec.SyncPolicy, &v1alpha1.SyncPolicy{}).Automated
	for _, o := range c.dropped(earlier) {
		item := itemOf(o.Key, c.judge(n, n.options(), o, false))
		switch {
		case item.Action != change.Deleted:
		case earlier.server != n.server:
			item.Action, item.Note = change.Kept, "its Application has left that cluster"
		case policy != nil && !policy.Prune:
			item.Action, item.Note = change.Kept, "prune is off"
		case policy != nil && !policy.AllowEmpty && len(n.objects()) == 0:
			item.Action, item.Note = change.Held, "its Application would be left empty, and allowEmpty is off"
		case resource.MakesApps(o.GroupKind()):
			apps, doomed = append(apps, len(n.prunes)), append(doomed, guard.Doomed{Name: o.Name, Descendants: descendants(c.before.nodes[o.Key])})
		default:
			item.Diff = change.Between(unmarked(o), nil, earlier.target.Redactor)
		}
		n.prunes = append(n.prunes, item)
	}
	total := len(doomed)
	for _, d := range doomed {
		total += d.Descendants
	}
	for _, child := range n.children {
		total += 1 + descendants(child)
	}
	if hold := guard.Brake(n.app().Annotations, doomed, total, len(n.children) == 0); hold.Outcome != guard.Delete {
		for _, i := range apps {
			held := itemOf(resource.Key{}, hold)
			n.prunes[i].Action, n.prunes[i].Note = held.Action, held.Note
		}
	}
	return n.prunes
}

func descendants(n *node) (count int) {
	if n == nil {
		return 0
	}
	for _, child := range n.children {
		if count++; n.app() != nil {
			count += descendants(child)
		}
	}
	return count
}

// neighbours answers the guards' questions for a fleet that has come to rest.
type neighbours struct {
	*comparison
	asker *node
}

func nameOf(n *node) types.NamespacedName {
	return types.NamespacedName{Namespace: n.key.Namespace, Name: n.key.Name}
}

func (neighbours) Settled(bool) bool { return true }

// Heir finds none, since an object that has one was not dropped.
func (neighbours) Heir(resource.Key) (types.NamespacedName, bool) {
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
