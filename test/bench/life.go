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
	"github.com/flotilla-cd/flotilla/test/harness"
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
	b.restarts()
	b.fairness()
}

// restarts shows the medians, but the highest peak of memory.
func (b *benchmark) restarts() {
	var liveAfter []time.Duration
	var peak uint64
	c := medianCost(func(round int) cost {
		live, c := b.restart(round)
		liveAfter = append(liveAfter, live)
		peak = max(peak, c.memory)
		return c
	})
	c.memory = peak
	showTimes("Restart: a waiting commit is live", liveAfter)
	b.show(fmt.Sprintf("… and a prune is made, after %.0f renders", metricOf(b.t, b.controller, renderedSample)), c, true)
}

// restart times a new process that has a commit waiting. That changes one app, and prunes from another, which waits until all are verified.
func (b *benchmark) restart(round int) (live time.Duration, c cost) {
	_ = b.controller.Stop(os.Kill)
	remaining := *apps - removals
	edited := remaining/2 + round
	pruning := round
	b.repo.Commit(gitserver.Files{
		configFile(edited): configMap("waiting"),
		"apps/" + appName(pruning) + "/kustomization.yaml": strings.Replace(overlay(pruning), ", config.yaml", "", 1),
	})

	changed := round + 1
	c = b.meter.measure(func() {
		start := time.Now()
		b.start()
		scope.Await(b.t, patience, func() error { return b.configMaps.has(changed, "waiting") })
		live = time.Since(start)
		scope.Await(b.t, patience, func() error { return b.configMaps.hasSize(remaining - changed) })
	})
	return live, c
}

// metricOf sums the samples that start with any of some texts.
func metricOf(t scope.T, controller *harness.Controller, prefixes ...string) (sum float64) {
	page, err := controller.Get(controller.MetricsURL)
	scope.Check(t, err)
	for line := range strings.Lines(page) {
		if !slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(line, prefix) }) {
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
