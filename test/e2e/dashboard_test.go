package e2e_test

import (
	"net/http"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/test/harness"
)

const (
	markup      = "<img src=x onerror=alert(1)>"
	pausedField = `.metadata.annotations.flotilla\.dev/paused`
)

// crash gives a Deployment a pod that does not start.
func (p place) crash(name string) {
	p.runPods(name, name+"-1")
	p.setStatus("pods/"+name+"-1", `{phase: Running, containerStatuses: [{name: main, image: web, imageID: "", ready: false, restartCount: 4,
		state: {waiting: {reason: CrashLoopBackOff, message: back-off restarting failed container}}}]}`)
	p.setStatus("deployments/"+name, `{observedGeneration: 1, conditions: [{type: Progressing, status: "False", reason: ProgressDeadlineExceeded}]}`)
}

func TestDashboardFromTheFleetToTheLogLine(t *testing.T) {
	w := newWorld(t)
	w.serveKubelet()
	content := files{"apps/cart/envs/prod/d.yaml": deployment("cart"), "apps/cart/envs/prod/s.yaml": secretWith("first-password")}
	for _, app := range []string{"cart", "catalog", "checkout", "search"} {
		for _, environment := range []string{"staging", "prod"} {
			content["apps/"+app+"/envs/"+environment+"/c.yaml"] = configMap(app+"-"+environment, markup)
		}
	}
	content["platform/source.yaml"] = `{apiVersion: flotilla.dev/v1alpha1, kind: AppsSource,
  metadata: {name: shop, namespace: $PLANE, annotations: {flotilla.dev/max-deletions: "1"}},
  spec: {repoURL: $REPO, include: [apps], environments: [{name: staging}, {name: prod}],
    defaults: {labels: {team: shop}, destination: {namespace: $NS}}}}`
	w.deploy("platform", content)
	w.app("cart-prod", synced)
	b := w.browse()
	b.shows(".tiles", "9 All", "0 Needs attention")

	w.crash("cart")
	w.push(files{"apps/search": removed})
	w.plane.apply(application("lost"), `{apiVersion: flotilla.dev/v1alpha1, kind: AppsSource, metadata: {name: typo}, spec: {repoURL: $REPO, revision: nowhere}}`)
	b.shows(".virtual", "Degraded", "Needs approval", "typo AppsSource", "nowhere")
	b.review("fleet")

	// chromedp types a key's character even if the page has taken the key.
	b.do(chromedp.KeyEvent("/" + kb.Backspace + "cart"))
	b.press(".tiles", "3 Needs attention")
	b.awaitTrue("location.search === '?q=cart&state=attention'")
	b.do(chromedp.Reload())
	b.shows(".tiles [aria-current]", "3 Needs attention")
	b.typeInto(".filters", "Search", kb.ArrowDown+kb.ArrowDown+kb.Enter)
	b.shows(".breadcrumb", "Application platform", "AppsSource shop")
	b.shows(".notice", "Pod $NS/cart-1", "CrashLoopBackOff")
	b.shows(".virtual", "Deployment · $NS", "ReplicaSet · $NS", "CrashLoopBackOff, restarts: 4")
	b.review("app")
	b.press(".notice", "Read its log")
	b.shows(".log", "cart-1/main?follow=true", "Ready")
	b.review("log")

	b.do(chromedp.KeyEvent(kb.Escape))
	b.press(".objects", "Graph")
	b.press(".graph", "login")
	b.press(".panel", "Live YAML")
	b.shows(".panel pre", "kind: Secret", "'***'")
	assert.NotContains(t, b.text("body"), "Zmlyc3Qt")
	b.press(".graph", "cart-prod")
	b.press(".panel", "Desired YAML")
	b.shows(".panel pre", markup)
	assert.Equal(t, "0", b.eval("document.querySelectorAll('main img').length"))
	b.review("graph")

	b.press(".graph", "cart Deployment")
	b.press(".panel", "Scale")
	b.typeInto("dialog", "Replicas", "1")
	b.confirm("Scale")
	b.press(".panel", "Restart")
	b.confirm("Restart")
	assert.NotEmpty(t, w.field("deployments/cart", `.spec.template.metadata.annotations.kubectl\.kubernetes\.io/restartedAt`))
	w.apply(pod("cart-2", w.ownedBy("replicasets/cart")))
	b.shows(".graph", "cart-2")

	// This draws the panel alone anew, after which the page hears a key before the panel does.
	b.press(".panel", "Restart")
	b.confirm("Cancel")
	b.do(chromedp.KeyEvent(kb.Escape))
	b.awaitTrue("!document.querySelector('.panel') && location.pathname.startsWith('/apps/')")
	b.do(chromedp.KeyEvent(kb.Escape))
	b.awaitTrue("location.search === '?q=cart&state=attention'")

	b.press(".top", "Hierarchy")
	b.shows(".virtual", "shop AppsSource", "catalog-prod")
	b.review("hierarchy")
	b.press(".virtual", "Children of shop")
	b.lacks(".virtual", "catalog-prod")
	b.press(".top", "Light or dark")
	assert.Equal(t, "dark", b.eval("getComputedStyle(document.body).colorScheme"))

	b.press(".top", "Applications")
	b.press(".virtual", "Review…")
	b.shows("dialog", "This deletes 4 objects", "$PLANE/search-prod", "$PLANE/search-staging", "it is no longer generated",
		"ConfigMap $NS/search-prod (with search-prod)")
	b.review("approve")
	b.confirm("Approve and delete 4 objects")
	w.plane.awaitGone("applications/search-prod", "applications/search-staging")
	b.lacks(".virtual", "search-prod")
}

func TestDashboardDoesOnlyWhatItShowed(t *testing.T) {
	w := newWorld(t)
	const asks = "metadata: {annotations: {argocd.argoproj.io/sync-options: Prune=confirm}}"
	content := files{"a/c.yaml": configMap("a", "one"), "a/old.yaml": configMap("old", "1"), "a/kept.yaml": configMap("kept", "1", asks)}
	first := w.deploy("a", content, manual, "operation: {sync: {}}").Status.Sync.Revision
	b := w.browse()
	b.open("/apps/$PLANE/a?tab=diff")
	b.shows(".diff", "The cluster matches "+first[:7])

	w.push(files{"a/c.yaml": configMap("a", "two"), "a/old.yaml": removed})
	b.shows(".diff", "value: two", "$NS/old", "a prune deletes it")
	w.edit("configmaps/a", "data: {value: by-hand}")
	b.shows(".diff .removed", "by-hand")
	b.review("diff")

	b.press(".page-head", "Sync")
	b.tick("dialog", "Prune")
	b.shows("dialog", "This deletes 1 object", "ConfigMap $NS/old", "value: two")
	b.review("sync")
	w.app("a", at(w.push(files{"a/c.yaml": configMap("a", "three"), "a/kept.yaml": removed})))
	b.press("dialog", "Sync and delete 1 object")
	b.shows("dialog", "has changed since it was shown")
	assert.Equal(t, "by-hand", w.value("a"))
	b.press("dialog", "Look again")
	b.shows("dialog", "This deletes 2 objects", "value: three")
	// The controller has not heard of this commit, and would find it as the sync starts.
	w.commit(files{"a/c.yaml": configMap("a", "unseen")})
	b.confirm("Sync and delete 2 objects")
	b.press(".notice", "Review the deletion…")
	b.shows("dialog", "This deletes 1 object", "$NS/kept")
	b.confirm("Confirm pruning")
	w.awaitGone("configmaps/old", "configmaps/kept")
	w.app("a", idle)
	assert.Equal(t, "three", w.value("a"))

	b.press("main", "History")
	b.shows(".entries", "ID 0", "Deployed")
	b.press(".entries", "Roll back to "+first[:7])
	b.shows("dialog .diff", "value: one")
	b.confirm("Roll back")
	w.awaitValue("a", "one")
	w.app("a", idle)

	w.push(files{"a/hook.yaml": job("check", "metadata: {annotations: {argocd.argoproj.io/hook: PostSync}}")})
	w.plane.edit("applications/a", "operation: {sync: {}}")
	w.finishJob("check", false)
	b.shows(".entries .badge.bad", "PostSync hook failed")
	b.review("history")
	b.press(".notice", "Look at it")
	b.shows(".object-row.selected .badge.bad", "Degraded")
	b.open("/?state=attention")
	b.shows(".virtual", "Sync failed")
}

func TestDashboardSaysWhatAutomationWillDelete(t *testing.T) {
	w := newWorld(t)
	content := files{"apps/a/old.yaml": configMap("old", "1")}
	for _, name := range []string{"a", "b", "c"} {
		content["apps/"+name+"/c.yaml"] = configMap(name, "1")
	}
	w.commit(content)
	w.plane.apply(folderSet())
	w.awaitPresent("configmaps/old")
	b := w.browse()
	b.shows(".tiles", "3 Healthy")
	b.tick("main", "Select all")
	b.press(".selection", "Pause")
	b.confirm("Pause")
	b.shows(".tiles", "3 Paused")

	w.app("a", at(w.push(files{"apps/a/old.yaml": removed, "apps/b": removed})))
	b.press(".selection", "Resume")
	b.shows("dialog", "ConfigMap $NS/old", "Application $PLANE/b", "no longer generates it", "ConfigMap $NS/b")
	b.review("resume")
	b.confirm("Resume and delete 3 objects")
	w.awaitGone("configmaps/old", "configmaps/b")

	b.open("/apps/$PLANE/c")
	b.press(".page-head", "More")
	b.press(".menu", "Freeze the project…")
	b.typeInto("dialog", "Reason", "an outage")
	b.confirm("Freeze")
	b.shows(".notice", "frozen by admin (an outage)")
	w.app("c", at(w.push(files{"apps/c/c.yaml": configMap("other", "1")})))
	b.press(".page-head", "Sync")
	b.shows("dialog", "Overrule the freeze")
	assert.Equal(t, "true", b.eval("document.querySelector('dialog [type=submit]').disabled"))
	b.confirm("Cancel")
	b.press(".page-head", "More")
	b.press(".menu", "Thaw the project…")
	b.shows("dialog .deletes", "ConfigMap $NS/c")
	b.confirm("Thaw and delete 1 object")
	w.awaitGone("configmaps/c")
}

func TestDashboardShowsWhatEachEnvironmentRuns(t *testing.T) {
	w := newWorld(t)
	content := files{"web-test/c.yaml": configMap("test", "1")}
	for _, environment := range []string{"staging", "prod"} {
		content["apps/web/envs/"+environment+"/c.yaml"] = configMap(environment, "1")
		content["apps/web/envs/"+environment+"/old.yaml"] = configMap("old-"+environment, "1")
	}
	first := w.commit(content)
	w.plane.apply(`{apiVersion: flotilla.dev/v1alpha1, kind: AppsSource, metadata: {name: shop}, spec: {repoURL: $REPO, include: [apps],
  environments: [{name: staging}, {name: prod, follows: staging, promotion: {manual: true}}], defaults: {destination: {namespace: $NS}}}}`)
	w.plane.apply(application("web-test", manual, "metadata: {labels: {environment: test, team: other}}"))
	b := w.browse()
	b.press(".top", "Environments")
	b.press(".virtual", "Promote web-prod")
	b.confirm("Promote")
	w.awaitPresent("configmaps/old-prod")

	second := w.push(files{"apps/web/envs/staging/old.yaml": removed, "apps/web/envs/prod/old.yaml": removed})
	b.shows(".family", "staging Healthy "+second[:7], "Healthy "+first[:7]+" "+second[:7]+" is waiting", "test Out of sync Not deployed yet")
	assert.Equal(t, "2", b.eval("document.querySelectorAll('.family').length"), "another team's namesake has a row of its own")
	b.review("environments")
	b.eval("document.querySelector('.brand img').removeAttribute('alt')")
	assert.Contains(t, b.axeViolations(), "image-alt", "axe is able to object")
	b.press(".virtual", "Promote web-prod")
	b.shows("dialog .deletes", "ConfigMap $NS/old-prod")
	b.confirm("Promote and delete 1 object")
	w.awaitGone("configmaps/old-prod")
}

func TestDashboardApprovesOnlyTheListThatItShowed(t *testing.T) {
	w := newIdleWorld(t)
	names := w.storeLongHold(3)
	b := w.browse()
	b.press(".virtual", "Review…")
	b.shows("dialog", append(names, "This deletes 503 objects", "3 of them are not listed")...)

	w.plane.edit("applications/a", `metadata: {annotations: {flotilla.dev/held-deletion: '{"digest": "fedcba", "cause": "it is new"}'}}`)
	b.press("dialog", "Approve")
	b.shows("dialog", "has changed since it was shown")
	w.plane.edit("applications/a", "metadata: {annotations: {flotilla.dev/held-deletion: null}}")
	b.press("dialog", "Look again")
	b.shows("dialog", "holds no deletion")
	assert.Empty(t, w.plane.field("applications/a", approvalField))
}

func TestDashboardStaysTrueToAChangingCluster(t *testing.T) {
	w := newIdleWorld(t)
	w.plane.apply(application("a"), application("b"))
	relay := w.cluster.Relay(w)
	b := w.openBrowser(harness.StartDashboard(w, binary, relay.Kubeconfig, "-n", w.plane.namespace))
	b.shows("#connection", "Live")

	// A browser allows six plain connections to a host, and each tab holds a stream open.
	for range 7 {
		tab, closeTab := chromedp.NewContext(b.tab)
		t.Cleanup(closeTab)
		other := browser{w: w, tab: tab}
		other.do(chromedp.Navigate(b.eval("location.href")))
		other.shows(".tiles", "2 All")
		b = other
	}

	b.eval("(window.link = document.querySelector('.virtual a'), link.dispatchEvent(new PointerEvent('pointermove', {bubbles: true})))")
	w.plane.edit("applications/b", "status: {conditions: [{type: ComparisonError, message: worse}]}")
	w.plane.edit("applications/a", paused)
	b.shows(".virtual", "Worse", "Paused")
	assert.Equal(t, "true", b.eval("link === document.querySelector('[data-index=\"0\"] a')"), "the row under the pointer stays")

	relay.Cut()
	b.shows("#connection", "Not live")
	b.shows("[role=alert]", "has not been current since", "Cannot watch")
	since := b.text("[role=alert] strong")
	b.eval("window.noticedAt = Date.now()")
	b.awaitTrue("Date.now() - noticedAt > 1000")
	b.eval("sessionStorage.clear()")
	b.do(chromedp.Reload())
	b.shows("[role=alert] strong", since)
	w.plane.delete("applications/b")
	relay.Mend()
	b.shows("#connection", "Live")
	b.shows(".tiles", "1 All")

	relay.Hang()
	b.shows("[role=alert]", "has not been current since", "does not answer")
}

func TestDashboardLabelsTheDiffOfSomeoneWhoMayOnlyRead(t *testing.T) {
	w := newWorld(t)
	w.deploy("a", files{"a/c.yaml": configMap("a", "one"), "a/d.yaml": deployment("web")}, manual, "operation: {sync: {}}")
	w.app("a", at(w.push(files{"a/c.yaml": configMap("a", "two")})))
	page := harness.LocalPage(t, harness.StartDashboard(t, binary, w.userWithout("patch", "configmaps"), "-n", w.plane.namespace))
	_, diff := page.Request(w.expand("/api/apps/$PLANE/a/diff"), "")
	assert.NoError(t, says(diff, []string{`"approximate":true`, "+  value: two"}))
	assert.NotContains(t, diff, "Deployment")
}

func TestDashboardAnswersOnlyItsOwnPage(t *testing.T) {
	w := newIdleWorld(t)
	w.plane.apply(application("a"))
	page := harness.LocalPage(t, harness.StartDashboard(t, binary, w.cluster.Kubeconfig, "-n", w.plane.namespace))
	intent := w.planned(page, "pause", "a")
	pause := func(alter func(*http.Request)) int {
		status, _ := page.Request("/api/do", intent, alter)
		return status
	}
	assert.Equal(t, http.StatusUnauthorized, pause(func(r *http.Request) { r.Header.Del("Authorization") }))
	assert.Equal(t, http.StatusForbidden, pause(func(r *http.Request) { r.Header.Set("Origin", "https://other.example.com") }))
	assert.Equal(t, http.StatusForbidden, pause(func(r *http.Request) { r.Host = "other.example.com" }))
	_, err := page.Dial("/api/fleet", "https://other.example.com")
	assert.ErrorContains(t, err, "403")
	_, err = harness.LocalPage(t, page.URL).Dial("/api/fleet", page.URL)
	assert.ErrorContains(t, err, "401")
	assert.Empty(t, w.app("a").Annotations)
	assert.Equal(t, http.StatusOK, pause(func(*http.Request) {}))
	assert.Equal(t, "true", w.app("a").Annotations[v1alpha1.AnnotationPaused])
	assert.Contains(t, w.flotilla(1, "ui", "--address", ":0"), "only on loopback")
}
