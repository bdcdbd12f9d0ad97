package e2e_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/test/localcluster"
)

const (
	rendersSample = `flotilla_renders_total{result="success"}`
	restingSample = "flotilla_found_at_rest_total"
)

func hasMemo(app *v1alpha1.Application) error {
	return expect(app.Annotations[v1alpha1.AnnotationMemo] != "", true)
}

// withoutMemo gives the app's other annotations.
func withoutMemo(app *v1alpha1.Application) map[string]string {
	delete(app.Annotations, v1alpha1.AnnotationMemo)
	return app.Annotations
}

func (w *world) awaitResting(count float64) {
	w.Helper()
	w.await(func() error { return expect(w.metric(restingSample), count) })
}

func TestRestartRendersOnlyWhatHasChanged(t *testing.T) {
	w := newWorld(t)
	w.commit(files{
		"base/kustomization.yaml":         "resources: [web.yaml]",
		"base/web.yaml":                   deployment("web", "spec: {template: {spec: {containers: [{name: main, image: web, resources: {limits: {cpu: 0.5}}}]}}}"),
		"apps/overlay/kustomization.yaml": "resources: [../../base]",
		"apps/chart/Chart.yaml":           "{apiVersion: v2, name: chart, version: 1.0.0}",
		"apps/chart/templates/c.yaml":     configMap("chart", "{{ randAlpha 8 }}"),
		"apps/pruned/old.yaml":            configMap("old", "1"),
	})
	w.launch([]string{"committed", "drifted", "pruned", "later"})
	for _, name := range []string{"chart", "overlay", "committed", "drifted", "pruned", "later"} {
		w.app(name, synced, hasMemo)
	}

	w.kill()
	w.commit(files{"apps/committed/config.yaml": configMap("committed", "2"), "apps/pruned/old.yaml": removed})
	w.edit("configmaps/drifted", "data: {value: by-hand}")
	untouched := w.app("later").ResourceVersion
	w.start()
	w.awaitValue("committed", "2")
	w.awaitValue("drifted", "1")
	w.awaitGone("configmaps/old")
	w.awaitResting(3)
	assert.Equal(t, 3.0, w.metric(rendersSample))
	assert.Equal(t, untouched, w.app("later").ResourceVersion)

	// An app that rests still hears of commits, of drift and of its health.
	revision := w.push(files{"apps/later/config.yaml": configMap("later", "2")})
	w.app("later", synced, at(revision))
	w.makeReady("web")
	w.app("overlay", health(v1alpha1.HealthHealthy))
	w.delete("configmaps/chart")
	w.awaitPresent("configmaps/chart")
}

// launchWithMemos returns once a new process could take the apps to be at rest.
func (w *world) launchWithMemos(names ...string) {
	w.Helper()
	w.launch(names)
	for _, name := range names {
		w.app(name, hasMemo)
	}
}

// holdLists keeps the next controller from listing the apps' objects, until release is called.
func (w *world) holdLists() (release func()) {
	released := make(chan struct{})
	held := []string{"/api/v1/configmaps", "/apis/apps/v1/deployments", "/apis/autoscaling/v2/horizontalpodautoscalers"}
	server := localcluster.Proxy(w, w.installation.User.Config)
	proxy := localcluster.Listen(w, http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		if slices.Contains(held, r.URL.Path) {
			select {
			case <-released:
			case <-r.Context().Done():
			}
		}
		server.ServeHTTP(out, r)
	}))
	w.installation.User.Kubeconfig = localcluster.Kubeconfig(w, proxy.URL)
	return func() { close(released) }
}

func TestRestartDeploysAnEditBeforeItHasListedTheCluster(t *testing.T) {
	w := newWorld(t)
	w.commit(files{"apps/edited/web.yaml": deployment("web"), "apps/shrunk/old.yaml": configMap("old", "1")})
	names := []string{"edited", "grown", "shrunk", "taken"}
	w.launchWithMemos(names...)

	w.kill()
	w.apply(`{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web},
  spec: {maxReplicas: 9, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}`)
	w.apply(configMap("stray", "1", argo("tracking-id", "edited:/ConfigMap:$NS/stray", "installation-id", "$NS")))
	w.edit("configmaps/taken", argo("tracking-id", "other:/ConfigMap:$NS/taken"))
	revision := w.commit(files{
		"apps/edited/config.yaml": configMap("edited", "2"),
		"apps/edited/web.yaml":    deployment("web", withImage("web:2"), "spec: {replicas: 5}"),
		"apps/grown/config.yaml":  configMap("grown", "2"),
		"apps/grown/new.yaml":     configMap("new", "1"),
		"apps/shrunk/config.yaml": configMap("shrunk", "2"),
		"apps/shrunk/old.yaml":    removed,
		"apps/taken/config.yaml":  configMap("taken", "2"),
	})
	release := w.holdLists()
	w.start()

	w.app("edited", at(revision), operation(v1alpha1.OperationSucceeded), outOfSync)
	assert.Equal(t, "2", w.value("edited"))
	assert.Equal(t, "web:2", w.field("deployments/web", ".spec.template.spec.containers[0].image"))
	assert.Equal(t, "1", w.field("deployments/web", ".spec.replicas"), "the new autoscaler decides that")
	// This commit takes a fetch and a render, by when a sync of the others would have written.
	w.await(func() error { return expect(w.metric(rendersSample), 4) })
	w.push(files{"apps/edited/config.yaml": configMap("edited", "2") + "\n# again"})
	w.await(func() error { return expect(w.metric(rendersSample), 5) })
	for _, name := range []string{"grown", "shrunk", "taken", "old", "stray"} {
		assert.Equal(t, "1", w.value(name), "%s waits for the lists", name)
	}

	release()
	w.awaitGone("configmaps/old", "configmaps/stray")
	for _, name := range names {
		w.awaitValue(name, "2")
		w.app(name, synced)
	}
}

// An app that is synced ahead of the lists seems to have nothing to prune. Its extra object may still have moved.
func TestRestartHoldsAPruneThatComesToLightAfterTheSync(t *testing.T) {
	w := newWorld(t)
	w.launchWithMemos("broken", "edited")

	w.kill()
	w.apply(configMap("moved", "1", argo("tracking-id", "edited:/ConfigMap:$NS/moved", "installation-id", "$NS")))
	revision := w.commit(files{
		"apps/edited/config.yaml": configMap("edited", "2"),
		"apps/broken/moved.yaml":  configMap("moved", "1") + "\t- broken",
	})
	release := w.holdLists()
	w.start()
	w.app("edited", at(revision), operation(v1alpha1.OperationSucceeded), outOfSync)
	w.app("broken", condition(v1alpha1.ConditionComparisonError, "moved.yaml"))

	release()
	w.app("edited", condition(v1alpha1.ConditionDeletionHeld, "ConfigMap", "/broken"))
	assert.Equal(t, "1", w.value("moved"))
}

func TestForgedStatusJustifiesNoDeletion(t *testing.T) {
	w := newWorld(t)
	w.commit(files{"apps/b/shared.yaml": configMap("shared", "1")})
	w.launch([]string{"a", "b"})
	w.app("b", hasMemo)
	uid := w.uid("configmaps/shared")

	// The object now has the marker of a, which does not declare it, and the status of b no longer lists it.
	w.kill()
	marker := strings.Replace(w.field("configmaps/shared", `.metadata.annotations.argocd\.argoproj\.io/tracking-id`), "b:", "a:", 1)
	w.edit("configmaps/shared", argo("tracking-id", marker))
	w.plane.edit("applications/b", "status: {resources: [{version: v1, kind: ConfigMap, namespace: $NS, name: b, status: Synced}]}")
	w.start()

	w.app("b", synced, func(app *v1alpha1.Application) error { return expect(len(app.Status.Resources), 2) })
	w.settle("a", "b")
	assert.Equal(t, uid, w.uid("configmaps/shared"))
	assert.Zero(t, w.metric(restingSample))
}

func TestMemosAreWorthlessWithoutTheirKey(t *testing.T) {
	w := newWorld(t)
	w.deploy("a", files{"a/c.yaml": configMap("a", "1")})
	w.app("a", hasMemo)
	w.kill()
	w.plane.delete("secrets/flotilla-memo-key")
	w.start()

	w.await(func() error { return expect(w.metric(rendersSample), 1) })
	assert.Zero(t, w.metric(restingSample))
}

func TestRestingAppFollowsItsProjectAndTheSettings(t *testing.T) {
	w := newWorld(t)
	w.plane.apply(project("team"))
	w.commit(files{"a/c.yaml": configMap("a", "1"), "a/hook.yaml": job("migrate", argo("hook", "PreDelete"))})
	w.plane.apply(application("a", "spec: {project: team}"))
	w.app("a", synced, hasMemo)
	w.deploy("b", files{"b/c.yaml": configMap("b", "1")})
	w.restart()
	w.awaitResting(2)

	w.plane.edit("appprojects/team", "spec: {namespaceResourceBlacklist: [{group: batch, kind: Job}]}")
	w.app("a", condition(v1alpha1.ConditionInvalidSpecError, "Job"))

	w.configure(map[string]string{"application.resourceTrackingMethod": "annotation+label"})
	w.awaitField("configmaps/b", `.metadata.labels.app\.kubernetes\.io/instance`, "b")
}

func TestFollowersRestAndArePromotedAfterARestart(t *testing.T) {
	p := newPipeline(t)
	p.commit(folders("a", "b"))
	p.prodFollowsStaging("")
	for _, name := range []string{"a-staging", "a-prod", "b-staging", "b-prod"} {
		p.app(name, synced, hasMemo)
	}
	p.restart()
	p.awaitResting(4)
	assert.Zero(t, p.metric(rendersSample))

	release := p.push(files{"apps/a/config.yaml": configMap("a", "2"), "apps/b/config.yaml": configMap("b", "bad")})
	p.prod.awaitValue("a", "2")
	p.app("b-prod", synced, awaitsPromotion(release[:7], "b-staging"))
	assert.Equal(t, "1", p.prod.value("b"))
}
