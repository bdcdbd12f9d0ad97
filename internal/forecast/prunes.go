package forecast

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/change"
	"github.com/flotilla-cd/flotilla/internal/desired"
	"github.com/flotilla-cd/flotilla/internal/guard"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// judgePrunes is deletion.JudgePrunes for an app that both sides have, with the older objects in place of live ones.
func (d *deletions) judgePrunes(older, newer *node) []change.Item {
	if newer.target == nil {
		return nil
	}
	owned := d.owners.ownedBy(older)
	if older.server != newer.server {
		return d.keepAll(older, owned, "its Application has left that cluster")
	}

	// An object that has become a hook, or is now skipped, is still wanted.
	wanted := sets.New[resource.Key]()
	for _, o := range newer.target.Objects {
		wanted.Insert(o.Key)
	}
	var extra, excluded []*desired.Object
	for _, o := range owned {
		switch {
		case wanted.Has(o.Key):
		case d.after.World.Settings.Config.Resources.Excludes(o.Group, o.Kind, newer.server):
			excluded = append(excluded, o)
		default:
			extra = append(extra, o)
		}
	}
	items := d.keepAll(older, excluded, "argocd-cm excludes its kind")
	if len(extra) == 0 {
		return items
	}

	app := newer.app()
	removal := guard.Removal{Options: resource.OptionsOf(app), Brake: guard.Brake{Annotations: app.Annotations}}
	removal.SetWanted(app, newer.target.Keys(), newer.syncsItself() && newer.target.IsEmpty())
	if slices.ContainsFunc(extra, makesApps) {
		removal.StayingChildren = d.countStayingChildren(newer)
	}
	judgement := d.judge(newer, removal, extra)

	pruneIsOff := newer.pruneIsOff()
	if !pruneIsOff {
		d.noteHold(judgement.Hold)
	}
	for i, o := range extra {
		if d.hasMoved(newer, o) {
			continue
		}
		item := DescribeVerdict(o.Key, judgement.Verdicts[i])
		if pruneIsOff && item.Action != change.Kept {
			item = change.New(o.Key, change.Kept, "prune is off")
		}
		if item.Action == change.Deleted && !makesApps(o) {
			item.Diff = change.Between(unmarked(o), nil, d.redactor)
		}
		items = append(items, item)
	}
	return items
}

func (d *deletions) countStayingChildren(n *node) int {
	count := 0
	for _, o := range n.objects() {
		isOwn := d.owners.after[objectID{n.server, o.Key}].app == n
		if isOwn && makesApps(o) && !n.isItself(o) {
			count += 1 + d.descendants(n, o).Count()
		}
	}
	return count
}

// judgeCascade is deletion.JudgeCascade, read as engine.Teardown reads it.
func (d *deletions) judgeCascade(n *node) []change.Item {
	owned := d.owners.ownedBy(n)
	if !v1alpha1.Cascades(n.app()) {
		return d.keepAll(n, owned, "its Application has no resources finalizer")
	}
	verdicts := d.judge(n, guard.Removal{Cascade: true, Options: resource.OptionsOf(n.app())}, owned).Verdicts

	var items []change.Item
	blocker := ""
	for i, o := range owned {
		if d.hasMoved(n, o) {
			continue
		}
		item := DescribeVerdict(o.Key, verdicts[i])
		// A paused child, and a namespace that others live in, outlive the app instead of holding it up.
		if verdicts[i].Guard == guard.Paused || verdicts[i].Guard == guard.InUse {
			item.Action = change.Kept
		}
		if item.Action == change.Held && blocker == "" {
			blocker = o.String()
		}
		items = append(items, item)
	}

	// A cascade deletes nothing while any object holds it up.
	for i := range items {
		if blocker != "" && items[i].Action == change.Deleted {
			items[i].Action = change.Held
			items[i].Note = "it waits for " + blocker
		}
	}
	return items
}

// judge passes an app's whole list through the guards.
func (d *deletions) judge(n *node, removal guard.Removal, objects []*desired.Object) guard.Judgement {
	removal.Neighbours = neighbours{
		asker:        n,
		owners:       d.owners,
		broken:       d.broken,
		searchBroken: d.searchBroken,
		searchUnmade: d.searchUnmade,
		reserved:     d.reserved,
	}
	for _, o := range objects {
		content, _ := o.Content() // The target encoded it.
		subject := guard.Object{
			Key:        o.Key,
			UID:        uidOf(o.Key),
			Directives: &o.Directives,
			Owned:      o.Marker.Owner() != "" && len(content.GetOwnerReferences()) == 0,
			IsApp:      n.isItself(o),
			Paused:     o.GroupKind() == resource.Application && v1alpha1.IsPaused(content),
			Forbidden:  d.after.checkObject(n, o),
		}
		if o.Definition != nil {
			subject.Defines = o.Definition.Kind
		}
		if makesApps(o) && !removal.Cascade {
			subject.Descendants = d.descendants(n, o)
		}
		removal.Objects = append(removal.Objects, subject)
	}
	return removal.Judge()
}

// descendants has none for an object in another cluster, which another installation expands.
func (d *deletions) descendants(n *node, o *desired.Object) guard.Descendants {
	if n.server != v1alpha1.InClusterServer {
		return guard.Descendants{}
	}
	return d.lineage().Descendants(o.Key)
}

// hasMoved reports whether another app takes the object over. The forecast then shows it under that app.
func (d *deletions) hasMoved(n *node, o *desired.Object) bool {
	_, found := neighbours{asker: n, owners: d.owners}.NewOwner(o.Key)
	return found
}

func (d *deletions) keepAll(n *node, objects []*desired.Object, reason string) []change.Item {
	var items []change.Item
	for _, o := range objects {
		if !d.hasMoved(n, o) {
			items = append(items, change.New(o.Key, change.Kept, reason))
		}
	}
	return items
}

func makesApps(o *desired.Object) bool { return resource.MakesApps(o.GroupKind()) }

// isItself reports whether an object is the Application itself, as it is for an app that manages itself.
func (n *node) isItself(o *desired.Object) bool {
	return o.Key == n.key && n.server == v1alpha1.InClusterServer
}
