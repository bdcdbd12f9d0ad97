package forecast

import (
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/flotilla-cd/flotilla/internal/desired"
	"github.com/flotilla-cd/flotilla/internal/guard"
	"github.com/flotilla-cd/flotilla/internal/resource"
	"github.com/flotilla-cd/flotilla/internal/unmade"
)

// objectID is an object in a cluster.
type objectID struct {
	server string
	key    resource.Key
}

// declaration is an object, and the app that declares it. Its zero value means that no app does.
type declaration struct {
	app    *node
	object *desired.Object
}

// owners holds, for each side, the declaration that is in force for each object. Hooks have none.
type owners struct {
	before, after map[objectID]declaration
	// remaining are the apps that the change removes, and that stay in the cluster all the same.
	remaining []*node
}

func (c *comparison) findOwners(remaining []*node) owners {
	found := owners{before: map[objectID]declaration{}, after: map[objectID]declaration{}, remaining: remaining}
	for _, n := range c.before.sorted() {
		for _, o := range n.objects() {
			id := objectID{n.server, o.Key}
			if !o.Hook && found.before[id].app == nil {
				found.before[id] = declaration{n, o}
			}
		}
	}

	// An object stays with its owner for as long as that declares it.
	for _, n := range append(c.after.sorted(), remaining...) {
		for _, o := range n.objects() {
			id := objectID{n.server, o.Key}
			oldOwner := found.before[id].app
			wasOwner := oldOwner != nil && oldOwner.key == n.key
			if !o.Hook && (wasOwner || found.after[id].app == nil) {
				found.after[id] = declaration{n, o}
			}
		}
	}
	return found
}

// ownedBy lists the objects that an app of the older side has in the cluster.
func (o owners) ownedBy(older *node) []*desired.Object {
	var owned []*desired.Object
	for _, object := range older.objects() {
		if !object.Hook && o.before[objectID{older.server, object.Key}].app == older {
			owned = append(owned, object)
		}
	}
	return owned
}

// neighbours answers the guards' questions for a fleet that has come to rest after the change.
type neighbours struct {
	asker        *node
	owners       owners
	broken       []brokenApp
	searchBroken brokenSearch
	searchUnmade unmadeSearch
	reserved     map[objectID]types.NamespacedName
}

func (neighbours) Awaited(bool) string { return "" }

// FutureOwner knows only the pins that are among the inputs.
func (n neighbours) FutureOwner(key resource.Key) (types.NamespacedName, bool) {
	owner, found := n.reserved[objectID{n.asker.server, key}]
	return owner, found && owner != n.asker.name()
}

func (n neighbours) NewOwner(key resource.Key) (types.NamespacedName, bool) {
	owner := n.owners.after[objectID{n.asker.server, key}].app
	if owner == nil || owner.key == n.asker.key {
		return types.NamespacedName{}, false
	}
	return owner.name(), true
}

// BrokenAlongside has none to ignore, because an app that the change removes is not among the broken ones.
func (n neighbours) BrokenAlongside(sets.Set[types.UID]) (types.NamespacedName, bool) {
	for _, broken := range n.broken {
		if broken.holdsPrunesOf(n.asker) {
			return broken.name(), true
		}
	}
	return types.NamespacedName{}, false
}

func (n neighbours) FilesOfBrokenApps() guard.BrokenFinder {
	search := sync.OnceValue(func() unmade.BrokenFiles { return n.searchBroken(n.asker, n.owners.remaining) })
	return func(key resource.Key, ignored sets.Set[types.UID]) (guard.BrokenLead, bool) {
		return search().For(key, ignored)
	}
}

// UnfinishedAppOfApps finds none, because a forecast is of the state after every sync.
func (neighbours) UnfinishedAppOfApps() (types.NamespacedName, bool) {
	return types.NamespacedName{}, false
}

func (n neighbours) UnmadeChildren() guard.UnmadeFinder {
	search := sync.OnceValue(func() unmade.Leads { return n.searchUnmade(n.asker) })
	return func(key resource.Key) (guard.UnmadeLead, bool) { return search().For(key) }
}

// Occupant picks the first by name, so that the output is the same each time.
func (n neighbours) Occupant(matches func(resource.Key) bool) (types.NamespacedName, bool) {
	var first *node
	for id, declared := range n.owners.after {
		if id.server != n.asker.server || declared.app.key == n.asker.key || !matches(id.key) {
			continue
		}
		if first == nil || declared.app.name().String() < first.name().String() {
			first = declared.app
		}
	}
	if first == nil {
		return types.NamespacedName{}, false
	}
	return first.name(), true
}
