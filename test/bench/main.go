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

	"github.com/flotilla-cd/flotilla/test/scope"
)

const (
	repeats  = 3
	removals = 5
	// leastApps lets each restart edit one app and prune from another.
	leastApps = removals + 2*repeats
	patience  = 30 * time.Minute
)

var (
	apps   = flag.Int("apps", 1000, "the number of apps")
	floors = flag.Int("floors", repeats, "the number of runs whose median is the floor")
	rest   = flag.Duration("rest", 200*time.Second, "the length of the last phase")
	only   = flag.String("scenarios", "life", "any of "+scenarioNames()+", separated by commas")
	extra  = flag.String("controller-flags", "", "more flags for the controller, such as --pprof-bind-address")
)

func scenarioNames() string {
	return strings.Join(slices.Sorted(maps.Keys(scenarios)), ", ")
}

func main() {
	flag.Parse()
	chosen := strings.Split(*only, ",")
	anyUnknown := slices.ContainsFunc(chosen, func(name string) bool { return scenarios[name] == nil })
	if *apps < leastApps || *floors < 1 || anyUnknown {
		fmt.Fprintf(os.Stderr, "error: use at least %d apps and one floor, and see -help for the scenarios\n", leastApps)
		os.Exit(2)
	}

	// The dashboard deploys nothing, so it has no use for a floor.
	var base time.Duration
	if *only != "dashboard" {
		base = measureFloor()
	}
	fmt.Println("| Phase | Time | × floor | CPU | Requests | Memory |\n|---|--:|--:|--:|--:|--:|")
	for _, name := range chosen {
		inScope(func(t scope.T) { scenarios[name](newBenchmark(t, base)) })
	}
}

func measureFloor() time.Duration {
	var times []time.Duration
	for range *floors {
		inScope(func(t scope.T) { times = append(times, floor(t, *apps)) })
	}
	base := median(times)
	fmt.Printf("%d apps. The floor is %.1f s, or %.1f ms an app.\n\n", *apps, base.Seconds(), base.Seconds()*1000/float64(*apps))
	return base
}

func inScope(body func(scope.T)) {
	if !scope.Run(body) {
		os.Exit(1)
	}
}

func median[T cmp.Ordered](values []T) T {
	sorted := slices.Sorted(slices.Values(values))
	return sorted[len(sorted)/2]
}
