package fleet

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/unmade"
)

// maxUnmadeBytes is the part of a bulletin that the lists may take before they are shortened.
const maxUnmadeBytes = 64 << 10

// Unmade knows the folders of the children that parents have not made. It is empty while no parent fails or is out of sync.
type Unmade struct {
	waiters *waiters
	peers   *Peers

	mu    sync.Mutex
	lists map[Parent]unmade.List
}

// Set replaces a parent's list. Call it while the parent is still pending, and after its new children have been passed to Expect.
func (u *Unmade) Set(parent Parent, list unmade.List) {
	u.mu.Lock()
	defer u.mu.Unlock()
	before := u.lists[parent]
	staysEmpty := before.IsEmpty() && list.IsEmpty()
	if staysEmpty || reflect.DeepEqual(before, list) {
		return
	}
	if list.IsEmpty() {
		delete(u.lists, parent)
	} else {
		u.lists[parent] = list
	}
	u.waiters.notify(unmadeChanged)
}

// SetOfApp is Set for an app-of-apps.
func (u *Unmade) SetOfApp(name Name, list unmade.List) {
	u.Set(Parent{Kind: v1alpha1.KindApplication, Name: name}, list)
}

// Lists gives those of every replica. If there are any, the asker is woken when they change.
func (u *Unmade) Lists(asker Name) []unmade.List { return u.listsFor(appReader(asker)) }

// Edit is a change that an app-of-apps makes to the spec of one of its children.
type Edit struct {
	By, Of Parent
	// Tenant is that of the app-of-apps.
	Tenant string
}

// AwaitsEdit reports whether an edit has yet to be written. The asker is woken when that may have changed.
func (u *Unmade) AwaitsEdit(asker Parent, edit Edit) bool {
	return slices.ContainsFunc(u.listsFor(parentReader(asker)), func(list unmade.List) bool {
		standsForAll := list.Parent == "" && list.Tenant == edit.Tenant
		return (standsForAll || list.Parent == edit.By.String()) && list.Edits(edit.Of.String())
	})
}

func (u *Unmade) listsFor(asker reader) []unmade.List {
	lists := u.peers.unmadeElsewhere(asker)
	u.mu.Lock()
	defer u.mu.Unlock()
	if len(u.lists) > 0 {
		u.waiters.add(unmadeChanged, asker)
	}
	lists = slices.AppendSeq(lists, maps.Values(u.lists))
	slices.SortFunc(lists, byParent)
	return lists
}

// forBulletin shortens the lists that do not fit, because an overloaded bulletin would stop every prune.
func (u *Unmade) forBulletin() []unmade.List {
	u.mu.Lock()
	defer u.mu.Unlock()
	lists := slices.SortedFunc(maps.Values(u.lists), byParent)

	// Each tenant has room of its own, and so do the admins, so that none can widen what another's list holds.
	room := map[string]int{"": maxUnmadeBytes / 2}
	tenants := sets.New[string]()
	for _, list := range lists {
		tenants.Insert(list.Tenant)
	}
	tenants.Delete("")
	for tenant := range tenants {
		room[tenant] = maxUnmadeBytes / 2 / len(tenants)
	}
	var published []unmade.List
	hasLostEdits := sets.New[string]()
	for _, list := range lists {
		// Once a list stands for every repository, more folders would add nothing.
		if room[list.Tenant] < 0 {
			if len(list.Edited) > 0 {
				hasLostEdits.Insert(list.Tenant)
			}
			continue
		}
		room[list.Tenant] -= len(list.Parent) + len(list.Tenant)
		shortened := list.Within(room[list.Tenant])
		room[list.Tenant] -= shortened.Bytes()
		if room[list.Tenant] < 0 {
			shortened.Folders = []unmade.Folder{{Path: "."}}
		}
		published = append(published, shortened)
	}
	for _, tenant := range sets.List(hasLostEdits) {
		published = append(published, unmade.EveryEdit(tenant))
	}
	return published
}

// byParent fixes the order, so that neither a bulletin nor a message changes without cause.
func byParent(a, b unmade.List) int { return cmp.Compare(a.Parent, b.Parent) }
