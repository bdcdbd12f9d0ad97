package localcluster

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"

	"k8s.io/client-go/rest"

	"github.com/flotilla-cd/flotilla/test/scope"
)

// Proxy passes requests on to an API server, as the user of the config. Wrap it to make that server fail.
func Proxy(t scope.T, config *rest.Config) http.Handler {
	target, err := url.Parse(config.Host)
	scope.Check(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.FlushInterval = -1
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	proxy.Transport, err = rest.TransportFor(config)
	scope.Check(t, err)
	return proxy
}

// Listen serves a handler on loopback until the scope ends, open watches or not.
func Listen(t scope.T, handler http.Handler) *httptest.Server {
	server := httptest.NewServer(handler)
	t.Cleanup(func() { _ = server.Config.Close() })
	return server
}

// Kubeconfig gives the path of one that points at a proxy.
func Kubeconfig(t scope.T, url string) string {
	return scope.WriteFile(t, t.TempDir(), "kubeconfig", fmt.Sprintf(`apiVersion: v1
kind: Config
current-context: proxy
clusters: [{name: proxy, cluster: {server: %q}}]
contexts: [{name: proxy, context: {cluster: proxy}}]
`, url))
}
