package controllers

import (
	"cmp"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

// No metric has a label for each app: its size must not follow the fleet's.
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
)

// fleetGauge counts Applications when it is scraped.
type fleetGauge struct{ plane *controlPlane }

func (fleetGauge) Describe(out chan<- *prometheus.Desc) { out <- applications }

func (g fleetGauge) Collect(out chan<- prometheus.Metric) {
	counts := map[[2]string]float64{}
	for _, app := range g.plane.servedApps() {
		counts[[2]string{string(cmp.Or(app.Status.Sync.Status, v1alpha1.SyncStatusUnknown)), string(cmp.Or(app.Status.Health.Status, v1alpha1.HealthUnknown))}]++
	}
	for labels, count := range counts {
		out <- prometheus.MustNewConstMetric(applications, prometheus.GaugeValue, count, labels[:]...)
	}
}
