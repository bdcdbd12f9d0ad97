package e2e_test

import (
	"context"
	"flag"
	"fmt"
	"strings"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flotilla-cd/flotilla/test/harness"
	"github.com/flotilla-cd/flotilla/test/scope"
)

var screenshots = flag.String("screenshots", "", "a folder for pictures of the dashboard")

// browser is one tab. It works the page by keyboard.
type browser struct {
	w   *world
	tab context.Context
	// axe is the source of the accessibility checker.
	axe string
}

func (w *world) openBrowser(address string) browser {
	axe, err := harness.NodeModule(w, "axe-core/axe.min.js")
	if err != nil {
		w.Skip(err)
	}
	tab, err := harness.OpenTab(w)
	if err != nil {
		w.Skip(err)
	}
	b := browser{w, tab, scope.ReadFile(w, axe)}
	b.do(chromedp.EmulateViewport(1360, 820), chromedp.Navigate(address))
	return b
}

// browse opens flotilla ui.
func (w *world) browse() browser {
	return w.openBrowser(harness.StartDashboard(w, binary, w.cluster.Kubeconfig, "-n", w.plane.namespace))
}

func (b browser) do(actions ...chromedp.Action[chromedp.Void]) {
	b.w.Helper()
	require.NoError(b.w, chromedp.Do(b.tab, actions...))
}

// eval gives the error as its result, since a page that is still loading fails a script that will work later.
func (b browser) eval(script string) string {
	result, err := chromedp.Run(b.tab, chromedp.Evaluate[string]("String("+script+")"))
	if err != nil {
		return err.Error()
	}
	return result
}

func (b browser) text(selector string) string {
	return b.eval(fmt.Sprintf("[...document.querySelectorAll(%q)].map(e => e.innerText).join('\\n').replaceAll(/\\s+/g, ' ')", selector))
}

func (b browser) shows(selector string, words ...string) {
	b.w.Helper()
	for i := range words {
		words[i] = b.w.expand(words[i])
	}
	b.w.await(func() error {
		if err := says(b.text(selector), words); err != nil {
			return fmt.Errorf("%w\nThe page has: %s", err, b.text("body"))
		}
		return nil
	})
}

func (b browser) awaitTrue(script string) {
	b.w.Helper()
	b.w.await(func() error {
		if result := b.eval(script); result != "true" {
			return fmt.Errorf("%s is %s\nThe page has: %s", script, result, b.text("body"))
		}
		return nil
	})
}

// focus reaches a control whose label starts so, as Tab would. One that is disabled, hidden or behind a dialog takes none.
func (b browser) focus(within, label string) {
	b.w.Helper()
	b.awaitTrue(fmt.Sprintf(`[...document.querySelectorAll(%q)]
		.filter(e => (e.ariaLabel ?? e.labels?.[0]?.innerText ?? e.innerText).trim().replaceAll(/\s+/g, ' ').startsWith(%q))
		.some(e => (e.focus(), document.activeElement === e))`, within+" :is(a, button, summary, input)", label))
}

func (b browser) press(within, label string) {
	b.w.Helper()
	b.focus(within, label)
	b.do(chromedp.KeyEvent(kb.Enter))
}

func (b browser) tick(within, label string) {
	b.w.Helper()
	b.typeInto(within, label, " ")
}

func (b browser) typeInto(within, label, text string) {
	b.w.Helper()
	b.focus(within, label)
	b.do(chromedp.KeyEvent(text))
}

// confirm presses a dialog's button, and waits for it to close.
func (b browser) confirm(label string) {
	b.w.Helper()
	b.press("dialog form > .buttons", label)
	b.awaitTrue("!document.querySelector('dialog')")
}

func (b browser) open(path string) {
	b.w.Helper()
	b.do(chromedp.Navigate(b.eval("location.origin") + b.w.expand(path)))
}

func (b browser) axeViolations() string {
	b.w.Helper()
	if b.eval("'axe' in window") != "true" {
		b.eval("(() => {" + b.axe + "\n})()")
	}
	b.eval(`(window.faults = undefined, requestAnimationFrame(() => setTimeout(() =>
		axe.run({resultTypes: ['violations'], preload: false}).then(
			r => { faults = r.violations.map(v => v.id + ': ' + v.nodes[0].html + v.nodes[0].failureSummary).join('\n') },
			e => { faults = String(e) }))))`)
	b.awaitTrue("window.faults !== undefined")
	return b.eval("faults")
}

// review runs axe on the page in light, and in dark at a phone's width, where nothing may stick out sideways.
func (b browser) review(name string) {
	b.w.Helper()
	b.awaitTrue("!document.querySelector('.waiting')")
	for _, look := range []struct {
		theme         string
		width, height int64
	}{{"dark", 390, 800}, {"light", 1360, 820}} {
		b.do(chromedp.EmulateViewport(look.width, look.height))
		b.eval(fmt.Sprintf("document.documentElement.dataset.theme = %q", look.theme))
		assert.Empty(b.w, b.axeViolations(), "%s in %s", name, look.theme)
		assert.Equal(b.w, "true", b.eval("document.documentElement.scrollWidth <= innerWidth"), "%s in %s", name, look.theme)
		if *screenshots != "" {
			picture := must(chromedp.Run(b.tab, chromedp.CaptureScreenshot()))
			scope.WriteFile(b.w, *screenshots, name+"-"+look.theme+".png", string(picture))
		}
	}
}

// signIn fills in the provider's forms, to which the dashboard has sent the browser.
func (b browser) signIn(login string) {
	b.w.Helper()
	b.awaitTrue("(document.querySelector('[name=login]').focus(), true)")
	b.do(chromedp.KeyEvent(b.w.expand(login) + kb.Tab + "any" + kb.Enter))
	b.press("form", "Continue")
	b.shows("#connection", "Live")
}

func (b browser) lacks(selector, words string) {
	b.w.Helper()
	b.w.await(func() error { return expect(strings.Contains(b.text(selector), words), false) })
}
