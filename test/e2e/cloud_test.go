package e2e_test

import (
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/test/fakecloud"
	"github.com/flotilla-cd/flotilla/test/localcluster"
)

// managedCluster registers the test's own cluster as remote, behind a door that checks tokens as a cloud's does.
func (w *world) managedCluster(accepts func(token string) bool) (register func(clusterConfig)) {
	proxy := localcluster.Proxy(w, w.cluster.Config)
	door := httptest.NewUnstartedServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		if !accepts(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")) {
			out.WriteHeader(http.StatusUnauthorized)
			return
		}
		r.Header.Del("Authorization")
		proxy.ServeHTTP(out, r)
	}))
	door.StartTLS()
	w.Cleanup(func() { _ = door.Config.Close() })

	return func(config clusterConfig) {
		config["tlsClientConfig"] = clusterConfig{"caData": pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: door.Certificate().Raw})}
		w.secret("remote", "cluster", map[string]string{"name": "remote", "server": door.URL, "config": w.inline(config)})
	}
}

func argoAuth(command string, env clusterConfig, args ...string) clusterConfig {
	return clusterConfig{"execProviderConfig": clusterConfig{
		"command": command, "args": args, "env": env, "apiVersion": "client.authentication.k8s.io/v1beta1",
	}}
}

func TestCloudClusterSecretsWorkUnchanged(t *testing.T) {
	for name, c := range map[string]struct {
		wrong, right clusterConfig
		cause        string
		accepts      func(string) bool
	}{
		"EKS": {
			wrong:   clusterConfig{"awsAuthConfig": clusterConfig{"clusterName": "prod", "roleARN": fakecloud.Role + "-typo"}},
			cause:   "AWS refused the login with AccessDenied",
			right:   clusterConfig{"awsAuthConfig": clusterConfig{"clusterName": "prod", "roleARN": fakecloud.Role}},
			accepts: func(token string) bool { return fakecloud.EKSCaller(token, "prod") == fakecloud.RoleKey },
		},
		"GKE": {
			wrong:   argoAuth("argocd-k8s-auth", clusterConfig{"GOOGLE_APPLICATION_CREDENTIALS": "/no/such/key.json"}, "gcp"),
			cause:   "/no/such/key.json",
			right:   argoAuth("argocd-k8s-auth", nil, "gcp"),
			accepts: func(token string) bool { return strings.HasPrefix(token, fakecloud.Token("key", "https://")) },
		},
		"AKS": {
			wrong:   argoAuth("argocd-k8s-auth", clusterConfig{"AAD_LOGIN_METHOD": "spn", "AZURE_CLIENT_SECRET": "expired"}, "azure"),
			cause:   "AADSTS7000215",
			right:   argoAuth("/no/such/bin/argocd-k8s-auth", clusterConfig{"AAD_SERVER_APPLICATION_ID": "prod"}, "azure"),
			accepts: func(token string) bool { return token == fakecloud.Token("workload", "prod/.default") },
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			register := w.managedCluster(c.accepts)
			register(c.wrong)
			w.commit(files{"a/c.yaml": configMap("a", "1")})
			w.plane.apply(application("a", toRemote))
			w.app("a", condition(v1alpha1.ConditionComparisonError, "argocd-k8s-auth", c.cause))

			register(c.right)
			w.app("a", synced)
			assert.Equal(t, "1", w.value("a"))
		})
	}
}

func TestTenantsSetGetsNoAWSIdentity(t *testing.T) {
	w := newIdleWorld(t)
	w.start("--generate-only", "--application-namespaces", w.expand("$NS-team-*"))
	set := serviceSet("fleet", "scmProvider: {awsCodeCommit: {region: eu-west-1, role: '"+fakecloud.Role+"'}}", "{{.repository}}")
	w.plane.apply(set)
	w.plane.awaitField("applicationsets/fleet", ".status.resources[*].name", "api web")

	// The admin's answer is not shared with the tenant either.
	red := w.team("red")
	red.apply(with(set, "spec: {template: {"+inRed+"}}"))
	red.awaitSet("fleet", v1alpha1.ConditionErrorOccurred, "no tenant may use")
	assert.Nil(t, red.get("applications/web"))
}
