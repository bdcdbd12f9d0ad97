package e2e_test

import (
	"net/http"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/test/harness"
	"github.com/flotilla-cd/flotilla/test/localcluster"
	"github.com/flotilla-cd/flotilla/test/scope"
)

// A cluster that is rebuilt or restored at the same address has lower resource versions, as the new one here has.
func TestRebuiltClusterIsListedAgain(t *testing.T) {
	w := newIdleWorld(t)
	rebuilt := localcluster.Start(t)
	rebuiltUser := harness.Install(t, binary, rebuilt, w.plane.namespace).User
	var behind atomic.Value
	behind.Store(localcluster.Proxy(t, w.installation.User.Config))
	front := localcluster.Listen(t, http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		behind.Load().(http.Handler).ServeHTTP(out, r)
	}))
	w.installation.User.Kubeconfig = localcluster.Kubeconfig(t, front.URL)
	// The watches must begin well ahead of anything that the rebuilt cluster will reach.
	for i := range 500 {
		w.apply(configMap("counter", strconv.Itoa(i)))
	}
	w.start()
	w.deploy("a", files{"a/c.yaml": configMap("a", "1"), "b/c.yaml": configMap("b", "1")})

	w.cluster = rebuilt
	w.plane.cluster = rebuilt
	w.create()
	w.configure(nil)
	w.plane.apply(project("default"), application("a"), application("b"))
	behind.Store(localcluster.Proxy(t, rebuiltUser.Config))
	front.CloseClientConnections()

	w.awaitValue("a", "1")
	w.awaitValue("b", "1")
	w.app("a", synced)
}

func TestStuckSetHoldsPrunesOnlyBrieflyAndSaysSo(t *testing.T) {
	w := newWorld(t)
	w.deploy("a", files{"a/c.yaml": configMap("a", "1"), "a/old.yaml": configMap("old", "1")})
	asked := make(chan struct{}, 1)
	silent := localcluster.Listen(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		select {
		case asked <- struct{}{}:
		default:
		}
		<-r.Context().Done()
	}))
	w.plane.apply(folderSet("spec: {generators: [{scmProvider: {github: {organization: acme, api: '" + silent.URL + "'}}}]}"))
	scope.Receive(t, asked)

	w.push(files{"a/old.yaml": removed})

	w.app("a", condition(v1alpha1.ConditionDeletionHeld, "ApplicationSet", "fleet"))
	w.awaitGone("configmaps/old")
	w.app("a", synced, noConditions)
}
