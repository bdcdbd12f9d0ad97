package fleet

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// pruneIsHeld reports whether what the app web drops may have moved into a broken app.
func (w *world) pruneIsHeld() bool {
	_, found := w.Changes.BrokenAlongside(named("web"), nil)
	return found
}

// moveIntoBrokenApp is one commit that changes web and breaks other.
func (w *world) moveIntoBrokenApp() {
	w.commit("web", "other")
	w.render("web")
	w.failToRender("other")
}

func TestWhichBrokenAppsHoldAPrune(t *testing.T) {
	cases := map[string]struct {
		history func(*world)
		want    bool
	}{
		"one that the same commit broke": {(*world).moveIntoBrokenApp, true},
		"one that was broken, and that the same commit changed": {
			func(w *world) {
				w.failToRender("other")
				w.moveIntoBrokenApp()
			},
			true,
		},
		"one that the same commit broke, many commits ago": {
			func(w *world) {
				w.moveIntoBrokenApp()
				for range maxChangesPerApp + 1 {
					w.commit("web")
					w.render("web")
				}
			},
			true,
		},
		"a new app that has never rendered": {
			func(w *world) {
				w.commit("web", "new")
				w.render("web")
				w.create("new", repository)
				w.failToRender("new")
			},
			true,
		},
		"not one that an earlier commit broke": {
			func(w *world) {
				w.commit("other")
				w.failToRender("other")
				w.commit("web")
				w.render("web")
			},
			false,
		},
		"not one that a later commit broke": {
			func(w *world) {
				w.commit("web")
				w.render("web")
				w.commit("other")
				w.failToRender("other")
			},
			false,
		},
		"not one whose folder is missing": {
			func(w *world) {
				w.commit("web", "other")
				w.render("web")
				running := w.begin("other")
				running.result.Err = errBroken
				running.result.Absent = true
				running.end()
			},
			false,
		},
		"not one in another cluster": {
			func(w *world) {
				w.renderTo("other", Declared{Cluster: otherCluster})
				w.moveIntoBrokenApp()
			},
			false,
		},
		"not one that broke with a commit that dropped nothing": {
			func(w *world) {
				w.moveIntoBrokenApp()
				w.Changes.NothingToPrune(named("web"))
				w.commit("web")
				w.render("web")
			},
			false,
		},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			w := settledWorld(t, "web", "other")
			c.history(w)
			assert.Equal(t, c.want, w.pruneIsHeld())
		})
	}
}

func TestComparisonOfAnOlderCommitDoesNotForgetANewerOne(t *testing.T) {
	w := settledWorld(t, "web", "other")
	w.commit("web", "other")

	w.Changes.NothingToPrune(named("web"))
	w.render("web")
	w.failToRender("other")

	assert.True(t, w.pruneIsHeld())
}

func TestEveryEndOfAHoldWakesTheHeldApp(t *testing.T) {
	cases := map[string]func(*world){
		"the broken app is mended":        func(w *world) { w.render("other") },
		"the broken app is being deleted": func(w *world) { w.Deleting(w.apps["other"]) },
		"the broken app is gone":          func(w *world) { w.remove("other") },
	}
	for name, end := range cases {
		t.Run(name, func(t *testing.T) {
			w := settledWorld(t, "web", "other")
			w.moveIntoBrokenApp()
			require.True(t, w.pruneIsHeld())
			w.takeWoken()

			end(w)

			assert.Equal(t, []string{"web"}, w.takeWoken())
			assert.False(t, w.pruneIsHeld())
		})
	}
}
