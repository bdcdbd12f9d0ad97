package e2e_test

import (
	"net/http"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/test/harness"
	"github.com/flotilla-cd/flotilla/test/localcluster"
	"github.com/flotilla-cd/flotilla/test/scope"
)

func TestRetryAfterIsObeyed(t *testing.T) {
	w := newWorld(t)
	remote, there := w.registerFlaky()
	asked := make(chan time.Time, 100)
	remote.fault.Store(new(func(out http.ResponseWriter, r *http.Request) bool {
		if r.Method != http.MethodPatch {
			return false
		}
		asked <- time.Now()
		if len(asked) == 1 {
			out.Header().Set("Retry-After", "2")
			out.WriteHeader(http.StatusTooManyRequests)
		}
		return len(asked) == 1
	}))

	w.deploy("a", files{"a/c.yaml": configMap("a", "1")}, toRemote, noRetry)
	first := scope.Receive(t, asked)
	second := scope.Receive(t, asked)
	assert.GreaterOrEqual(t, second.Sub(first), 2*time.Second)
	assert.Equal(t, "1", there.value("a"))
}

func TestProbesAndMetrics(t *testing.T) {
	w := newWorld(t)
	w.deploy("a", files{"a/c.yaml": configMap("a", "1")})
	_, err := w.controller.Get(w.controller.ProbeURL + "/healthz")
	require.NoError(t, err)
	for _, sample := range []string{`flotilla_applications{health="Healthy",sync="Synced"}`, `flotilla_syncs_total{phase="Succeeded"}`} {
		w.await(func() error { return expect(w.metric(sample), 1) })
	}

	w.push(files{"a/c.yaml": configMap("a", "2")})
	w.await(func() error { return expect(w.metric("flotilla_commit_to_synced_seconds_count"), 1) })
	assert.Contains(t, w.controller.Log(), "unsigned pushes are accepted")
}

func TestSkipReconcile(t *testing.T) {
	w := newWorld(t)
	w.commit(files{"a/c.yaml": configMap("a", "1")})
	w.plane.apply(application("a", argo("skip-reconcile", "true")))
	w.deploy("b", files{"b/c.yaml": configMap("b", "1")})
	assert.Empty(t, w.app("a").Status)

	w.plane.edit("applications/a", argo("skip-reconcile", "false"))
	w.awaitValue("a", "1")
}

// The examples and config/ name fixed namespaces, so they get a cluster of their own.
func TestInstallAndExamples(t *testing.T) {
	t.Parallel()
	fresh := localcluster.Start(t)
	config := filepath.Join(scope.Root(t), "config")
	fresh.Kubectl(t, "", "create", "namespace", "argocd")
	fresh.Kubectl(t, "", "label", "namespace", "argocd", "pod-security.kubernetes.io/warn=restricted")
	fresh.Kubectl(t, "", "delete", "-f", filepath.Join(config, "crd"))

	installation := harness.Install(t, binary, fresh, "argocd")
	output := harness.Run(t, binary, config, "controller", "--kubeconfig", installation.User.Kubeconfig,
		"--health-probe-bind-address=0", "--metrics-bind-address=0", "--webhook-bind-address=0")
	assert.Contains(t, output.Stderr, "install the CRDs")

	assert.NotContains(t, fresh.Kubectl(t, "", "apply", "-k", config), "PodSecurity")
	fresh.Kubectl(t, "", "wait", "--for=condition=Established", "-f", filepath.Join(config, "crd"))

	w := newWorldIn(t, fresh)
	w.installation = installation
	w.plane = w.in("argocd")
	w.start("--application-namespaces=team-*")
	for example, apps := range map[string][]string{
		"discovery":    {"cache", "greeter", "web"},
		"teams":        {"payments-billing", "payments-ledger", "search-indexer"},
		"environments": {"shop-staging", "shop-prod"},
	} {
		fresh.Kubectl(t, harness.ServeExample(t, w.repo, example), "apply", "-f", "-")
		preview := harness.Run(t, binary, scope.Root(t), "generate", "examples/"+example+"/argocd.yaml",
			"--repo", harness.ExamplesURL+"=.")
		for _, name := range apps {
			w.app(name, synced, noConditions)
			assert.Contains(t, preview.Stdout, "name: "+name+"\n")
		}
	}

	fresh.Kubectl(t, harness.ServeExample(t, w.repo, "tenants"), "apply", "-f", "-")
	w.in("team-red").awaitApp("red-web", synced)
	w.app("blue-web", synced)

	for _, example := range []string{"monorepo", "promotion", "platform"} {
		w.plane.apply(harness.ServeExample(t, w.repo, example))
	}
	w.plane.awaitField("appssources/monorepo", ".status['resourcesCount','synced']", "3 3")
	w.plane.awaitField("appssources/promotion", ".status.apps[*].name",
		"debug-staging site-prod site-staging store-prod store-staging")
	w.in("store-prod").awaitField("deployments/store", ".spec.replicas", "2")
	w.in("orders-prod").awaitField("configmaps/checkout", ".data.payments", "live")
	w.plane.awaitField("appssources/promotion", ".status.synced", "5")
	w.app("cluster-prod", synced, health(v1alpha1.HealthHealthy))
	w.rests("cluster-prod")
	assert.Equal(t, "3", w.in("shop-prod").field("deployments/shop", ".spec.replicas"))
	assert.Regexp(t, `greeter +Synced +Healthy`, fresh.Kubectl(t, "", "get", "apps", "-n", "argocd"))
}
