package fleet

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/flotilla-cd/flotilla/internal/children"
)

var commitToSynced = promauto.With(metrics.Registry).NewHistogram(prometheus.HistogramOpts{
	Name:    "flotilla_commit_to_synced_seconds",
	Help:    "Time from the fetch of a commit that touches an app until that app is Synced.",
	Buckets: prometheus.ExponentialBuckets(0.05, 3, 10),
})

var commitToLive = promauto.With(metrics.Registry).NewHistogram(prometheus.HistogramOpts{
	Name:    "flotilla_commit_to_live_seconds",
	Help:    "Time from the fetch of a commit that touches an app until that app is Synced and Healthy, and its sync has ended.",
	Buckets: []float64{0.25, 0.5, 1, 2.5, 5, 10, 20, 30, 60, 120, 300, 600, 1200, 1800, 3600},
})

// Readiness knows whether each app is Synced and Healthy on its current inputs.
// Rollouts and depends-on ask it. A stored status would not do: it may be about an older commit.
type Readiness struct {
	waiters *waiters
	renders *Renders

	mu   sync.Mutex
	apps map[Name]*appReadiness
}

type appReadiness struct {
	// progress was reported by the reconcile that had this ticket.
	ticket   Ticket
	progress children.Progress
	// blockedBy is the dependency that the app last had to wait for.
	blockedBy Name
	// touchedAt is when a commit first touched the app since it was last Synced.
	touchedAt time.Time
	// awaitedSince is when a commit first touched the app since it was last ready.
	awaitedSince time.Time
}

func newReadiness(waiters *waiters, renders *Renders) *Readiness {
	return &Readiness{waiters: waiters, renders: renders, apps: map[Name]*appReadiness{}}
}

// Report notes where a reconcile has left an app. Call it once the status is stored.
func (r *Readiness) Report(ticket Ticket, progress children.Progress) {
	r.mu.Lock()
	defer r.mu.Unlock()
	app := r.apps[ticket.name]
	if app == nil {
		return
	}
	if app.ticket.inputs == ticket.inputs && reflect.DeepEqual(app.progress, progress) {
		return
	}
	app.ticket = ticket
	app.progress = progress
	if progress.Synced && !app.touchedAt.IsZero() && !r.renders.wasTouchedSince(ticket) {
		commitToSynced.Observe(time.Since(app.touchedAt).Seconds())
		app.touchedAt = time.Time{}
	}
	if progress.Ready() && !app.awaitedSince.IsZero() && !r.renders.wasTouchedSince(ticket) {
		commitToLive.Observe(time.Since(app.awaitedSince).Seconds())
		app.awaitedSince = time.Time{}
	}
	r.waiters.notify(progressOf(ticket.name))
}

// OfChildren tells a parent how far its children have come. It is woken when that changes.
func (r *Readiness) OfChildren(parent Parent, apps []Name) []children.Progress {
	r.mu.Lock()
	defer r.mu.Unlock()
	all := make([]children.Progress, len(apps))
	for i, name := range apps {
		all[i] = r.followLocked(name, parentReader(parent))
		// A rollout needs the target, which only a Report gives. The app is about to store one.
		if r.apps[name] == nil && all[i].Target == "" && len(all[i].Revisions) > 0 {
			all[i] = children.Progress{}
		}
	}
	return all
}

// Peek is OfChildren for a parent that the reconciles of its children wake, if they run in this replica.
func (r *Readiness) Peek(parent Parent, apps []Name) []children.Progress {
	r.mu.Lock()
	defer r.mu.Unlock()
	all := make([]children.Progress, len(apps))
	for i, name := range apps {
		if r.apps[name] == nil {
			r.waiters.add(progressOf(name), pacedParent(parent))
		}
		all[i] = r.currentLocked(name, pacedParent(parent))
	}
	return all
}

// ReportElsewhere gives the Report of another replica's app, if that can be believed now.
func (r *Readiness) ReportElsewhere(name Name) (Report, bool) {
	app := r.renders.peers.settled(name)
	if app == nil {
		return Report{}, false
	}
	return ReadReport(app)
}

// unsettled picks the apps whose stored versions are not the outcome of a reconcile on their current inputs.
func (r *Readiness) unsettled(apps []ownApp) marks {
	r.mu.Lock()
	defer r.mu.Unlock()
	found := marks{}
	for _, own := range apps {
		app := r.apps[own.name]
		isStored := app != nil && app.progress.Known && versionOf(app.progress.Version) == own.version
		if !isStored || !r.renders.isCurrentForAll(app.ticket) {
			found.insert(own.mark)
		}
	}
	return found
}

// Blocker says which dependency an app must wait for, and why. It is empty if there is none.
func (r *Readiness) Blocker(name Name, dependencies []Name) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	app := r.apps[name]
	if app == nil {
		return ""
	}
	for _, dependency := range dependencies {
		progress := r.followLocked(dependency, appReader(name))
		if progress.Ready() && dependency != name {
			continue
		}
		app.blockedBy = dependency
		if cycle := r.cycleThrough(name); cycle != nil {
			return "its dependencies form a cycle, " + strings.Join(cycle, " → ") + ": remove one of them"
		}
		if r.apps[dependency] == nil && !r.renders.peers.exists(dependency) {
			return fmt.Sprintf("it depends on the Application %s, which does not exist", dependency)
		}
		return fmt.Sprintf("it depends on the Application %s, which is not yet Synced and Healthy", dependency)
	}
	app.blockedBy = Name{}
	return ""
}

// cycleThrough follows what each app is waiting for, and returns the names on the way if that leads back to the start.
func (r *Readiness) cycleThrough(start Name) []string {
	chain := []Name{start}
	next := r.apps[start].blockedBy
	for next != start {
		app := r.apps[next]
		if app == nil || app.progress.Ready() || slices.Contains(chain, next) {
			return nil
		}
		chain = append(chain, next)
		next = app.blockedBy
	}
	var names []string
	for _, name := range chain {
		names = append(names, name.Name)
	}
	return append(names, start.Name)
}

// follow returns an app's progress, which is the zero value if its inputs have changed since it was reported.
func (r *Readiness) follow(name Name, asker reader) children.Progress {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.followLocked(name, asker)
}

func (r *Readiness) followLocked(name Name, asker reader) children.Progress {
	r.waiters.add(progressOf(name), asker)
	return r.currentLocked(name, asker)
}

func (r *Readiness) currentLocked(name Name, asker reader) children.Progress {
	app := r.apps[name]
	if app == nil && r.renders.peers.IsShared() {
		if settled := r.renders.peers.settled(name); settled != nil {
			return storedProgress(settled)
		}
	}
	if app == nil || !r.renders.isCurrentFor(app.ticket, asker) {
		return children.Progress{}
	}
	return app.progress
}

func (r *Readiness) noteCommit(touched []Name) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, name := range touched {
		app := r.apps[name]
		if app == nil || !app.progress.Known {
			continue
		}
		if app.touchedAt.IsZero() {
			app.touchedAt = time.Now()
		}
		if app.awaitedSince.IsZero() {
			app.awaitedSince = time.Now()
		}
	}
}

func (r *Readiness) add(name Name) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.apps[name] = &appReadiness{}
}

func (r *Readiness) remove(name Name) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.apps, name)
	r.waiters.notify(progressOf(name))
}
