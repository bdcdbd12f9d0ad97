package e2e_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

// applyAsArgoCD leaves objects as Argo CD's default, client-side apply does.
func (w *world) applyAsArgoCD(documents ...string) {
	w.cluster.Kubectl(w, w.expand(join(documents...)), "apply", "--field-manager=argocd-controller", "-n", w.namespace, "-f", "-")
}

func TestTakeoverWritesNothing(t *testing.T) {
	label := "metadata: {labels: {example.com/app: $NS}}"
	for method, marker := range map[string]func(id string) []string{
		"annotation":       func(id string) []string { return []string{argo("tracking-id", id, "installation-id", "$NS")} },
		"label":            func(string) []string { return []string{label} },
		"annotation+label": func(id string) []string { return []string{label, argo("tracking-id", id, "installation-id", "$NS")} },
	} {
		t.Run(method, func(t *testing.T) {
			w := newIdleWorld(t)
			name := w.namespace
			w.configure(map[string]string{"application.resourceTrackingMethod": method, "application.instanceLabelKey": "example.com/app"})
			web := deployment("web", "spec: {minReadySeconds: 9}")
			w.applyAsArgoCD(
				with(web, marker("$NS:apps/Deployment:$NS/web")...),
				configMap("old", "1", marker("$NS:/ConfigMap:$NS/old")...),
			)
			audit := w.audit()
			w.start()
			w.deploy(name, files{name + "/web.yaml": web, name + "/old.yaml": configMap("old", "1")})

			w.rests(name)
			assert.Empty(t, writes(audit))
			assert.Nil(t, w.app(name).Status.OperationState)

			w.push(files{name + "/web.yaml": deployment("web"), name + "/old.yaml": removed})
			w.awaitField("deployments/web", ".spec.minReadySeconds", "")
			w.awaitGone("configmaps/old")
			w.rests(name)
		})
	}
}

func TestAnotherInstallationsObjectsAreNotPruned(t *testing.T) {
	w := newWorld(t)
	w.applyAsArgoCD(
		configMap("other", "1", argo("tracking-id", "a:/ConfigMap:$NS/other", "installation-id", "other")),
		configMap("none", "1", argo("tracking-id", "a:/ConfigMap:$NS/none")),
		configMap("ours", "1", argo("tracking-id", "a:/ConfigMap:$NS/ours", "installation-id", "$NS")),
	)

	w.deploy("a", files{"a/c.yaml": configMap("a", "1")})
	w.awaitGone("configmaps/ours")
	assert.Equal(t, []string{"1", "1"}, []string{w.value("other"), w.value("none")})
}

func TestStatusThatArgoCDWroteIsCarriedOn(t *testing.T) {
	w := newIdleWorld(t)
	revision := w.commit(files{"a/c.yaml": configMap("a", "1")})
	w.applyAsArgoCD(configMap("a", "edited", argo("tracking-id", "a:/ConfigMap:$NS/a", "installation-id", "$NS")))
	w.plane.apply(application("a", noSelfHeal, `
status:
  resourceHealthSource: appTree
  sync: {status: OutOfSync, revision: `+revision+`}
  history: [{id: 41, revision: `+revision+`, deployedAt: "2026-01-01T00:00:00Z"}]
  operationState:
    operation: {initiatedBy: {automated: true}, sync: {revision: `+revision+`}}
    phase: Succeeded
    startedAt: "2026-01-01T00:00:00Z"
    syncResult: {revision: `+revision+`, source: {repoURL: $REPO, path: a}}`))
	w.start()
	w.settle("a")
	assert.Equal(t, "edited", w.value("a"), "the revision was synced before, and self-heal is off")

	w.push(files{"a/c.yaml": configMap("a", "2")})
	history := w.app("a", synced, operation(v1alpha1.OperationSucceeded)).Status.History
	assert.Equal(t, []int64{41, 42}, []int64{history[0].ID, history[1].ID})
}
