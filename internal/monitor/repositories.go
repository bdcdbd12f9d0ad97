package monitor

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

var (
	fetchAge = prometheus.NewDesc("flotilla_repository_fetch_age_seconds",
		"Time since a repository's last good fetch or poll. If it has had none, since the first try.", []string{"repo"}, nil)
	fetchFailures = prometheus.NewDesc("flotilla_repository_fetch_failures",
		"Tries that have failed since a repository's last good fetch or poll.", []string{"repo"}, nil)
)

// collectRepositories gives the worst case of a repository that is read with several credentials.
func (m *Metrics) collectRepositories(out page) {
	ages := map[string]time.Duration{}
	failures := map[string]int{}
	for _, status := range m.inputs.Repositories() {
		repo := RepositoryLabel(status.URL)
		ages[repo] = max(ages[repo], time.Since(status.FetchedAt))
		failures[repo] = max(failures[repo], status.Failures)
	}
	for repo, age := range ages {
		out.gauge(fetchAge, age.Seconds(), repo)
		out.gauge(fetchFailures, float64(failures[repo]), repo)
	}
}
