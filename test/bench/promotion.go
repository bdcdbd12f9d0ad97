package main

import (
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/test/gitserver"
	"github.com/flotilla-cd/flotilla/test/scope"
)

// promotion deploys each app to two environments, of which the second follows the first.
// No kubelet runs, so a health check of its own takes the Deployments to be Healthy.
func (b *benchmark) promotion() {
	b.fill(repository(*apps))
	b.cluster.Apply(b.t, controlPlane, `apiVersion: v1
kind: ConfigMap
metadata: {name: argocd-cm}
data: {resource.customizations.health.apps_Deployment: 'return {status = "Healthy"}'}`)
	source := fmt.Sprintf(`apiVersion: flotilla.dev/v1alpha1
kind: AppsSource
metadata: {name: bench}
spec:
  repoURL: %s
  path: apps
  environments:
  - {name: staging, defaults: {destination: {namespace: staging}}}
  - {name: prod, follows: staging, defaults: {destination: {namespace: %s}}}
`, b.repo.URL, destination)
	allSynced := func() error { return b.apps.has(2**apps, string(v1alpha1.SyncStatusSynced)) }
	b.show("Promotion: cold start of both environments", b.afterApply(source, allSynced), true)

	var lags []time.Duration
	oneFile := func(app int) cost {
		revision := b.repo.Commit(gitserver.Files{configFile(app): configMap("second")})
		return b.meter.measure(func() {
			b.controller.Pushed(b.repo.URL)
			scope.Await(b.t, patience, func() error { return b.healthyAt.hasAtLeast(1, revision) })
			firstIsHealthy := time.Now()
			scope.Await(b.t, patience, func() error { return b.configMaps.has(app+1, "second") })
			lags = append(lags, time.Since(firstIsHealthy))
		})
	}
	b.show("Promotion: one-file commit to both", medianCost(oneFile), false)
	showTime("Promotion: from healthy in the first to live in the second", median(lags))

	_ = b.controller.Stop(os.Kill)
	restart := b.meter.measure(func() {
		b.start()
		b.scrapeUntil(func() bool { return b.served(b.controller) >= float64(2**apps) })
	})
	b.show(fmt.Sprintf("Promotion: restart, with %.0f fetches", metricOf(b.t, b.controller, "flotilla_git_fetches_total")), restart, true)
}

// healthyRevision is empty unless an app of the first environment is Synced and Healthy.
func healthyRevision(app *v1alpha1.Application) string {
	isReady := app.Status.Sync.Status == v1alpha1.SyncStatusSynced && app.Status.Health.Status == v1alpha1.HealthHealthy
	if !isReady || !strings.HasSuffix(app.Name, "-staging") {
		return ""
	}
	return app.Status.Sync.Revision
}
