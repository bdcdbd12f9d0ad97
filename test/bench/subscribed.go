package main

import (
	"fmt"
	"strings"

	"github.com/flotilla-cd/flotilla/test/scope"
)

// subscribed has every app send to a webhook that refuses connections.
func (b *benchmark) subscribed() {
	b.fill(repository(*apps))
	b.cluster.Apply(b.t, controlPlane, fmt.Sprintf(`apiVersion: v1
kind: ConfigMap
metadata: {name: argocd-notifications-cm}
data: {service.webhook.dead: 'url: http://%s'}`, scope.FreeAddress(b.t)))
	subscription := "name: bench\n  annotations: {notifications.argoproj.io/subscribe.on-sync-succeeded.dead: ''}"
	set := strings.Replace(applicationSet(b.repo.URL), "name: bench", subscription, 1)
	b.show("Subscribed to a dead service: cold start", b.afterApply(set, func() error { return b.exactly(*apps) }), true)
	c := medianCost(b.oneFile)
	b.show(fmt.Sprintf("… one-file commit, with %.0f messages waiting", metricOf(b.t, b.controller, "flotilla_notifications_queued")), c, false)
}
