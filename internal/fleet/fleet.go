// Package fleet holds what is known across Applications: who read which path,
// who declares which object, and whose render is still to come.
//
// It keeps nothing that cannot be rebuilt: after a restart every app is pending
// until it has rendered, and that holds back whatever depends on it.
package fleet

import (
	"context"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/readset"
	"github.com/flotilla-cd/flotilla/internal/resource"
	"github.com/flotilla-cd/flotilla/internal/settings"
	"github.com/flotilla-cd/flotilla/internal/source"
)

// Name identifies an Application or an ApplicationSet.
type Name = types.NamespacedName

// Options connects a Fleet to the controllers. No callback may block.
type Options struct {
	Settings func() *settings.Settings
	Sources  source.Provider
	// Serves reports whether this instance sees the Applications of a namespace.
	Serves           func(namespace string) bool
	WakeApp, WakeSet func(Name)
}

// Fleet is safe for concurrent use.
type Fleet struct {
	options Options
	reads   *readset.Index[reader]

	mu sync.Mutex
	// clock ticks with each change of a source that touches anything.
	clock int64
	apps  map[Name]*app
	sets  map[Name]*set
	// pending and broken index apps, so that a prune need not scan the fleet.
	pending, broken map[Name]*app
	objects         map[placedKey]*declaration
	// waiting holds the apps and sets to wake when another's render ends.
	waiting map[reader]sets.Set[reader]
}

type role uint8

const (
	roleApp role = iota
	roleOperation
	roleSet
	// roleProgress is never woken: it is what those who follow an app wait for.
	roleProgress
)

// reader is something that reads sources, and can be woken.
type reader struct {
	role role
	name Name
}

type placedKey struct {
	cluster string
	key     resource.Key
}

// New makes an empty Fleet.
func New(options Options) *Fleet {
	return &Fleet{
		options: options,
		reads:   readset.NewIndex[reader](),
		apps:    map[Name]*app{},
		sets:    map[Name]*set{},
		pending: map[Name]*app{},
		broken:  map[Name]*app{},
		objects: map[placedKey]*declaration{},
		waiting: map[reader]sets.Set[reader]{},
	}
}

// InUse reports whether any app or set reads the Ref.
func (f *Fleet) InUse(ref source.Ref) bool { return f.reads.InUse(ref) }

// SourceChanged wakes the apps and sets whose reads the change touches, and no others.
func (f *Fleet) SourceChanged(ctx context.Context, change source.Change) {
	touched := f.reads.Touched(change)
	if len(touched) == 0 {
		return
	}
	var revisions []string
	if snapshot, err := f.options.Sources.Snapshot(ctx, change.Ref); err == nil {
		revisions = []string{snapshot.Revision()}
	}
	// All are marked under one lock: the first to render must find the others pending.
	f.mu.Lock()
	defer f.mu.Unlock()
	f.clock++
	for _, r := range touched {
		f.touch(r, touch{revisions, f.clock, f.clock})
	}
}

func (f *Fleet) touch(r reader, t touch) {
	if a := f.apps[r.name]; a != nil && r.role == roleApp {
		if a.noteTouch(t); a.changedAt.IsZero() && a.progress.Known && t.revisions != nil {
			a.changedAt = time.Now()
		}
		f.invalidate(r.name, a)
	}
	if s := f.sets[r.name]; s != nil && r.role == roleSet {
		s.epoch++
		s.pending = true
	}
	f.wake(r)
}

// record indexes what a reader read. A commit that arrived during the render
// was matched against the previous reads, so the new ones are checked here.
func (f *Fleet) record(ctx context.Context, r reader, reads *readset.Set, begun int64) {
	if reads == nil {
		f.reads.Delete(r)
		return
	}
	f.reads.Put(r, reads)
	if !reads.Holds(ctx, f.options.Sources) {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.touch(r, f.missedSince(begun))
	}
}

func (f *Fleet) wake(r reader) {
	if r.role == roleSet {
		f.options.WakeSet(r.name)
	} else {
		f.options.WakeApp(r.name)
	}
}

func (f *Fleet) await(awaited, waiter reader) {
	if f.waiting[awaited] == nil {
		f.waiting[awaited] = sets.New[reader]()
	}
	f.waiting[awaited].Insert(waiter)
}

func (f *Fleet) release(awaited reader) {
	for waiter := range f.waiting[awaited] {
		f.wake(waiter)
	}
	delete(f.waiting, awaited)
}

// Named is the Application that an instance name stands for.
func (f *Fleet) Named(instance string) Name {
	if namespace, name, found := strings.Cut(instance, "_"); found {
		return Name{Namespace: namespace, Name: name}
	}
	return Name{Namespace: f.options.Settings().Namespace, Name: instance}
}

func (f *Fleet) clusterOf(application *v1alpha1.Application) string {
	cluster, err := f.options.Settings().Cluster(application.Spec.Destination)
	if err != nil {
		return ""
	}
	return cluster.Server
}
