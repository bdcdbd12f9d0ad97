package localcluster

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"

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

// Relay is a way to the API server that can be cut.
type Relay struct {
	// Kubeconfig is an admin's.
	Kubeconfig string

	server *httptest.Server
	isCut  atomic.Bool
	isHung atomic.Bool
}

// Relay serves one until the scope ends.
func (c *Cluster) Relay(t scope.T) *Relay {
	r := &Relay{}
	proxy := Proxy(t, c.Config)
	r.server = Listen(t, http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if r.isHung.Load() {
			<-request.Context().Done()
			return
		}
		if r.isCut.Load() {
			http.Error(w, "Unauthorized", http.StatusUnauthorized)
			return
		}
		proxy.ServeHTTP(w, request)
	}))
	r.Kubeconfig = Kubeconfig(t, r.server.URL)
	return r
}

// Cut ends every watch, and answers from then on as to credentials that have run out.
func (r *Relay) Cut() {
	r.isCut.Store(true)
	r.server.CloseClientConnections()
}

// Hang ends every watch, and answers no request from then on.
func (r *Relay) Hang() {
	r.isHung.Store(true)
	r.server.CloseClientConnections()
}

// Mend undoes Cut.
func (r *Relay) Mend() { r.isCut.Store(false) }
