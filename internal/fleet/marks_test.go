package fleet

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/children"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// storeMark does what the end of a reconcile does.
func (w *world) storeMark(name string) {
	app := w.apps[name]
	mark := w.Changes.BrokenMark(named(name), app.Annotations[v1alpha1.AnnotationBroken])
	resource.Annotate(app, v1alpha1.AnnotationBroken, mark)
	app.Status.Sync.Status = v1alpha1.SyncStatusOutOfSync
}

// restoreFromBackup replaces an app with a copy that has its status and its annotations.
func (w *world) restoreFromBackup(name string) {
	w.remove(name)
	w.apps[name] = w.apps[name].DeepCopy()
	w.apps[name].UID += "-again"
	w.Observe(w.apps[name])
}

// restart stores the apps' marks, and then crashes.
func (w *world) restart(unseen ...string) {
	for name := range w.apps {
		w.storeMark(name)
	}
	w.crash(unseen...)
}

// crash renders web and the broken other in a new Fleet, after some commits that no process saw.
func (w *world) crash(unseen ...string) {
	w.push(unseen...)
	w.startAfresh()
	w.render("web")
	w.failToRender("other")
}

func (w *world) startAfresh() {
	w.Fleet = New(w.options)
	for _, app := range w.apps {
		w.Observe(app)
	}
}

func TestHoldSurvivesARestart(t *testing.T) {
	w := settledWorld(t, "web", "other")
	w.moveIntoBrokenApp()

	w.restart()

	assert.True(t, w.pruneIsHeld())
}

func TestHoldSurvivesACrashJustAfterTheHeldAppWasMadeAgain(t *testing.T) {
	w := settledWorld(t, "web", "other")
	w.moveIntoBrokenApp()
	w.storeMark("web")
	returned := w.Renders.ExpectReturn(named("web"))
	w.remove("web")
	w.storeMark("other")
	w.restoreFromBackup("web")
	returned()

	w.crash()

	assert.True(t, w.pruneIsHeld())
}

func TestBrokenAppIsWokenToSettleItsMarkOnceAnotherHasReturned(t *testing.T) {
	w := settledWorld(t, "web", "other")
	w.commit("other")
	w.failToRender("other")
	returned := w.Renders.ExpectReturn(named("web"))
	w.storeMark("other")
	require.Equal(t, markUnsettled, w.apps["other"].Annotations[v1alpha1.AnnotationBroken])
	w.takeWoken()

	returned()

	assert.Equal(t, []string{"other"}, w.takeWoken())
	w.storeMark("other")
	assert.NotEqual(t, markUnsettled, w.apps["other"].Annotations[v1alpha1.AnnotationBroken])
}

func TestHoldOfAnAppThatReturnsAfterTheMarkWasSettled(t *testing.T) {
	cases := map[string]func(*world){
		"its parent makes it anew, just before a crash": func(w *world) {
			w.create("web", repository)
			w.crash()
		},
		"its parent makes it anew, and it is reconciled before a crash": func(w *world) {
			w.create("web", repository)
			w.render("web")
			w.storeMark("web")
			w.crash()
		},
		"it is restored, just before a crash": func(w *world) {
			backedUpAt := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
			w.restoreFromBackup("web")
			w.apps["web"].Status.ReconciledAt = &metav1.Time{Time: backedUpAt}
			w.apps["web"].CreationTimestamp = metav1.NewTime(backedUpAt.Add(time.Hour))
			w.crash()
		},
		"it is restored, and reconciled before a crash": func(w *world) {
			w.restoreFromBackup("web")
			w.render("web")
			w.storeMark("web")
			w.crash()
		},
	}
	for name, comeBack := range cases {
		t.Run(name, func(t *testing.T) {
			w := settledWorld(t, "web", "other")
			w.moveIntoBrokenApp()
			w.storeMark("web")
			w.remove("web")
			w.storeMark("other")
			require.NotEqual(t, markUnsettled, w.apps["other"].Annotations[v1alpha1.AnnotationBroken])

			comeBack(w)

			assert.True(t, w.pruneIsHeld())
		})
	}
}

func TestHoldBetweenTwoBrokenAppsSurvivesTheRestoreOfEither(t *testing.T) {
	for _, restored := range []string{"web", "other"} {
		t.Run(restored, func(t *testing.T) {
			w := settledWorld(t, "web", "other")
			w.commit("web", "other")
			for name, app := range w.apps {
				w.failToRender(name)
				w.Readiness.Report(w.Begin(app), children.Progress{Known: true})
			}
			for name, app := range w.apps {
				w.storeMark(name)
				require.NotEqual(t, markUnsettled, app.Annotations[v1alpha1.AnnotationBroken])
			}

			w.restoreFromBackup(restored)
			w.failToRender(restored)
			w.commit("web")
			w.render("web")

			assert.True(t, w.pruneIsHeld())
		})
	}
}

func TestHoldForARestoredBrokenAppSurvivesACrash(t *testing.T) {
	w := settledWorld(t, "web", "other")
	w.commit("other")
	w.failToRender("other")
	w.storeMark("other")
	require.NotEqual(t, markUnsettled, w.apps["other"].Annotations[v1alpha1.AnnotationBroken])
	w.restoreFromBackup("other")
	w.commit("web")
	w.render("web")
	w.failToRender("other")
	require.True(t, w.pruneIsHeld())

	w.restart()

	assert.True(t, w.pruneIsHeld())
}

func TestNewAppWithNothingToPruneGetsNoMark(t *testing.T) {
	w := settledWorld(t, "other")
	w.create("web", repository)
	w.render("web")

	w.Changes.NothingToPrune(named("web"))

	assert.Empty(t, w.Changes.BrokenMark(named("web"), ""))
}

func TestCommitsWhileTheControllerWasDown(t *testing.T) {
	cases := map[string]struct {
		wasBroken bool
		unseen    []string
		wantHeld  bool
	}{
		"one broke the other app":             {unseen: []string{"web", "other"}, wantHeld: true},
		"one changed an app that was broken":  {wasBroken: true, unseen: []string{"web", "other"}, wantHeld: true},
		"none changed an app that was broken": {wasBroken: true, unseen: []string{"web"}},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			w := settledWorld(t, "web", "other")
			if c.wasBroken {
				w.commit("other")
				w.failToRender("other")
			}

			w.restart(c.unseen...)

			assert.Equal(t, c.wantHeld, w.pruneIsHeld())
		})
	}
}

// TestNoSequenceEndsAHoldWhileTheHeirIsBroken moves an object from web into other, which then never renders again.
func TestNoSequenceEndsAHoldWhileTheHeirIsBroken(t *testing.T) {
	const sequences, steps = 300, 12
	names := []string{"web", "other"}
	for seed := range uint64(sequences) {
		random := rand.New(rand.NewPCG(seed, 0))
		w := settledWorld(t, names...)
		isBroken := map[string]bool{"other": true, "web": random.IntN(2) == 0}
		reconcileApp := func(name string) {
			running := w.begin(name)
			if isBroken[name] {
				running.result.Err = errBroken
			}
			ticket := running.end()
			w.storeMark(name)
			w.Readiness.Report(ticket, children.Progress{Known: true})
		}
		w.commit(names...)

		var history []string
		for range steps {
			position := random.IntN(2)
			name, neighbour := names[position], names[1-position]
			switch random.IntN(6) {
			case 0, 1:
				history = append(history, "reconcile "+name)
				reconcileApp(name)
			case 2:
				history = append(history, "commit to "+name)
				isBroken[name] = name == "other" || !isBroken[name]
				w.commit(name)
			case 3:
				history = append(history, "make "+name+" anew")
				w.remove(name)
				reconcileApp(neighbour)
				w.create(name, repository)
			case 4:
				history = append(history, "restore "+name)
				w.remove(name)
				reconcileApp(neighbour)
				w.restoreFromBackup(name)
				reconcileApp(name)
			case 5:
				history = append(history, "crash")
				w.startAfresh()
			}
		}

		isBroken["web"] = false
		w.commit("web")
		reconcileApp("web")
		reconcileApp("other")
		require.True(t, w.pruneIsHeld(), "seed %d: %q", seed, history)
	}
}
