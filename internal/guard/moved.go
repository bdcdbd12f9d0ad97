package guard

import (
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/flotilla-cd/flotilla/internal/resource"
)

const (
	movedToHeldAppGuard = "MovedToHeldApp"
	childPendingGuard   = "ChildPending"
)

// IsInTransit is true if the object seems to be on its way to an app that has yet to take it over.
// MovedToBrokenApp is left out, or the commit that removes the object from that app's file would go on holding it.
func (v Verdict) IsInTransit() bool {
	return v.Outcome == HandOver || v.Guard == movedToHeldAppGuard || v.Guard == childPendingGuard || v.Guard == movedToUnmadeAppGuard
}

// mayHaveMoved holds an object that may have moved into a broken app.
func mayHaveMoved(c *objectCase) string {
	broken, found := c.answers.brokenAlongside()
	if found && c.ignoresLeavingApps() {
		broken, found = c.removal.Neighbours.BrokenAlongside(c.ignoredApps())
	}
	if !found {
		return ""
	}
	return "it may have moved to Application " + broken.String() +
		", which changed at the same time, or before the object had a new owner, and is broken or refused: mend or remove that app"
}

// ignoresLeavingApps is true if the broken apps that go in the same list do not hold the object.
//
// A commit that removes a child and its folder breaks that child. Such a child must not hold its own deletion, nor that of
// a sibling, which may be holding it in turn. In a prune it still holds other kinds of objects, because the brake may yet keep it.
func (c *objectCase) ignoresLeavingApps() bool {
	return c.removal.Cascade || resource.MakesApps(c.Key.GroupKind())
}

// ignoredApps leaves out the descendants of the other objects, since any of those may be handed over to a parent that stays.
func (c *objectCase) ignoredApps() sets.Set[types.UID] {
	leaving := c.leavingApps()
	if leaving.Has(c.UID) && len(c.Descendants.Items) == 0 {
		return leaving
	}
	ignored := leaving.Clone()
	// An object that waits for a confirmation is not leaving yet, but it cannot have moved into itself either.
	ignored.Insert(c.UID)
	for _, descendant := range c.Descendants.Items {
		ignored.Insert(descendant.UID)
	}
	return ignored
}

// leavingApps finds the Applications, sets and sources that the guards would let go if no app were broken.
func (r *Removal) leavingApps(known answers) sets.Set[types.UID] {
	known.brokenAlongside = func() (types.NamespacedName, bool) { return types.NamespacedName{}, false }
	known.findInBroken = func(resource.Key, sets.Set[types.UID]) (BrokenLead, bool) { return BrokenLead{}, false }
	leaving := sets.New[types.UID]()
	for i := range r.Objects {
		object := &r.Objects[i]
		if !resource.MakesApps(object.Key.GroupKind()) {
			continue
		}
		verdict := firstObjection(objectGuards, &objectCase{Object: object, removal: r, answers: known})
		if verdict.Outcome == Delete {
			leaving.Insert(object.UID)
		}
	}
	return leaving
}

const mayHaveMovedGuard = "MayHaveMoved"

// MayBeTakenOver is true if the object is another app's to be, or if that cannot be told yet.
func (v Verdict) MayBeTakenOver() bool {
	return v.Outcome == Wait || v.Guard == mayHaveMovedGuard || v.IsInTransit() || v.RestsOnFiles()
}
