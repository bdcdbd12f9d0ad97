package monitor

import (
	"slices"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

var (
	syncTotal = prometheus.NewDesc("argocd_app_sync_total", "An Application's operations that have ended.",
		slices.Concat(appIdentity, []string{"dest_server", "phase", "dry_run"}), nil)
	syncSeconds = prometheus.NewDesc("argocd_app_sync_duration_seconds_total", "Seconds that an Application's operations took.",
		slices.Concat(appIdentity, []string{"dest_server"}), nil)
)

// syncHistory is one app's counters. A CounterVec would take several times the memory, and be searched whole for each
// app that is deleted. A history is replaced and never changed, so that a scrape can read it without the lock.
type syncHistory struct {
	project, server string
	seconds         float64
	outcomes        []syncOutcome
}

type syncOutcome struct {
	phase  v1alpha1.OperationPhase
	dryRun bool
	count  float64
}

// SyncEnded counts the operation in an app's status. An app that has moved to another project or cluster starts again at zero.
func (m *Metrics) SyncEnded(app *v1alpha1.Application) {
	name := client.ObjectKeyFromObject(app)
	history := &syncHistory{project: app.Spec.ProjectName(), server: serverLabel(m.inputs.Plane.Settings(), app.Spec.Destination)}

	m.mu.Lock()
	defer m.mu.Unlock()
	before := m.syncs[name]
	if before != nil && before.project == history.project && before.server == history.server {
		history.seconds = before.seconds
		history.outcomes = slices.Clone(before.outcomes)
	}
	history.add(app.Status.OperationState)
	m.syncs[name] = history
}

func (h *syncHistory) add(state *v1alpha1.OperationState) {
	// Another replica, with another clock, may have started the operation.
	if state.FinishedAt != nil && !state.StartedAt.IsZero() {
		h.seconds += max(state.FinishedAt.Sub(state.StartedAt.Time).Seconds(), 0)
	}

	dryRun := state.Operation.Sync != nil && state.Operation.Sync.DryRun
	for i, outcome := range h.outcomes {
		if outcome.phase == state.Phase && outcome.dryRun == dryRun {
			h.outcomes[i].count++
			return
		}
	}
	h.outcomes = append(h.outcomes, syncOutcome{phase: state.Phase, dryRun: dryRun, count: 1})
}

// ForgetApp follows the deletion of an app.
func (m *Metrics) ForgetApp(name types.NamespacedName) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.syncs, name)
}

func (m *Metrics) collectSyncs(out page, app *v1alpha1.Application) {
	m.mu.Lock()
	history := m.syncs[client.ObjectKeyFromObject(app)]
	m.mu.Unlock()
	if history == nil {
		return
	}

	out.counter(syncSeconds, history.seconds, app.Namespace, app.Name, history.project, history.server)
	for _, outcome := range history.outcomes {
		out.counter(syncTotal, outcome.count,
			app.Namespace, app.Name, history.project, history.server, string(outcome.phase), strconv.FormatBool(outcome.dryRun))
	}
}
