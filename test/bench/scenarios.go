package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/flotilla-cd/flotilla/test/gitserver"
	"github.com/flotilla-cd/flotilla/test/scope"
)

const (
	bystanderCount = 50_000
	commitCount    = 1000
)

var scenarios = map[string]func(*benchmark){
	"life":       (*benchmark).life,
	"helm":       (*benchmark).helm,
	"fan-out":    (*benchmark).fanOut,
	"shards":     (*benchmark).shards,
	"bystanders": (*benchmark).bystanders,
	"endurance":  (*benchmark).endurance,
	"promotion":  (*benchmark).promotion,
	"subscribed": (*benchmark).subscribed,
	"offline":    (*benchmark).offline,
	"dashboard":  (*benchmark).dashboard,
}

func (b *benchmark) helm() {
	b.fill(chartRepository(*apps))
	set := strings.Replace(applicationSet(b.repo.URL),
		"path: '{{.path.path}}'", "path: chart, helm: {valueFiles: ['/{{.path.path}}/values.yaml']}", 1)
	coldStart := b.afterApply(set, func() error { return b.exactly(*apps) })
	b.show("Helm: cold start", coldStart, true)

	oneFile := func(app int) cost {
		change := gitserver.Files{"apps/" + appName(app) + "/values.yaml": "value: second\n"}
		return b.afterCommit(change, func() error { return b.configMaps.has(app+1, "second") })
	}
	b.show("Helm: one-file commit", medianCost(oneFile), false)
}

// deployFew deploys a few apps, one of them with a Secret, so that both kinds of bystander are watched.
func (b *benchmark) deployFew() {
	const count = 10
	files := repository(count)
	files[configFile(count-1)] += "---\napiVersion: v1\nkind: Secret\nmetadata: {name: login}\n"
	b.fill(files)
	b.afterApply(applicationSet(b.repo.URL), func() error { return b.exactly(count) })
}

func (b *benchmark) bystanders() {
	b.deployFew()
	restarted := func() cost {
		_ = b.controller.Stop(os.Kill)
		b.meter.peak.Store(0)
		service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: destination, Name: appName(9) + "-web"}}
		before := b.services.of(service.Name)
		scope.Check(b.t, b.cluster.Client.Delete(b.t.Context(), service))
		return b.timed(b.start, func() error { return errors.Join(b.services.has(0, before), b.services.hasSize(10)) })
	}
	b.show("10 apps, after a restart", restarted(), false)

	b.cluster.Apply(b.t, "", namespace("bystanders"))
	var group errgroup.Group
	group.SetLimit(floorConnections)
	for i := range bystanderCount {
		meta := metav1.ObjectMeta{Namespace: "bystanders", Name: fmt.Sprint("bystander-", i)}
		data := map[string]string{"content": strings.Repeat("x", 1<<10)}
		var object client.Object = &corev1.ConfigMap{ObjectMeta: meta, Data: data}
		if i%2 == 1 {
			object = &corev1.Secret{ObjectMeta: meta, StringData: data}
		}
		group.Go(func() error { return b.cluster.Client.Create(b.t.Context(), object) })
	}
	scope.Check(b.t, group.Wait())

	b.show(fmt.Sprintf("The same, with %d bystanders", bystanderCount), restarted(), false)
}

func (b *benchmark) endurance() {
	b.deployFew()
	for part := range 4 {
		c := b.meter.measure(func() {
			for i := range commitCount / 4 {
				value := fmt.Sprintf("commit-%d-%d", part, i)
				b.repo.Commit(gitserver.Files{configFile(i % 9): configMap(value)})
				b.controller.Pushed(b.repo.URL)
				scope.Await(b.t, patience, func() error { return b.configMaps.has(1, value) })
			}
		})
		commits := (part + 1) * commitCount / 4
		goroutines := metricOf(b.t, b.controller, "go_goroutines ")
		b.show(fmt.Sprintf("Up to commit %d: %.0f goroutines, %d KiB on disk", commits, goroutines, b.diskBytes()>>10), c, false)
	}
}

// diskBytes sums the files that the controller has open, since its packs have no names.
func (b *benchmark) diskBytes() (total int64) {
	descriptors, err := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", b.controller.Pid))
	scope.Check(b.t, err)
	for _, descriptor := range descriptors {
		target, _ := os.Readlink(descriptor)
		info, err := os.Stat(descriptor)
		if err == nil && strings.HasSuffix(target, "(deleted)") {
			total += info.Size()
		}
	}
	return total
}
