package fleet

import (
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/flotilla-cd/flotilla/internal/resource"
)

// Reservations knows the objects that apps will declare once they are unpinned, or promoted to the newest commit.
// Until then an app cannot take over an object that has moved into its folder, so the object must wait where it is.
type Reservations struct {
	waiters *waiters
	peers   *Peers

	mu    sync.Mutex
	byApp map[Name]sets.Set[objectID]
}

func newReservations(waiters *waiters, peers *Peers) *Reservations {
	return &Reservations{waiters: waiters, peers: peers, byApp: map[Name]sets.Set[objectID]{}}
}

// Holder finds another app that has reserved an object. The asker is woken after that app's next render.
func (r *Reservations) Holder(asker Name, cluster string, key resource.Key) (Name, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var first Name
	for name, reserved := range r.byApp {
		if name != asker && reserved.Has(idOf(cluster, key)) && sortsBefore(name, first) {
			first = name
		}
	}
	for _, name := range r.peers.arriving(cluster) {
		if sortsBefore(name, first) && r.mayReserveElsewhere(asker, name, key) {
			first = name
		}
	}
	if first == (Name{}) {
		return first, false
	}
	r.waiters.add(renderOf(first), appReader(asker))
	return first, true
}

// mayReserveElsewhere is true unless another replica's follower is known not to want an object.
func (r *Reservations) mayReserveElsewhere(asker, follower Name, key resource.Key) bool {
	r.waiters.add(renderOf(follower), appReader(asker))
	app := r.peers.settled(follower)
	if app == nil {
		return true
	}
	report, _ := ReadReport(app)
	return report.Standing.Newest == "" || report.Reserved.has(markOfKey(key))
}

func markOfKey(key resource.Key) mark { return markOf(key.Group + " " + key.String()) }

// Abroad gives what an app has reserved in other clusters than the one that it runs in, for its Report.
func (r *Reservations) Abroad(name Name, runsIn string) Reserved {
	r.mu.Lock()
	defer r.mu.Unlock()
	abroad := marks{}
	for id := range r.byApp[name] {
		if id.cluster() != runsIn {
			abroad.insert(markOfKey(id.key()))
		}
	}
	return abroad
}

// Has reports whether an app has reserved an object itself.
func (r *Reservations) Has(name Name, cluster string, key resource.Key) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.byApp[name].Has(idOf(cluster, key))
}

// reserve replaces an app's reservations.
func (r *Reservations) reserve(name Name, declared Declared) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(declared.Keys) == 0 {
		delete(r.byApp, name)
		return
	}
	reserved := sets.New[objectID]()
	for _, key := range declared.Keys {
		reserved.Insert(idOf(declared.Cluster, key))
	}
	r.byApp[name] = reserved
}
