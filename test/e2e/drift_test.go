package e2e_test

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admission/v1"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/test/scope"
)

// rests checks that an app is Synced, and that neither a refresh nor a restart makes it write.
func (w *world) rests(name string) {
	w.Helper()
	before := w.app(name, synced).Status.OperationState
	audit := w.audit()
	require.NoError(w, synced(w.settle(name)))
	w.restart()
	after := w.settle(name)
	require.NoError(w, synced(after))
	assert.Equal(w, before, after.Status.OperationState)
	assert.Empty(w, writes(audit))
}

// The API server stores such a value as no field at all, so an edit adds a field and changes none.
func TestEditOfAnEmptyValueIsHealed(t *testing.T) {
	for name, c := range map[string]struct{ manifest, ref, edit, path string }{
		"false": {
			deployment("web", "spec: {template: {spec: {hostPID: false}}}"), "deployments/web",
			"spec: {template: {spec: {hostPID: true}}}", ".spec.template.spec.hostPID",
		},
		"no service account": {
			deployment("web", "spec: {template: {spec: {serviceAccountName: ''}}}"), "deployments/web",
			"spec: {template: {spec: {serviceAccountName: admin}}}", ".spec.template.spec.serviceAccountName",
		},
		"zero":          {deployment("web", "spec: {minReadySeconds: 0}"), "deployments/web", "spec: {minReadySeconds: 5}", ".spec.minReadySeconds"},
		"an empty list": {policy("[]"), "networkpolicies/web", "spec: {ingress: [{}]}", ".spec.ingress"},
		"an empty string": {
			withContainer("workingDir: ''"), "deployments/web",
			"spec: {template: {spec: {containers: [{name: web, image: web, workingDir: /tmp}]}}}", ".spec.template.spec.containers[0].workingDir",
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.deploy("a", files{"a/all.yaml": c.manifest})
			w.edit(c.ref, c.edit)
			w.await(func() error { return expect(w.field(c.ref, c.path), "") })
			w.settle("a")
			w.rests("a")
		})
	}
}

func TestWhatTheServerRewritesIsNoDrift(t *testing.T) {
	w := newWorld(t)
	w.deploy("a", files{"a/all.yaml": join(
		deployment("web", `{metadata: {creationTimestamp: null, annotations: {}}, status: {},
  spec: {strategy: {}, template: {spec: {volumes: [], nodeSelector: {},
  containers: [{name: main, image: web, env: [{name: EMPTY, value: ""}], args: [], ports: [{containerPort: 80}],
    resources: {requests: {cpu: 0.5, memory: 1024Mi}, limits: {cpu: 1000m}}}]}}}}`),
		with("{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {clusterIP: '', ports: [{port: 80}]}}"),
		with("{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: opensesame}, data: {other: YQ==}}"),
		with(`{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}, spec: {selector: {matchLabels: {app: db}}, serviceName: db,
  template: {metadata: {labels: {app: db}}, spec: {containers: [{name: db, image: db}]}},
  volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1024Mi}}}}]}}`),
		with(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: $NS-all}, rules: [],
  aggregationRule: {clusterRoleSelectors: [{matchLabels: {part-of: $NS}}]}}`),
		with(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: $NS-part, labels: {part-of: $NS}},
  rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]}`),
		with(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: web}, roleRef: {kind: ClusterRole, name: view},
  subjects: [{kind: User, name: someone}]}`),
		with(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: $NS},
  webhooks: [{name: a.example.com,
  admissionReviewVersions: [v1], sideEffects: None, clientConfig: {caBundle: Cg==, service: {name: web, namespace: $NS}}}]}`),
	)}, noRetry)

	w.awaitField("clusterroles/$NS-all", ".rules[0].resources[0]", "pods")
	w.apply(with(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: $NS},
  webhooks: [{name: a.example.com, clientConfig: {caBundle: aW5qZWN0ZWQ=}}]}`))
	w.rests("a")
	assert.Equal(t, "aW5qZWN0ZWQ=", w.field("validatingwebhookconfigurations/$NS", "..caBundle"))

	w.edit("secrets/login", "stringData: {password: edited}")
	w.awaitField("secrets/login", ".data.password", base64.StdEncoding.EncodeToString([]byte("opensesame")))
	w.edit("statefulsets/db", "spec: {template: {spec: {containers: [{name: db, image: edited}]}}}")
	w.awaitField("statefulsets/db", "..image", "db")
}

func TestMutatingWebhookIsNoDrift(t *testing.T) {
	w := newWorld(t)
	var calls atomic.Int64
	mutator := httptest.NewTLSServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&review))
		patch := fmt.Sprintf(`[{"op":"add","path":"/data/rewritten","value":"by the webhook"},
  {"op":"add","path":"/data/stamp","value":"%d"}]`, calls.Add(1))
		review.Response = &admissionv1.AdmissionResponse{
			UID:       review.Request.UID,
			Allowed:   true,
			Patch:     []byte(patch),
			PatchType: new(admissionv1.PatchTypeJSONPatch),
		}
		assert.NoError(t, json.NewEncoder(out).Encode(review))
	}))
	t.Cleanup(mutator.Close)
	authority := base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: mutator.Certificate().Raw}))
	w.apply(with(fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: $NS},
  webhooks: [{name: a.example.com, admissionReviewVersions: [v1], sideEffects: None, clientConfig: {url: %q, caBundle: %s},
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}},
    rules: [{apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [CREATE, UPDATE]}]}]}`, mutator.URL, authority)))
	w.await(func() error {
		w.apply(configMap("probe", "1"))
		return expect(calls.Load() > 0, true)
	})

	w.deploy("a", files{"a/c.yaml": configMap("a", "1", "data: {rewritten: in git}")})
	assert.Equal(t, "by the webhook", w.field("configmaps/a", ".data.rewritten"))
	w.rests("a")

	w.edit("configmaps/a", "data: {value: edited}")
	w.awaitValue("a", "1")
}

func TestIgnoreDifferences(t *testing.T) {
	for name, rule := range map[string]string{
		"pointer": "jsonPointers: [/data/free]",
		"jq":      "jqPathExpressions: ['.data | .free']",
		"manager": "managedFieldsManagers: [an-editor]",
	} {
		for _, where := range []string{"app", "argocd-cm"} {
			t.Run(name+" in "+where, func(t *testing.T) {
				w := newIdleWorld(t)
				patch := "spec: {ignoreDifferences: [{kind: ConfigMap, " + rule + "}]}"
				if where != "app" {
					patch = "{}"
					w.configure(map[string]string{"resource.customizations.ignoreDifferences.ConfigMap": rule})
				}
				w.start()
				content := func(value string) files { return files{"a/c.yaml": configMap("a", value, "data: {free: git}")} }
				w.deploy("a", content("1"), patch, syncOptions("RespectIgnoreDifferences=true"))

				w.edit("configmaps/a", "data: {free: edited}")
				w.rests("a")
				revision := w.push(content("2"))
				w.app("a", at(revision), synced)
				assert.Equal(t, `{"free":"edited","value":"2"}`, w.field("configmaps/a", ".data"))

				succeeded(t, w.sync("a", "{}"))
				assert.Equal(t, "git", w.field("configmaps/a", ".data.free"), "a sync without RespectIgnoreDifferences")
			})
		}
	}
}

func TestReplicasUnderAnAutoscalerHold(t *testing.T) {
	w := newWorld(t)
	autoscaler := with(`{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web},
  spec: {maxReplicas: 9, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}`)
	w.deploy("a", files{"a/web.yaml": deployment("web"), "a/hpa.yaml": autoscaler})
	w.cluster.Kubectl(t, "", "scale", "deployment/web", "--replicas=7", "-n", w.namespace)
	w.rests("a")

	revision := w.push(files{"a/web.yaml": deployment("web", "spec: {minReadySeconds: 3}")})
	w.app("a", at(revision), synced)
	assert.Equal(t, "7 3", w.field("deployments/web", ".spec['replicas','minReadySeconds']"))

	w.push(files{"a/hpa.yaml": removed})
	w.awaitField("deployments/web", ".spec.replicas", "1")

	// The same goes for an autoscaler that is not the app's.
	w.cluster.Apply(t, w.namespace, autoscaler)
	w.rests("a")
	w.cluster.Kubectl(t, "", "scale", "deployment/web", "--replicas=5", "-n", w.namespace)
	w.rests("a")
	assert.Equal(t, "5", w.field("deployments/web", ".spec.replicas"))
	w.cluster.Kubectl(t, "", "delete", "hpa/web", "-n", w.namespace)
	w.awaitField("deployments/web", ".spec.replicas", "1")
}

func TestRandomPasswordsHoldUntilTheInputsChange(t *testing.T) {
	w := newWorld(t)
	app := w.deploy("a", files{
		"a/Chart.yaml":  chartYAML,
		"a/values.yaml": "user: one",
		"a/templates/s.yaml": "apiVersion: v1\nkind: Secret\nmetadata: {name: login}\n" +
			"stringData: {user: {{.Values.user}}, password: p{{randAlphaNum 20}}}",
	})
	assert.NotEmpty(t, app.Annotations[v1alpha1.AnnotationInputs])
	password := w.field("secrets/login", ".data.password")

	w.push(files{"README.md": "Hello"})
	w.rests("a")

	w.edit("secrets/login", "stringData: {user: edited}")
	w.awaitField("secrets/login", ".data.user", "b25l")
	assert.Equal(t, password, w.field("secrets/login", ".data.password"))

	revision := w.push(files{"a/values.yaml": "user: two"})
	w.app("a", at(revision), synced)
	assert.NotEqual(t, password, w.field("secrets/login", ".data.password"))
	w.rests("a")
}

func TestLookupSeesWhatTheProjectPermits(t *testing.T) {
	w := newWorld(t)
	lookup := func(namespace string) files {
		return files{
			"a/Chart.yaml": chartYAML,
			"a/templates/c.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata:\n" +
				`  value: {{ lookup "v1" "ConfigMap" "` + namespace + `" "source" | dig "data" "value" "none" }}`,
		}
	}
	w.plane.apply(project("team"), configMap("source", "private"))
	w.deploy("a", lookup("$NS"), inTeam)
	assert.Equal(t, "none", w.value("a"))

	w.apply(configMap("source", "found"))
	w.awaitValue("a", "found")

	w.push(lookup("$PLANE"))
	w.app("a", condition(v1alpha1.ConditionComparisonError, "lookup", "not permitted"))
	assert.Equal(t, "found", w.value("a"))
}

// With ignoreDifferences, a dry run reads the object first. Here that read falls between two like edits.
func TestEditThatIsUndoneAndRepeatedDuringADryRunIsHealed(t *testing.T) {
	w := newWorld(t)
	remote, there := w.registerFlaky()
	w.deploy("a", files{"a/c.yaml": configMap("a", "1")}, toRemote, "spec: {ignoreDifferences: [{kind: ConfigMap, jsonPointers: [/data/other]}]}")
	w.settle("a")

	var hasRead atomic.Bool
	repeated := make(chan struct{})
	remote.fault.Store(new(func(out http.ResponseWriter, r *http.Request) bool {
		isRead := r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, "/configmaps/a")
		if !isRead || hasRead.Swap(true) {
			return false
		}
		defer close(repeated)
		there.edit("configmaps/a", "data: {value: '1'}")
		remote.next.ServeHTTP(out, r)
		there.edit("configmaps/a", "data: {value: edited}")
		return true
	}))

	there.edit("configmaps/a", "data: {value: edited}")
	scope.Receive(t, repeated)
	there.awaitValue("a", "1")
}
