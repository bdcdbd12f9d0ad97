package fleet

import (
	"fmt"
	"slices"
	"strings"

	"github.com/flotilla-cd/flotilla/internal/diff"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// Blocker says which dependency an app must wait for, and why. It is empty if
// there is none. The app is woken when that may have changed.
func (f *Fleet) Blocker(name Name, dependencies []Name) string {
	f.mu.Lock()
	defer f.mu.Unlock()
	a := f.apps[name]
	if a == nil {
		return ""
	}
	for _, dependency := range dependencies {
		progress := f.progressOf(dependency, reader{roleApp, name})
		if progress.Ready() && dependency != name {
			continue
		}
		a.blockedBy = dependency
		switch cycle := f.cycleThrough(name); {
		case cycle != nil:
			return "its dependencies form a cycle, " + strings.Join(cycle, " → ") + ": remove one of them"
		case f.apps[dependency] == nil:
			return fmt.Sprintf("it depends on the Application %s, which does not exist", dependency)
		}
		return fmt.Sprintf("it depends on the Application %s, which is not yet Synced and Healthy", dependency)
	}
	a.blockedBy = Name{}
	return ""
}

// cycleThrough follows what each app is waiting for now.
func (f *Fleet) cycleThrough(start Name) []string {
	chain := []Name{start}
	for a := f.apps[start]; a != nil && !a.progress.Ready() || len(chain) == 1; a = f.apps[a.blockedBy] {
		if a.blockedBy == start {
			names := []string{}
			for _, name := range append(chain, start) {
				names = append(names, name.Name)
			}
			return names
		}
		if a.blockedBy == (Name{}) || slices.Contains(chain, a.blockedBy) {
			break
		}
		chain = append(chain, a.blockedBy)
	}
	return nil
}

// Clash finds a sibling that declares one of an app's objects with other content. The app is woken after that one's next render.
func (f *Fleet) Clash(name Name) (sibling Name, key resource.Key, found bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	a := f.apps[name]
	if a == nil {
		return sibling, key, false
	}
	for _, key := range a.keys {
		for _, otherName := range f.objects[placedKey{a.declaredIn, key}].apps {
			if other := f.apps[otherName]; other != a && other.family == a.family && other.content(key) != a.content(key) && before(otherName, sibling) {
				sibling = otherName
			}
		}
		if f.awaitFound(sibling, name) {
			return sibling, key, true
		}
	}
	return sibling, key, false
}

func (a *app) content(key resource.Key) diff.Digest {
	if i := slices.Index(a.keys, key); i >= 0 && i < len(a.contents) {
		return a.contents[i]
	}
	return diff.Digest{}
}
