package e2e_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flotilla-cd/flotilla/internal/operate"
	"github.com/flotilla-cd/flotilla/test/scope"
)

func TestHistorySaysWhoAndWhat(t *testing.T) {
	w := newWorld(t)
	commit := func(value, author, message string) string {
		w.commit(files{"apps/a/c.yaml": configMap("a", value)})
		w.repo.Git("commit", "--quiet", "--amend", "--author", author+" <author@example.com>", "--message", message)
		return w.repo.Git("rev-parse", "HEAD")
	}
	commit("1", "First Author", "Start the shop\n\nThe body is left out.")
	w.plane.apply(folderSet())
	annotations := withoutMemo(w.app("a", synced))
	second := commit("2", "Second Author", "Clear \x1b[2J\u202ethe screen "+strings.Repeat("é", 5000))
	w.controller.Pushed(w.repo.URL)
	assert.Equal(t, annotations, withoutMemo(w.app("a", synced, at(second))), "an annotation would wake the parent")

	w.restart()
	w.flotilla(0, "app", "sync", "a", "--dry-run")
	assert.Contains(t, w.flotilla(1, "app", "rollback", "a", "7"), "has no ID 7, only 0, 1")
	assert.Contains(t, w.flotilla(1, "app", "rolback", "a", "--reason", "typed in haste"), "did you mean rollback?")
	w.flotilla(0, "app", "rollback", "a")

	shown := w.flotilla(0, "app", "history", "a")
	assert.Regexp(t, `\n0 .* automated +First Author +Start the shop\n`+
		`1 .* automated +Second Author +Clear  \[2J the screen é+…\n`+
		`2 .* admin \(rollback to 0\) +First Author +Start the shop\n$`, shown)
	assert.Equal(t, "0\n1\n2\n", w.flotilla(0, "app", "history", "a", "-o", "id"))
	var history []operate.PastSync
	require.NoError(t, json.Unmarshal([]byte(w.flotilla(0, "app", "history", "a", "-o", "json")), &history))
	assert.Equal(t, second, history[1].Revision)
	assert.Len(t, []rune(history[1].Commits[0].Subject), 120)
	assert.Equal(t, "admin", history[2].StartedBy)
	assert.Equal(t, new(int64(0)), history[2].RollbackTo)
}

func TestAppManifests(t *testing.T) {
	w := newWorld(t)
	content := files{"a/c.yaml": configMap("a", "one"), "a/s.yaml": secretWith("first-password"), "a/copy.yaml": configMap("copy", "first-password")}
	first := w.deploy("a", content, manual, "operation: {sync: {}}").Status.Sync.Revision
	w.edit("configmaps/a", "data: {value: by-hand}")
	w.edit("secrets/login", `metadata: {annotations: {kubectl.kubernetes.io/last-applied-configuration: older-password}}`)
	w.commit(files{"a/c.yaml": configMap("a", "two")})

	for want, flags := range map[string][]string{"two": nil, "one": {"--revision", first}, "by-hand": {"--source", "live"}} {
		shown := w.flotilla(0, append([]string{"app", "manifests", "a"}, flags...)...)
		require.NoError(t, says(shown, []string{"value: " + want, "password: '***'", "value: '***'", "namespace: " + w.namespace}))
		assert.NotRegexp(t, `-password|Zmlyc3Qt|managedFields`, shown)
	}
	assert.Contains(t, w.flotilla(0, "app", "diff", "a", "--revision", first), "+  value: one")
	assert.Contains(t, w.flotilla(1, "app", "manifests", "a", "--source", "cluster"), "git or live")
	assert.Contains(t, w.flotilla(1, "app", "manifests", "a", "--revision", "no-such"), "no-such")
}

// serveKubelet registers a node, named as the namespace is, whose every log is the request for it and one more line.
func (p place) serveKubelet() {
	p.cluster.ServeLogs(p.w, p.w.namespace, func(out http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(out, "%s?%s\nReady\n", strings.TrimPrefix(r.URL.Path, "/containerLogs/"+p.namespace+"/"), r.URL.RawQuery)
		if r.URL.Query().Has("follow") {
			out.(http.Flusher).Flush()
			<-r.Context().Done()
		}
	})
}

// ownedBy is a patch.
func (p place) ownedBy(ref string) string {
	owner := p.get(ref)
	return fmt.Sprintf("metadata: {ownerReferences: [{apiVersion: %s, kind: %s, name: %s, uid: %s, controller: true}]}",
		owner.GetAPIVersion(), owner.GetKind(), owner.GetName(), owner.GetUID())
}

func pod(name string, patches ...string) string {
	return with(`{apiVersion: v1, kind: Pod, metadata: {name: `+name+`, labels: {app: web}},
  spec: {nodeName: $NS, containers: [{name: main, image: "web:1"}, {name: proxy, image: "proxy:1"}]}}`, patches...)
}

// runPods does for a Deployment what the controllers that do not run would do.
func (p place) runPods(name string, pods ...string) {
	p.apply(with(deployment(name), "kind: ReplicaSet", p.ownedBy("deployments/"+name)))
	for _, podName := range pods {
		p.apply(pod(podName, p.ownedBy("replicasets/"+name)))
	}
}

func TestAppLogs(t *testing.T) {
	w := newWorld(t)
	w.serveKubelet()
	w.deploy("a", files{"a/web.yaml": deployment("web"), "a/job.yaml": job("report")})
	assert.Contains(t, w.flotilla(1, "app", "logs", "a"), "has no pod")
	w.runPods("web", "web-1", "web-2")
	w.apply(pod("report-1", w.ownedBy("jobs/report"), "metadata: {annotations: {kubectl.kubernetes.io/default-container: proxy}}"))
	w.apply(deployment("stranger"), pod("bare"))
	w.runPods("stranger", "stranger-1")

	logs := func(flags ...string) string { return w.flotilla(0, append([]string{"app", "logs", "a"}, flags...)...) }
	assert.Equal(t, "report-1/proxy?\nReady\nweb-1/main?\nReady\nweb-2/main?\nReady\n", logs())
	assert.Equal(t, "[web-1/main] Ready\n[web-2/main] Ready\n", logs("--kind", "Deployment", "--name", "web", "--filter", "ready", "--prefix"))
	assert.Equal(t, "web-2/proxy?previous=true&sinceSeconds=60&tailLines=5\nReady\n",
		logs("--kind", "Pod", "--name", "web-2", "-c", "proxy", "--tail", "5", "--since-seconds", "60", "-p"))
	assert.Contains(t, w.flotilla(1, "app", "logs", "a", "-c", "absent"), `container "absent"`)
	assert.Contains(t, w.flotilla(1, "app", "logs", "a", "--name", "stranger"), "has no pod")

	following := scope.StartProcess(t, binary, "app", "logs", "a", "-f", "--kubeconfig", w.cluster.Kubeconfig, "-N", w.plane.namespace)
	w.await(func() error {
		return says(scope.ReadFile(t, following.LogFile), []string{"report-1/proxy?follow", "web-1/main?follow", "web-2/main?follow"})
	})
	assert.False(t, following.Ended())
}

func TestAppLogsOfAnotherCluster(t *testing.T) {
	w := newWorld(t)
	there, token := w.remote("ClusterRoleBinding")
	w.register(clusterConfig{"bearerToken": token}, "")
	there.serveKubelet()
	w.deploy("a", files{"a/pod.yaml": pod("far")}, toRemote)
	assert.Equal(t, "far/main?\nReady\n", w.flotilla(0, "app", "logs", "a"))
	assert.Contains(t, w.flotilla(0, "app", "manifests", "a", "--source", "live"), "name: far")

	refused := w.runAs(w.userWithout("list", "secrets"), "app", "logs", "a")
	assert.NoError(t, says(refused.Stderr, []string{`cannot list resource "secrets"`, "--destination-context"}))
	assert.Contains(t, w.flotilla(1, "app", "logs", "a", "--destination-context", "envtest"), "has no pod", "that context is the local cluster")
}
