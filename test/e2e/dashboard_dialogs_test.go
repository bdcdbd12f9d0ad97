package e2e_test

import (
	"fmt"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

const isConfirmDisabled = "document.querySelector('dialog [type=submit]').disabled"

// holdRequests delays the page's requests whose address has these words, until releaseRequests.
func (b browser) holdRequests(words string) {
	b.eval(fmt.Sprintf(`(window.plainFetch ??= fetch, window.held = [], window.fetch = (path, init) =>
		path.includes(%q) ? new Promise(go => held.push(go)).then(() => plainFetch(path, init)) : plainFetch(path, init))`, words))
}

func (b browser) releaseRequests() { b.eval("(window.fetch = plainFetch, held.forEach(go => go()))") }

func TestDashboardStopsABulkActionWhenCancelled(t *testing.T) {
	w := newIdleWorld(t)
	names := []string{"a", "b", "c", "d", "e", "f"}
	for _, name := range names {
		w.plane.apply(application(name))
	}
	b := w.browse()
	b.shows(".tiles", "6 All")
	b.tick("main", "Select all")
	b.press(".selection", "Pause")
	b.holdRequests("/api/do")
	b.press("dialog form > .buttons", "Pause")
	b.awaitTrue("held.length === 4")
	for range 2 {
		b.do(chromedp.KeyEvent(kb.Escape))
		b.shows("dialog[open]", "Stopping")
	}
	w.plane.delete("applications/d")
	b.releaseRequests()
	b.shows("dialog[open]", "Done for 3 of 6", "Nothing was sent for 2", "$PLANE/d")
	b.review("stopped")
	var states []string
	for _, name := range names {
		states = append(states, w.plane.field("applications/"+name, pausedField))
	}
	assert.Equal(t, []string{"true", "true", "true", absent, "", ""}, states)

	b.press("dialog", "Look again")
	b.confirm("Pause 2 of 3")
	b.shows(".tiles", "5 Paused")
}

func TestDashboardSyncsAndRollsBackASelection(t *testing.T) {
	w := newWorld(t)
	w.plane.apply(project("team"))
	w.deploy("a", files{"a/c.yaml": configMap("a", "a-one")}, manual, "operation: {sync: {}}", inTeam)
	first := w.deploy("b", files{"b/c.yaml": configMap("b", "b-one")}, manual, "operation: {sync: {}}").Status.Sync.Revision
	second := w.push(files{"a/c.yaml": configMap("a", "a-two"), "b/c.yaml": configMap("b", "b-two")})
	w.app("a", outOfSync, at(second))
	w.app("b", outOfSync, at(second))
	w.plane.edit("appprojects/team", "metadata: {annotations: {flotilla.dev/freeze: an outage}}")

	b := w.browse()
	b.shows(".tiles", "2 All")
	b.tick("main", "Select all")
	b.press(".selection", "Sync")
	b.shows("dialog .step .notice", "an outage", "Nothing is done to this app")
	b.press("dialog", "Diff of b")
	b.shows("dialog .diff", "b-two")
	b.review("selection")
	b.confirm("Sync 1 of 2")
	w.awaitValue("b", "b-two")
	assert.Equal(t, "a-one", w.value("a"))
	w.app("b", idle)

	b.press(".selection", "Sync")
	b.tick("dialog", "Overrule the freeze for 1 app")
	b.shows("dialog", "This overrules the freeze")
	b.confirm("Sync")
	w.awaitValue("a", "a-two")
	w.app("a", idle)
	for _, info := range w.app("b", idle).Status.OperationState.Operation.Info {
		assert.NotEqual(t, v1alpha1.InfoOverrulesFreeze, info.Name)
	}

	w.plane.edit("appprojects/team", "metadata: {annotations: {flotilla.dev/freeze: null}}")
	b.press(".selection", "Roll back")
	b.shows("dialog", "$PLANE/a: Roll back to", "$PLANE/b: Roll back to "+first[:7])
	b.confirm("Roll back")
	w.awaitValue("a", "a-one")
	w.awaitValue("b", "b-one")
}

func TestDashboardSyncsWhatItsDialogShows(t *testing.T) {
	w := newWorld(t)
	version := func(value string) files {
		return files{"a/all.yaml": join(configMap("x", value), configMap("y", value), configMap("z", value))}
	}
	w.plane.apply(project("team"))
	first := w.deploy("a", version("one"), manual, inTeam, "operation: {sync: {}}").Status.Sync.Revision
	w.app("a", outOfSync, at(w.push(version("two"))))
	b := w.browse()
	b.open("/apps/$PLANE/a")
	b.shows(".virtual", "ConfigMap")

	b.holdRequests("/diff")
	b.press(".page-head", "Sync")
	b.awaitTrue("held.length > 0")
	assert.Equal(t, "true", b.eval(isConfirmDisabled), "the diff is still loading")
	b.releaseRequests()
	b.shows("dialog .diff", "value: two")
	w.edit("configmaps/x", "data: {value: by-hand}")
	b.shows("dialog .diff .removed", "by-hand")

	b.tick("dialog", "Only the objects")
	b.shows("dialog .choices", "ConfigMap $NS/z")
	assert.Equal(t, "true", b.eval(isConfirmDisabled), "nothing is chosen")
	b.tick("dialog", w.expand("ConfigMap $NS/x"))
	b.tick("dialog", w.expand("ConfigMap $NS/y"))
	b.shows("dialog .diff", "$NS/x", "$NS/y")
	b.review("choice")
	b.confirm("Sync")
	w.app("a", idle)
	assert.Equal(t, []string{"two", "two", "one"}, []string{w.value("x"), w.value("y"), w.value("z")})
	b.shows(".facts", "partly deployed")

	b.press(".page-head", "Sync")
	b.press("dialog", "Sync another revision")
	b.typeInto("dialog", "Commit", first+kb.Tab)
	b.shows("dialog", "Sync to "+first[:7])
	w.plane.edit("applications/a", "spec: {revisionHistoryLimit: 5}")
	b.press("dialog form > .buttons", "Sync")
	b.press("dialog", "Look again")
	b.awaitTrue("document.querySelector('details[open] [name=revision]').value === '" + first + "'")
	b.confirm("Cancel")

	b.press(".page-head", "More")
	b.press(".menu", "Freeze the project…")
	b.typeInto("dialog", "Reason", " "+kb.Tab+kb.ArrowDown)
	b.press("dialog form > .buttons", "Freeze")
	b.press("dialog", "Look again")
	b.awaitTrue("document.querySelector('dialog select').value === '60'")
}
