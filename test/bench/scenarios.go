package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/test/gitserver"
	"github.com/flotilla-cd/flotilla/test/scope"
)

const (
	appsPerCluster = 100
	bystanderCount = 50_000
	commitCount    = 1000
)

var scenarios = map[string]func(*benchmark){
	"life": (*benchmark).life, "helm": (*benchmark).helm, "fan-out": (*benchmark).fanOut,
	"bystanders": (*benchmark).bystanders, "endurance": (*benchmark).endurance, "offline": (*benchmark).offline, "dashboard": (*benchmark).dashboard,
}

func (b *benchmark) helm() {
	b.fill(chartRepository(*apps))
	set := strings.Replace(applicationSet(b.repo.URL), "path: '{{.path.path}}'", "path: chart, helm: {valueFiles: ['/{{.path.path}}/values.yaml']}", 1)
	b.show("Helm: cold start", b.timed(func() { b.cluster.Apply(b.t, controlPlane, set) }, func() error { return b.exactly(*apps) }), true)
	b.show("Helm: one-file commit", medianCost(func(app int) cost {
		return b.afterCommit(gitserver.Files{"apps/" + appName(app) + "/values.yaml": "value: second\n"}, func() error { return b.configMaps.has(app+1, "second") })
	}), false)
}

// fanOut puts one API server behind many addresses. Each is registered with a namespace of its own, as if that were all of it.
func (b *benchmark) fanOut() {
	b.fill(repository(appsPerCluster))
	clusters, admin := max(*apps/appsPerCluster, 1), b.cluster.Config
	var connections atomic.Int64
	for i := range clusters {
		name := fmt.Sprint("cluster-", i)
		b.cluster.Apply(b.t, "", namespace(name))
		config, err := json.Marshal(map[string]any{"tlsClientConfig": map[string][]byte{"caData": admin.CAData, "certData": b.installation.User.Config.CertData, "keyData": b.installation.User.Config.KeyData}})
		scope.Check(b.t, err)
		scope.Check(b.t, b.cluster.Client.Create(b.t.Context(), &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Namespace: controlPlane, Name: name, Labels: map[string]string{v1alpha1.LabelSecretType: "cluster", "bench": "true"}},
			StringData: map[string]string{"name": name, "server": b.forward(&connections), "namespaces": name, "config": string(config)},
		}))
	}
	set := strings.NewReplacer(
		"  - git: {", "  - matrix:\n      generators:\n      - clusters: {selector: {matchLabels: {bench: 'true'}}}\n      - git: {", "name: '{{.path.basename}}'", "name: '{{.name}}-{{.path.basename}}'",
		"server: https://kubernetes.default.svc, namespace: "+destination, "name: '{{.name}}', namespace: '{{.name}}'",
	).Replace(applicationSet(b.repo.URL))
	c := b.timed(func() { b.cluster.Apply(b.t, controlPlane, set) }, func() error { return b.apps.has(clusters*appsPerCluster, string(v1alpha1.SyncStatusSynced)) })
	b.show(fmt.Sprintf("Fan-out to %d clusters, with %d connections", clusters, connections.Load()), c, true)
}

// forward gives another address of the API server, and counts the connections that are open to it.
func (b *benchmark) forward(open *atomic.Int64) string {
	target, err := url.Parse(b.cluster.Config.Host)
	scope.Check(b.t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	scope.Check(b.t, err)
	b.t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			go func() {
				defer near.Close()
				if far, err := net.Dial("tcp", target.Host); err == nil {
					defer far.Close()
					open.Add(1)
					defer open.Add(-1)
					go func() { _, _ = io.Copy(near, far) }()
					_, _ = io.Copy(far, near)
				}
			}()
		}
	}()
	return "https://" + listener.Addr().String()
}

// small deploys a few apps, one of them with a Secret, so that both kinds of bystander are watched.
func (b *benchmark) small() {
	const count = 10
	files := repository(count)
	files[configFile(count-1)] += "---\napiVersion: v1\nkind: Secret\nmetadata: {name: login}\n"
	b.fill(files)
	b.timed(func() { b.cluster.Apply(b.t, controlPlane, applicationSet(b.repo.URL)) }, func() error { return b.exactly(count) })
}

func (b *benchmark) bystanders() {
	b.small()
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
		meta, data := metav1.ObjectMeta{Namespace: "bystanders", Name: fmt.Sprint("bystander-", i)}, map[string]string{"content": strings.Repeat("x", 1<<10)}
		object := []client.Object{&corev1.ConfigMap{ObjectMeta: meta, Data: data}, &corev1.Secret{ObjectMeta: meta, StringData: data}}[i%2]
		group.Go(func() error { return b.cluster.Client.Create(b.t.Context(), object) })
	}
	scope.Check(b.t, group.Wait())
	b.show(fmt.Sprintf("The same, with %d bystanders", bystanderCount), restarted(), false)
}

func (b *benchmark) endurance() {
	b.small()
	for part := range 4 {
		c := b.meter.measure(func() {
			for i := range commitCount / 4 {
				value := fmt.Sprintf("commit-%d-%d", part, i)
				b.repo.Commit(gitserver.Files{configFile(i % 9): configMap(value)})
				b.controller.Pushed(b.repo.URL)
				scope.Await(b.t, patience, func() error { return b.configMaps.has(1, value) })
			}
		})
		b.show(fmt.Sprintf("Up to commit %d: %.0f goroutines, %d KiB on disk", (part+1)*commitCount/4, b.metric("go_goroutines "), b.diskBytes()>>10), c, false)
	}
}

// diskBytes sums the files that the controller has open, since its packs have no names.
func (b *benchmark) diskBytes() (total int64) {
	descriptors, err := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", b.controller.Pid))
	scope.Check(b.t, err)
	for _, descriptor := range descriptors {
		target, _ := os.Readlink(descriptor)
		if info, err := os.Stat(descriptor); err == nil && strings.HasSuffix(target, "(deleted)") {
			total += info.Size()
		}
	}
	return total
}
