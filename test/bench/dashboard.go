package main

import (
	"context"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/prometheus/procfs"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	flotilla "github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
	"github.com/flotilla-cd/flotilla/test/harness"
	"github.com/flotilla-cd/flotilla/test/scope"
)

const (
	openPages = 200
	// restTime is longer than the two minutes after which an idle Go program collects its garbage.
	restTime = 150 * time.Second
)

// dashboard measures the shared server, and its page in a browser.
func (b *benchmark) dashboard() {
	_ = b.controller.Stop(os.Kill)
	var group errgroup.Group
	group.SetLimit(floorConnections)
	for i := range *apps {
		group.Go(func() error { return b.cluster.Client.Create(b.t.Context(), deployedApplication(i)) })
	}
	scope.Check(b.t, group.Wait())
	server, err := b.installation.StartServer(b.cluster, "")
	scope.Check(b.t, err)
	b.cluster.Apply(b.t, controlPlane, `apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: staff}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: flotilla-`+controlPlane+`-viewer}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: "sso:staff"}]`)

	b.openPage(server, "first")
	tab := b.signIn(server)
	b.timePage(tab, server)
	b.measureOpenPages(server)
	showTime(fmt.Sprintf("Dashboard: a change on screen, with %d pages open", openPages), b.timeChange(tab))
}

func deployedApplication(i int) *v1alpha1.Application {
	app := plainApplication(appName(i))
	app.Labels = map[string]string{"team": fmt.Sprint("team-", i%50), flotilla.LabelEnvironment: []string{"staging", "prod"}[i%2]}
	app.Status.Sync = v1alpha1.SyncStatus{Status: v1alpha1.SyncStatusSynced, Revision: fmt.Sprintf("%040x", i)}
	app.Status.Health.Status = v1alpha1.HealthHealthy
	app.Status.Summary.Images = []string{"registry.example.com/" + app.Name + ":1.0.0"}
	return app
}

// openPage signs a person in, and reads the whole fleet as their page would. The stream stays open.
func (b *benchmark) openPage(server *harness.Server, name string) {
	page, err := server.SignIn(name + "+staff")
	scope.Check(b.t, err)
	stream := page.Open("/api/fleet")
	rows := 0
	for rows < *apps {
		message := stream.Next()
		if message == "" {
			b.t.Fatalf("the stream ended after %d rows", rows)
		}
		rows += strings.Count(message, `{"id":`)
	}
	go stream.Discard()
}

func (b *benchmark) signIn(server *harness.Server) context.Context {
	tab, err := harness.OpenTab(b.t)
	scope.Check(b.t, err)
	scope.Check(b.t, chromedp.Do(tab, chromedp.Navigate(server.URL)))
	b.awaitScript(tab, "(document.querySelector('[name=login]').focus(), true)")
	scope.Check(b.t, chromedp.Do(tab, chromedp.KeyEvent("reader+staff"+kb.Tab+"any"+kb.Enter)))
	b.awaitScript(tab, "(document.querySelector('[value=consent]').form.submit(), true)")
	b.awaitScript(tab, isLive)
	return tab
}

const isLive = "document.getElementById('connection').innerText === 'Live'"

func (b *benchmark) awaitScript(tab context.Context, script string) {
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		// It fails while the page is not there yet.
		if isTrue, _ := chromedp.Run(tab, chromedp.Evaluate[bool](script)); isTrue {
			return
		}
	}
	b.t.Fatalf("this never became true: %s", script)
}

func (b *benchmark) timePage(tab context.Context, server *harness.Server) {
	start := time.Now()
	scope.Check(b.t, chromedp.Do(tab, chromedp.Navigate(server.URL+"/?again")))
	b.awaitScript(tab, "document.querySelector('.virtual li') !== null")
	showTime("Dashboard: first rows", time.Since(start))
	b.awaitScript(tab, isLive)
	showTime("Dashboard: all rows", time.Since(start))

	// Each step is timed until the script that it caused has run, and the page has been laid out again.
	const timed = `(window.times = [], (async () => {
		const $ = selector => document.querySelector(selector);
		const type = text => { $('[type=search]').value = text; $('[type=search]').dispatchEvent(new Event('input')) };
		for (let i = 0; i < 20; i++) {
			await new Promise(resolve => setTimeout(resolve, 100));
			const start = performance.now();
			%s;
			for (let turn = 0; turn < 20; turn++) await null;
			document.body.scrollHeight;
			times.push(performance.now() - start);
		}
	})(), true)`
	for _, step := range []struct{ name, script string }{
		{"a scroll", "scrollTo(0, (19 - i) * 5000); dispatchEvent(new Event('scroll'))"},
		{"a key in the search", "type(i % 2 ? '' : 'app-0')"},
		{"selecting all", "$('.heading input').click()"},
		{"a change of view", "$('.top .tabs').children[(i + 1) % 3].click()"},
	} {
		b.awaitScript(tab, fmt.Sprintf(timed, step.script))
		b.awaitScript(tab, "times.length === 20")
		times, err := chromedp.Run(tab, chromedp.Evaluate[[]float64]("times"))
		scope.Check(b.t, err)
		slices.Sort(times)
		showTime("Dashboard: "+step.name+", median", time.Duration(times[10]*float64(time.Millisecond)))
		showTime("Dashboard: "+step.name+", slowest", time.Duration(times[19]*float64(time.Millisecond)))
	}
	b.awaitScript(tab, "(document.querySelector('.brand').click(), true)")
}

// timeChange gives the slowest of several, each from before the write until the page shows it.
func (b *benchmark) timeChange(tab context.Context) time.Duration {
	var slowest time.Duration
	for i := range 10 {
		message := fmt.Sprint("Broken ", i)
		patch := fmt.Sprintf(`{"status": {"conditions": [{"type": "ComparisonError", "message": %q}]}}`, message)
		start := time.Now()
		scope.Check(b.t, b.cluster.Client.Patch(b.t.Context(), plainApplication(appName(*apps/2)), client.RawPatch(types.MergePatchType, []byte(patch))))
		b.awaitScript(tab, fmt.Sprintf("document.querySelector('.virtual').textContent.includes(%q)", message))
		slowest = max(slowest, time.Since(start))
	}
	return slowest
}

func (b *benchmark) measureOpenPages(server *harness.Server) {
	process, err := procfs.NewProc(server.Pid)
	scope.Check(b.t, err)
	mebibytes := func() uint64 {
		memory, err := process.ProcSMapsRollup()
		scope.Check(b.t, err)
		return memory.Pss >> 20
	}
	// Garbage from the start would make room for the pages, and hide what they cost.
	before := uint64(math.MaxUint64)
	for now := mebibytes(); now < before-1; now = mebibytes() {
		before = now
		time.Sleep(restTime)
	}
	before = mebibytes()
	for i := range openPages {
		b.openPage(server, fmt.Sprint("person-", i))
	}
	audit := b.cluster.Audit(b.t, server.User.Name)
	time.Sleep(restTime)
	fmt.Printf("Dashboard: the server has %d MiB with two pages, and %d MiB with %d more, of as many people. In %s at rest it made %d requests.\n",
		before, mebibytes(), openPages, restTime, len(audit.Requests()))
}
