package monitor

import (
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

var (
	appIdentity = []string{"namespace", "name", "project"}

	appCondition = prometheus.NewDesc("argocd_app_condition", "An Application's conditions of a type that --metrics-application-conditions names.",
		slices.Concat(appIdentity, []string{"condition"}), nil)
)

// appGroup is the apps that share a histogram of their reconciles.
type appGroup struct{ namespace, server string }

func newAppReconciles() *prometheus.HistogramVec {
	return prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name: "argocd_app_reconcile",
		Help: "Seconds that one reconcile of an Application took.",
		// Alerts name these bounds, so they are Argo CD's.
		Buckets: prometheus.ExponentialBuckets(0.25, 2, 7),
	}, []string{"namespace", "dest_server"})
}

// AppReconciled notes a reconcile that has just ended.
func (m *Metrics) AppReconciled(app *v1alpha1.Application, start time.Time) {
	group := appGroup{namespace: app.Namespace, server: serverLabel(m.inputs.Plane.Settings(), app.Spec.Destination)}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.reconciled[group] = true
	m.appReconciles.WithLabelValues(group.namespace, group.server).Observe(time.Since(start).Seconds())
}

func (m *Metrics) collectApps(out page) {
	servers := NewServerLabels(m.inputs.Plane.Settings())
	inUse := map[appGroup]bool{}
	for _, app := range m.inputs.Plane.Apps() {
		inUse[appGroup{namespace: app.Namespace, server: servers.Of(app)}] = true
		m.appLabels.collect(out, app.Labels, app.Namespace, app.Name, app.Spec.ProjectName())
		m.collectConditions(out, app)
		m.collectSyncs(out, app)
		if countConditions(app, v1alpha1.ConditionDeletionHeld) > 0 {
			collectHold(out, v1alpha1.KindApplication, app)
		}
	}
	m.dropReconcilesOutside(inUse)
	m.appReconciles.Collect(out)
}

func (m *Metrics) dropReconcilesOutside(inUse map[appGroup]bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for group := range m.reconciled {
		if !inUse[group] {
			delete(m.reconciled, group)
			m.appReconciles.DeleteLabelValues(group.namespace, group.server)
		}
	}
}

func (m *Metrics) collectConditions(out page, app *v1alpha1.Application) {
	for _, conditionType := range m.appConditions {
		if count := countConditions(app, conditionType); count > 0 {
			out.gauge(appCondition, float64(count), app.Namespace, app.Name, app.Spec.ProjectName(), conditionType)
		}
	}
}

func countConditions(app *v1alpha1.Application, conditionType string) int {
	count := 0
	for _, condition := range app.Status.Conditions {
		if condition.Type == conditionType {
			count++
		}
	}
	return count
}
