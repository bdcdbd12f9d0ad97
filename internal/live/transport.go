package live

import (
	"net"
	"net/http"
	"sync/atomic"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"
)

// An HTTP/2 connection is pinged when it has been silent for pingAfter, and is closed if
// no answer comes within pingTimeout. With client-go's defaults that alone takes 45 seconds.
const (
	pingAfter   = 15 * time.Second
	pingTimeout = 10 * time.Second
)

// monitoredTransport is the lowest layer of a cluster's connection. It has
// HTTP/2 connections pinged, notes when the server speaks only HTTP/1.1, and counts the requests.
type monitoredTransport struct {
	base http.RoundTripper
	// pinged says that the last reply came over HTTP/2, on which a hang is noticed with no help.
	pinged atomic.Bool
	// canPing is false for a transport that the program supplied, which is not ours to change.
	canPing bool

	requests requestCounter
}

// monitor puts a monitoredTransport beneath the config's other wrappers.
func monitor(config *rest.Config) *monitoredTransport {
	if config.Dial == nil && config.Transport == nil {
		// client-go shares a transport among configs, unless they have a dialer of their own.
		config.Dial = (&net.Dialer{Timeout: 30 * time.Second, KeepAlive: 30 * time.Second}).DialContext
	}

	monitored := &monitoredTransport{}
	install := func(base http.RoundTripper) http.RoundTripper {
		monitored.base = base
		if config.Transport == nil {
			monitored.canPing = enablePings(base)
		}
		return monitored
	}
	config.WrapTransport = transport.Wrappers(install, config.WrapTransport)
	return monitored
}

// enablePings reports whether it found the http.Transport beneath client-go's layers.
func enablePings(base http.RoundTripper) bool {
	switch layer := base.(type) {
	case *http.Transport:
		layer.HTTP2 = &http.HTTP2Config{SendPingTimeout: pingAfter, PingTimeout: pingTimeout}
		return true
	case utilnet.RoundTripperWrapper:
		return enablePings(layer.WrappedRoundTripper())
	}
	return false
}

func (t *monitoredTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.base.RoundTrip(request)
	t.requests.add(classOf(request, response))
	if err == nil {
		t.pinged.Store(t.canPing && response.ProtoMajor >= 2)
	}
	return response, err
}

// WrappedRoundTripper implements utilnet.RoundTripperWrapper.
func (t *monitoredTransport) WrappedRoundTripper() http.RoundTripper { return t.base }
