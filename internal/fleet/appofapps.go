package fleet

import (
	"slices"
	"strings"
	"time"

	"github.com/flotilla-cd/flotilla/internal/resource"
)

// An app-of-apps is a parent too: an object that another app has dropped may turn
// up in a child that it has yet to write. This file is the part of Renders that follows it.

// childrenState says how far an app-of-apps has come with writing its Applications, sets and sources.
type childrenState uint8

const (
	childrenWritten childrenState = iota
	// childrenUndecided lasts from a render to the end of the same reconcile.
	childrenUndecided
	// childrenUnwritten lasts while its sync waits for an earlier wave, a hook or a retry, and until the reconcile after that sync's end.
	childrenUnwritten
)

// noteDeclared records whether an app that has just rendered is an app-of-apps.
// Its children may differ if its inputs have changed, or if its last render failed.
func (r *Renders) noteDeclared(name Name, keys []resource.Key, hadFailed bool) {
	app := r.apps[name]
	// One whose last child has just left it still has to say what becomes of that.
	wasAppOfApps := app.isAppOfApps
	app.isAppOfApps = resource.AnyMakesApps(keys)
	if (app.isAppOfApps || wasAppOfApps) && (r.pending[name] != nil || hadFailed) {
		r.setChildren(name, childrenUndecided)
	}
}

// expectReport has all prunes wait for the first reconcile of an app-of-apps. Its unwritten children may
// read any repository, and only that reconcile finds them. One whose own repository hangs is not awaited for long.
func (r *Renders) expectReport(name Name) {
	r.endWaitForReport(name)
	r.unreported[name] = time.AfterFunc(StalledParentGrace, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.endWaitForReport(name)
	})
}

func (r *Renders) endWaitForReport(name Name) {
	timer := r.unreported[name]
	if timer == nil {
		return
	}
	timer.Stop()
	delete(r.unreported, name)
	r.waiters.notify(renderOf(name))
}

// firstUnreported has the asker woken when the wait for that app ends. Apps-of-apps may wait for each other, since a reconcile that waits still ends.
func (r *Renders) firstUnreported(asker Name) (first Name, found bool) {
	for name := range r.unreported {
		if name != asker && sortsBefore(name, first) {
			first = name
			found = true
		}
	}
	if found {
		r.waiters.add(renderOf(first), appReader(asker))
	}
	return first, found
}

// ReconcileEnded says whether an app has a sync, under way or just ended, that is yet to write
// one of its children. Those that it wrote must have been passed to Expect or ExpectParent.
func (r *Renders) ReconcileEnded(name Name, hasUnwrittenChildren bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if hasUnwrittenChildren && r.apps[name] != nil {
		r.setChildren(name, childrenUnwritten)
	} else {
		r.setChildren(name, childrenWritten)
	}
	r.endWaitForReport(name)
}

func (r *Renders) setChildren(name Name, state childrenState) {
	if r.children[name] == state {
		return
	}
	if state == childrenWritten {
		delete(r.children, name)
	} else {
		r.children[name] = state
	}
	r.waiters.notify(renderOf(name))
}

// UnfinishedAppOfApps finds an app-of-apps of the same repository whose sync is yet to write one of its children.
func (r *Renders) UnfinishedAppOfApps(name Name) (Name, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	first, found := r.appOfAppsIn(childrenUnwritten, name)
	if found || r.apps[name] == nil {
		return first, found
	}
	return r.peers.unfinishedAppOfApps(name, r.apps[name].repositories)
}

// DeployerDecided tells a parent whether the app-of-apps that deploys it has rendered, and has said
// which of its children it has yet to write. The error is that of its render. The parent is woken when either changes.
func (r *Renders) DeployerDecided(parent Parent, deployer Name) (bool, error) {
	r.mu.Lock()
	// A doubt ends only after its commit has marked the apps, so this comes first.
	isDoubted := r.awaitDoubt(deployer, parentReader(parent))
	r.mu.Unlock()
	if isDoubted {
		return false, nil
	}

	hasRendered, err := r.ChildRendered(parent, deployer)
	r.mu.Lock()
	defer r.mu.Unlock()
	isUndecided := r.children[deployer] == childrenUndecided
	if isUndecided {
		r.waiters.add(renderOf(deployer), parentReader(parent))
	}
	return hasRendered && !isUndecided, err
}

// IsAheadOfOthers reports whether a parent may have seen a commit that a reader with other credentials has not. It is woken when that ends.
func (r *Renders) IsAheadOfOthers(name Parent) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	parent := r.parents[name]
	return parent != nil && r.awaitTwins(parent.repositories, parentReader(name))
}

// AncestorPending tells a parent whether a set or a source above it has yet to generate. The parent is then woken once it has.
func (r *Renders) AncestorPending(parent, ancestor Parent) bool {
	return r.awaitParent(ancestor, parentReader(parent))
}

// ExpectOtherChildren comes before an app syncs another revision than its spec's. It is undecided until ReconcileEnded.
func (r *Renders) ExpectOtherChildren(name Name) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if app := r.apps[name]; app != nil && app.isAppOfApps {
		r.setChildren(name, childrenUndecided)
	}
}

// makers is this replica's part of a bulletin. outdated is read last, because a parent stops being pending after it has set that.
func (r *Renders) makers(outdated func() map[Parent]marks) (parents []parentState, apps []appOfAppsState, hasAppOfApps bool) {
	r.mu.Lock()
	states := map[Parent]parentState{}
	for name, parent := range r.parents {
		if r.peers.isDoubted(r.paths, parentReader(name), nil) || parent.pending {
			states[name] = parentState{IsPending: true, MayNameAny: parent.mayNameAny(), Repositories: marksOf(parent.repositories)}
		}
	}
	for _, known := range []map[Name]*appRender{r.apps, r.returning} {
		for name, app := range known {
			isUnreported := r.unreported[name] != nil
			if !app.isAppOfApps && r.children[name] == childrenWritten && !isUnreported {
				continue
			}
			hasAppOfApps = true
			isPending := r.isDoubted(name) || r.pending[name] != nil || r.returning[name] != nil || r.children[name] == childrenUndecided
			isPending = isPending || isUnreported
			if isPending || r.children[name] == childrenUnwritten {
				apps = append(apps, appOfAppsState{Name: name, IsPending: isPending, MayNameAny: isUnreported, Repositories: marksOf(app.repositories)})
			}
		}
	}
	r.mu.Unlock()

	for name, children := range outdated() {
		state := states[name]
		state.Outdated = children
		states[name] = state
	}
	for name, state := range states {
		state.Parent = name
		parents = append(parents, state)
	}
	// The order is fixed, so that a bulletin changes only when what it says does.
	slices.SortFunc(parents, func(a, b parentState) int { return strings.Compare(a.Parent.String(), b.Parent.String()) })
	slices.SortFunc(apps, func(a, b appOfAppsState) int { return strings.Compare(a.Name.String(), b.Name.String()) })
	return parents, apps, hasAppOfApps
}

// appOfAppsIn leaves out the asker, whose own plan puts its prunes after its children. The asker is woken when the state changes.
func (r *Renders) appOfAppsIn(wanted childrenState, asker Name) (Name, bool) {
	if r.apps[asker] == nil {
		return Name{}, false
	}
	var first Name
	for name, state := range r.children {
		isRelated := name != asker && intersect(r.apps[name].repositories, r.apps[asker].repositories)
		if state == wanted && isRelated && sortsBefore(name, first) {
			first = name
		}
	}
	if first == (Name{}) {
		return Name{}, false
	}
	r.waiters.add(renderOf(first), appReader(asker))
	return first, true
}

// ExpectParent notes a set or a source that a sync has just written. It is pending until it has generated from that version.
func (r *Renders) ExpectParent(name Parent, generation int64) {
	if !r.peers.Leads() {
		r.peers.announce(news{Parent: &parentNews{Parent: name, Generation: generation}})
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.parents[name] == nil {
		r.parents[name] = &parentRender{}
	}
	parent := r.parents[name]
	if parent.doneGeneration >= generation {
		return
	}
	parent.pending = true
	parent.wantedGeneration = generation

	// It may be deleted before any watch shows it. A reconcile then finds that out.
	time.AfterFunc(expectationLife, func() {
		r.mu.Lock()
		parent.wantedGeneration = 0
		isPending := parent.pending
		r.mu.Unlock()
		if isPending {
			r.waiters.wake(parentReader(name))
		}
	})
}
