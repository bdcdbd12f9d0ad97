package main

import (
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/chromedp/chromedp"
	"golang.org/x/sync/errgroup"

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
		start := time.Now()
		output := harness.Run(b.t, binary, b.repo.Dir, args...)
		if found := strings.Count(output.Stdout, word); found != count {
			b.t.Fatalf("%s said %q %d times\n%s", phase, word, found, output.Stderr)
		}
		showTime(phase, time.Since(start))
	}

	run("`flotilla discover`", "it has a kustomization", *apps, "discover", ".")

	scope.WriteFile(b.t, b.repo.Dir, configFile(0), configMap("second"))
	run("`flotilla diff` of one file", "value: second", 1, "diff", "set.yaml", "--repo", b.repo.URL+"=.")
}

// dashboard times the page's own work: the script, and the layout that it causes.
func (b *benchmark) dashboard() {
	_ = b.controller.Stop(os.Kill)
	var group errgroup.Group
	group.SetLimit(floorConnections)
	for i := range *apps {
		group.Go(func() error { return b.cluster.Client.Create(b.t.Context(), plainApplication(appName(i))) })
	}
	scope.Check(b.t, group.Wait())

	tab, err := harness.OpenTab(b.t)
	scope.Check(b.t, err)
	scope.Check(b.t, chromedp.Do(tab, chromedp.Navigate("about:blank")))

	address := harness.StartDashboard(b.t, harness.Build(b.t), b.cluster.Kubeconfig)
	start := time.Now()
	scope.Check(b.t, chromedp.Do(tab, chromedp.Navigate(address), chromedp.WaitVisible("#rows .row")))
	showTime("Dashboard: first rows", time.Since(start))

	const timed = `Array.from({length: 21}, (_, i) => {
		const list = document.getElementById('list'), {filters} = document.forms, start = performance.now();
		%s;
		list.scrollHeight;
		return performance.now() - start;
	}).sort((a, b) => a - b)[10]`
	for _, step := range []struct{ name, script string }{
		{name: "a scroll", script: "list.scrollTop = i * 5000; list.dispatchEvent(new Event('scroll'))"},
		{name: "a key in the filter", script: "filters.text.value = i % 2 ? 'app' : 'app-000'; filters.oninput()"},
		{name: "a change of view", script: "filters.reset(); document.querySelectorAll('nav button')[1 + i % 2].click()"},
	} {
		milliseconds, err := chromedp.Run(tab, chromedp.Evaluate[float64](fmt.Sprintf(timed, step.script)))
		scope.Check(b.t, err)
		showTime("Dashboard: "+step.name, time.Duration(milliseconds*float64(time.Millisecond)))
	}
}
