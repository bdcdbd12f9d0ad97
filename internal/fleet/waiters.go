package fleet

import (
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"
)

type role uint8

const (
	// roleApp reads the sources of an app's spec.
	roleApp role = iota
	// roleOperation reads the sources that an app's running operation names.
	roleOperation
	roleParent
	// roleParentSoon is a parent that is woken at its own pace. It only waits, and reads nothing.
	roleParentSoon
)

// reader is something that reads sources, and can be woken.
type reader struct {
	role role
	// kind is set for a parent.
	kind string
	name Name
}

func appReader(name Name) reader { return reader{role: roleApp, name: name} }

func parentReader(parent Parent) reader {
	return reader{role: roleParent, kind: parent.Kind, name: parent.Name}
}

func pacedParent(parent Parent) reader {
	return reader{role: roleParentSoon, kind: parent.Kind, name: parent.Name}
}

func (r reader) parent() Parent { return Parent{Kind: r.kind, Name: r.name} }

func appsAmong(readers []reader) []Name {
	var apps []Name
	for _, r := range readers {
		if r.role == roleApp {
			apps = append(apps, r.name)
		}
	}
	return apps
}

// event is something that a reader can wait for.
type event struct {
	of   reader
	what milestone
}

type milestone uint8

const (
	// nextRender is the end of an app's next render, or of a parent's next generation.
	nextRender milestone = iota
	nextProgress
	nextProof
	nextLevel
	nextMakers
	nextEndOfDoubt
	nextUnmade
)

// These events concern the other replicas, and no one reader.
var (
	allLevel      = event{what: nextLevel}
	makersChanged = event{what: nextMakers}
	doubtsEnded   = event{what: nextEndOfDoubt}
)

// unmadeChanged concerns every parent of this replica.
var unmadeChanged = event{what: nextUnmade}

func renderOf(app Name) event          { return event{of: appReader(app), what: nextRender} }
func progressOf(app Name) event        { return event{of: appReader(app), what: nextProgress} }
func proofOf(app Name) event           { return event{of: appReader(app), what: nextProof} }
func generationOf(parent Parent) event { return event{of: parentReader(parent), what: nextRender} }

// waiters remembers whom to wake after an event. A service adds a waiter while it
// still holds the lock under which it answered, so that no wake-up is lost.
type waiters struct {
	options Options

	mu      sync.Mutex
	waiting map[event]sets.Set[reader]
}

func newWaiters(options Options) *waiters {
	return &waiters{options: options, waiting: map[event]sets.Set[reader]{}}
}

func (w *waiters) add(awaited event, waiter reader) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.waiting[awaited] == nil {
		w.waiting[awaited] = sets.New[reader]()
	}
	w.waiting[awaited].Insert(waiter)
}

func (w *waiters) awaits(awaited event) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.waiting[awaited] != nil
}

// notify wakes, once, all who wait for an event. Those in other replicas wait for the next bulletin.
func (w *waiters) notify(happened event) {
	if w.options.Sharing != nil {
		w.options.Sharing.BulletinChanged()
	}
	w.mu.Lock()
	woken := w.waiting[happened]
	delete(w.waiting, happened)
	w.mu.Unlock()
	for waiter := range woken {
		w.wake(waiter)
	}
}

func (w *waiters) wake(readers ...reader) {
	for _, r := range readers {
		switch r.role {
		case roleParent:
			w.options.WakeParent(r.parent())
		case roleParentSoon:
			w.options.WakeParentSoon(r.parent())
		default:
			w.options.WakeApp(r.name)
		}
	}
}
