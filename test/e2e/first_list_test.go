package e2e_test

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/test/localcluster"
)

// poseAsLargeFleet makes the API server look like one that has 10,000 apps and cannot stream a list, from the controller's next start.
// intercept sees every request first, and reports whether it has answered it.
func (w *world) poseAsLargeFleet(intercept func(http.ResponseWriter, *http.Request) bool) {
	server := localcluster.Proxy(w, w.installation.User.Config)
	proxy := localcluster.Listen(w, http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		isList := r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, "/applications")
		switch {
		case intercept(out, r):
		case isList && r.URL.Query().Has("sendInitialEvents"):
			http.Error(out, "this server streams no lists", http.StatusBadRequest)
		case isList && r.URL.Query().Has("limit"):
			reply := httptest.NewRecorder()
			server.ServeHTTP(reply, r)
			var page v1alpha1.ApplicationList
			assert.NoError(w, json.Unmarshal(reply.Body.Bytes(), &page))
			page.RemainingItemCount = new(int64(10_000))
			assert.NoError(w, json.NewEncoder(out).Encode(page))
		default:
			server.ServeHTTP(out, r)
		}
	}))
	w.installation.User.Kubeconfig = localcluster.Kubeconfig(w, proxy.URL)
}

func listsOfApps(audit *localcluster.Audit) (uris []string) {
	for _, request := range audit.Requests() {
		if request.Verb == "list" && request.ObjectRef.Resource == "applications" {
			uris = append(uris, request.RequestURI)
		}
	}
	return uris
}

func TestRestartListsALargeFleetFromACacheThatHasCaughtUp(t *testing.T) {
	w := newWorld(t)
	w.launchWithMemos("a", "b")
	w.kill()
	w.poseAsLargeFleet(func(http.ResponseWriter, *http.Request) bool { return false })
	audit := w.audit()

	w.start()

	w.awaitResting(2)
	stamped := w.app("a")
	assert.NotEmpty(t, stamped.Annotations[v1alpha1.AnnotationListedAt])
	lists := listsOfApps(audit)
	require.Len(t, lists, 2)
	assert.Contains(t, lists[1], "resourceVersion="+stamped.ResourceVersion+"&resourceVersionMatch=NotOlderThan")
	assert.Contains(t, w.controller.Log(), "msg=Annotated app="+w.plane.namespace+"/a ")

	// The set has run once it has made this app.
	w.push(folders("c"))
	w.app("c", synced)
	assert.Equal(t, stamped.ResourceVersion, w.app("a").ResourceVersion, "the annotation causes no further write")
}

func TestRestartListsFromEtcdIfItsWriteIsNotStored(t *testing.T) {
	cases := map[string]struct {
		answer func(w *world, out http.ResponseWriter)
		cause  string
	}{
		"it is refused": {cause: "a policy forbids it", answer: func(w *world, out http.ResponseWriter) {
			refusal := apierrors.NewForbidden(schema.GroupResource{Resource: "applications"}, "a", errors.New("a policy forbids it")).Status()
			refusal.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}
			out.Header().Set("Content-Type", "application/json")
			out.WriteHeader(http.StatusForbidden)
			assert.NoError(w, json.NewEncoder(out).Encode(refusal))
		}},
		"it is dropped": {cause: "was not stored", answer: func(w *world, out http.ResponseWriter) {
			assert.NoError(w, json.NewEncoder(out).Encode(w.plane.get("applications/a")))
		}},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.launch([]string{"a", "b"})
			w.app("a", hasMemo)
			w.app("b", hasMemo)
			w.kill()
			w.poseAsLargeFleet(func(out http.ResponseWriter, r *http.Request) bool {
				isStamp := r.Method == http.MethodPatch && strings.HasSuffix(r.URL.Path, "/applications/a")
				if isStamp {
					c.answer(w, out)
				}
				return isStamp
			})
			audit := w.audit()

			w.start()

			w.awaitResting(2)
			assert.NotContains(t, strings.Join(listsOfApps(audit), " "), "resourceVersion")
			assert.Regexp(t, "Listing the Applications from etcd.*"+c.cause, w.controller.Log())
		})
	}
}

func TestRestartListsFromEtcdIfTheCacheIsFromBeforeARestore(t *testing.T) {
	w := newWorld(t)
	w.launch([]string{"a", "b"})
	stale := v1alpha1.ApplicationList{Items: []v1alpha1.Application{*w.app("a", hasMemo)}}
	stale.Kind = "ApplicationList"
	stale.Items[0].SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(v1alpha1.KindApplication))
	stale.ResourceVersion = "999999999"
	w.app("b", hasMemo)
	w.kill()
	w.poseAsLargeFleet(func(out http.ResponseWriter, r *http.Request) bool {
		isCachedList := strings.HasSuffix(r.URL.Path, "/applications") && r.URL.Query().Has("resourceVersionMatch") && !r.URL.Query().Has("watch")
		if isCachedList {
			assert.NoError(w, json.NewEncoder(out).Encode(stale))
		}
		return isCachedList
	})

	w.start()

	w.awaitResting(2)
	assert.Regexp(t, "Listing the Applications from etcd.*another version of the Application a", w.controller.Log())
}
