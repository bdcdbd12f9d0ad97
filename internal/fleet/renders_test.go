package fleet

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

func TestWhichPendingAppsAreAwaited(t *testing.T) {
	const other = "Application argocd/other"
	cases := map[string]struct {
		url, server          string
		nearby, wholeCluster string
	}{
		"the same repository and cluster":  {url: repository, server: cluster, nearby: other, wholeCluster: other},
		"that repository, spelt otherwise": {url: repository + ".git", server: cluster, nearby: other, wholeCluster: other},
		"another repository":               {url: otherRepository, server: cluster, wholeCluster: other},
		"another cluster":                  {url: repository, server: otherCluster},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			w := settledWorld(t, "web")
			app := w.define("other", c.url)
			app.Spec.Destination.Server = c.server
			w.Observe(app)

			assert.Equal(t, c.nearby, w.Renders.Awaited(named("web"), false))
			assert.Equal(t, c.wholeCluster, w.Renders.Awaited(named("web"), true))
		})
	}
}

func TestEveryEndOfAWaitForAnAppWakesTheWaiter(t *testing.T) {
	cases := map[string]func(*world){
		"it renders":                          func(w *world) { w.render("other") },
		"it fails to render":                  func(w *world) { w.failToRender("other") },
		"it is being deleted":                 func(w *world) { w.Deleting(w.apps["other"]) },
		"it is gone":                          func(w *world) { w.remove("other") },
		"it is pointed at another repository": func(w *world) { w.Observe(w.edit("other", otherRepository)) },
	}
	for name, end := range cases {
		t.Run(name, func(t *testing.T) {
			w := settledWorld(t, "web", "other")
			w.commit("other")
			require.NotEmpty(t, w.awaitedBy("web"))

			end(w)

			assert.Contains(t, w.takeWoken(), "web")
			assert.Empty(t, w.awaitedBy("web"))
		})
	}
}

func TestAppThatIsMadeAgainIsAwaitedWhileItDoesNotExist(t *testing.T) {
	w := settledWorld(t, "web", "other")
	returned := w.Renders.ExpectReturn(named("other"))
	w.remove("other")
	assert.Equal(t, "Application argocd/other", w.awaitedBy("web"))

	w.takeWoken()
	returned()
	assert.Contains(t, w.takeWoken(), "web")
	assert.Empty(t, w.awaitedBy("web"))
}

func TestAppStaysPendingIfItsInputsChangeDuringARender(t *testing.T) {
	cases := map[string]func(*world){
		"a commit": func(w *world) { w.commit("other") },
		"an edit":  func(w *world) { w.Observe(w.edit("other", repository)) },
	}
	for name, change := range cases {
		t.Run(name, func(t *testing.T) {
			w := settledWorld(t, "web", "other")
			running := w.begin("other")
			change(w)

			running.end()
			assert.Equal(t, "Application argocd/other", w.awaitedBy("web"))

			w.render("other")
			assert.Empty(t, w.awaitedBy("web"))
		})
	}
}

func TestAppThatAwaitsAFetchStaysPending(t *testing.T) {
	w := settledWorld(t, "web")
	w.create("new", repository)
	running := w.begin("new")

	w.Await(t.Context(), running.ticket, running.result.Reads)

	assert.Equal(t, "Application argocd/new", w.awaitedBy("web"))
}

func TestAppAwaitsItsOwnNextRender(t *testing.T) {
	w := settledWorld(t, "web")
	w.commit("web")
	assert.Equal(t, "Application argocd/web", w.awaitedBy("web"), "the commit may have brought the object back")
}

func TestCommitDoesNotMakeADeletedAppPending(t *testing.T) {
	w := settledWorld(t, "web", "going")
	w.Deleting(w.apps["going"])

	w.commit("going")

	assert.Empty(t, w.awaitedBy("web"))
}

func TestTheSameAppIsNamedForAsLongAsItIsAwaited(t *testing.T) {
	w := settledWorld(t, "web", "a", "b", "c")
	w.commit("a", "b", "c")

	first := w.awaitedBy("web")

	for range 20 {
		assert.Equal(t, first, w.awaitedBy("web"))
	}
}

func TestEveryEndOfAWaitForAParentWakesTheWaiter(t *testing.T) {
	cases := map[string]func(*world){
		"it generates its children": func(w *world) { w.generate() },
		"it is gone":                func(w *world) { w.RemoveParent(set) },
		"it turns out to read another repository": func(w *world) {
			reads, _ := w.read(otherRepository, "set")
			w.ParentReads(w.t.Context(), set, reads)
		},
	}
	for name, end := range cases {
		t.Run(name, func(t *testing.T) {
			w := settledWorld(t, "web")
			w.Renders.BeginParent(set)
			require.Equal(t, "ApplicationSet argocd/set", w.awaitedBy("web"))

			end(w)

			assert.Equal(t, []string{"web"}, w.takeWoken())
			assert.Empty(t, w.awaitedBy("web"))
		})
	}
}

func TestStalledParentThatReadsNoRepositoryHoldsPrunesOnlyForAWhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := settledWorld(t, "web")
		w.Renders.BeginParent(set)
		w.Renders.ParentStalled(set)

		time.Sleep(StalledParentGrace - time.Second)
		w.Renders.ParentStalled(set)
		assert.Equal(t, "ApplicationSet argocd/set", w.awaitedBy("web"))

		time.Sleep(time.Second)
		synctest.Wait()
		assert.Equal(t, []string{"web"}, w.takeWoken())
		assert.Empty(t, w.awaitedBy("web"))
	})
}

func TestStalledParentKeepsHoldingThePrunesOfItsOwnRepository(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := settledWorld(t, "web")
		w.create("elsewhere", otherRepository)
		w.render("elsewhere")
		w.generate()
		w.commit("set")

		w.Renders.ParentStalled(set)
		time.Sleep(time.Hour)

		assert.Equal(t, "ApplicationSet argocd/set", w.awaitedBy("web"))
		assert.Empty(t, w.awaitedBy("elsewhere"))
	})
}

func TestParentFollowsTheRendersOfANewChild(t *testing.T) {
	w := newWorld(t)
	w.Expect(w.define("child", repository))
	rendered, _ := w.Renders.ChildRendered(set, named("child"))
	assert.False(t, rendered)

	w.failToRender("child")
	assert.Contains(t, w.takeWoken(), "set")
	rendered, err := w.Renders.ChildRendered(set, named("child"))
	assert.True(t, rendered)
	require.ErrorIs(t, err, errBroken)

	w.render("child")
	assert.Contains(t, w.takeWoken(), "set")
	rendered, err = w.Renders.ChildRendered(set, named("child"))
	assert.True(t, rendered)
	require.NoError(t, err)
}

func TestAppOfAppsOfAnyRepositoryIsAwaitedUntilItsFirstReconcileEnds(t *testing.T) {
	for name, end := range map[string]func(*world){
		"it is reconciled":     func(w *world) { w.Renders.ReconcileEnded(named("root"), false) },
		"it is deleted":        func(w *world) { w.remove("root") },
		"its repository hangs": func(*world) { time.Sleep(StalledParentGrace) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := settledWorld(t, "web")
				root := w.define("root", otherRepository)
				root.Status.Resources = []v1alpha1.ResourceStatus{{Group: v1alpha1.GroupVersion.Group, Kind: v1alpha1.KindApplication}}
				w.Observe(root)
				assert.Equal(t, "Application argocd/root", w.awaitedBy("web"))

				end(w)
				synctest.Wait()
				assert.Contains(t, w.takeWoken(), "web")
				assert.Empty(t, w.awaitedBy("web"))
			})
		})
	}
}
