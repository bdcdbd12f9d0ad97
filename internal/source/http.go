package source

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	connectTimeout  = 15 * time.Second
	responseTimeout = 45 * time.Second
)

// hostTransport picks the trust and the credentials for each request by its
// host. No redirect, index or submodule can therefore take credentials elsewhere.
type hostTransport struct {
	access  access
	home    *url.URL
	options *Options
	// authorize adds the credentials. It is nil if there are none.
	authorize func(*http.Request) error

	mu         sync.Mutex
	transports map[string]*http.Transport
}

func newHTTPClient(a access, options *Options) (*http.Client, error) {
	home, err := url.Parse(a.URL)
	if err != nil || (home.Scheme != "https" && home.Scheme != "http") {
		return nil, errors.New("that is not an https:// or http:// URL: correct it")
	}
	t := &hostTransport{access: a, home: home, options: options, transports: map[string]*http.Transport{}}
	username, password := a.Username, a.Password
	if home.User != nil && password == "" {
		username = home.User.Username()
		password, _ = home.User.Password()
	}
	switch {
	case a.kind == kindArtifact || a.kind == kindChartRegistry:
		// The registry client negotiates its own.
	case a.BearerToken != "" && password == "":
		t.authorize = func(r *http.Request) error { r.Header.Set("Authorization", "Bearer "+a.BearerToken); return nil }
	case password != "" || home.User != nil:
		t.authorize = func(r *http.Request) error { r.SetBasicAuth(cmp.Or(username, "x-access-token"), password); return nil }
	case a.GitHubAppPrivateKey != "":
		t.authorize, err = gitHubApp(a, home, roundTripper(t.send))
	case a.CloudKey != "":
		err = fmt.Errorf("key %s of Secret %q is not supported: use a password, token, SSH key or GitHub App", a.CloudKey, a.Secret)
	}
	return &http.Client{Transport: t}, err
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func (t *hostTransport) isHome(target *url.URL) bool {
	return strings.EqualFold(target.Host, t.home.Host) && (target.Scheme == t.home.Scheme || target.Scheme == "https")
}

func (t *hostTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	// passCredentials covers the hosts that an index names, not wherever they redirect to.
	passed := t.access.passCredentials && r.Response == nil
	if t.authorize != nil && (t.isHome(r.URL) || passed) {
		r = r.Clone(r.Context())
		if err := t.authorize(r); err != nil {
			return nil, err
		}
	} else if r.Response != nil && r.Response.Request.URL.Host != r.URL.Host {
		// The standard client keeps the header for another port, or a subdomain.
		r = r.Clone(r.Context())
		r.Header.Del("Authorization")
	}
	return t.send(r)
}

func (t *hostTransport) send(r *http.Request) (*http.Response, error) {
	t.mu.Lock()
	transport := t.transports[r.URL.Host]
	if transport == nil {
		config, err := t.tlsConfig(r.URL)
		if err != nil {
			t.mu.Unlock()
			return nil, err
		}
		transport = NewTransport(config)
		transport.Proxy = func(r *http.Request) (*url.URL, error) { return t.access.proxyFor(r.URL) }
		t.transports[r.URL.Host] = transport
	}
	t.mu.Unlock()
	return transport.RoundTrip(r)
}

// NewTransport is for addresses that users give. It has time limits, and dials no link-local address.
func NewTransport(trust *tls.Config) *http.Transport {
	return &http.Transport{
		Proxy: http.ProxyFromEnvironment, DialContext: (&net.Dialer{Timeout: connectTimeout, Control: refuseLinkLocal}).DialContext,
		TLSClientConfig: trust, TLSHandshakeTimeout: connectTimeout, ResponseHeaderTimeout: responseTimeout, IdleConnTimeout: 30 * time.Second,
	}
}

func (t *hostTransport) tlsConfig(target *url.URL) (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if authorities := t.options.Settings().TLSCertificates(target.Hostname()); authorities != "" {
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM([]byte(authorities)) {
			return nil, fmt.Errorf("key %s of ConfigMap argocd-tls-certs-cm holds no PEM certificate", target.Hostname())
		}
	}
	if !strings.EqualFold(target.Host, t.home.Host) {
		return config, nil
	}
	config.InsecureSkipVerify = t.access.Insecure
	if t.access.TLSClientCertData != "" {
		certificate, err := tls.X509KeyPair([]byte(t.access.TLSClientCertData), []byte(t.access.TLSClientCertKey))
		if err != nil {
			return nil, fmt.Errorf("tlsClientCertData and tlsClientCertKey of Secret %q: %w", t.access.Secret, err)
		}
		config.Certificates = []tls.Certificate{certificate}
	}
	return config, nil
}

// refuseLinkLocal keeps a URL in a chart or kustomization from reading a cloud's metadata service.
func refuseLinkLocal(_, address string, _ syscall.RawConn) error {
	if target, err := netip.ParseAddrPort(address); err == nil && target.Addr().Unmap().IsLinkLocalUnicast() {
		return errors.New("link-local addresses are never fetched from")
	}
	return nil
}

// statusError is an HTTP reply other than 200. It leaves the body out, which may be a whole page.
type statusError int

func (e statusError) Error() string {
	return fmt.Sprintf("the server answered %d %s", int(e), http.StatusText(int(e)))
}

// download hands the body at a URL to use.
func download(ctx context.Context, client *http.Client, target string, use func(io.Reader) error) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target, nil)
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return statusError(response.StatusCode)
	}
	return use(response.Body)
}
