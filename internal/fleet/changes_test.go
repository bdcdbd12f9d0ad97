package fleet

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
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

func TestWhichBrokenAppsAreNearby(t *testing.T) {
	cases := map[string]struct {
		edit func(*v1alpha1.Application)
		want int
	}{
		"one of the same cluster and repository": {func(*v1alpha1.Application) {}, 1},
		"not one of another repository":          {func(app *v1alpha1.Application) { app.Spec.Source.RepoURL = otherRepository }, 0},
		"not one of another cluster":             {func(app *v1alpha1.Application) { app.Spec.Destination.Server = otherCluster }, 0},
		"not a tenant's":                         {func(app *v1alpha1.Application) { app.Namespace = "red" }, 0},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			w := settledWorld(t, "web")
			other := w.define("other", repository)
			c.edit(other)
			w.Observe(other)
			w.failToRender("other")
			w.failToRender("web")
			assert.Len(t, w.Changes.BrokenNearby(named("web")), c.want)

			w.render("other")
			assert.Empty(t, w.Changes.BrokenNearby(named("web")), "once it is mended")
		})
	}
}

func TestQuestionsAreAskedAgainAfterACommit(t *testing.T) {
	w := settledWorld(t, "web", "other")
	w.create("elsewhere", otherRepository)
	timesAsked := func(app string) int {
		times := 0
		w.BetweenCommits(named(app), func() {
			times++
			if times == 1 {
				w.commit("other")
			}
		})
		return times
	}
	assert.Equal(t, 2, timesAsked("web"))
	assert.Equal(t, 1, timesAsked("elsewhere"), "commits to other repositories must not keep an app asking")
}
