package fleet

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestSecondMoveHoldsAPruneIfTheFirstWentUnseen(t *testing.T) {
	// The unrelated commit keeps the two moves from having adjacent ticks.
	moveIntoBrokenBetween := func(w *world) {
		w.commit("web", "between")
		w.render("web")
		w.failToRender("between")
		w.commit("unrelated")
		w.render("unrelated")
	}
	moveOn := func(w *world) {
		w.commit("between", "other")
		w.render("between")
		w.failToRender("other")
	}
	cases := map[string]struct {
		history func(*world)
		want    bool
	}{
		"through an app that had yet to render": {
			func(w *world) {
				w.commit("web", "between")
				w.render("web")
				moveOn(w)
			},
			true,
		},
		"through an app that had yet to render for several commits": {
			func(w *world) {
				w.commit("web", "between")
				w.render("web")
				w.commit("between")
				moveOn(w)
			},
			true,
		},
		"through an app that was broken": {
			func(w *world) {
				moveIntoBrokenBetween(w)
				moveOn(w)
			},
			true,
		},
		"through an app that its set had yet to make": {
			func(w *world) {
				w.generate()
				w.commit("web", "set")
				w.render("web")
				w.commit("set", "other")
				w.generate()
				w.failToRender("other")
			},
			true,
		},
		"through an app that had yet to sync": {
			func(w *world) {
				w.commit("web", "between")
				w.render("web")
				w.render("between")
				w.Changes.SetInTransit(named("web"), true)
				w.Changes.NothingToPrune(named("web"))
				moveOn(w)
			},
			true,
		},
		"through a broken app whose project hears of the commit last": {
			func(w *world) {
				moveIntoBrokenBetween(w)
				w.Changes.noteCommit([]Name{named("other")}, []string{"second"}, nil)
				w.Changes.noteCommit([]Name{named("between")}, []string{"second"}, nil)
				w.render("between")
				w.failToRender("other")
			},
			true,
		},
		"not if the first app has rendered, and awaits no object": {
			func(w *world) {
				w.commit("web", "between")
				w.render("web")
				w.render("between")
				moveOn(w)
			},
			false,
		},
		"not for a commit that leaves the broken first app alone": {
			func(w *world) {
				w.commit("web", "between")
				w.render("web")
				w.failToRender("between")
				w.commit("other")
				w.failToRender("other")
				w.commit("between")
				w.render("between")
			},
			false,
		},
		"not once there was nothing to prune": {
			func(w *world) {
				w.commit("web", "between")
				w.render("web")
				moveOn(w)
				w.Changes.NothingToPrune(named("web"))
			},
			false,
		},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			w := settledWorld(t, "web", "between", "other", "unrelated")
			c.history(w)
			assert.Equal(t, c.want, w.pruneIsHeld())
		})
	}
}
