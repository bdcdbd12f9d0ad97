package e2e_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admission/v1"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

func TestChangedDestinationIsCreatedBeforeTheOldIsPruned(t *testing.T) {
	w := newWorld(t)
	w.deploy("a", files{"a/c.yaml": configMap("a", "1")}, noSelfHeal, noRetry)
	survived := w.workloadsSurvive("a")

	w.plane.edit("applications/a", "spec: {destination: {namespace: $NS-missing}}")
	w.app("a", operation(v1alpha1.OperationFailed, "not found"))
	w.settle("a")
	survived()

	audit := w.audit()
	moved := w.in("$NS-new").create()
	w.plane.edit("applications/a", "spec: {destination: {namespace: $NS-new}}")
	moved.awaitValue("a", "1")
	w.awaitGone("configmaps/a")
	w.app("a", synced)
	w.plane.awaitEvent("a", "because the app declares it in namespace "+moved.namespace+", and no longer in "+w.namespace)
	var order []string
	for _, request := range writes(audit) {
		order = append(order, request.Verb+" "+request.ObjectRef.Namespace)
	}
	assert.Equal(t, []string{"patch " + moved.namespace, "delete " + w.namespace}, order)
}

func TestRolloutDoesNotEmptyAChild(t *testing.T) {
	w := newWorld(t)
	w.launch(stages, rolling)
	survived := w.workloadsSurvive(stages...)

	revision := w.push(files{"apps/dev-1/config.yaml": removed, "apps/dev-1/README.md": "Nothing is left here."})

	w.app("dev-1", at(revision), outOfSync, condition(v1alpha1.ConditionSyncError, "allowEmpty"))
	w.plane.refreshSet()
	w.settle(stages...)
	survived()

	w.plane.edit("applicationsets/fleet", "spec: {template: {spec: {syncPolicy: {automated: {allowEmpty: true}}}}}")
	w.awaitGone("configmaps/dev-1")
}

func TestPartialSyncDoesNotHideAFailedHook(t *testing.T) {
	for name, request := range map[string]string{
		"dry run":   "{dryRun: true}",
		"selective": "{resources: [{kind: ConfigMap, name: other}]}",
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.deploy("a", files{"a/c.yaml": join(configMap("a", "1"), configMap("other", "1"))}, noRetry)
			w.push(files{"a/c.yaml": join(job("migrate", argo("hook", "PreSync")), configMap("a", "2"), configMap("other", "2"))})
			w.finishJob("migrate", false)
			w.app("a", operation(v1alpha1.OperationFailed))

			require.Equal(t, v1alpha1.OperationSucceeded, w.sync("a", request).Phase)
			w.settle("a")
			w.restart()
			w.settle("a")

			w.app("a", outOfSync, condition(v1alpha1.ConditionSyncError, "migrate"))
			assert.Equal(t, "1", w.value("a"))
		})
	}
}

// admitConfigMaps registers a validating webhook for the test's ConfigMaps. It fails while down is true.
func (w *world) admitConfigMaps(down *atomic.Bool) (calls *atomic.Int64) {
	calls = &atomic.Int64{}
	server := httptest.NewTLSServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		calls.Add(1)
		if down.Load() {
			out.WriteHeader(http.StatusBadGateway)
			return
		}
		var review admissionv1.AdmissionReview
		assert.NoError(w, json.NewDecoder(r.Body).Decode(&review))
		review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
		assert.NoError(w, json.NewEncoder(out).Encode(review))
	}))
	w.Cleanup(server.Close)
	authority := base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	w.apply(with(fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: $NS},
  webhooks: [{name: a.example.com, admissionReviewVersions: [v1], sideEffects: None, clientConfig: {url: %q, caBundle: %s},
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}},
    rules: [{apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [CREATE, UPDATE]}]}]}`, server.URL, authority)))
	w.await(func() error {
		w.apply(configMap("probe", "1"))
		return expect(calls.Load() > 0, true)
	})
	return calls
}

func TestWebhookThatIsDownSpendsNoRetry(t *testing.T) {
	w := newWorld(t)
	var down atomic.Bool
	calls := w.admitConfigMaps(&down)
	w.deploy("changed", files{"changed/c.yaml": configMap("changed", "1")}, noRetry)

	down.Store(true)
	before := calls.Load()
	w.push(files{"changed/c.yaml": configMap("changed", "2"), "new/c.yaml": configMap("new", "1")})
	w.plane.apply(application("new", noRetry))
	w.app("changed", waiting("failed calling webhook"))
	w.app("new", waiting("failed calling webhook"))
	w.await(func() error { return expect(calls.Load() > before+8, true) })
	down.Store(false)

	w.awaitValue("changed", "2")
	w.awaitValue("new", "1")
	assert.Zero(t, w.app("changed", synced).Status.OperationState.RetryCount)
}

func TestNamespaceIsNotPrunedFromUnderItsApp(t *testing.T) {
	for name, check := range map[string]struct {
		options string
		app     appCheck
	}{
		"that it would create":         {syncOptions("CreateNamespace=true"), synced},
		"that it still has objects in": {syncOptions(), condition(v1alpha1.ConditionDeletionHeld, "still declares")},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			shop := w.in("$NS-shop")
			w.deploy("a", files{"a/ns.yaml": namespace("$NS-shop"), "a/c.yaml": configMap("a", "1")},
				"spec: {destination: {namespace: $NS-shop}}", check.options)
			shop.apply(configMap("by-hand", "1"))
			uid := w.uid("namespaces/$NS-shop")

			w.push(files{"a/ns.yaml": removed, "a/c.yaml": configMap("a", "2")})

			shop.awaitValue("a", "2")
			w.app("a", idle, check.app)
			w.settle("a")
			assert.Equal(t, uid, w.uid("namespaces/$NS-shop"))
			shop.uid("configmaps/by-hand")
		})
	}
}

func TestPostDeleteHookRunsBeforeItsNamespaceGoes(t *testing.T) {
	w := newWorld(t)
	shop := w.in("$NS-shop")
	w.deploy("a", files{"a/all.yaml": join(namespace("$NS-shop"), configMap("a", "1"), job("farewell", argo("hook", "PostDelete")))},
		"spec: {destination: {namespace: $NS-shop}}", cascading)

	w.plane.delete("applications/a")

	shop.awaitPresent("jobs/farewell")
	assert.Equal(t, absent, shop.value("a"))
	w.uid("namespaces/$NS-shop")
	shop.finishJob("farewell", true)
	w.awaitGone("namespaces/$NS-shop")
	w.plane.awaitGone("applications/a")
}

func TestOnlyWhatCanHaveDependentsIsPrunedInTheForeground(t *testing.T) {
	w := newWorld(t)
	remote, there := w.registerFlaky()
	var policies sync.Map
	remote.fault.Store(new(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodDelete {
			body := must(io.ReadAll(r.Body))
			r.Body = io.NopCloser(bytes.NewReader(body))
			policies.Store(path.Base(r.URL.Path), string(body))
		}
		return false
	}))
	w.deploy("a", files{"a/c.yaml": configMap("a", "1"), "a/old.yaml": join(configMap("data", "1"), deployment("web"))}, toRemote)

	w.push(files{"a/old.yaml": removed})

	there.awaitGone("configmaps/data", "deployments/web")
	data, _ := policies.Load("data")
	web, _ := policies.Load("web")
	assert.Contains(t, data, "Background")
	assert.Contains(t, web, "Foreground")
}
