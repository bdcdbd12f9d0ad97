package e2e_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/test/localcluster"
)

// flakyCluster is the second cluster behind a proxy that a test can break.
type flakyCluster struct {
	next http.Handler
	// fault answers in the cluster's place if it reports true.
	fault atomic.Pointer[func(http.ResponseWriter, *http.Request) bool]
	cut   func()
}

func (w *world) registerFlaky() (*flakyCluster, place) {
	there, _ := w.remote("RoleBinding")
	f := &flakyCluster{next: localcluster.Proxy(w, there.cluster.Config)}
	server := localcluster.Listen(w, f)
	f.cut = server.CloseClientConnections
	w.secret("remote", "cluster", map[string]string{"name": "remote", "server": server.URL})
	return f, there
}

func (f *flakyCluster) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	fault := f.fault.Load()
	if fault != nil && (*fault)(w, r) {
		return
	}
	f.next.ServeHTTP(w, r)
}

func TestDeadClusterRecoversUnaided(t *testing.T) {
	w := newWorld(t)
	remote, there := w.registerFlaky()
	w.deploy("a", files{"a/c.yaml": configMap("a", "1")}, toRemote)

	remote.fault.Store(new(func(http.ResponseWriter, *http.Request) bool { panic(http.ErrAbortHandler) }))
	remote.cut()
	w.push(files{"a/c.yaml": configMap("a", "2")})
	w.app("a", condition(v1alpha1.ConditionComparisonError, "cluster"))

	remote.fault.Store(nil)
	there.awaitValue("a", "2")
	w.app("a", synced, noConditions)
}

func TestSlowClusterDelaysNoOther(t *testing.T) {
	w := newWorld(t)
	remote, there := w.registerFlaky()
	var stuck atomic.Int64
	released := make(chan struct{})
	release := sync.OnceFunc(func() { close(released) })
	defer release()
	remote.fault.Store(new(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodPatch {
			stuck.Add(1)
			<-released
		}
		return false
	}))

	const slowApps = 30
	for i := range slowApps {
		w.commit(folders(fmt.Sprint("slow-", i)))
	}
	w.plane.apply(folderSet("spec: {template: {" + toRemote + "}}"))
	w.await(func() error { return expect(stuck.Load() >= 24, true) })

	w.deploy("local", files{"local/c.yaml": configMap("local", "1")})
	assert.Equal(t, absent, there.value("slow-0"))

	release()
	for i := range slowApps {
		there.awaitValue(fmt.Sprint("slow-", i), "1")
	}
}

func TestExpiredWatchIsListedAgain(t *testing.T) {
	w := newWorld(t)
	remote, there := w.registerFlaky()
	w.deploy("a", files{"a/c.yaml": configMap("a", "1")}, toRemote)

	deleted := make(chan struct{})
	var expired atomic.Bool
	remote.fault.Store(new(func(out http.ResponseWriter, r *http.Request) bool {
		isWatch := strings.HasSuffix(r.URL.Path, "/configmaps") && r.URL.Query().Get("watch") != ""
		if !isWatch {
			return false
		}
		alreadyExpired := expired.Swap(true)
		if alreadyExpired {
			return false
		}
		<-deleted
		out.Header().Set("Content-Type", "application/json")
		const status = `{"apiVersion": "v1", "kind": "Status", "status": "Failure", "reason": "Expired", "code": 410}`
		_, _ = io.WriteString(out, `{"type": "ERROR", "object": `+status+"}\n")
		return true
	}))
	remote.cut()
	w.await(func() error { return expect(expired.Load(), true) })

	there.delete("configmaps/a")
	close(deleted)
	there.awaitValue("a", "1")
}

func TestBrokenWatchShowsOnItsApps(t *testing.T) {
	w := newWorld(t)
	remote, _ := w.registerFlaky()
	w.deploy("a", files{"a/c.yaml": configMap("a", "1")}, toRemote)

	remote.fault.Store(new(func(_ http.ResponseWriter, r *http.Request) bool {
		return strings.HasSuffix(r.URL.Path, "/configmaps") && r.URL.Query().Get("watch") != ""
	}))
	remote.cut()
	w.app("a", health(v1alpha1.HealthUnknown), condition(v1alpha1.ConditionComparisonError, "cannot watch ConfigMap"))

	remote.fault.Store(nil)
	w.app("a", synced, noConditions)
}

func TestWatchThatEndsOnTimeCostsNoList(t *testing.T) {
	w := newWorld(t)
	remote, _ := w.registerFlaky()
	w.deploy("a", files{"a/c.yaml": configMap("a", "1")}, toRemote)

	// The proxy speaks HTTP/1.1, over which a watch is short.
	var watches, others atomic.Int64
	remote.fault.Store(new(func(_ http.ResponseWriter, r *http.Request) bool {
		switch {
		case !strings.HasSuffix(r.URL.Path, "/configmaps"):
		case r.URL.Query().Get("watch") != "":
			watches.Add(1)
		default:
			others.Add(1)
		}
		return false
	}))

	w.await(func() error { return expect(watches.Load() > 0, true) })
	assert.Zero(t, others.Load())
}

func TestBrokenAggregatedAPIHarmsNoOtherKind(t *testing.T) {
	w := newWorld(t)
	there, token := w.remote("ClusterRoleBinding")
	there.apply(with(`{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.$NS.example.com},
  spec: {group: $NS.example.com, version: v1, groupPriorityMinimum: 1, versionPriority: 1, service: {name: absent, namespace: $NS}}}`))
	there.awaitField("apiservices/v1.$NS.example.com", ".status.conditions[0].status", "False")
	w.register(clusterConfig{"bearerToken": token}, "")

	w.deploy("a", files{"a/c.yaml": configMap("a", "1"), "b/w.yaml": widget()}, toRemote)
	w.plane.apply(application("b", toRemote, retryForever))
	w.await(func() error {
		return says(w.plane.field("applications/b", ".status..message"), []string{"example.com"})
	})

	there.delete("apiservices/v1.$NS.example.com")
	there.apply(with(widgetCRD))
	w.app("b", synced)
}

func TestCRDThatComesAndGoes(t *testing.T) {
	w := newWorld(t)
	w.commit(files{"a/all.yaml": join(widget(), configMap("a", "1"))})
	w.plane.apply(application("a", retryForever))
	for range 2 {
		w.app("a", outOfSync, waiting("Widget", "not served"))
		w.apply(with(widgetCRD))
		w.app("a", synced)
		w.uid(oneWidget)
		w.delete("customresourcedefinitions/widgets.$NS.example.com")
		w.awaitGone("customresourcedefinitions/widgets.$NS.example.com")
	}
}
