// Command bench measures one monorepo's life on a real API server. docs/performance.md gives the method.
package main

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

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
	only   = flag.String("scenarios", "life", "any of "+strings.Join(slices.Sorted(maps.Keys(scenarios)), ", ")+", separated by commas")
	extra  = flag.String("controller-flags", "", "more flags for the controller, such as --pprof-bind-address")
)

func main() {
	flag.Parse()
	chosen := strings.Split(*only, ",")
	if *apps < removals+repeats || *floors < 1 || slices.ContainsFunc(chosen, func(name string) bool { return scenarios[name] == nil }) {
		fmt.Fprintf(os.Stderr, "error: use at least %d apps and one floor, and see -help for the scenarios\n", removals+repeats)
		os.Exit(2)
	}
	var times []time.Duration
	for range *floors {
		inScope(func(t scope.T) { times = append(times, floor(t, *apps)) })
	}
	base := median(times)
	fmt.Printf("%d apps. The floor is %.1f s, or %.1f ms an app.\n\n", *apps, base.Seconds(), base.Seconds()*1000/float64(*apps))
	fmt.Println("| Phase | Time | × floor | CPU | Requests | Memory |\n|---|--:|--:|--:|--:|--:|")
	for _, name := range chosen {
		inScope(func(t scope.T) { scenarios[name](newBenchmark(t, base)) })
	}
}

func inScope(body func(scope.T)) {
	if !scope.Run(body) {
		os.Exit(1)
	}
}

func median[T cmp.Ordered](values []T) T { return slices.Sorted(slices.Values(values))[len(values)/2] }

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
	b.repo, b.installation = b.git.NewRepo("bench"), harness.Install(t, harness.Build(t), b.cluster, controlPlane)
	b.observer, b.meter = observe(t, b.cluster), &meter{t: t, audit: b.cluster.Audit(t, b.installation.User.Name)}
	b.start()
	go b.meter.sampleMemory(t.Context())
	return b
}

func (b *benchmark) start() {
	b.controller = b.installation.Start(strings.Fields(*extra)...)
	b.meter.pid.Store(int64(b.controller.Pid))
}

func (b *benchmark) fill(files gitserver.Files) {
	b.repo.Commit(files)
	b.repo.Git("repack", "-adq")
}

// show gives the ratio to the floor for the phases whose work grows with the fleet.
func (b *benchmark) show(phase string, c cost, relative bool) {
	ratio := ""
	if relative {
		ratio = fmt.Sprintf("%.1f", c.time.Seconds()/b.floor.Seconds())
	}
	fmt.Printf("| %s | %.2f s | %s | %.2f s | %d | %d MiB |\n", phase, c.time.Seconds(), ratio, c.cpu.Seconds(), c.requests, c.memory>>20)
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
