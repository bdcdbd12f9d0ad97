package fleet

import (
	"reflect"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/flotilla-cd/flotilla/internal/children"
)

var commitToSynced = promauto.With(metrics.Registry).NewHistogram(prometheus.HistogramOpts{
	Name: "flotilla_commit_to_synced_seconds", Help: "Time from the fetch of a commit that touches an app until that app is Synced.",
	Buckets: prometheus.ExponentialBuckets(0.05, 3, 10),
})

// Report notes where a pass has left an app. Call it once the status is stored.
func (f *Fleet) Report(ticket Ticket, progress children.Progress) {
	f.mu.Lock()
	defer f.mu.Unlock()
	a := f.apps[ticket.name]
	if a == nil || (a.reported.epoch == ticket.epoch && a.reported.generation == ticket.generation && reflect.DeepEqual(a.progress, progress)) {
		return
	}
	if a.reported, a.progress = ticket, progress; progress.Synced && ticket.epoch == a.epoch && !a.changedAt.IsZero() {
		commitToSynced.Observe(time.Since(a.changedAt).Seconds())
		a.changedAt = time.Time{}
	}
	f.release(reader{roleProgress, ticket.name})
}

func (f *Fleet) progressOf(name Name, asker reader) children.Progress {
	f.await(reader{roleProgress, name}, asker)
	a := f.apps[name]
	if a == nil || a.deleting || f.pending[name] != nil || a.reported.epoch != a.epoch || a.reported.generation < a.wantedGeneration {
		return children.Progress{}
	}
	return a.progress
}

// Progress tells a set how far its children have come, all at one moment. It is woken when that changes.
func (f *Fleet) Progress(set Name, apps []Name) []children.Progress {
	f.mu.Lock()
	defer f.mu.Unlock()
	all := make([]children.Progress, len(apps))
	for i, name := range apps {
		all[i] = f.progressOf(name, reader{roleSet, set})
	}
	return all
}
