// Package monitor serves the metrics that describe single apps, sets, clusters and repositories, under Argo CD's
// names where it has them. Gauges are read from the caches at each scrape, so they cost nothing in between, and
// those of an object that is gone are gone too.
package monitor

import (
	"errors"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/live"
	"github.com/flotilla-cd/flotilla/internal/settings"
	"github.com/flotilla-cd/flotilla/internal/source"
)

// Options names the labels and conditions that are served. By default none is.
type Options struct {
	AppLabels, AppConditions, SetLabels, ClusterLabels []string
}

// Plane is the part of the control plane that this replica serves.
type Plane interface {
	Apps() []*v1alpha1.Application
	Parents() []client.Object
	Settings() *settings.Settings
	Leads() bool
}

// Inputs are what a scrape reads.
type Inputs struct {
	Plane        Plane
	Clusters     func(registered []settings.Cluster) []live.Status
	Repositories func() []source.Status
}

// Metrics is a prometheus.Collector. Each replica describes only its own apps and clusters, so that sums need no filter.
type Metrics struct {
	inputs                              Inputs
	appConditions                       []string
	appLabels, setLabels, clusterLabels copiedLabels
	appReconciles, setReconciles        *prometheus.HistogramVec

	mu    sync.Mutex
	syncs map[types.NamespacedName]*syncHistory
	// reconciled holds the label values that appReconciles has.
	reconciled map[appGroup]bool
}

var leader = prometheus.NewDesc("flotilla_leader", "1 on the replica that keeps the sets and sources. No other has it.", nil, nil)

// New fails if two labels of one option would get the same name.
func New(inputs Inputs, options Options) (*Metrics, error) {
	appLabels, appErr := copyLabels("argocd_app_labels", appIdentity, "--metrics-application-labels", options.AppLabels)
	setLabels, setErr := copyLabels("argocd_appset_labels", setIdentity, "--metrics-applicationset-labels", options.SetLabels)
	clusterLabels, clusterErr := copyLabels("argocd_cluster_labels", []string{"server", "name"}, "--metrics-cluster-labels", options.ClusterLabels)
	if err := errors.Join(appErr, setErr, clusterErr); err != nil {
		return nil, err
	}
	return &Metrics{
		inputs:        inputs,
		appConditions: cleanList(options.AppConditions),
		appLabels:     appLabels,
		setLabels:     setLabels,
		clusterLabels: clusterLabels,
		appReconciles: newAppReconciles(),
		setReconciles: newSetReconciles(),
		syncs:         map[types.NamespacedName]*syncHistory{},
		reconciled:    map[appGroup]bool{},
	}, nil
}

// Describe implements prometheus.Collector. It describes nothing, which lets the set of metrics vary between scrapes.
func (*Metrics) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (m *Metrics) Collect(metrics chan<- prometheus.Metric) {
	out := page(metrics)
	if m.inputs.Plane.Leads() {
		out.gauge(leader, 1)
		m.collectParents(out)
	}
	m.collectApps(out)
	m.collectClusters(out)
	m.collectRepositories(out)
}

// page takes the samples of one scrape.
type page chan<- prometheus.Metric

func (p page) gauge(metric *prometheus.Desc, value float64, labels ...string) {
	p <- prometheus.MustNewConstMetric(metric, prometheus.GaugeValue, value, labels...)
}

func (p page) counter(metric *prometheus.Desc, value float64, labels ...string) {
	p <- prometheus.MustNewConstMetric(metric, prometheus.CounterValue, value, labels...)
}
