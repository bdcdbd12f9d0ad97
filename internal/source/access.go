package source

import (
	"net/url"
	"strings"

	"golang.org/x/net/http/httpproxy"

	"github.com/flotilla-cd/flotilla/internal/settings"
)

// kind is the protocol by which a Ref is fetched.
type kind uint8

const (
	kindGit kind = iota
	kindCharts
	kindChartRegistry
	kindArtifact
	kindFile
	kindHistory
)

// access is all that decides what a fetch may see. Refs with equal access
// share one store and one poll, and no others do.
type access struct {
	settings.Repository
	kind            kind
	passCredentials bool
	skipSubmodules  bool
	// authorities and knownHosts are here so that a change of trust fetches anew.
	authorities, knownHosts string
}

func authorize(ref Ref, s *settings.Settings) (access, error) {
	repository, err := findSecret(ref, s)
	if err != nil {
		return access{}, err
	}
	if ref.Anonymous {
		repository.Secret = ""
		repository.Credentials = settings.Credentials{}
	}
	repository.URL = strings.TrimSpace(ref.URL)
	// The name and the project decide nothing about a fetch, and would keep Refs from sharing one.
	repository.Name = ""
	repository.Project = ""

	a := access{
		Repository:  repository,
		authorities: s.TLSCertificates(settings.Hostname(ref.URL)),
	}
	switch {
	case ref.File:
		a.kind = kindFile
	case strings.HasPrefix(a.URL, "oci://"):
		a.kind = kindArtifact
	case ref.Chart != "" && (a.EnableOCI || !strings.Contains(a.URL, "://")):
		a.kind = kindChartRegistry
	case ref.Chart != "":
		a.kind = kindCharts
		a.passCredentials = ref.PassCredentials
	case ref.WithHistory:
		a.kind = kindHistory
		a.knownHosts = s.KnownHosts()
	default:
		a.kind = kindGit
		a.skipSubmodules = !s.Params.Submodules
		a.knownHosts = s.KnownHosts()
	}
	return a, nil
}

func findSecret(ref Ref, s *settings.Settings) (settings.Repository, error) {
	if ref.Chart != "" && !strings.Contains(ref.URL, "://") {
		return s.ChartRegistry(ref.URL, ref.Chart, ref.Project)
	}
	return s.Repository(ref.URL, ref.Project)
}

// shared is equal for accesses that differ only in how the URL is spelled.
func (a access) shared() access {
	if a.kind == kindGit && !hasCredentials(a.URL) {
		a.URL = strings.TrimSuffix(strings.TrimRight(a.URL, "/"), ".git")
	}
	return a
}

func hasCredentials(location string) bool {
	return strings.Contains(settings.DisplayURL(location), "***")
}

// proxyFor uses the Secret's proxy, or else the environment's. It returns nil for a direct connection.
func (a access) proxyFor(target *url.URL) (*url.URL, error) {
	if a.Proxy == "" {
		return httpproxy.FromEnvironment().ProxyFunc()(target)
	}

	// The library never proxies loopback, which a Secret may well ask for. A
	// stand-in name keeps its reading of noProxy for the rest.
	probe := *target
	host := target.Hostname()
	isLoopback := host == "localhost" || strings.HasPrefix(host, "127.")
	if isLoopback && !strings.Contains(a.NoProxy, host) {
		probe.Host = "loopback.invalid"
	}
	config := httpproxy.Config{HTTPProxy: a.Proxy, HTTPSProxy: a.Proxy, NoProxy: a.NoProxy}
	return config.ProxyFunc()(&probe)
}

// socksProxy is the proxy for SSH, which cannot use an HTTP one.
func (a access) socksProxy(host string) string {
	if !strings.HasPrefix(a.Proxy, "socks5") {
		return ""
	}
	proxy, _ := a.proxyFor(&url.URL{Scheme: "https", Host: host})
	if proxy == nil {
		return ""
	}
	return a.Proxy
}
