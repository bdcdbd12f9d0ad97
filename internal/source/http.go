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
	t.authorize, err = t.newAuthorizer()
	if err != nil {
		return nil, err
	}
	return &http.Client{Transport: t}, nil
}

// newAuthorizer picks the credentials to send. It returns nil if there are none.
func (t *hostTransport) newAuthorizer() (func(*http.Request) error, error) {
	a := t.access
	username := a.Username
	password := a.Password
	if t.home.User != nil && password == "" {
		username = t.home.User.Username()
		password, _ = t.home.User.Password()
	}

	switch {
	case a.kind == kindArtifact || a.kind == kindChartRegistry:
		// The registry client negotiates its own.
		return nil, nil
	case a.BearerToken != "" && password == "":
		return func(r *http.Request) error {
			r.Header.Set("Authorization", "Bearer "+a.BearerToken)
			return nil
		}, nil
	case password != "" || t.home.User != nil:
		return func(r *http.Request) error {
			r.SetBasicAuth(cmp.Or(username, "x-access-token"), password)
			return nil
		}, nil
	case a.GitHubAppPrivateKey != "":
		return newGitHubAppAuthorizer(a, t.home, roundTripper(t.send))
	case a.kind == kindGit || a.kind == kindHistory:
		return newCloudAuthorizer(a, roundTripper(t.send))
	}
	return nil, nil
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func (t *hostTransport) isHome(target *url.URL) bool {
	return strings.EqualFold(target.Host, t.home.Host) && (target.Scheme == t.home.Scheme || target.Scheme == "https")
}

func (t *hostTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	isRedirect := r.Response != nil
	// passCredentials covers the hosts that an index names, not wherever they redirect to.
	mayHaveCredentials := t.isHome(r.URL) || (t.access.passCredentials && !isRedirect)

	if t.authorize != nil && mayHaveCredentials {
		r = r.Clone(r.Context())
		if err := t.authorize(r); err != nil {
			return nil, err
		}
	} else if isRedirect && r.Response.Request.URL.Host != r.URL.Host {
		// The standard client keeps the header for another port, or a subdomain.
		r = r.Clone(r.Context())
		r.Header.Del("Authorization")
	}
	return t.send(r)
}

func (t *hostTransport) send(r *http.Request) (*http.Response, error) {
	transport, err := t.transportFor(r.URL)
	if err != nil {
		return nil, err
	}
	return transport.RoundTrip(r)
}

func (t *hostTransport) transportFor(target *url.URL) (*http.Transport, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if known := t.transports[target.Host]; known != nil {
		return known, nil
	}

	config, err := t.tlsConfig(target)
	if err != nil {
		return nil, err
	}
	transport := NewTransport(config)
	transport.Proxy = func(r *http.Request) (*url.URL, error) { return t.access.proxyFor(r.URL) }
	t.transports[target.Host] = transport
	return transport, nil
}

// NewTransport is for addresses that users give. It has time limits, and dials no link-local address.
func NewTransport(trust *tls.Config) *http.Transport {
	dialer := &net.Dialer{Timeout: connectTimeout, Control: refuseLinkLocal}
	return &http.Transport{
		Proxy:                 http.ProxyFromEnvironment,
		DialContext:           dialer.DialContext,
		TLSClientConfig:       trust,
		TLSHandshakeTimeout:   connectTimeout,
		ResponseHeaderTimeout: responseTimeout,
		IdleConnTimeout:       30 * time.Second,
	}
}

func (t *hostTransport) tlsConfig(target *url.URL) (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if authorities := t.options.Settings().TLSCertificates(target.Hostname()); authorities != "" {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM([]byte(authorities)) {
			return nil, fmt.Errorf("key %s of ConfigMap argocd-tls-certs-cm holds no PEM certificate", target.Hostname())
		}
	}
	if !strings.EqualFold(target.Host, t.home.Host) {
		return config, nil
	}

	// The Secret's own settings hold only for the repository's host.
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

// download opens the body at a URL. The caller closes it.
func download(ctx context.Context, client *http.Client, target string) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target, nil)
	if err != nil {
		return nil, err
	}
	return open(client, request)
}

// open sends a request that must be answered with 200. The caller closes the body.
func open(client *http.Client, request *http.Request) (io.ReadCloser, error) {
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		_ = response.Body.Close()
		return nil, statusError(response.StatusCode)
	}
	return response.Body, nil
}
