package fleet

import (
	"cmp"
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/children"
	"github.com/flotilla-cd/flotilla/internal/diff"
	"github.com/flotilla-cd/flotilla/internal/readset"
	"github.com/flotilla-cd/flotilla/internal/resource"
	"github.com/flotilla-cd/flotilla/internal/settings"
)

// expectationLife bounds the wait for an app that was deleted before any watch showed it.
const expectationLife = time.Minute

type app struct {
	uid          types.UID
	cluster      string
	repositories []string
	// folder is that of its first source, for messages.
	folder   string
	observed bool
	deleting bool

	// An app is pending until a pass ends that began at this epoch and generation.
	epoch            uint64
	wantedGeneration int64
	seenGeneration   int64
	failure          error
	// brokenInputs is the digest of what a failed render read, and unreachable says that a source did not answer.
	brokenInputs string
	unreachable  bool

	// progress is the word of the pass that had this ticket.
	reported Ticket
	progress children.Progress

	// declaredIn is empty until the app's declarations are known.
	declaredIn string
	keys       []resource.Key
	// family is the source that found it, if any, and contents then has a digest for each key.
	family   types.UID
	contents []diff.Digest
	// blockedBy is the dependency that it last had to wait for.
	blockedBy Name
	// changedAt is when a commit first touched it since it was last Synced.
	changedAt time.Time
	// touches lists the changes to the app since it was last clean.
	touches []touch
}

// Ticket identifies the inputs with which a pass began.
type Ticket struct {
	name       Name
	epoch      uint64
	generation int64
	// clock dates a commit that an app's render missed. Only apps need one.
	clock int64
}

// Render is how an app's pass over its sources ended.
type Render struct {
	Reads     *readset.Set
	Revisions []string
	// Cluster and Keys are what it declares, within its project's rules.
	Cluster string
	Keys    []resource.Key
	// Family and Contents are set for a discovered app.
	Family   types.UID
	Contents []diff.Digest
	// Err keeps the last declarations in force.
	Err error
	// Absent says that Err is a missing folder, which no object can have moved into.
	Absent bool
}

// Observe notes an Application that a watch showed to be new or changed.
func (f *Fleet) Observe(application *v1alpha1.Application) {
	f.mu.Lock()
	defer f.mu.Unlock()
	name, a := f.entry(application)
	a.observed = true
	f.expect(name, a, application)
}

// Expect notes an Application that was just written, before any watch shows it.
func (f *Fleet) Expect(application *v1alpha1.Application) {
	f.mu.Lock()
	defer f.mu.Unlock()
	name, a := f.entry(application)
	f.expect(name, a, application)
	if a.observed {
		return
	}
	time.AfterFunc(expectationLife, func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		if f.apps[name] == a && !a.observed {
			f.remove(name, a)
		}
	})
}

func (f *Fleet) entry(application *v1alpha1.Application) (Name, *app) {
	name := Name{Namespace: application.Namespace, Name: application.Name}
	a := f.apps[name]
	if a == nil || a.uid != application.UID {
		if a != nil {
			f.remove(name, a)
		}
		a = &app{uid: application.UID, touches: []touch{firstTouch(application)}}
		f.apps[name] = a
	}
	return name, a
}

func (f *Fleet) expect(name Name, a *app, application *v1alpha1.Application) {
	if application.Generation <= a.seenGeneration {
		return
	}
	a.wantedGeneration = max(a.wantedGeneration, application.Generation)
	a.cluster, a.repositories = f.clusterOf(application), nil
	for _, source := range slices.Backward(application.Spec.AllSources()) {
		a.folder = cmp.Or(source.Chart, source.Path)
		a.repositories = append(a.repositories, settings.NormalizeURL(source.RepoURL))
	}
	f.pending[name] = a
	f.options.WakeApp(name)
}

func (f *Fleet) invalidate(name Name, a *app) {
	a.epoch++
	if !a.deleting {
		f.pending[name] = a
	}
}

// Describe names an app and its source.
func (f *Fleet) Describe(name Name) string {
	f.mu.Lock()
	defer f.mu.Unlock()
	if a := f.apps[name]; a != nil && a.folder != "" {
		return name.String() + " (" + a.folder + ")"
	}
	return name.String()
}

// Begin starts a pass. Call it before reading any source.
func (f *Fleet) Begin(application *v1alpha1.Application) Ticket {
	f.mu.Lock()
	defer f.mu.Unlock()
	name, a := f.entry(application)
	return Ticket{name: name, epoch: a.epoch, generation: application.Generation, clock: f.clock}
}

// Await records the reads of a render that is waiting for a fetch. The app stays pending.
func (f *Fleet) Await(ctx context.Context, ticket Ticket, reads *readset.Set) {
	f.record(ctx, reader{roleApp, ticket.name}, reads, ticket.clock)
}

// Rendered ends the pass that Begin started.
func (f *Fleet) Rendered(ctx context.Context, ticket Ticket, application *v1alpha1.Application, render Render) {
	f.record(ctx, reader{roleApp, ticket.name}, render.Reads, ticket.clock)
	var brokenInputs string
	if render.Err != nil && !render.Absent {
		brokenInputs = render.Reads.Fingerprint()
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	a := f.apps[ticket.name]
	if a == nil {
		return
	}
	a.failure, a.brokenInputs, a.unreachable = render.Err, brokenInputs, slices.Contains(render.Revisions, "")
	delete(f.broken, ticket.name)
	if render.Err == nil {
		a.cluster, a.family, a.contents = render.Cluster, render.Family, render.Contents
		f.declare(ticket.name, a, render.Cluster, render.Keys)
	} else if !render.Absent {
		f.broken[ticket.name] = a
	}
	if a.seenGeneration == 0 {
		f.endFirstTouch(a, application, render.Revisions)
		if ticket.epoch != a.epoch {
			a.noteTouch(f.missedSince(ticket.clock))
		}
	}
	a.seenGeneration = ticket.generation
	if ticket.epoch == a.epoch && ticket.generation >= a.wantedGeneration {
		f.settle(ticket.name)
	}
}

// OperationReads records what an app's operation read besides its spec's sources. Nil clears it.
func (f *Fleet) OperationReads(ctx context.Context, name Name, reads *readset.Set) {
	f.record(ctx, reader{roleOperation, name}, reads, processStart)
}

// Deleting withdraws the declarations of an app that is being deleted.
func (f *Fleet) Deleting(application *v1alpha1.Application) {
	f.mu.Lock()
	defer f.mu.Unlock()
	name, a := f.entry(application)
	if a.brokenInputs = ""; a.seenGeneration == 0 {
		f.endFirstTouch(a, application, nil)
	}
	a.deleting, a.seenGeneration, a.cluster = true, application.Generation, f.clusterOf(application)
	f.declare(name, a, a.cluster, nil)
	delete(f.broken, name)
	f.settle(name)
}

// Remove forgets an app that is gone.
func (f *Fleet) Remove(application *v1alpha1.Application) {
	f.mu.Lock()
	defer f.mu.Unlock()
	name := Name{Namespace: application.Namespace, Name: application.Name}
	if a := f.apps[name]; a != nil && a.uid == application.UID {
		f.remove(name, a)
	}
}

func (f *Fleet) remove(name Name, a *app) {
	f.declare(name, a, "", nil)
	f.reads.Delete(reader{roleApp, name})
	f.reads.Delete(reader{roleOperation, name})
	delete(f.apps, name)
	delete(f.broken, name)
	f.settle(name)
	f.release(reader{roleProgress, name})
}

func (f *Fleet) settle(name Name) {
	delete(f.pending, name)
	f.release(reader{roleApp, name})
}
