package deletion

import (
	"context"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	flotilla "github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/children"
	"github.com/flotilla-cd/flotilla/internal/desired"
	"github.com/flotilla-cd/flotilla/internal/fleet"
	"github.com/flotilla-cd/flotilla/internal/guard"
	"github.com/flotilla-cd/flotilla/internal/manifests"
	"github.com/flotilla-cd/flotilla/internal/resource"
	"github.com/flotilla-cd/flotilla/internal/unmade"
)

// neighbours answers the guards' questions about other apps.
type neighbours Scope

func (n neighbours) Awaited(wholeCluster bool) string {
	// The commit that dropped the object may not have reached the app that it moved to.
	n.Fleet.AwaitDelivery()
	if parent := n.absentParent(); parent != "" {
		return parent + ", which is yet to be restored,"
	}
	return n.Fleet.Renders.Awaited(n.App.NamespacedName(), wholeCluster)
}

// absentParent names the parent of a child that was restored from a backup before it.
// The siblings that an object may have moved to may not be back either, and only that parent knows of them.
func (n neighbours) absentParent() string {
	kind, name, hasOwner := children.OwnerOf(n.App.Application)
	isParent := kind == v1alpha1.KindApplicationSet || kind == flotilla.KindAppsSource
	if !hasOwner || !isParent || n.App.DeletionTimestamp != nil {
		return ""
	}
	parent := fleet.Parent{Kind: kind, Name: types.NamespacedName{Namespace: n.App.Namespace, Name: name}}
	if !n.Fleet.LacksParent(n.App.NamespacedName(), parent) {
		return ""
	}
	return parent.String()
}

func (n neighbours) NewOwner(key resource.Key) (types.NamespacedName, bool) {
	return n.Fleet.Ownership.NewOwner(n.App.NamespacedName(), n.App.Cluster.Server, key)
}

func (n neighbours) FutureOwner(key resource.Key) (types.NamespacedName, bool) {
	holder, found := n.Fleet.Reservations.Holder(n.App.NamespacedName(), n.App.Cluster.Server, key)
	if found {
		return holder, true
	}
	// The reservation may have turned into a declaration since the guard before this one asked.
	return n.NewOwner(key)
}

func (n neighbours) BrokenAlongside(ignored sets.Set[types.UID]) (types.NamespacedName, bool) {
	return n.Fleet.Changes.BrokenAlongside(n.App.NamespacedName(), ignored)
}

func (n neighbours) FilesOfBrokenApps() guard.BrokenFinder {
	search := sync.OnceValue(func() unmade.BrokenFiles {
		apps := n.Fleet.Changes.BrokenNearby(n.App.NamespacedName())
		if len(apps) == 0 {
			return nil
		}
		// This needs no deadline, because the controller's sources never wait for a fetch.
		return unmade.SearchBroken(context.Background(), apps, n.App.Application, n.request(), n.Fleet.Sources())
	})
	return func(key resource.Key, ignored sets.Set[types.UID]) (guard.BrokenLead, bool) {
		return search().For(key, ignored)
	}
}

func (n neighbours) request() manifests.Request {
	return desired.Request(n.App.Application, n.App.Settings, n.App.Project, nil)
}

func (n neighbours) UnfinishedAppOfApps() (types.NamespacedName, bool) {
	return n.Fleet.Renders.UnfinishedAppOfApps(n.App.NamespacedName())
}

// UnmadeChildren takes the lists both before and after the other guards have asked, since a child may be made, or fail, in between.
func (n neighbours) UnmadeChildren() guard.UnmadeFinder {
	name := n.App.NamespacedName()
	before := n.Fleet.Unmade.Lists(name)
	surroundings := n.Fleet.Surroundings()
	// The apps are listed now. The other guards may know nothing of a child that is made later, so its folder must still count as vacant.
	if slices.ContainsFunc(before, func(list unmade.List) bool { return len(list.Reaches) > 0 }) {
		surroundings.Apps()
	}
	search := sync.OnceValue(func() unmade.Leads {
		lists := slices.Concat(before, n.Fleet.Unmade.Lists(name))
		if len(lists) == 0 {
			return nil
		}
		// This needs no deadline, because the controller's sources never wait for a fetch.
		return unmade.Search(context.Background(), lists, n.App.Application, n.request(), n.Fleet.Sources(), surroundings)
	})
	return func(key resource.Key) (guard.UnmadeLead, bool) { return search().For(key) }
}

func (n neighbours) Occupant(matches func(resource.Key) bool) (types.NamespacedName, bool) {
	return n.Fleet.Ownership.Occupant(n.App.NamespacedName(), n.App.Cluster.Server, matches)
}
