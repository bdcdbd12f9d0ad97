package e2e_test

import (
	"context"
	"flag"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/test/harness"
	"github.com/flotilla-cd/flotilla/test/scope"
)

var screenshots = flag.String("screenshots", "", "a folder for pictures of the dashboard")

type browser struct {
	w   *world
	tab context.Context
}

func (w *world) browse() browser {
	tab, err := harness.OpenTab(w)
	if err != nil {
		w.Skip(err)
	}
	b := browser{w, tab}
	address := harness.StartDashboard(w, binary, w.cluster.Kubeconfig, "-n", w.plane.namespace)
	b.do(chromedp.Navigate(address))
	return b
}

func (b browser) do(actions ...chromedp.Action[chromedp.Void]) {
	b.w.Helper()
	require.NoError(b.w, chromedp.Do(b.tab, actions...))
}

func (b browser) eval(script string) string {
	b.w.Helper()
	result, err := chromedp.Run(b.tab, chromedp.Evaluate[string]("String("+script+")"))
	require.NoError(b.w, err)
	return result
}

func (b browser) shows(selector string, words ...string) {
	b.w.Helper()
	b.w.await(func() error {
		return says(b.eval(fmt.Sprintf("document.querySelector(%q)?.innerText", selector)), words)
	})
}

// press reaches a button by keyboard, as Tab would, and presses Enter.
func (b browser) press(within, label string) {
	b.w.Helper()
	// None takes the focus while a dialog is still open.
	b.w.await(func() error {
		const focus = "[...document.querySelectorAll(%q)].filter(b => b.innerText === %q)" +
			".some(b => (b.focus(), document.activeElement === b))"
		return expect(b.eval(fmt.Sprintf(focus, within+" button", label)), "true")
	})
	b.do(chromedp.KeyEvent(kb.Enter))
}

func (b browser) photograph(name string) {
	if *screenshots != "" {
		picture := must(chromedp.Run(b.tab, chromedp.CaptureScreenshot()))
		scope.WriteFile(b.w, *screenshots, name+".png", string(picture))
	}
}

func TestDashboard(t *testing.T) {
	w := newWorld(t)
	content := files{"billing/config.yaml": configMap("billing", "1")}
	for _, app := range []string{"cart", "catalog", "checkout", "search"} {
		for _, environment := range []string{"staging", "prod"} {
			content["apps/"+app+"/envs/"+environment+"/c.yaml"] = configMap(app+"-"+environment, "1")
		}
	}
	content["apps/cart/envs/prod/d.yaml"] = deployment("cart")
	content["platform/source.yaml"] = `{apiVersion: flotilla.dev/v1alpha1, kind: AppsSource,
  metadata: {name: shop, namespace: $PLANE, annotations: {flotilla.dev/max-deletions: "1"}},
  spec: {repoURL: $REPO, include: [apps], environments: [{name: staging}, {name: prod}],
    defaults: {labels: {team: shop}, destination: {namespace: $NS}}}}`
	w.deploy("platform", content)
	w.deploy("billing", files{"billing/more.yaml": configMap("rates", "1")}, manual, "operation: {sync: {}}")
	b := w.browse()
	b.shows("#summary", "10 of 10 apps", "10 Synced")

	const markup = "<img src=x onerror=alert(1)>"
	w.push(files{"billing/config.yaml": configMap("billing", markup), "apps/search": removed})
	b.shows("#rows", "OutOfSync")
	b.shows("#holds", "search-prod, search-staging")
	b.do(chromedp.KeyEvent("/"), chromedp.KeyEvent("bill"))
	b.shows("#summary", "1 of 10")
	b.do(chromedp.KeyEvent(kb.ArrowDown), chromedp.KeyEvent(kb.Enter))
	b.shows("#panel", "not synced automatically", "rates", "History")
	b.press("#panel", "Compare with git")
	b.shows("#panel pre", markup)
	assert.Equal(t, "0", b.eval("document.querySelectorAll('main img').length"))
	b.eval("(document.forms.filters.reset(), document.forms.filters.oninput())")
	b.photograph("fleet")

	b.press("#panel", "Sync")
	b.photograph("confirm")
	b.press("#confirm", "Cancel")
	assert.Equal(t, "1", w.value("billing"))
	b.press("#panel", "Sync")
	b.press("#confirm", "Sync")
	w.awaitValue("billing", markup)
	b.press("#panel", "Pause")
	b.press("#confirm", "Pause")
	w.plane.awaitField("applications/billing", `.metadata.annotations.flotilla\.dev/paused`, "true")
	b.press("#panel", "Close")

	b.press("nav", "Environments")
	b.shows("#head", "prod", "staging")
	b.shows("#rows", "cart\n", w.app("cart-prod").Status.Sync.Revision[:7])
	b.photograph("environments")
	b.press("header", "Light or dark")
	assert.Equal(t, "rgb(17, 22, 29)", b.eval("getComputedStyle(document.body).backgroundColor"))
	b.press("nav", "Hierarchy")
	b.eval(`document.querySelector('[aria-label="Contents of cart-prod"]').click()`)
	b.shows("#rows", "AppsSource\nshop", "Deployment\ncart")
	b.photograph("hierarchy")

	b.press("#holds", "Approve…")
	b.shows("#held", w.expand("$PLANE/search-prod"), w.expand("$PLANE/search-staging"), "it is no longer generated")
	b.photograph("approve")
	b.press("#confirm", "Approve")
	w.plane.awaitGone("applications/search-prod", "applications/search-staging")
	b.shows("#summary", "8 of 8 apps")
}

func TestDashboardApprovesOnlyTheListThatItShowed(t *testing.T) {
	w := newIdleWorld(t)
	names := w.storeLongHold(3)
	b := w.browse()
	b.press("#holds", "Approve…")
	b.shows("#held", names...)
	b.shows("#consequence", "503 in all", "3 of them are not listed")

	w.plane.edit("applications/a", `metadata: {annotations: {flotilla.dev/held-deletion: '{"digest": "fedcba", "cause": "it is new"}'}}`)
	b.shows("#holds", "it is new")
	b.press("#confirm", "Approve")
	b.shows("#refusal", "fedcba", "0123456789abcdef")

	w.plane.edit("applications/a", "metadata: {annotations: {flotilla.dev/held-deletion: null}}")
	b.press("#confirm", "Approve")
	b.shows("#refusal", "holds no deletion")
	assert.Empty(t, w.plane.field("applications/a", approvalField))
}

func TestDashboardAnswersOnlyItsOwnPage(t *testing.T) {
	w := newIdleWorld(t)
	w.plane.apply(application("a"))
	address, token, _ := strings.Cut(harness.StartDashboard(t, binary, w.cluster.Kubeconfig, "-n", w.plane.namespace), "#token=")
	pause := func(alter func(*http.Request)) int {
		body := strings.NewReader(w.expand(`{"verb": "pause", "node": {"namespace": "$PLANE", "name": "a"}}`))
		request := must(http.NewRequestWithContext(t.Context(), http.MethodPost, address+"api/actions", body))
		request.Header.Set("Authorization", "Bearer "+token)
		alter(request)
		response, err := http.DefaultClient.Do(request)
		require.NoError(t, err)
		defer response.Body.Close()
		return response.StatusCode
	}
	assert.Equal(t, http.StatusUnauthorized, pause(func(r *http.Request) { r.Header.Del("Authorization") }))
	assert.Equal(t, http.StatusForbidden, pause(func(r *http.Request) { r.Header.Set("Origin", "https://other.example.com") }))
	assert.Equal(t, http.StatusForbidden, pause(func(r *http.Request) { r.Host = "other.example.com" }))
	assert.Empty(t, w.app("a").Annotations)
	assert.Equal(t, http.StatusOK, pause(func(*http.Request) {}))
	assert.Equal(t, "true", w.app("a").Annotations[v1alpha1.AnnotationPaused])
	assert.Contains(t, w.flotilla(1, "ui", "--address", ":0"), "only on loopback")
}
