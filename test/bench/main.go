// Command bench measures one monorepo's life on a real API server. docs/performance.md gives the method.
package main

import (
	"cmp"
	"errors"
	"flag"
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
	"github.com/flotilla-cd/flotilla/test/localcluster"
	"github.com/flotilla-cd/flotilla/test/scope"
)

const (
	repeats  = 3
	removals = 5
	patience = 30 * time.Minute
)

var (
	apps   = flag.Int("apps", 1000, "the number of apps")
	floors = flag.Int("floors", repeats, "the number of runs whose median is the floor")
	rest   = flag.Duration("rest", 200*time.Second, "the length of the last phase")
	extra  = flag.String("controller-flags", "", "more flags for the controller, such as --pprof-bind-address")
)

func main() {
	if flag.Parse(); *apps < removals+repeats || *floors < 1 {
		fmt.Fprintf(os.Stderr, "error: use at least %d apps and one floor\n", removals+repeats)
		os.Exit(2)
	}
	var times []time.Duration
	for range *floors {
		if !scope.Run(func(t scope.T) { times = append(times, floor(t, *apps)) }) {
			os.Exit(1)
		}
		fmt.Fprintf(os.Stderr, "floor: %.1f s\n", times[len(times)-1].Seconds())
	}
	if !scope.Run(func(t scope.T) { run(t, median(times)) }) {
		os.Exit(1)
	}
}

func median[T cmp.Ordered](values []T) T { return slices.Sorted(slices.Values(values))[len(values)/2] }

type benchmark struct {
	observer
	t          scope.T
	cluster    *localcluster.Cluster
	repo       *gitserver.Repo
	controller *harness.Controller
	meter      *meter
}

func run(t scope.T, floor time.Duration) {
	b := &benchmark{t: t, cluster: localcluster.Start(t), repo: gitserver.Start(t).NewRepo("bench")}
	b.repo.Commit(repository(*apps))
	b.repo.Git("repack", "-adq")
	b.cluster.Apply(t, "", namespace(destination))
	installation := harness.Install(t, harness.Build(t), b.cluster, controlPlane)
	b.observer, b.controller = observe(t, b.cluster), installation.Start(strings.Fields(*extra)...)
	b.meter = &meter{t: t, pid: b.controller.Pid, audit: b.cluster.Audit(t, installation.User.Name)}
	go b.meter.sampleMemory(t.Context())

	fmt.Printf("%d apps. The floor is %.1f s, or %.1f ms an app.\n\n", *apps, floor.Seconds(), floor.Seconds()*1000/float64(*apps))
	fmt.Println("| Phase | Time | × floor | CPU | Requests | Memory |\n|---|--:|--:|--:|--:|--:|")
	show := func(phase string, c cost, relative bool) {
		ratio := ""
		if relative {
			ratio = fmt.Sprintf("%.1f", c.time.Seconds()/floor.Seconds())
		}
		fmt.Printf("| %s | %.2f s | %s | %.2f s | %d | %d MiB |\n", phase, c.time.Seconds(), ratio, c.cpu.Seconds(), c.requests, c.memory>>20)
	}
	show("Cold start", b.coldStart(), true)
	show("One-file commit", medianCost(b.oneFile), false)
	show("Drift", medianCost(b.drift), false)
	show("Five apps removed", b.removeFive(), false)
	show("Commit to the base", b.changeBase(), true)
	show("At rest", b.meter.measure(func() { time.Sleep(*rest) }), false)
}

// medianCost takes the median of each column.
func medianCost(phase func(app int) cost) cost {
	var times, cpus []time.Duration
	var requests []int
	var memories []uint64
	for app := range repeats {
		c := phase(app)
		times, cpus, requests, memories = append(times, c.time), append(cpus, c.cpu), append(requests, c.requests), append(memories, c.memory)
	}
	return cost{median(times), median(cpus), median(requests), median(memories)}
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
