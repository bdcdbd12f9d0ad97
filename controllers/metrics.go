package controllers

import (
	"cmp"
	"context"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/monitor"
)

var (
	reconcileDuration = promauto.With(metrics.Registry).NewHistogramVec(prometheus.HistogramOpts{
		Name:    "flotilla_reconcile_duration_seconds",
		Help:    "Time of one reconcile, by kind.",
		Buckets: prometheus.ExponentialBuckets(0.001, 4, 9),
	}, []string{"kind"})

	applications = prometheus.NewDesc("flotilla_applications", "Applications, by sync status and health.", []string{"sync", "health"}, nil)

	// These metrics have a sample for each app, because existing alerts and dashboards need them. Package monitor has the others.
	appInfo = prometheus.NewDesc("argocd_app_info", "Information about an Application, as Argo CD gives it.", []string{
		"namespace", "name", "project", "repo", "dest_server", "dest_namespace", "autosync_enabled", "sync_status", "health_status", "operation",
	}, nil)

	orphanedResources = prometheus.NewDesc("argocd_app_orphaned_resources_count",
		"Objects in an Application's namespace that no Application has, if its project sets orphanedResources.",
		[]string{"namespace", "name", "project"}, nil)
)

func observeDuration(kind string, start time.Time) {
	reconcileDuration.WithLabelValues(kind).Observe(time.Since(start).Seconds())
}

func timed(kind string, reconciler reconcile.Reconciler) reconcile.Reconciler {
	return reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
		defer observeDuration(kind, time.Now())
		return reconciler.Reconcile(ctx, request)
	})
}

// fleetGauge counts Applications when it is scraped.
type fleetGauge struct{ plane ownPart }

func (fleetGauge) Describe(out chan<- *prometheus.Desc) {
	out <- applications
	out <- appInfo
	out <- orphanedResources
}

func (g fleetGauge) Collect(out chan<- prometheus.Metric) {
	type state struct{ sync, health string }
	counts := map[state]float64{}
	repositories := repositoryLabels{}
	servers := monitor.NewServerLabels(g.plane.Settings())
	for _, app := range g.plane.Apps() {
		sync := string(cmp.Or(app.Status.Sync.Status, v1alpha1.SyncStatusUnknown))
		health := string(cmp.Or(app.Status.Health.Status, v1alpha1.HealthUnknown))
		counts[state{sync, health}]++

		out <- prometheus.MustNewConstMetric(appInfo, prometheus.GaugeValue, 1,
			app.Namespace, app.Name, app.Spec.ProjectName(), repositories.of(app), servers.Of(app), app.Spec.Destination.Namespace,
			strconv.FormatBool(app.Spec.Automated() != nil), sync, health, operationOf(app))
		if count := g.plane.in.apps.OrphanCount(client.ObjectKeyFromObject(app)); count != nil {
			out <- prometheus.MustNewConstMetric(orphanedResources, prometheus.GaugeValue, float64(*count),
				app.Namespace, app.Name, app.Spec.ProjectName())
		}
	}
	for labels, count := range counts {
		out <- prometheus.MustNewConstMetric(applications, prometheus.GaugeValue, count, labels.sync, labels.health)
	}
}

// repositoryLabels spells each address once, since most apps share a few.
type repositoryLabels map[string]string

func (labels repositoryLabels) of(app *v1alpha1.Application) string {
	sources := app.Spec.AllSources()
	if len(sources) == 0 {
		return ""
	}
	url := sources[0].RepoURL
	if _, isKnown := labels[url]; !isKnown {
		labels[url] = monitor.RepositoryLabel(url)
	}
	return labels[url]
}

func operationOf(app *v1alpha1.Application) string {
	switch {
	case app.DeletionTimestamp != nil:
		return "delete"
	case app.Operation != nil:
		return "sync"
	}
	return ""
}
