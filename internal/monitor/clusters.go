package monitor

import (
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/flotilla-cd/flotilla/internal/live"
)

var (
	clusterInfo = prometheus.NewDesc("argocd_cluster_info", "Always 1, for each cluster that an Application uses.",
		[]string{"server", "k8s_version", "name"}, nil)
	clusterConnected = prometheus.NewDesc("argocd_cluster_connection_status", "1 while a cluster's watches work, and otherwise 0.",
		[]string{"server", "k8s_version"}, nil)
	clusterKinds    = prometheus.NewDesc("argocd_cluster_api_resources", "Kinds that are watched.", []string{"server"}, nil)
	clusterObjects  = prometheus.NewDesc("argocd_cluster_api_resource_objects", "Objects of the watched kinds.", []string{"server"}, nil)
	clusterCacheAge = prometheus.NewDesc("argocd_cluster_cache_age_seconds", "Age of the oldest list that a watch continues, or -1 if there is none.",
		[]string{"server"}, nil)
	clusterEvents = prometheus.NewDesc("argocd_cluster_events_total", "Changes that the watches have shown.",
		[]string{"server", "group", "kind"}, nil)

	// The labels of the app and of the object's namespace would make dozens of series for each app.
	// They stay empty, as the app's do in Argo CD for the requests of its cache.
	clusterRequests = prometheus.NewDesc("argocd_app_k8s_request_total", "Requests to a cluster, for all Applications together.",
		[]string{"server", "response_code", "verb", "resource_kind", "dry_run"},
		prometheus.Labels{"namespace": "", "name": "", "project": "", "resource_namespace": ""})
)

func (m *Metrics) collectClusters(out page) {
	registered := m.inputs.Plane.Settings().Clusters()

	// Two Secrets may name one server, and a series that is served twice fails the whole scrape.
	byServer := map[string]*live.Status{}
	for _, status := range m.inputs.Clusters(registered) {
		server := withoutCredentials(status.Server)
		if first := byServer[server]; first != nil {
			first.Merge(status)
		} else {
			byServer[server] = &status
		}
	}

	for _, cluster := range registered {
		server := withoutCredentials(cluster.Server)
		status := byServer[server]
		if status == nil {
			continue
		}
		delete(byServer, server)

		name := validText(cluster.Name)
		out.gauge(clusterInfo, 1, server, status.Version, name)
		m.clusterLabels.collect(out, cluster.Labels, server, name)
		collectConnection(out, server, status)
	}
}

func collectConnection(out page, server string, status *live.Status) {
	out.gauge(clusterConnected, oneIf(status.Connected), server, status.Version)
	out.gauge(clusterKinds, float64(len(status.Events)), server)
	out.gauge(clusterObjects, float64(status.Objects), server)

	age := -1.0
	if !status.ListedAt.IsZero() {
		age = time.Since(status.ListedAt).Seconds()
	}
	out.gauge(clusterCacheAge, age, server)

	for kind, count := range status.Events {
		out.counter(clusterEvents, float64(count), server, kind.Group, kind.Kind)
	}
	for class, count := range status.Requests {
		out.counter(clusterRequests, float64(count), server, strconv.Itoa(class.Code), class.Verb, class.Resource, strconv.FormatBool(class.DryRun))
	}
}
