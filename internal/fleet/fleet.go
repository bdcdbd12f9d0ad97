// Package fleet holds what is known across Applications. Each question has a service of its own:
//
//   - Paths: which apps and parents does a commit touch?
//   - Renders: who has yet to render the current inputs?
//   - Ownership: who declares an object, and who may write it?
//   - Reservations: which app that is held at an older commit would declare an object if it followed git?
//   - Changes: which apps did one commit change together, and which of those are broken?
//   - Unmade: which folders belong to children that their parents have not made?
//   - Readiness: is an app Synced and Healthy on its current inputs?
//   - Proofs: which version has an app been Synced and Healthy on, and for how long?
//   - Share: which clusters' apps does this replica serve? Only those are in the services above.
//   - Peers: what have the other replicas said? The services ask it about the other apps, and about parents.
//
// Fleet tells them all of the events in an app's life, in the order that keeps
// their answers safe. Whoever gets an answer that means "not yet" is woken when it
// may have changed.
//
// Nothing here is stored. After a restart every app is pending until it has
// rendered, and that holds back whatever depends on it.
package fleet

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/readset"
	"github.com/flotilla-cd/flotilla/internal/resource"
	"github.com/flotilla-cd/flotilla/internal/settings"
	"github.com/flotilla-cd/flotilla/internal/source"
	"github.com/flotilla-cd/flotilla/internal/tenancy"
	"github.com/flotilla-cd/flotilla/internal/unmade"
)

// expectationLife bounds the wait for an app that was deleted before any watch showed it.
const expectationLife = time.Minute

// ErrSkipped stands in for the render of an app that the controller was told to leave alone.
var ErrSkipped = errors.New("it has the annotation " + v1alpha1.AnnotationSkipReconcile)

// Name identifies an Application.
type Name = types.NamespacedName

// Parent identifies an ApplicationSet or an AppsSource.
type Parent struct {
	Kind string
	Name Name
}

func (p Parent) String() string { return p.Kind + " " + p.Name.String() }

// Options connects a Fleet to the reconcilers. Only AwaitDelivery may block.
type Options struct {
	Settings func() *settings.Settings
	Sources  source.Provider
	// AwaitDelivery returns once SourceChanged has been called for every commit that any reader has seen.
	AwaitDelivery func()
	// Surroundings is needed only if parents report to Unmade. Its Apps gives those of all replicas, in a list of the caller's own.
	Surroundings unmade.Surroundings
	// Serves reports whether this installation sees the Applications of a namespace.
	Serves func(namespace string) bool
	// KnowsParents is true if the fleet is told of every set and source.
	KnowsParents bool
	WakeApp      func(Name)
	// WakeParentSoon may wait for more of a parent's children to change.
	WakeParent, WakeParentSoon func(Parent)
	// Doubts is nil in a command, which has no replicas and polls nothing.
	Doubts Doubts
	// Sharing is nil in a process that serves every app.
	Sharing *Sharing
}

// Fleet is safe for concurrent use, and so is each of its services.
type Fleet struct {
	Paths        *Paths
	Renders      *Renders
	Ownership    *Ownership
	Reservations *Reservations
	Changes      *Changes
	Unmade       *Unmade
	Readiness    *Readiness
	Proofs       *Proofs
	Share        *Share
	Peers        *Peers

	options Options
	waiters *waiters

	// mu keeps the removal of an app from passing between the steps of another event.
	mu      sync.Mutex
	members map[Name]*member

	// ownApps is room that each bulletin uses again, since a busy replica makes twenty a second. composing guards it.
	composing sync.Mutex
	ownApps   []ownApp
}

type member struct {
	uid types.UID
	// observed is true once a watch has shown the app.
	observed bool
	// lastBegun is the generation with which the app's last reconcile began.
	lastBegun int64
	// isDeleting is true once a reconcile has begun on the deleted app.
	isDeleting bool
	// declaresNewest is true while the app's declarations are the last that git gave, and not those of a pin or a promotion.
	declaresNewest bool
}

// New makes an empty Fleet.
func New(options Options) *Fleet {
	waiters := newWaiters(options)
	share := &Share{hasAll: options.Sharing == nil, clusters: map[string]*sharedCluster{}}
	peers := newPeers(options.Sharing, options.Doubts, share, waiters)
	paths := newPaths(options.Sources)
	renders := newRenders(waiters, paths, peers)
	readiness := newReadiness(waiters, renders)
	return &Fleet{
		Paths:        paths,
		Renders:      renders,
		Ownership:    newOwnership(waiters, renders, options),
		Reservations: newReservations(waiters, peers),
		Changes:      newChanges(waiters, renders, readiness),
		Unmade:       &Unmade{waiters: waiters, peers: peers, lists: map[Parent]unmade.List{}},
		Readiness:    readiness,
		Proofs:       newProofs(waiters, renders),
		Share:        share,
		Peers:        peers,
		options:      options,
		waiters:      waiters,
		members:      map[Name]*member{},
	}
}

// AwaitDelivery returns once the fleet has heard of every commit that any app has seen.
// Call it before a question whose answer must not be older than the asker's own render.
func (f *Fleet) AwaitDelivery() { f.options.AwaitDelivery() }

// BetweenCommits runs ask again until no commit has come to an app's repositories meanwhile.
// An answer from before a commit that moves an object, and one from after it, can each say that nobody wants the object.
func (f *Fleet) BetweenCommits(app Name, ask func()) {
	for {
		f.AwaitDelivery()
		before := f.Changes.commitsSeenBy(app)
		ask()
		f.AwaitDelivery()
		if f.Changes.commitsSeenBy(app) == before {
			return
		}
	}
}

// Sources is where the apps and parents read.
func (f *Fleet) Sources() source.Provider { return f.options.Sources }

// Surroundings is for one search. It lists the Applications once, when first asked.
// Those that are too new to have a status are left out, since the fleet may have yet to hear of them.
func (f *Fleet) Surroundings() unmade.Surroundings {
	isNew := func(app *v1alpha1.Application) bool { return app.Status.Sync.Status == "" }
	surroundings := f.options.Surroundings
	surroundings.Apps = sync.OnceValue(func() []*v1alpha1.Application { return slices.DeleteFunc(f.options.Surroundings.Apps(), isNew) })
	return surroundings
}

// LacksParent reports whether an app's parent is known not to exist. The app is then woken once that has generated.
func (f *Fleet) LacksParent(app Name, parent Parent) bool {
	return f.options.KnowsParents && f.Renders.awaitAbsentParent(app, parent)
}

// SourceChanged wakes the apps and parents whose reads a commit touches, and no others.
func (f *Fleet) SourceChanged(ctx context.Context, change source.Change) {
	if f.Peers.IsShared() {
		if head, moves := f.options.Doubts.HeadOf(change.Ref); moves {
			f.Peers.announceHead(head)
		}
	}
	touched := f.Paths.touched(ctx, change)
	if len(touched) == 0 {
		return
	}
	var revisions []string
	if snapshot, err := f.options.Sources.Snapshot(ctx, change.Ref); err == nil {
		revisions = []string{snapshot.Revision()}
	}

	backlog := f.Renders.backlog()
	// All are marked before any is woken: the first to render must find the others pending.
	f.Renders.markPending(touched)
	apps := appsAmong(touched)
	f.Changes.noteCommit(apps, revisions, backlog)
	f.Changes.countCommit(settings.RepositoryKey(change.Ref.URL))
	if revisions != nil {
		f.Readiness.noteCommit(apps)
	}
	f.waiters.wake(touched...)
}

// Observe notes an Application that a watch showed to be new or changed.
func (f *Fleet) Observe(app *v1alpha1.Application) {
	f.mu.Lock()
	defer f.mu.Unlock()
	cluster := f.ClusterOf(app)
	f.Peers.place(nameOf(app), cluster, f.clusterOf(app))
	if !f.Share.Has(cluster) {
		f.release(nameOf(app))
		return
	}
	f.Peers.noteEdit(app)
	f.join(app).observed = true
	f.expectSpec(app)
}

// Gone follows the watch's event for an app that was deleted.
func (f *Fleet) Gone(app *v1alpha1.Application) {
	f.Peers.remove(nameOf(app))
	f.Remove(nameOf(app), app.UID)
}

// Expect notes an Application that was just written, before any watch shows it.
func (f *Fleet) Expect(app *v1alpha1.Application) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.Peers.noteWrite(app)
	if !f.Share.Has(f.ClusterOf(app)) {
		return
	}
	expected := f.join(app)
	f.expectSpec(app)
	if expected.observed {
		return
	}
	name := nameOf(app)
	time.AfterFunc(expectationLife, func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		if f.members[name] == expected && !expected.observed {
			f.remove(name)
		}
	})
}

// Ticket identifies the inputs with which a reconcile of an app began.
type Ticket struct {
	name   Name
	inputs inputsVersion
	// clock dates a commit that the render may have missed.
	clock int64
}

// Begin starts a reconcile. Call it before reading any source.
func (f *Fleet) Begin(app *v1alpha1.Application) Ticket {
	f.mu.Lock()
	defer f.mu.Unlock()
	name := nameOf(app)
	known := f.join(app)
	known.observed = true
	// A generation goes back when etcd is restored. The app would otherwise stay pending for one that no longer exists.
	if app.Generation < known.lastBegun {
		f.Renders.forgetGenerations(name)
		f.expectSpec(app)
	}
	known.lastBegun = app.Generation
	if app.DeletionTimestamp != nil && !known.isDeleting {
		known.isDeleting = true
		f.Peers.noteEdit(app)
	}
	return Ticket{name: name, inputs: f.Renders.version(name, app.Generation), clock: f.Changes.now()}
}

// Await records the reads of a render that waits for a fetch. The app stays pending.
func (f *Fleet) Await(ctx context.Context, ticket Ticket, reads *readset.Set) {
	f.recordReads(ctx, ticket, reads)
}

// Render is how the render of an app's sources ended.
type Render struct {
	Reads     *readset.Set
	Revisions []string
	// Declared is what the app wants, within its project's rules.
	Declared Declared
	// Err keeps the app's last declarations in force.
	Err error
	// Absent is true if no object can have moved into the app in spite of Err, as when all its folders are missing.
	Absent bool
	// Refusal is set in place of Reads for an app that was not admitted.
	Refusal *Refusal
	// Newest is the render of what git says now, for an app that a pin or a promotion holds at something else.
	Newest *Render
}

// AllReads includes those of Newest.
func (r *Render) AllReads() *readset.Set {
	if r.Newest == nil {
		return r.Reads
	}
	return readset.Union(r.Reads, r.Newest.Reads)
}

// Rendered ends the render that Begin started.
func (f *Fleet) Rendered(ctx context.Context, ticket Ticket, app *v1alpha1.Application, render Render) {
	// The render may have read a commit that has yet to be noted, which must still find the app as it was.
	f.AwaitDelivery()
	// Objects move between the folders in git, whatever an app runs.
	inGit := render
	if render.Newest != nil {
		inGit = *render.Newest
	}
	outcome := outcomeOf(inGit)
	// The refusal comes first, so that no commit can pass while the app is in neither place.
	if inGit.Refusal != nil {
		f.recordRefusal(ctx, ticket, inGit.Refusal)
	}
	f.recordReads(ctx, ticket, render.AllReads())
	if inGit.Refusal == nil {
		f.Paths.refusals.forget(ticket.name)
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.has(app) {
		return
	}
	known := f.members[ticket.name]
	// An app is often rolled back because its folder no longer renders. What had moved into the folder by then must still wait for it.
	if known.declaresNewest && render.Newest != nil && render.Newest.Err != nil {
		f.Reservations.reserve(ticket.name, f.Ownership.declared(ticket.name))
	}
	if render.Err == nil {
		known.declaresNewest = render.Newest == nil
		f.Ownership.declare(ticket.name, render.Declared)
	} else {
		// The key without a name stands for whatever the app has in its namespace.
		inNamespace := resource.Key{Namespace: app.Spec.Destination.Namespace}
		f.Ownership.presume(ticket.name, Declared{Cluster: f.clusterOf(app), Keys: append(resource.ListedKeys(&app.Status), inNamespace)})
	}
	if render.Newest != nil && render.Newest.Err == nil {
		known.declaresNewest = false
		f.Reservations.reserve(ticket.name, render.Newest.Declared)
	} else if render.Newest == nil && render.Err == nil {
		f.Reservations.reserve(ticket.name, Declared{})
	}
	f.Changes.rendered(ticket, app, outcome)
	// This comes last, because it tells others that the answers above can be trusted.
	f.Renders.finish(ticket, render)
}

// OperationReads records what an app's operation read besides the sources of its spec. Nil clears it.
func (f *Fleet) OperationReads(ctx context.Context, name Name, reads *readset.Set) {
	operation := reader{role: roleOperation, name: name}
	if !f.Paths.record(ctx, operation, reads) {
		f.waiters.wake(operation)
	}
}

// Deleting withdraws the declarations of an app that is being deleted.
func (f *Fleet) Deleting(app *v1alpha1.Application) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.join(app)
	name := nameOf(app)
	cluster := f.clusterOf(app)
	f.Ownership.declare(name, Declared{Cluster: cluster})
	f.Reservations.reserve(name, Declared{})
	f.Changes.deleting(name, app, cluster)
	f.Renders.deleting(name, app.Generation, cluster)
}

// Remove forgets an app that is gone.
func (f *Fleet) Remove(name Name, uid types.UID) {
	f.mu.Lock()
	defer f.mu.Unlock()
	known := f.members[name]
	switch {
	case known == nil:
		// A render that was under way when the app was removed has recorded its reads since.
		f.Paths.forgetApp(name)
	case known.uid == uid:
		f.remove(name)
	}
}

// ParentReads records what a parent's generators read, so that a commit wakes it.
func (f *Fleet) ParentReads(ctx context.Context, parent Parent, reads *readset.Set) {
	generators := parentReader(parent)
	if !f.Paths.record(ctx, generators, reads) {
		f.Renders.markPending([]reader{generators})
		f.waiters.wake(generators)
	}
	var repositories []string
	if reads != nil {
		for _, ref := range reads.Refs() {
			repositories = append(repositories, settings.RepositoryKey(ref.URL))
		}
	}
	f.Renders.setParentRepositories(parent, repositories)
}

// RemoveParent forgets a parent that is gone.
func (f *Fleet) RemoveParent(parent Parent) {
	f.Paths.forget(parentReader(parent))
	f.Unmade.Set(parent, unmade.List{})
	f.Renders.removeParent(parent)
	f.Proofs.SetOutdated(parent, nil)
}

// recordReads indexes what an app read. A commit that arrived during the render was
// matched against the previous reads, so it is looked for here.
func (f *Fleet) recordReads(ctx context.Context, ticket Ticket, reads *readset.Set) {
	isCurrent := f.Paths.record(ctx, appReader(ticket.name), reads)
	if !isCurrent {
		f.redoForMissedCommit(ticket)
	}
}

// recordRefusal is recordReads for an app that was not admitted.
func (f *Fleet) recordRefusal(ctx context.Context, ticket Ticket, refusal *Refusal) {
	isCurrent := f.Paths.refusals.record(ctx, ticket.name, refusal)
	if !isCurrent {
		f.redoForMissedCommit(ticket)
	}
}

func (f *Fleet) redoForMissedCommit(ticket Ticket) {
	app := appReader(ticket.name)
	f.Renders.markPending([]reader{app})
	f.Changes.noteMissedCommit(ticket)
	f.waiters.wake(app)
}

func (f *Fleet) has(app *v1alpha1.Application) bool {
	known := f.members[nameOf(app)]
	return known != nil && known.uid == app.UID
}

// join adds an app if it is new. It replaces an earlier app of the same name.
func (f *Fleet) join(app *v1alpha1.Application) *member {
	name := nameOf(app)
	if f.has(app) {
		return f.members[name]
	}
	if f.members[name] != nil {
		f.remove(name)
	}
	f.members[name] = &member{uid: app.UID}
	f.Renders.add(name, resource.ListsChildren(&app.Status))
	f.Ownership.add(name)
	f.Changes.add(name, app, f.clusterOf(app))
	f.Readiness.add(name)
	// A reconcile may meet an app before its watch event is handled.
	f.expectSpec(app)
	return f.members[name]
}

// expectSpec notes where an app reads and deploys. It makes the app pending, unless this version of its spec has been rendered.
func (f *Fleet) expectSpec(app *v1alpha1.Application) {
	name := nameOf(app)
	sources := app.Spec.AllSources()
	place := placement{cluster: f.clusterOf(app), tenant: tenancy.TenantOf(app, f.options.Settings())}
	for _, source := range sources {
		place.repositories = append(place.repositories, settings.RepositoryKey(source.RepoURL))
	}
	isNewest, isPending := f.Renders.expect(name, app.Generation, place)
	if !isNewest {
		return
	}
	f.Changes.expect(app, place)
	if len(sources) > 0 {
		f.Ownership.setFolder(name, cmp.Or(sources[0].Chart, sources[0].Path))
	}
	if isPending {
		f.waiters.wake(appReader(name))
	}
}

func (f *Fleet) remove(name Name) {
	delete(f.members, name)
	f.Paths.forgetApp(name)
	f.Ownership.remove(name)
	f.Reservations.reserve(name, Declared{})
	f.Changes.remove(name)
	f.Unmade.SetOfApp(name, unmade.List{})
	f.Renders.remove(name)
	f.Readiness.remove(name)
	f.Proofs.remove(name)
}

// clusterOf is empty for an app whose destination is not registered.
func (f *Fleet) clusterOf(app *v1alpha1.Application) string {
	cluster, err := f.options.Settings().Cluster(app.Spec.Destination)
	if err != nil {
		return ""
	}
	return cluster.Server
}

func nameOf(app *v1alpha1.Application) Name {
	return Name{Namespace: app.Namespace, Name: app.Name}
}

// placement is where an app reads and where it deploys. An object can move only between apps that share both.
type placement struct {
	cluster      string
	repositories []string
	// tenant is empty for an admin's app.
	tenant string
}

func intersect(a, b []string) bool {
	return slices.ContainsFunc(a, func(item string) bool { return slices.Contains(b, item) })
}

// sortsBefore picks the first of several apps by name, so that a message in a status does not change between reconciles.
func sortsBefore(name, best Name) bool {
	return best == Name{} || name.String() < best.String()
}
