package fleet

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/flotilla-cd/flotilla/internal/source"
)

func TestCommitMarksAllThatItTouchesBeforeAnyRuns(t *testing.T) {
	touched := []string{"a", "b", "c"}
	w := settledWorld(t, "a", "b", "c", "untouched")
	w.generate()
	for _, name := range touched {
		w.Readiness.Report(w.render(name), ready)
	}

	w.onWake = func() {
		for _, name := range touched {
			assert.True(t, w.Renders.isPending(named(name)), "%s is pending", name)
			assert.False(t, w.Readiness.follow(named(name), appReader(named("untouched"))).Known, "%s is not known to be ready", name)
			assert.NotEmpty(t, w.Changes.apps[named(name)].changes, "%s has changed", name)
		}
		assert.Equal(t, "ApplicationSet argocd/set", w.awaitedBy("untouched"))
		assert.False(t, w.Renders.isPending(named("untouched")))
	}
	w.commit("a", "b", "c", "set")

	assert.Equal(t, []string{"a", "b", "c", "set"}, w.takeWoken())
}

func TestMovedObjectIsDeclaredByTheTimeItsOldOwnerIsWoken(t *testing.T) {
	w := settledWorld(t, "from", "to")
	w.render("from", login)
	w.commit("from", "to")
	w.render("from")
	assert.Equal(t, "Application argocd/to", w.awaitedBy("from"))
	w.takeWoken()

	w.onWake = func() {
		owner, _ := w.Ownership.NewOwner(named("from"), cluster, login)
		assert.Equal(t, named("to"), owner)
	}
	w.render("to", login)

	assert.Equal(t, []string{"from"}, w.takeWoken())
	assert.Empty(t, w.awaitedBy("from"))
}

func TestAppThatWasJustWrittenIsAwaitedBeforeAWatchShowsIt(t *testing.T) {
	cases := map[string]struct {
		watchShowsIt bool
		wantAwaited  string
	}{
		"until it has rendered":                  {watchShowsIt: true, wantAwaited: "Application argocd/child"},
		"but not for ever, if no watch shows it": {},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := settledWorld(t, "web")
				child := w.define("child", repository)
				w.Expect(child)
				assert.Equal(t, "Application argocd/child", w.awaitedBy("web"))
				if c.watchShowsIt {
					w.Observe(child)
				}

				time.Sleep(expectationLife)
				synctest.Wait()

				assert.Equal(t, c.wantAwaited, w.awaitedBy("web"))
			})
		})
	}
}

func TestNewAppOfTheSameNameInheritsNothing(t *testing.T) {
	w := settledWorld(t, "web", "other")
	w.render("web", login)
	ofOldApp := w.begin("web")

	recreated := w.define("web", repository)
	recreated.UID = "recreated"
	w.Observe(recreated)
	ofOldApp.end()
	w.Remove(named("web"), ofOldApp.app.UID)

	assert.Equal(t, "Application argocd/web", w.awaitedBy("other"))
	_, isDeclared := w.Ownership.NewOwner(named("other"), cluster, login)
	assert.False(t, isDeclared)
}

func TestAppThatIsRemovedDuringItsRenderLeavesNothingBehind(t *testing.T) {
	w := settledWorld(t, "web")
	running := w.begin("web")

	// The watch removes the app, and then its next reconcile does so again.
	w.remove("web")
	running.end()
	w.remove("web")

	assert.False(t, w.Paths.InUse(source.Ref{URL: repository}))
	assert.False(t, w.Ownership.Exists("web"))
}

func TestEditCountsEvenIfItIsRenderedBeforeAWatchShowsIt(t *testing.T) {
	w := settledWorld(t, "web")
	w.create("moved", otherRepository)
	w.render("moved")

	edited := w.edit("moved", repository)
	w.render("moved")
	w.Observe(edited)
	assert.Empty(t, w.awaitedBy("web"))

	w.commit("moved")
	assert.Equal(t, "Application argocd/moved", w.awaitedBy("web"))
}

func TestLateNewsOfAnOlderSpecIsIgnored(t *testing.T) {
	w := settledWorld(t, "web")
	older := w.define("moved", otherRepository)

	w.Expect(w.edit("moved", repository))
	w.Observe(older)

	assert.Equal(t, "Application argocd/moved", w.awaitedBy("web"))
}

func TestRestoreOfEtcdLeavesNoAppPending(t *testing.T) {
	w := settledWorld(t, "web", "restored")
	backup := w.apps["restored"]
	w.Observe(w.edit("restored", otherRepository))
	w.render("restored")

	w.apps["restored"] = backup
	w.Observe(backup)
	w.render("restored")
	w.commit("restored")
	assert.Equal(t, "Application argocd/restored", w.awaitedBy("web"))
	w.Readiness.Report(w.render("restored"), ready)

	assert.Empty(t, w.Renders.Awaited(named("web"), true))
	assert.Empty(t, w.Readiness.Blocker(named("web"), []Name{named("restored")}))
}

func TestAppThatIsPinnedWhileBrokenReservesWhatGitLastDeclared(t *testing.T) {
	w := settledWorld(t, "from", "to")
	w.render("to", login)
	w.failToRender("to")
	renderPinned := func(newest Render) {
		running := w.begin("to")
		running.result.Declared = Declared{Cluster: cluster}
		running.result.Newest = &newest
		running.end()
	}
	isReserved := func() bool {
		_, found := w.Reservations.Holder(named("from"), cluster, login)
		return found
	}

	for range 2 {
		renderPinned(Render{Err: errBroken})
		assert.True(t, isReserved())
	}

	renderPinned(Render{Declared: Declared{Cluster: cluster}})
	assert.False(t, isReserved(), "the mended folder no longer has it")
}
