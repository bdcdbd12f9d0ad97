package fleet

import "slices"

// Settled reports whether every app and set that an object of this app could
// have moved to has rendered: those that share a repository and a cluster with
// it, or with wholeCluster any app in its cluster. If not, the app is woken later.
func (f *Fleet) Settled(name Name, wholeCluster bool) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	a := f.apps[name]
	if a == nil {
		return false
	}
	for setName, s := range f.sets {
		if s.pending && (s.repositories == nil || intersect(s.repositories, a.repositories)) {
			f.await(reader{roleSet, setName}, reader{roleApp, name})
			return false
		}
	}
	// The app itself counts: a commit may have brought the object back.
	for otherName, other := range f.pending {
		if other.cluster == a.cluster && (wholeCluster || intersect(other.repositories, a.repositories)) {
			f.await(reader{roleApp, otherName}, reader{roleApp, name})
			return false
		}
	}
	return true
}

// BrokenAlongside finds an app in the same cluster that was broken by a commit
// that also changed this one. What this app dropped may have moved there. The
// asker is woken after that app's next render.
func (f *Fleet) BrokenAlongside(name Name) (Name, bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	var found Name
	if a := f.apps[name]; a != nil {
		for otherName, other := range f.broken {
			if other != a && other.cluster == a.cluster && intersect(other.touchedAt, a.touchedAt) && before(otherName, found) {
				found = otherName
			}
		}
	}
	return found, f.awaitFound(found, name)
}

// Clean notes that an app has rendered and has nothing to prune, so that the
// commits up to now can hold back no later prune.
func (f *Fleet) Clean(name Name) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if a := f.apps[name]; a != nil && f.pending[name] == nil {
		a.touchedAt = nil
	}
}

func intersect(a, b []string) bool {
	return slices.ContainsFunc(a, func(item string) bool { return slices.Contains(b, item) })
}
