package e2e_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/test/localcluster"
	"github.com/flotilla-cd/flotilla/test/scope"
)

const (
	toRemote     = "spec: {destination: {server: null, name: remote}}"
	retryForever = "spec: {syncPolicy: {retry: {limit: -1, backoff: {duration: 100ms, factor: 1}}}}"
)

// remote makes the test's namespace in the second cluster, with an account that rules that namespace or the whole cluster.
func (w *world) remote(bindingKind string) (there place, token string) {
	there = place{w: w, cluster: remoteCluster(), namespace: w.namespace}.create()
	binding := with(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ` + bindingKind + `, metadata: {name: $NS},
  roleRef: {kind: ClusterRole, name: cluster-admin}, subjects: [{kind: ServiceAccount, name: deployer, namespace: $NS}]}`)
	there.apply("apiVersion: v1\nkind: ServiceAccount\nmetadata: {name: deployer}", binding)
	output := there.cluster.Kubectl(w, "", "create", "token", "deployer", "-n", w.namespace)
	return there, strings.TrimSpace(output)
}

type clusterConfig = map[string]any

func (w *world) register(config clusterConfig, namespaces string) {
	if config["tlsClientConfig"] == nil {
		config["tlsClientConfig"] = clusterConfig{"caData": remoteCluster().Config.CAData}
	}
	w.secret("remote", "cluster", map[string]string{
		"name":       "remote",
		"server":     remoteCluster().Config.Host,
		"config":     w.inline(config),
		"namespaces": namespaces,
	})
}

// installCredentialHelper puts a plugin on PATH that answers with its variable TOKEN.
func installCredentialHelper(t scope.T) {
	path := scope.WriteFile(t, t.TempDir(), "login-helper", `#!/bin/sh
[ "$1" = token ] || exit 1
echo '{"apiVersion": "client.authentication.k8s.io/v1beta1", "kind": "ExecCredential", "status": {"token": "'"$TOKEN"'"}}'
`)
	scope.Check(t, os.Chmod(path, 0o700))
	scope.Check(t, os.Setenv("PATH", filepath.Dir(path)+":"+os.Getenv("PATH")))
}

func TestRemoteClusterLogins(t *testing.T) {
	for name, login := range map[string]func(token string) clusterConfig{
		"token": func(token string) clusterConfig { return clusterConfig{"bearerToken": token} },
		"certificate": func(string) clusterConfig {
			admin := remoteCluster().Config
			return clusterConfig{"tlsClientConfig": clusterConfig{"caData": admin.CAData, "certData": admin.CertData, "keyData": admin.KeyData}}
		},
		"exec plugin": func(token string) clusterConfig {
			return clusterConfig{"execProviderConfig": clusterConfig{
				"command": "login-helper",
				"args":    []string{"token"},
				"env":     clusterConfig{"TOKEN": token},
			}}
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			there, token := w.remote("ClusterRoleBinding")
			w.commit(files{"a/c.yaml": configMap("a", "1")})
			w.plane.apply(application("a", toRemote, cascading))
			w.app("a", condition(v1alpha1.ConditionInvalidSpecError, "remote"))

			w.register(clusterConfig{"bearerToken": "expired-token"}, "")
			w.app("a", condition(v1alpha1.ConditionComparisonError, "credentials"))

			w.register(login(token), "")
			there.awaitValue("a", "1")
			assert.Equal(t, absent, w.value("a"))

			there.edit("configmaps/a", "data: {value: edited}")
			there.awaitValue("a", "1")

			w.plane.delete("applications/a")
			there.awaitGone("configmaps/a")
		})
	}
}

func TestMissingCredentialHelperIsNamed(t *testing.T) {
	w := newWorld(t)
	w.commit(files{"a/c.yaml": configMap("a", "1")})
	helper := clusterConfig{"command": "no-such-helper", "apiVersion": "client.authentication.k8s.io/v1beta1"}
	w.register(clusterConfig{"execProviderConfig": helper}, "")
	w.plane.apply(application("a", toRemote))
	w.await(func() error {
		return says(w.plane.field("applications/a", ".status.conditions[*].message"), []string{"no-such-helper"})
	})
}

func TestClusterBehindAProxy(t *testing.T) {
	w := newWorld(t)
	there, token := w.remote("ClusterRoleBinding")
	var tunnels atomic.Int64
	proxy := localcluster.Listen(t, http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		if !assert.Contains(t, there.cluster.Config.Host, r.Host) {
			return
		}
		server := must(net.Dial("tcp", r.Host))
		defer server.Close()
		client, _, _ := http.NewResponseController(out).Hijack()
		defer client.Close()
		tunnels.Add(1)
		_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(client, server) }()
		_, _ = io.Copy(server, client)
	}))

	w.register(clusterConfig{"bearerToken": token, "proxyUrl": proxy.URL}, "")
	w.deploy("a", files{"a/c.yaml": configMap("a", "1")}, toRemote)
	assert.Equal(t, "1", there.value("a"))
	assert.Positive(t, tunnels.Load())
}

func TestNamespaceScopedCluster(t *testing.T) {
	w := newWorld(t)
	there, token := w.remote("RoleBinding")
	w.register(clusterConfig{"bearerToken": token}, "$NS")
	w.deploy("a", files{"a/c.yaml": join(configMap("a", "1"), deployment("web"))}, toRemote, syncOptions("CreateNamespace=true"))

	there.delete("configmaps/a")
	there.awaitValue("a", "1")

	w.push(files{"a/far.yaml": configMap("far", "1", "metadata: {namespace: default}")})
	w.app("a", condition(v1alpha1.ConditionInvalidSpecError, "default", "namespaces"))
}

func TestTwoSecretsForOneServer(t *testing.T) {
	w := newWorld(t)
	server := remoteCluster()
	for _, name := range []string{"a", "b"} {
		there := place{w: w, cluster: server, namespace: w.namespace + "-" + name}.create()
		there.apply("apiVersion: v1\nkind: ServiceAccount\nmetadata: {name: deployer}", `{apiVersion: rbac.authorization.k8s.io/v1,
  kind: RoleBinding, metadata: {name: deployer}, roleRef: {kind: ClusterRole, name: cluster-admin},
  subjects: [{kind: ServiceAccount, name: deployer}]}`)
		token := strings.TrimSpace(server.Kubectl(w, "", "create", "token", "deployer", "-n", there.namespace))
		config := clusterConfig{"bearerToken": token, "tlsClientConfig": clusterConfig{"caData": server.Config.CAData}}
		w.secret(name, "cluster", map[string]string{
			"name": name, "server": server.Config.Host, "config": w.inline(config), "namespaces": there.namespace,
		})
	}

	for _, name := range []string{"a", "b"} {
		there := place{w: w, cluster: server, namespace: w.namespace + "-" + name}
		destination := fmt.Sprintf("spec: {destination: {server: null, name: %s, namespace: %s}}", name, there.namespace)
		w.deploy(name, files{name + "/c.yaml": configMap(name, "1")}, destination)
		assert.Equal(t, "1", there.value(name))
	}
}

func TestExcludedKindsAreNeitherAppliedNorPruned(t *testing.T) {
	w := newWorld(t)
	w.deploy("a", files{"a/c.yaml": configMap("a", "1"), "a/web.yaml": deployment("old")})

	w.configure(map[string]string{"resource.exclusions": "[{apiGroups: [apps], kinds: ['*']}]"})
	w.app("a", condition(v1alpha1.ConditionExcludedResourceWarning, "old"))
	revision := w.push(files{"a/web.yaml": deployment("new")})
	w.app("a", at(revision), synced)

	w.configure(map[string]string{"resource.inclusions": "[{apiGroups: [''], kinds: [Secret]}]"})
	w.app("a", condition(v1alpha1.ConditionExcludedResourceWarning, "ConfigMap"))
	w.settle("a")
	assert.Nil(t, w.get("deployments/new"))
	w.uid("deployments/old")
	w.uid("configmaps/a")
}
