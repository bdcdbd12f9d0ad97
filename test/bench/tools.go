package main

import (
	"strings"
	"time"

	"github.com/flotilla-cd/flotilla/test/harness"
	"github.com/flotilla-cd/flotilla/test/scope"
)

// offline times the commands that need no cluster.
func (b *benchmark) offline() {
	binary := harness.Build(b.t)
	files := repository(*apps)
	files["set.yaml"] = applicationSet(b.repo.URL)
	b.fill(files)
	run := func(phase, word string, count int, args ...string) {
		var times []time.Duration
		for range repeats {
			start := time.Now()
			output := harness.Run(b.t, binary, b.repo.Dir, args...)
			times = append(times, time.Since(start))
			if found := strings.Count(output.Stdout, word); found != count {
				b.t.Fatalf("%s said %q %d times\n%s", phase, word, found, output.Stderr)
			}
		}
		showTimes(phase, times)
	}

	run("`flotilla discover`", "it has a kustomization", *apps, "discover", ".")

	scope.WriteFile(b.t, b.repo.Dir, configFile(0), configMap("second"))
	run("`flotilla diff` of one file", "value: second", 1, "diff", "set.yaml", "--repo", b.repo.URL+"=.")
}
