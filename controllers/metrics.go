package controllers

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	_ "sigs.k8s.io/controller-runtime/pkg/controller" // It registers the metrics of the process and of work queues.
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/settings"
)

// Only argocd_app_info has a sample for each app, because existing alerts and dashboards need it.
var (
	passDuration = promauto.With(metrics.Registry).NewHistogramVec(prometheus.HistogramOpts{
		Name: "flotilla_reconcile_duration_seconds", Help: "Time of one pass, by kind.", Buckets: prometheus.ExponentialBuckets(0.001, 4, 9),
	}, []string{"kind"})
	syncs = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
		Name: "flotilla_syncs_total", Help: "Operations that have ended, by phase.",
	}, []string{"phase"})
	generations = promauto.With(metrics.Registry).NewCounter(prometheus.CounterOpts{
		Name: "flotilla_generations_total", Help: "Times that a parent's children were worked out anew.",
	})
	applications = prometheus.NewDesc("flotilla_applications", "Applications, by sync status and health.", []string{"sync", "health"}, nil)
	appInfo      = prometheus.NewDesc("argocd_app_info", "Information about an Application, as Argo CD gives it.",
		[]string{"namespace", "name", "project", "repo", "dest_server", "dest_namespace", "autosync_enabled", "sync_status", "health_status", "operation"}, nil)
)

// fleetGauge counts Applications when it is scraped.
type fleetGauge struct{ plane *controlPlane }

func (fleetGauge) Describe(out chan<- *prometheus.Desc) {
	out <- applications
	out <- appInfo
}

func (g fleetGauge) Collect(out chan<- prometheus.Metric) {
	counts := map[[2]string]float64{}
	for _, app := range g.plane.servedApps() {
		sync, health := string(cmp.Or(app.Status.Sync.Status, v1alpha1.SyncStatusUnknown)), string(cmp.Or(app.Status.Health.Status, v1alpha1.HealthUnknown))
		counts[[2]string{sync, health}]++
		var repo, operation string
		if sources := app.Spec.AllSources(); len(sources) > 0 {
			repo = settings.DisplayURL(strings.TrimSuffix(sources[0].RepoURL, ".git"))
		}
		if app.DeletionTimestamp != nil {
			operation = "delete"
		} else if app.Operation != nil {
			operation = "sync"
		}
		cluster, _ := g.plane.settings().Cluster(app.Spec.Destination) // One that is unknown has no address.
		out <- prometheus.MustNewConstMetric(appInfo, prometheus.GaugeValue, 1, app.Namespace, app.Name, app.Spec.ProjectName(), repo,
			cluster.Server, app.Spec.Destination.Namespace, strconv.FormatBool(app.Spec.Automated() != nil), sync, health, operation)
	}
	for labels, count := range counts {
		out <- prometheus.MustNewConstMetric(applications, prometheus.GaugeValue, count, labels[:]...)
	}
}
