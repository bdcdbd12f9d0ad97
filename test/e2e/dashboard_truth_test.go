package e2e_test

import (
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/test/harness"
)

func TestDashboardLeadsToTheContainerThatFails(t *testing.T) {
	w := newWorld(t)
	w.serveKubelet()
	w.deploy("a", files{"a/web.yaml": deployment("web")})
	w.runPods("web")
	w.apply(pod("web-1", w.ownedBy("replicasets/web"), "spec: {initContainers: [{name: migrate, image: 'migrate:1'}]}"))
	w.setStatus("pods/web-1", `{phase: Pending, initContainerStatuses: [{name: migrate, image: migrate, imageID: "", ready: false, restartCount: 3,
		state: {waiting: {reason: CrashLoopBackOff}}}]}`)
	b := w.browse()
	b.open("/apps/$PLANE/a")
	b.shows(".virtual", "Init:CrashLoopBackOff, restarts: 3")
	b.press(".notice", "Read its log")
	b.shows(".log", "web-1/migrate?follow=true")

	b.press(".panel", "Events")
	b.shows(".panel", "There are no Events")
	w.recordEvent("news", "pods/web-1", "it has happened")
	b.shows(".panel", "it has happened")

	b.press(".panel", "Logs")
	w.cluster.Kubectl(t, "", "delete", "pod/web-1", "-n", w.namespace, "--force", "--grace-period=0")
	b.shows("[role=alert]", "Pod $NS/web-1 is no longer among the app's objects")
	b.review("vanished")
	w.apply(pod("web-2", w.ownedBy("replicasets/web")))
	b.press(".notice", "See Deployment web")
	b.shows(".log", "web-2/main")

	b.eval("window.firstLine = document.querySelector('.log div')")
	w.setStatus("pods/web-2", "{phase: Running}")
	w.apply(pod("web-3", w.ownedBy("replicasets/web")))
	b.shows(".log", "web-3/main")
	assert.Equal(t, "true", b.eval("firstLine.isConnected"), "the log goes on, and does not start again")
}

func TestDashboardSaysWhatItCannotSee(t *testing.T) {
	w := newWorld(t)
	w.deploy("a", files{"a/c.yaml": configMap("a", "one"), "a/d.yaml": deployment("web")}, manual, "operation: {sync: {}}")
	w.runPods("web", "web-1")
	w.edit("configmaps/a", "data: {value: by-hand}")
	w.app("a", outOfSync)

	b := w.openBrowser(harness.StartDashboard(t, binary, w.userWithout("list", "pods"), "-n", w.plane.namespace))
	b.open("/apps/$PLANE/a?tab=logs")
	b.shows("main", "No pod could be found", "Pods may be missing")

	b = w.openBrowser(harness.StartDashboard(t, binary, w.userWithout("patch", "configmaps"), "-n", w.plane.namespace))
	b.open("/apps/$PLANE/a?tab=diff")
	b.shows(".diff", "This diff is approximate", "ConfigMap $NS/a")
	assert.NotContains(t, b.text("main"), "The cluster matches")

	b.eval("(window.plainFetch = fetch, window.fetch = () => Promise.reject(new Error()))")
	w.plane.edit("applications/a", "spec: {source: {targetRevision: main}}")
	b.shows("main", "This may be out of date", "a at HEAD")
	b.eval("window.fetch = plainFetch")
	b.shows(".facts", "a at main")
	b.lacks("main", "This may be out of date")
}

func TestDashboardPutsTheAttentionOnTheCause(t *testing.T) {
	w := newWorld(t)
	w.commit(folders("a", "b", "c"))
	w.commit(files{"apps/c/web.yaml": deployment("web")})
	w.plane.apply(folderSet("metadata: {annotations: {flotilla.dev/max-deletions: '1'}}"))
	for _, name := range []string{"a", "b", "c"} {
		w.app(name, synced)
	}
	b := w.browse()

	w.push(files{"apps/a": removed, "apps/b": removed})
	w.app("a", condition(v1alpha1.ConditionComparisonError))
	w.app("b", condition(v1alpha1.ConditionComparisonError))
	b.awaitTrue("document.querySelector('.virtual').innerText.match(/To be deleted/g).length === 2")
	b.shows(".tiles", "1 Needs attention")

	w.crash("web")
	b.shows(".virtual .status", "Degraded")
	w.flotilla(0, "app", "actions", "run", "c", "restart", "--kind", "Deployment")
	b.shows(".virtual", "Not recovered", "has not been Healthy since")
	b.do(chromedp.Reload())
	b.shows(".tiles", "2 Needs attention")
	w.setStatus("deployments/web", "{conditions: null}")
	w.makeReady("web")
	b.shows(".tiles", "1 Needs attention")
}

func TestDashboardListsTheAppsThatAThawDeletes(t *testing.T) {
	w := newWorld(t)
	w.commit(folders("a", "b", "c"))
	w.plane.apply(folderSet())
	for _, name := range []string{"a", "b", "c"} {
		w.app(name, synced)
	}
	b := w.browse()
	w.flotilla(0, "freeze", "default", "--reason", "an outage")
	w.push(files{"apps/c": removed})
	w.app("c", condition(v1alpha1.ConditionComparisonError))
	b.shows(".virtual", "To be deleted")
	b.shows(".tiles", "1 Needs attention")

	// The keyboard comes back to the row that it left.
	b.eval("[...document.querySelectorAll('.virtual a')].find(link => link.pathname.endsWith('/c')).focus()")
	b.do(chromedp.KeyEvent(kb.Enter))
	b.shows(".page-head", "More")
	b.do(chromedp.KeyEvent(kb.Escape))
	b.shows(".tiles", "1 Needs attention")
	b.awaitTrue("document.activeElement.id === 'main'")
	b.do(chromedp.KeyEvent(kb.ArrowDown))
	b.awaitTrue("document.activeElement.pathname?.endsWith('/c')")

	b.open("/apps/$PLANE/a")
	b.shows(".notice", "an outage")
	b.press(".page-head", "More")
	b.press(".menu", "Thaw the project…")
	b.shows("dialog .deletes", "Application $PLANE/c", "ConfigMap $NS/c")
	b.confirm("Thaw and delete 2 objects")
	w.awaitGone("configmaps/c")
}
