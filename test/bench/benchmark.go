package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/flotilla-cd/flotilla/test/gitserver"
	"github.com/flotilla-cd/flotilla/test/harness"
	"github.com/flotilla-cd/flotilla/test/localcluster"
	"github.com/flotilla-cd/flotilla/test/scope"
)

// benchmark is a fresh control plane, with a controller and an empty repository.
type benchmark struct {
	observer
	t            scope.T
	floor        time.Duration
	cluster      *localcluster.Cluster
	git          *gitserver.Server
	repo         *gitserver.Repo
	installation *harness.Installation
	controller   *harness.Controller
	meter        *meter
}

func newBenchmark(t scope.T, floor time.Duration) *benchmark {
	b := &benchmark{t: t, floor: floor, cluster: localcluster.Start(t), git: gitserver.Start(t)}
	b.cluster.Apply(t, "", namespace(destination))
	b.repo = b.git.NewRepo("bench")
	b.installation = harness.Install(t, harness.Build(t), b.cluster, controlPlane)
	b.observer = observe(t, b.cluster)
	b.meter = &meter{t: t, audit: b.cluster.Audit(t, b.installation.User.Name)}

	b.start()
	go b.meter.sampleMemory(t.Context())
	return b
}

func (b *benchmark) start() {
	b.controller = b.installation.Start(strings.Fields(*extra)...)
	b.meter.replicas.Store(b.controller.Pid, true)
}

func (b *benchmark) fill(files gitserver.Files) {
	b.repo.Commit(files)
	b.repo.Git("repack", "-adq")
}

// show prints a row of the table. The ratio to the floor means something only if the phase's work grows with the fleet.
func (b *benchmark) show(phase string, c cost, relative bool) {
	ratio := ""
	if relative {
		ratio = fmt.Sprintf("%.1f", c.time.Seconds()/b.floor.Seconds())
	}
	fmt.Printf("| %s | %.3f s | %s | %.2f s | %d | %d MiB |\n",
		phase, c.time.Seconds(), ratio, c.cpu.Seconds(), c.requests, c.memory>>20)
}

// showTime prints a row for a phase of which only the time is measured.
func showTime(phase string, elapsed time.Duration) {
	fmt.Printf("| %s | %.3f s | | | | |\n", phase, elapsed.Seconds())
}

// showTimes prints the median of a phase that was repeated, and each time beside its name.
func showTimes(phase string, times []time.Duration) {
	var each []string
	for _, elapsed := range times {
		each = append(each, fmt.Sprintf("%.3f", elapsed.Seconds()))
	}
	showTime(fmt.Sprintf("%s (%s s)", phase, strings.Join(each, ", ")), median(times))
}

// medianCost takes the median of each column.
func medianCost(phase func(app int) cost) cost {
	var times, cpus []time.Duration
	var requests []int
	var memories []uint64
	for app := range repeats {
		c := phase(app)
		times = append(times, c.time)
		cpus = append(cpus, c.cpu)
		requests = append(requests, c.requests)
		memories = append(memories, c.memory)
	}
	return cost{time: median(times), cpu: median(cpus), requests: median(requests), memory: median(memories)}
}

func (b *benchmark) timed(trigger func(), done func() error) cost {
	return b.meter.measure(func() {
		trigger()
		scope.Await(b.t, patience, done)
	})
}

func (b *benchmark) afterCommit(files gitserver.Files, done func() error) cost {
	b.repo.Commit(files)
	return b.timed(func() { b.controller.Pushed(b.repo.URL) }, done)
}

// afterApply measures from the apply of an ApplicationSet until done finds nothing wrong.
func (b *benchmark) afterApply(set string, done func() error) cost {
	return b.timed(func() { b.cluster.Apply(b.t, controlPlane, set) }, done)
}
