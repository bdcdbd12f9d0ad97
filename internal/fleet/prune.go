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

func intersect(a, b []string) bool {
	return slices.ContainsFunc(a, func(item string) bool { return slices.Contains(b, item) })
}
