package source

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

var (
	listings = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
		Name: "flotilla_source_listings_total",
		Help: "Times that a repository was asked what it has, by result.",
	}, []string{"result"})
	fetches = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
		Name: "flotilla_git_fetches_total",
		Help: "Downloads of git objects, by result.",
	}, []string{"result"})
)

func resultLabel(err error) string {
	if err != nil {
		return "error"
	}
	return "success"
}
