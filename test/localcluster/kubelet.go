package localcluster

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"

	"github.com/flotilla-cd/flotilla/test/scope"
)

// ServeLogs adds a node whose kubelet runs nothing, and only answers the API server's requests for logs.
// Their path is /containerLogs/NAMESPACE/POD/CONTAINER.
func (c *Cluster) ServeLogs(t scope.T, node string, logs http.HandlerFunc) {
	kubelet := httptest.NewTLSServer(logs)
	t.Cleanup(func() { _ = kubelet.Config.Close() })
	c.Apply(t, "", fmt.Sprintf("apiVersion: v1\nkind: Node\nmetadata: {name: %s}", node))
	status := fmt.Sprintf(`{"status": {"addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
		"daemonEndpoints": {"kubeletEndpoint": {"Port": %d}}}}`, kubelet.Listener.Addr().(*net.TCPAddr).Port)
	c.Kubectl(t, "", "patch", "node", node, "--subresource=status", "--type=merge", "-p", status)
}
