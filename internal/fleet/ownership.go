package fleet

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/flotilla-cd/flotilla/internal/resource"
)

// declaration lists the apps that want one object.
type declaration struct {
	apps []Name
	// holder is the one that may write it. All apps share a field manager, so
	// the API server would report no conflict between them.
	holder Name
}

// declare replaces an app's declarations, and wakes those who may inherit what it lets go.
func (f *Fleet) declare(name Name, a *app, cluster string, keys []resource.Key) {
	if a.declaredIn == cluster && slices.Equal(a.keys, keys) {
		return
	}
	kept := sets.New(keys...)
	for _, key := range a.keys {
		if a.declaredIn != cluster || !kept.Has(key) {
			f.withdraw(name, placedKey{a.declaredIn, key})
		}
	}
	for _, key := range keys {
		placed := placedKey{cluster, key}
		if f.objects[placed] == nil {
			f.objects[placed] = &declaration{}
		}
		if d := f.objects[placed]; !slices.Contains(d.apps, name) {
			d.apps = append(d.apps, name)
		}
	}
	a.declaredIn, a.keys = cluster, keys
}

func (f *Fleet) withdraw(name Name, placed placedKey) {
	d := f.objects[placed]
	d.apps = slices.DeleteFunc(d.apps, func(other Name) bool { return other == name })
	if d.holder == name {
		d.holder = Name{}
	}
	if len(d.apps) == 0 {
		delete(f.objects, placed)
	}
	for _, other := range d.apps {
		f.options.WakeApp(other)
	}
}

// Standing is an app's position on one object.
type Standing struct {
	// Rival is the other app that owns the object, if any.
	Rival Name
	// Undecided says that Rival may be about to let go: its render is pending.
	Undecided bool
}

// Shared reports whether another app owns the object.
func (s Standing) Shared() bool { return s.Rival != Name{} }

// Standing tells an app whether it may write an object whose live marker names
// marked. If it may not, it is woken when that could have changed.
func (f *Fleet) Standing(name Name, cluster string, key resource.Key, marked string) Standing {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.standing(name, placedKey{cluster, key}, marked)
}

// Claim is Standing, and also reserves the object if it is free. Call it before a write.
func (f *Fleet) Claim(name Name, cluster string, key resource.Key, marked string) Standing {
	f.mu.Lock()
	defer f.mu.Unlock()
	placed := placedKey{cluster, key}
	standing := f.standing(name, placed, marked)
	if d := f.objects[placed]; d != nil && !standing.Shared() && slices.Contains(d.apps, name) {
		d.holder = name
	}
	return standing
}

func (f *Fleet) standing(name Name, placed placedKey, marked string) Standing {
	d := f.objects[placed]
	var owner Name
	if d != nil {
		owner = d.holder
	}
	if marked != "" {
		if markedApp := f.Named(marked); f.holdsOn(markedApp, placed) {
			owner = markedApp
			// Remembered, so that the owner is the one to restore a deleted object.
			if d != nil && slices.Contains(d.apps, owner) {
				d.holder = owner
			}
		}
	}
	if owner == name || owner == (Name{}) {
		return Standing{}
	}
	if f.apps[owner] != nil {
		f.await(reader{roleApp, owner}, reader{roleApp, name})
	}
	pending := f.pending[owner]
	return Standing{Rival: owner, Undecided: pending != nil && !f.declares(owner, placed)}
}

// holdsOn reports whether the app that a marker names has not let the object go.
func (f *Fleet) holdsOn(name Name, placed placedKey) bool {
	a := f.apps[name]
	if a == nil {
		return !f.options.Serves(name.Namespace)
	}
	// Its declarations are unknown, or are for what may be this cluster under another address.
	if a.declaredIn != placed.cluster {
		return true
	}
	return f.declares(name, placed)
}

func (f *Fleet) declares(name Name, placed placedKey) bool {
	d := f.objects[placed]
	return d != nil && slices.Contains(d.apps, name)
}

// Exists reports whether an instance name is, or may be, that of an Application.
func (f *Fleet) Exists(instance string) bool {
	name := f.Named(instance)
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.apps[name] != nil || !f.options.Serves(name.Namespace)
}

// Heir finds another app that declares an object. The asker is woken after the
// heir's next render, in case the heir lets go before it takes the object over.
func (f *Fleet) Heir(name Name, cluster string, key resource.Key) (Name, bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if d := f.objects[placedKey{cluster, key}]; d != nil {
		for _, other := range d.apps {
			if other != name {
				f.await(reader{roleApp, other}, reader{roleApp, name})
				return other, true
			}
		}
	}
	return Name{}, false
}

// Occupant finds another app that declares a matching object in the cluster.
// The asker is woken after that app's next render. It scans the fleet, so it is
// only for the rare deletion of a Namespace or a CRD.
func (f *Fleet) Occupant(name Name, cluster string, matches func(resource.Key) bool) (Name, bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	var found Name
	for other, a := range f.apps {
		// The first by name, so that the message in the status is stable.
		if other != name && a.declaredIn == cluster && before(other, found) && slices.ContainsFunc(a.keys, matches) {
			found = other
		}
	}
	return found, f.awaitFound(found, name)
}

func before(name, best Name) bool { return best == Name{} || name.String() < best.String() }

func (f *Fleet) awaitFound(found, waiter Name) bool {
	if found == (Name{}) {
		return false
	}
	f.await(reader{roleApp, found}, reader{roleApp, waiter})
	return true
}
