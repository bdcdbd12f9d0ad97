package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/url"
	"strings"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/test/scope"
)

const appsPerCluster = 100

func clusterCount() int { return max(*apps/appsPerCluster, 1) }

func (b *benchmark) fanOut() {
	var connections atomic.Int64
	c := b.deployToClusters(&connections)
	b.show(fmt.Sprintf("Fan-out to %d clusters, with %d connections", clusterCount(), connections.Load()), c, true)
}

// deployToClusters puts one API server behind many addresses. Each is registered with a namespace of its own, as if that were all of it.
func (b *benchmark) deployToClusters(connections *atomic.Int64) cost {
	b.fill(repository(appsPerCluster))
	for i := range clusterCount() {
		b.registerCluster(fmt.Sprint("cluster-", i), connections)
	}

	const matrix = `  - matrix:
      generators:
      - clusters: {selector: {matchLabels: {bench: 'true'}}}
      - git: {`
	set := strings.NewReplacer(
		"  - git: {", matrix,
		"name: '{{.path.basename}}'", "name: '{{.name}}-{{.path.basename}}'",
		"server: https://kubernetes.default.svc, namespace: "+destination, "name: '{{.name}}', namespace: '{{.name}}'",
	).Replace(applicationSet(b.repo.URL))
	return b.afterApply(set, func() error { return b.apps.has(clusterCount()*appsPerCluster, string(v1alpha1.SyncStatusSynced)) })
}

// registerCluster makes a namespace, and a cluster Secret that is limited to it.
func (b *benchmark) registerCluster(name string, connections *atomic.Int64) {
	b.cluster.Apply(b.t, "", namespace(name))
	tlsConfig := map[string][]byte{
		"caData":   b.cluster.Config.CAData,
		"certData": b.installation.User.Config.CertData,
		"keyData":  b.installation.User.Config.KeyData,
	}
	config, err := json.Marshal(map[string]any{"tlsClientConfig": tlsConfig})
	scope.Check(b.t, err)

	server := b.forward(connections)
	labels := map[string]string{v1alpha1.LabelSecretType: "cluster", "bench": "true"}
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: controlPlane, Name: name, Labels: labels},
		StringData: map[string]string{"name": name, "server": server, "namespaces": name, "config": string(config)},
	}
	scope.Check(b.t, b.cluster.Client.Create(b.t.Context(), secret))
}

// forward gives another address of the API server, and counts the connections that are open to it.
func (b *benchmark) forward(open *atomic.Int64) string {
	target, err := url.Parse(b.cluster.Config.Host)
	scope.Check(b.t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	scope.Check(b.t, err)
	b.t.Cleanup(func() { _ = listener.Close() })

	go func() {
		for {
			downstream, err := listener.Accept()
			if err != nil {
				return
			}
			go relay(downstream, target.Host, open)
		}
	}()
	return "https://" + listener.Addr().String()
}

// relay copies between a connection and an address, until the client hangs up.
func relay(downstream net.Conn, address string, open *atomic.Int64) {
	defer downstream.Close()
	upstream, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer upstream.Close()

	open.Add(1)
	defer open.Add(-1)
	go func() { _, _ = io.Copy(downstream, upstream) }()
	_, _ = io.Copy(upstream, downstream)
}
