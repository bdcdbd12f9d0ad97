package main

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/test/gitserver"
	"github.com/flotilla-cd/flotilla/test/scope"
)

func (b *benchmark) life() {
	b.fill(repository(*apps))
	b.show("Cold start", b.coldStart(), true)
	b.show("One-file commit", medianCost(b.oneFile), false)
	b.show("Drift", medianCost(b.drift), false)
	b.show("Five apps removed", b.removeFive(), false)
	b.show("Commit to the base", b.changeBase(), true)
	b.show("At rest", b.meter.measure(func() { time.Sleep(*rest) }), false)
	b.restart()
	b.fairness()
}

// restart times a new process, until it has rendered every app and its queue is empty.
func (b *benchmark) restart() {
	_ = b.controller.Stop(os.Kill)
	before := len(b.meter.audit.Requests())
	c := b.timed(b.start, func() error { return b.hasRendered(*apps - removals) })

	writes := 0
	for _, request := range b.meter.audit.Requests()[before:] {
		if request.IsWrite() {
			writes++
		}
	}
	b.show(fmt.Sprintf("Restart, with %d writes", writes), c, true)
}

func (b *benchmark) hasRendered(count int) error {
	if b.metric(`flotilla_renders_total{result="success"}`) < float64(count) || b.metric(`workqueue_depth{controller="application"`) > 0 {
		return errors.New("it is still at work")
	}
	return nil
}

// metric sums the samples that start with a text.
func (b *benchmark) metric(prefix string) (sum float64) {
	page, err := b.controller.Get(b.controller.MetricsURL)
	scope.Check(b.t, err)
	for line := range strings.Lines(page) {
		if !strings.HasPrefix(line, prefix) {
			continue
		}
		lastWord := line[strings.LastIndex(line, " ")+1:]
		var value float64
		if _, err := fmt.Sscan(lastWord, &value); err == nil {
			sum += value
		}
	}
	return sum
}

// fairness times another team's commit, once a rollout to the whole fleet is under way.
func (b *benchmark) fairness() {
	other := b.git.NewRepo("other")
	other.Commit(gitserver.Files{"apps/other/config.yaml": configMap("before")})
	b.cluster.Apply(b.t, controlPlane, strings.Replace(applicationSet(other.URL), "name: bench", "name: other", 1))
	scope.Await(b.t, patience, func() error { return b.configMaps.has(1, "before") })

	other.Commit(gitserver.Files{"apps/other/config.yaml": configMap("during")})
	b.repo.Commit(gitserver.Files{"base/deployment.yaml": deployment(firstImage)})
	b.controller.Pushed(b.repo.URL)
	scope.Await(b.t, patience, func() error { return b.deployments.hasAtLeast(*apps/20, firstImage) })

	start := time.Now()
	b.controller.Pushed(other.URL)
	scope.Await(b.t, patience, func() error { return b.configMaps.has(1, "during") })
	showTime("One-file commit during a rollout", time.Since(start))
}

// exactly checks that there are this many apps, all Synced, and their objects and no others.
func (b *benchmark) exactly(count int) error {
	return errors.Join(
		b.apps.hasSize(count),
		b.apps.has(count, string(v1alpha1.SyncStatusSynced)),
		b.configMaps.hasSize(count),
		b.services.hasSize(count),
		b.deployments.hasSize(count),
	)
}

func (b *benchmark) coldStart() cost {
	apply := func() { b.cluster.Apply(b.t, controlPlane, applicationSet(b.repo.URL)) }
	return b.timed(apply, func() error { return b.exactly(*apps) })
}

func (b *benchmark) oneFile(app int) cost {
	change := gitserver.Files{configFile(app): configMap("second")}
	return b.afterCommit(change, func() error { return b.configMaps.has(app+1, "second") })
}

func (b *benchmark) drift(app int) cost {
	service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: destination, Name: appName(app) + "-web"}}
	before := b.services.of(service.Name)
	deleteService := func() { scope.Check(b.t, b.cluster.Client.Delete(b.t.Context(), service)) }
	return b.timed(deleteService, func() error {
		return errors.Join(b.services.has(0, before), b.services.hasSize(*apps))
	})
}

func (b *benchmark) removeFive() cost {
	files := gitserver.Files{}
	for i := range removals {
		files["apps/"+appName(*apps-1-i)] = gitserver.Removed
	}
	return b.afterCommit(files, func() error { return b.exactly(*apps - removals) })
}

func (b *benchmark) changeBase() cost {
	change := gitserver.Files{"base/deployment.yaml": deployment(secondImage)}
	return b.afterCommit(change, func() error { return b.deployments.has(*apps-removals, secondImage) })
}
