package e2e_test

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/test/localcluster"
)

const (
	lagIsChecked = `msg="Deletions still wait"`
	lagIsOver    = `msg="The Applications are up to date"`
)

// stallCache makes the API server look like one with a large fleet, that cannot stream lists,
// and whose cache of Applications stays as it is now until catchUp is called. It holds from the controller's next start.
func (w *world) stallCache() (catchUp func()) {
	var now v1alpha1.ApplicationList
	require.NoError(w, w.cluster.Client.List(w.Context(), &now, client.InNamespace(w.plane.namespace)))
	stalled, catchUp := context.WithCancel(w.Context())

	server := localcluster.Proxy(w, w.installation.User.Config)
	proxy := localcluster.Listen(w, http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		query := r.URL.Query()
		switch {
		case r.Method != http.MethodGet || !strings.HasSuffix(r.URL.Path, "/applications"):
		case query.Has("sendInitialEvents"):
			http.Error(out, "this server streams no lists", http.StatusBadRequest)
			return
		case query.Has("watch"):
			<-stalled.Done()
		case query.Get("resourceVersion") == "0":
			r.URL.RawQuery = "resourceVersionMatch=Exact&resourceVersion=" + now.ResourceVersion
		case query.Get("limit") == "1":
			claimLargeFleet(w.T, server, out, r)
			return
		}
		server.ServeHTTP(out, r)
	}))
	w.installation.User.Kubeconfig = localcluster.Kubeconfig(w, proxy.URL)
	return catchUp
}

func claimLargeFleet(t *testing.T, server http.Handler, out http.ResponseWriter, r *http.Request) {
	reply := httptest.NewRecorder()
	server.ServeHTTP(reply, r)
	var page v1alpha1.ApplicationList
	assert.NoError(t, json.Unmarshal(reply.Body.Bytes(), &page))
	page.RemainingItemCount = new(int64(10_000))
	assert.NoError(t, json.NewEncoder(out).Encode(page))
}

func (w *world) awaitLogged(texts ...string) {
	w.Helper()
	w.await(func() error { return says(w.controller.Log(), texts) })
}

func TestRestartOnAStaleListUndoesNothing(t *testing.T) {
	w := newWorld(t)
	w.launch([]string{"stays", "dropped"})
	w.deploy("held", files{"held/c.yaml": configMap("held", "1")})
	w.deploy("orphaning", files{"orphaning/c.yaml": configMap("orphaning", "1")}, cascading)
	w.deploy("giver", files{"giver/c.yaml": configMap("giver", "1"), "giver/moved.yaml": configMap("moved", "1")})
	survived := w.workloadsSurvive("moved", "orphaning")
	w.kill()
	w.plane.delete("applications/orphaning")

	catchUp := w.stallCache()
	w.plane.edit("applications/held", paused)
	w.plane.edit("applications/orphaning", "metadata: {finalizers: null}")
	w.plane.apply(application("receiver"))
	w.commit(files{
		"apps/stays/config.yaml": configMap("stays", "2"),
		"apps/dropped":           removed,
		"held/c.yaml":            configMap("held", "2"),
		"giver/moved.yaml":       removed,
		"receiver/moved.yaml":    configMap("moved", "1"),
	})
	w.start()

	w.awaitValue("stays", "2")
	w.app("giver", condition(v1alpha1.ConditionDeletionHeld, "just before the controller started"))
	w.awaitLogged(lagIsChecked)
	assert.Equal(t, "1", w.value("held"))
	assert.Nil(t, w.app("dropped").DeletionTimestamp)
	survived()

	catchUp()
	w.awaitLogged(lagIsOver)
	w.app("receiver", synced)
	w.app("giver", synced)
	w.awaitGone("configmaps/dropped")
	w.app("held", condition(v1alpha1.ConditionPaused))
	assert.Equal(t, "1", w.value("held"))
	survived()
}

func TestRestartOnACachedListNeedsNoWriteToTrustIt(t *testing.T) {
	w := newWorld(t)
	w.launch([]string{"a", "b"})
	w.settle("a", "b")
	w.kill()
	w.stallCache()
	// Any write at all puts etcd's version ahead of the list's.
	w.apply(configMap("bystander", "1"))

	w.start()

	w.awaitLogged(`msg="Deletions wait"`, lagIsOver)
}
