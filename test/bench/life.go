package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/test/gitserver"
	"github.com/flotilla-cd/flotilla/test/localcluster"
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

// restart is done when every app has had a pass on its render, and the queue is empty.
func (b *benchmark) restart() {
	_ = b.controller.Stop(os.Kill)
	before := len(b.meter.audit.Requests())
	c := b.timed(b.start, func() error {
		if b.metric(`flotilla_renders_total{result="success"}`) < float64(*apps-removals) || b.metric(`workqueue_depth{controller="application"`) > 0 {
			return errors.New("it is still at work")
		}
		return nil
	})
	writes := slices.DeleteFunc(slices.Clone(b.meter.audit.Requests()[before:]), func(r localcluster.Request) bool { return !r.IsWrite() })
	b.show(fmt.Sprintf("Restart, with %d writes", len(writes)), c, true)
}

// metric sums the samples that start with a text.
func (b *benchmark) metric(prefix string) (sum float64) {
	page, err := b.controller.Get(b.controller.MetricsURL)
	scope.Check(b.t, err)
	for line := range strings.Lines(page) {
		var value float64
		if _, err := fmt.Sscan(line[strings.LastIndex(line, " ")+1:], &value); strings.HasPrefix(line, prefix) && err == nil {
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

func (b *benchmark) exactly(count int) error {
	return errors.Join(b.apps.hasSize(count), b.apps.has(count, string(v1alpha1.SyncStatusSynced)),
		b.configMaps.hasSize(count), b.services.hasSize(count), b.deployments.hasSize(count))
}

func (b *benchmark) coldStart() cost {
	return b.timed(func() { b.cluster.Apply(b.t, controlPlane, applicationSet(b.repo.URL)) }, func() error { return b.exactly(*apps) })
}

func (b *benchmark) oneFile(app int) cost {
	return b.afterCommit(gitserver.Files{configFile(app): configMap("second")}, func() error { return b.configMaps.has(app+1, "second") })
}

func (b *benchmark) drift(app int) cost {
	service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: destination, Name: appName(app) + "-web"}}
	before := b.services.of(service.Name)
	return b.timed(func() { scope.Check(b.t, b.cluster.Client.Delete(b.t.Context(), service)) }, func() error {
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
	return b.afterCommit(gitserver.Files{"base/deployment.yaml": deployment(secondImage)}, func() error { return b.deployments.has(*apps-removals, secondImage) })
}
