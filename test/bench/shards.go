package main

import (
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/flotilla-cd/flotilla/test/gitserver"
	"github.com/flotilla-cd/flotilla/test/harness"
	"github.com/flotilla-cd/flotilla/test/localcluster"
	"github.com/flotilla-cd/flotilla/test/scope"
)

const (
	replicaCount = 4
	// scrapeGap keeps the benchmark's own scrapes from being much of what it measures.
	scrapeGap = time.Second
	// requestPause is how long the replicas must read no object, for a takeover to be worth a scrape.
	requestPause = 250 * time.Millisecond

	// An app is served once it has been found at rest, or rendered.
	restingSample  = "flotilla_found_at_rest_total"
	renderedSample = `flotilla_renders_total{result="success"}`
	ownSample      = "flotilla_applications{"
)

// shards is the scenario fan-out on several replicas, of which one is then killed, and another joins.
func (b *benchmark) shards() {
	_ = b.controller.Stop(os.Kill)
	var replicas []*harness.Controller
	for range replicaCount {
		replicas = append(replicas, b.startReplica())
	}
	b.show(fmt.Sprintf("%d replicas, %d clusters: cold start", replicaCount, clusterCount()), b.deployToClusters(new(atomic.Int64)), true)

	revision := b.repo.Commit(gitserver.Files{configFile(0): configMap("second")})
	push := func() { b.controller.Pushed(b.repo.URL) }
	b.show("… one file, of an app in every cluster", b.timed(push, func() error { return b.syncedAt.has(clusterCount(), revision) }), false)

	// The first replica leads.
	victim := replicas[1]
	survivors := append([]*harness.Controller{replicas[0]}, replicas[2:]...)
	orphans := metricOf(b.t, victim, ownSample)
	wanted := b.served(survivors...) + orphans
	_ = victim.Stop(os.Kill)
	b.showTakeover(fmt.Sprintf("… a replica is killed: its %.0f apps are served", orphans), func() {}, func() bool { return b.served(survivors...) >= wanted })

	fairShare := float64(clusterCount() / replicaCount * appsPerCluster)
	var joiner *harness.Controller
	b.showTakeover(fmt.Sprintf("… a replica joins: it serves %.0f apps", fairShare), func() { joiner = b.startReplica() },
		func() bool { return b.served(joiner) >= fairShare })
}

// startReplica runs a copy of the binary, so that the replicas share no memory, as they would not on different nodes.
func (b *benchmark) startReplica() *harness.Controller {
	binary := scope.WriteFile(b.t, b.t.TempDir(), "flotilla", scope.ReadFile(b.t, scope.Root(b.t), "bin", "flotilla"))
	scope.Check(b.t, os.Chmod(binary, 0o700))
	b.controller = harness.Install(b.t, binary, b.cluster, controlPlane).Start(append(strings.Fields(*extra), "--leader-elect")...)
	b.meter.replicas.Store(b.controller.Pid, true)
	return b.controller
}

func (b *benchmark) served(replicas ...*harness.Controller) (count float64) {
	for _, replica := range replicas {
		count += metricOf(b.t, replica, restingSample, renderedSample)
	}
	return count
}

func (b *benchmark) scrapeUntil(isDone func() bool) {
	deadline := time.Now().Add(patience)
	for !isDone() {
		if time.Now().After(deadline) {
			b.t.Fatalf("gave up after %s", patience)
		}
		time.Sleep(scrapeGap)
	}
}

// awaitTakeover scrapes only once the replicas have begun to list their new clusters, and while they list none.
// A scrape costs them as much as a hundred apps do, and would otherwise be much of what is measured.
func (b *benchmark) awaitTakeover(earlierRequests int, isDone func() bool) {
	deadline := time.Now().Add(patience)
	seen := 0
	for time.Now().Before(deadline) {
		time.Sleep(requestPause)
		count := countForObjects(b.meter.audit.Requests()[earlierRequests:])
		isPause := count > 0 && count == seen
		if isPause && isDone() {
			return
		}
		seen = count
	}
	b.t.Fatalf("gave up after %s", patience)
}

// countForObjects leaves out the Applications, which a replica reads in advance, and discovery, which it repeats some seconds later.
func countForObjects(requests []localcluster.Request) (count int) {
	for _, request := range requests {
		if request.ObjectRef.Resource != "" && request.ObjectRef.Resource != "applications" {
			count++
		}
	}
	return count
}

func (b *benchmark) showTakeover(phase string, trigger func(), isDone func() bool) {
	before := len(b.meter.audit.Requests())
	c := b.meter.measure(func() {
		trigger()
		b.awaitTakeover(before, isDone)
	})
	writes := 0
	for _, request := range b.meter.audit.Requests()[before:] {
		if request.IsWrite() {
			writes++
		}
	}
	b.show(fmt.Sprintf("%s, with %d writes", phase, writes), c, false)
}
