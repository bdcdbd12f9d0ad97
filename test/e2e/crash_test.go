package e2e_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/test/localcluster"
)

// tripwire is a proxy between the controller and the API server. It aborts a chosen write, either before the server
// gets it or before the controller gets the answer, and then every later write.
type tripwire struct {
	next http.Handler
	// left counts down by two for each write: one step for the request, and one for the answer.
	left    atomic.Int64
	tripped atomic.Bool
}

func (t *tripwire) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodGet {
		t.next.ServeHTTP(w, r)
		return
	}
	left := t.left.Add(-2)
	if left >= 0 {
		t.next.ServeHTTP(w, r)
		return
	}
	if left == -1 {
		t.next.ServeHTTP(httptest.NewRecorder(), r)
	}
	t.tripped.Store(true)
	panic(http.ErrAbortHandler)
}

func TestKilledSyncFinishesAndRunsNoHookTwice(t *testing.T) {
	for seed := range uint64(5) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w := newIdleWorld(t)
			random := rand.New(rand.NewPCG(seed, 0))
			wire := &tripwire{next: localcluster.Proxy(t, w.installation.User.Config)}
			proxy := localcluster.Listen(t, wire)
			w.installation.User.Kubeconfig = localcluster.Kubeconfig(t, proxy.URL)
			w.commit(files{"a/all.yaml": join(
				job("migrate", argo("hook", "PreSync", "hook-delete-policy", "HookSucceeded")),
				configMap("a", "1"),
				configMap("x", "1", argo("hook", "PreSync"), "metadata: {name: null, generateName: note-}"),
				job("during", argo("hook", "Sync", "sync-wave", "1")),
				configMap("b", "1", argo("sync-wave", "2")),
				job("notify", argo("hook", "PostSync", "hook-delete-policy", "BeforeHookCreation,HookSucceeded")),
			)})
			w.plane.apply(application("a", noRetry))

			audit := w.audit()
			kills := 0
			done := false
			for !done {
				wire.left.Store(1 + random.Int64N(8))
				wire.tripped.Store(false)
				w.start()
				w.await(func() error {
					for _, name := range []string{"migrate", "during", "notify"} {
						if w.field("jobs/"+name, ".status") == "{}" {
							w.finishJob(name, true)
						}
					}
					done = operation(v1alpha1.OperationSucceeded)(w.app("a")) == nil
					return expect(done || wire.tripped.Load(), true)
				})
				w.kill()
				kills++
			}

			created := map[string]int{}
			for _, request := range writes(audit) {
				if request.ResponseStatus.Code == http.StatusCreated {
					name := request.ObjectRef.Name
					created[name[:min(len(name), 4)]]++
				}
			}
			assert.Equal(t, map[string]int{"migr": 1, "note": 1, "a": 1, "duri": 1, "b": 1, "noti": 1}, created)
			assert.Greater(t, kills, 3)
			assert.Len(t, w.app("a", synced).Status.History, 1)
			w.awaitGone("jobs/migrate", "jobs/notify")
		})
	}
}

func TestSimpleSyncIsStoredOnceAndSurvivesAnEditMeanwhile(t *testing.T) {
	w := newIdleWorld(t)
	server := localcluster.Proxy(t, w.installation.User.Config)
	var editsMeanwhile atomic.Bool
	var appWrites atomic.Int64
	proxy := localcluster.Listen(t, http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		isWrite := r.Method == http.MethodPatch && !r.URL.Query().Has("dryRun")
		if isWrite && strings.Contains(r.URL.Path, "/applications/") {
			appWrites.Add(1)
		}
		if isWrite && strings.Contains(r.URL.Path, "/configmaps/") && editsMeanwhile.Swap(false) {
			w.plane.edit("applications/a", "metadata: {labels: {edited: 'true'}}")
		}
		server.ServeHTTP(out, r)
	}))
	w.installation.User.Kubeconfig = localcluster.Kubeconfig(t, proxy.URL)
	w.start()
	w.deploy("a", files{"a/c.yaml": configMap("a", "1")})
	w.settle("a")

	appWrites.Store(0)
	w.app("a", synced, at(w.push(files{"a/c.yaml": configMap("a", "2")})))
	assert.EqualValues(t, 1, appWrites.Load())

	editsMeanwhile.Store(true)
	third := w.push(files{"a/c.yaml": configMap("a", "3")})
	app := w.app("a", synced, at(third))
	require.Len(t, app.Status.History, 3)
	assert.Equal(t, third, app.Status.History[2].Revision)
	w.plane.awaitEvent("a", "Sync to "+third+" succeeded")
}

// crashAfterApply deploys the app a, and kills the controller once it has applied a second commit and before it has stored that.
func crashAfterApply(t *testing.T, patches ...string) (w *world, second string) {
	w = newIdleWorld(t)
	server := localcluster.Proxy(t, w.installation.User.Config)
	var isArmed, hasApplied atomic.Bool
	proxy := localcluster.Listen(t, http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		isWrite := r.Method == http.MethodPatch && !r.URL.Query().Has("dryRun")
		if isWrite && hasApplied.Load() {
			http.Error(out, "the process is as good as dead", http.StatusServiceUnavailable)
			return
		}
		server.ServeHTTP(out, r)
		if isWrite && strings.Contains(r.URL.Path, "/configmaps/") && isArmed.Swap(false) {
			hasApplied.Store(true)
		}
	}))
	w.installation.User.Kubeconfig = localcluster.Kubeconfig(t, proxy.URL)
	w.start()
	w.deploy("a", files{"a/c.yaml": configMap("a", "1")}, patches...)
	w.settle("a")

	isArmed.Store(true)
	second = w.push(files{"a/c.yaml": configMap("a", "2")})
	w.await(func() error { return expect(hasApplied.Load(), true) })
	w.kill()
	hasApplied.Store(false)
	return w, second
}

func TestSimpleSyncIsInTheHistoryAfterACrash(t *testing.T) {
	w, second := crashAfterApply(t)
	w.start()
	w.app("a", synced, at(second))
	w.restart()
	history := w.settle("a").Status.History
	require.Len(t, history, 2)
	assert.Equal(t, second, history[1].Revision)
}

func TestRestartRecordsNoSyncForAnObjectThatAnotherAppHas(t *testing.T) {
	w := newWorld(t)
	w.deploy("a", files{"a/kept.yaml": configMap("kept", "1"), "a/moved.yaml": configMap("moved", "1")})
	w.deploy("b", files{"b/b.yaml": configMap("b", "1")})
	w.deploy("c", files{"c/c.yaml": configMap("c", "1")})
	w.kill()
	revision := w.commit(files{"a/moved.yaml": removed, "b/moved.yaml": configMap("moved", "1"), "c/copy.yaml": configMap("b", "1")})
	// This is what the new process does, if it comes to b before a.
	w.edit("configmaps/moved", argo("tracking-id", "b:/ConfigMap:"+w.namespace+"/moved"))

	w.start()

	assert.Len(t, w.app("a", synced, at(revision)).Status.History, 1)
	assert.Len(t, w.app("c", synced, at(revision), condition(v1alpha1.ConditionSharedResourceWarning)).Status.History, 1)
}

func TestRevertIsDeployedAfterACrashInASyncWithoutSelfHeal(t *testing.T) {
	w, _ := crashAfterApply(t, noSelfHeal)
	reverted := w.commit(files{"a/c.yaml": configMap("a", "1")})
	w.start()
	w.app("a", synced, at(reverted))
}
