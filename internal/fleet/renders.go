package fleet

import (
	"slices"
	"sync"
	"time"
)

// StalledParentGrace is how long a parent that waits for a repository or a service
// holds back the prunes of apps whose repositories it does not read.
const StalledParentGrace = 20 * time.Second

// Renders knows which apps and parents have yet to render their current inputs.
// An object that one app has dropped may turn up in any of them.
type Renders struct {
	waiters *waiters
	paths   *Paths
	peers   *Peers

	mu   sync.Mutex
	apps map[Name]*appRender
	// pending is the part of apps that has yet to render, so that a prune need not scan the fleet.
	pending map[Name]*appRender
	// returning holds the apps that are deleted only to be made again. They count as pending while they do not exist.
	returning map[Name]*appRender
	parents   map[Parent]*parentRender
	// children has an entry for each app-of-apps that may be about to write a child.
	children map[Name]childrenState
	// unreported has the apps-of-apps that this process has yet to reconcile, each with the timer that ends the wait for it.
	unreported map[Name]*time.Timer
}

// inputsVersion changes with every commit that touches an app, and with every edit of the app.
type inputsVersion struct {
	commits    uint64
	generation int64
}

type appRender struct {
	placement
	wanted inputsVersion
	// renderedGeneration is zero until the first render has ended.
	renderedGeneration int64
	failure            error
	deleting           bool
	// isAppOfApps comes from the app's status until it has rendered.
	isAppOfApps bool
	// awaited is the app that this one last had to wait for.
	awaited Name
}

func (a *appRender) isCurrent(inputs inputsVersion) bool {
	return inputs.commits == a.wanted.commits && inputs.generation >= a.wanted.generation
}

type parentRender struct {
	commits uint64
	pending bool
	// wantedGeneration is the version of its spec that a sync wrote, and doneGeneration the last that it generated from.
	wantedGeneration, doneGeneration int64
	// repositories are those that its generators read.
	repositories []string
	// stalled is set while it waits for a repository or a service. graceOver says that this has lasted too long.
	stalled   *time.Timer
	graceOver bool
}

// mayNameAny is true of a parent that reads no repository, whose template can still name any.
func (p *parentRender) mayNameAny() bool { return p.repositories == nil && !p.graceOver }

func newRenders(waiters *waiters, paths *Paths, peers *Peers) *Renders {
	return &Renders{
		waiters:   waiters,
		paths:     paths,
		peers:     peers,
		apps:      map[Name]*appRender{},
		pending:   map[Name]*appRender{},
		returning: map[Name]*appRender{},
		parents:   map[Parent]*parentRender{},
		children:  map[Name]childrenState{},

		unreported: map[Name]*time.Timer{},
	}
}

// AppCount is how many apps this replica serves.
func (r *Renders) AppCount() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.apps)
}

// Awaited names a parent or an app that an object of this app could have moved to,
// and that has yet to render. It is empty if there is none. The apps that count
// share a cluster with this one, and without wholeCluster also a repository.
func (r *Renders) Awaited(name Name, wholeCluster bool) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	asker := r.apps[name]
	if asker == nil {
		return "Application " + name.String()
	}

	// The order matters. A bulletin's news is a doubt before the bulletin is seen, and a doubt ends after its commit has marked the apps.
	if elsewhere := r.peers.awaited(name, asker.repositories); elsewhere != "" {
		return elsewhere
	}
	if r.awaitDoubt(name, appReader(name)) || r.awaitTwins(asker.repositories, appReader(name)) {
		return "the newest commit"
	}
	parent, found := r.pendingParent(asker)
	if found {
		r.waiters.add(generationOf(parent), appReader(name))
		return parent.String()
	}
	app, found := r.pendingApp(asker, wholeCluster)
	if found {
		asker.awaited = app
		r.waiters.add(renderOf(app), appReader(name))
		return "Application " + app.String()
	}
	app, found = r.appOfAppsIn(childrenUndecided, name)
	if found {
		return "Application " + app.String()
	}
	app, found = r.firstUnreported(name)
	if found {
		return "Application " + app.String()
	}
	return ""
}

// isDoubted needs the lock.
func (r *Renders) isDoubted(name Name) bool {
	app := r.apps[name]
	return app != nil && r.peers.isDoubted(r.paths, appReader(name), app.repositories)
}

// awaitDoubt is isDoubted, and has the asker woken when the doubt may have ended.
func (r *Renders) awaitDoubt(name Name, asker reader) bool {
	if !r.isDoubted(name) {
		return false
	}
	r.waiters.add(doubtsEnded, asker)
	// It may have ended just before the asker began to wait.
	return r.isDoubted(name)
}

// awaitTwins reports whether those who read one of some repositories with other credentials may lack its newest commit.
// The asker is then woken when that may have ended.
func (r *Renders) awaitTwins(repositories []string, asker reader) bool {
	doubts := r.peers.doubts
	if doubts == nil || !doubts.TwinLags(repositories...) {
		return false
	}
	r.waiters.add(doubtsEnded, asker)
	// It may have ended just before the asker began to wait.
	return doubts.TwinLags(repositories...)
}

// pendingParent finds a parent that may yet create the app that an object has moved to.
func (r *Renders) pendingParent(asker *appRender) (first Parent, found bool) {
	for name, parent := range r.parents {
		isRelated := parent.mayNameAny() || intersect(parent.repositories, asker.repositories)
		if parent.pending && isRelated && sortsBefore(name.Name, first.Name) {
			first = name
			found = true
		}
	}
	return first, found
}

// pendingApp counts the asker too, because a newer commit may have brought the object back.
func (r *Renders) pendingApp(asker *appRender, wholeCluster bool) (Name, bool) {
	isRelated := func(other *appRender) bool {
		sharesCluster := other.cluster == asker.cluster
		sharesRepository := intersect(other.repositories, asker.repositories)
		// The children of an app-of-apps may deploy to any cluster.
		return (sharesCluster && wholeCluster) || (sharesRepository && (sharesCluster || other.isAppOfApps))
	}
	// The same app is named for as long as it is pending, so that one that is stuck can be told.
	if last := r.pending[asker.awaited]; last != nil && isRelated(last) {
		return asker.awaited, true
	}
	for _, apps := range []map[Name]*appRender{r.pending, r.returning} {
		for name, other := range apps {
			if isRelated(other) {
				return name, true
			}
		}
	}
	return Name{}, false
}

// ExpectReturn keeps an app pending while it is deleted and made again. Call done once the new one has been passed to Expect.
func (r *Renders) ExpectReturn(name Name) (done func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if app := r.apps[name]; app != nil {
		r.returning[name] = &appRender{placement: app.placement, isAppOfApps: app.isAppOfApps}
	}
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.returning, name)
		r.waiters.notify(renderOf(name))
	}
}

// awaitReturnTo reports whether an app of a cluster is being made again. The asker is then woken once it is back.
func (r *Renders) awaitReturnTo(cluster string, asker reader) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	for name, app := range r.returning {
		if app.cluster == cluster {
			r.waiters.add(renderOf(name), asker)
			return true
		}
	}
	return false
}

// ChildRendered tells a parent whether a child has rendered its current inputs, and with what error.
func (r *Renders) ChildRendered(parent Parent, child Name) (rendered bool, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	app := r.apps[child]
	if app == nil && r.peers.IsShared() {
		r.waiters.add(renderOf(child), parentReader(parent))
		return r.renderedElsewhere(child)
	}
	rendered = app != nil && app.renderedGeneration > 0 && r.pending[child] == nil
	if rendered {
		err = app.failure
	}
	if !rendered || err != nil {
		r.waiters.add(renderOf(child), parentReader(parent))
	}
	return rendered, err
}

func (r *Renders) renderedElsewhere(name Name) (rendered bool, err error) {
	settled := r.peers.settled(name)
	if settled != nil {
		return true, storedFailure(settled)
	}
	// Such an app is never settled, since its status is not kept up.
	if app := r.peers.sharing.App(name); app != nil && IsSkipped(app) {
		return true, ErrSkipped
	}
	return false, nil
}

// AnyPending reports whether one of a parent's children has yet to render its current inputs.
// The parent is woken only for what no reconcile in this replica will tell it of.
func (r *Renders) AnyPending(parent Parent, apps []Name) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.ContainsFunc(apps, func(name Name) bool {
		if r.apps[name] != nil || !r.peers.IsShared() {
			return r.awaitDoubt(name, pacedParent(parent)) || r.pending[name] != nil
		}
		r.waiters.add(renderOf(name), pacedParent(parent))
		rendered, _ := r.renderedElsewhere(name)
		app := r.peers.sharing.App(name)
		return !rendered && app != nil && app.DeletionTimestamp == nil
	})
}

// ParentTicket identifies the inputs with which a reconcile of a parent began.
type ParentTicket struct {
	parent  Parent
	commits uint64
}

// BeginParent starts a parent's reconcile. Call it before reading any source. A new parent is pending.
func (r *Renders) BeginParent(parent Parent) ParentTicket {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.parents[parent] == nil {
		r.parents[parent] = &parentRender{pending: true}
	}
	return ParentTicket{parent: parent, commits: r.parents[parent].commits}
}

// IsParentCurrent reports whether no commit has touched a parent since a ticket was taken.
func (r *Renders) IsParentCurrent(ticket ParentTicket) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	parent := r.parents[ticket.parent]
	return parent != nil && parent.commits == ticket.commits
}

func (r *Renders) awaitAbsentParent(app Name, parent Parent) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	isKnown := func() bool { return r.parents[parent] != nil || (!r.peers.Leads() && r.peers.hasParent(parent)) }
	if isKnown() {
		return false
	}
	r.waiters.add(generationOf(parent), appReader(app))
	return !isKnown()
}

// ParentStalled notes that a parent waits for a repository or a service, which may take minutes.
func (r *Renders) ParentStalled(name Parent) {
	r.mu.Lock()
	defer r.mu.Unlock()
	parent := r.parents[name]
	if parent == nil || !parent.pending || parent.stalled != nil {
		return
	}
	parent.stalled = time.AfterFunc(StalledParentGrace, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		parent.graceOver = parent.stalled != nil
		r.waiters.notify(generationOf(name))
	})
}

// ParentDone ends a parent's reconcile, failed or not. Every child that it wrote must have been passed to Expect.
func (r *Renders) ParentDone(ticket ParentTicket, generation int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	parent := r.parents[ticket.parent]
	if parent == nil || parent.commits != ticket.commits || generation < parent.wantedGeneration {
		return
	}
	parent.doneGeneration = generation
	if parent.stalled != nil {
		parent.stalled.Stop()
	}
	parent.pending = false
	parent.stalled = nil
	parent.graceOver = false
	r.waiters.notify(generationOf(ticket.parent))
}

func (r *Renders) setParentRepositories(name Parent, repositories []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	parent := r.parents[name]
	if parent == nil || slices.Equal(parent.repositories, repositories) {
		return
	}
	parent.repositories = repositories
	// Some who wait for it may now know that it does not concern them.
	r.waiters.notify(generationOf(name))
}

func (r *Renders) removeParent(name Parent) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.parents, name)
	r.waiters.notify(generationOf(name))
}

// markPending marks all that one commit touches, in one step.
func (r *Renders) markPending(touched []reader) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, each := range touched {
		if app := r.apps[each.name]; app != nil && each.role == roleApp {
			app.wanted.commits++
			if !app.deleting {
				r.pending[each.name] = app
			}
		}
		if parent := r.parents[each.parent()]; parent != nil {
			parent.commits++
			parent.pending = true
		}
	}
}

func (r *Renders) add(name Name, isAppOfApps bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.apps[name] = &appRender{isAppOfApps: isAppOfApps}
	if isAppOfApps {
		r.expectReport(name)
	}
}

// expect notes a version of an app's spec, unless a newer one is known. The app is pending if that version is yet to be rendered.
func (r *Renders) expect(name Name, generation int64, place placement) (isNewest, isPending bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	app := r.apps[name]
	if generation < app.wanted.generation {
		return false, false
	}
	app.wanted.generation = generation
	if app.cluster != place.cluster || !slices.Equal(app.repositories, place.repositories) {
		app.placement = place
		// Some who wait for it may now know that it does not concern them.
		r.waiters.notify(renderOf(name))
	}
	// A reconcile can be quicker than the watch event, and have rendered this version already.
	if generation <= app.renderedGeneration {
		return true, false
	}
	r.pending[name] = app
	return true, true
}

// forgetGenerations lets expect take any generation next. It counts as a commit, so that no earlier ticket is current.
func (r *Renders) forgetGenerations(name Name) {
	r.mu.Lock()
	defer r.mu.Unlock()
	app := r.apps[name]
	app.wanted = inputsVersion{commits: app.wanted.commits + 1}
	app.renderedGeneration = 0
}

func (r *Renders) version(name Name, generation int64) inputsVersion {
	r.mu.Lock()
	defer r.mu.Unlock()
	return inputsVersion{commits: r.apps[name].wanted.commits, generation: generation}
}

// finish leaves the app pending if its inputs have changed since the ticket was taken.
func (r *Renders) finish(ticket Ticket, render Render) {
	r.mu.Lock()
	defer r.mu.Unlock()
	app := r.apps[ticket.name]
	hadFailed := app.failure != nil
	app.failure = render.Err
	app.renderedGeneration = ticket.inputs.generation
	if render.Err == nil {
		app.cluster = render.Declared.Cluster
		r.noteDeclared(ticket.name, render.Declared.Keys, hadFailed)
	}
	if app.isCurrent(ticket.inputs) {
		r.settle(ticket.name)
	}
}

func (r *Renders) deleting(name Name, generation int64, cluster string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	app := r.apps[name]
	app.deleting = true
	app.renderedGeneration = generation
	app.cluster = cluster
	r.settle(name)
}

func (r *Renders) remove(name Name) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.apps, name)
	delete(r.children, name)
	r.endWaitForReport(name)
	r.settle(name)
}

func (r *Renders) settle(name Name) {
	delete(r.pending, name)
	r.waiters.notify(renderOf(name))
}

func (r *Renders) knows(name Name) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.apps[name] != nil
}

// isCurrentFor is isCurrent, unless another replica may have seen a newer commit. The asker is then woken once that is known.
func (r *Renders) isCurrentFor(ticket Ticket, asker reader) bool {
	r.mu.Lock()
	isDoubted := r.awaitDoubt(ticket.name, asker)
	r.mu.Unlock()
	return !isDoubted && r.isCurrent(ticket)
}

// isCurrentForAll is isCurrentFor on behalf of the other replicas, whom the next bulletin tells.
func (r *Renders) isCurrentForAll(ticket Ticket) bool {
	r.mu.Lock()
	isDoubted := r.isDoubted(ticket.name)
	r.mu.Unlock()
	return !isDoubted && r.isCurrent(ticket)
}

// awaitParent reports whether a parent has yet to generate from its current inputs. The asker is then woken once it has.
func (r *Renders) awaitParent(name Parent, asker reader) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	parent := r.parents[name]
	if parent == nil || !parent.pending {
		return false
	}
	r.waiters.add(generationOf(name), asker)
	return true
}

func (r *Renders) isPending(name Name) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.pending[name] != nil
}

// isCurrent reports whether an app has rendered, and nothing has changed since a ticket was taken.
func (r *Renders) isCurrent(ticket Ticket) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	app := r.apps[ticket.name]
	return app != nil && !app.deleting && r.pending[ticket.name] == nil && app.isCurrent(ticket.inputs)
}

// wasTouchedSince reports whether a commit has touched an app since a ticket was taken.
func (r *Renders) wasTouchedSince(ticket Ticket) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	app := r.apps[ticket.name]
	return app != nil && app.wanted.commits != ticket.inputs.commits
}
