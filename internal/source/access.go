package source

import (
	"net/url"
	"strings"

	"golang.org/x/net/http/httpproxy"

	"github.com/flotilla-cd/flotilla/internal/settings"
)

type kind uint8

const (
	kindGit kind = iota
	kindCharts
	kindChartRegistry
	kindArtifact
	kindFile
)

// access is all that decides what a fetch may see. Refs with equal access
// share one store and one poll, and no others do.
type access struct {
	settings.Repository
	kind            kind
	passCredentials bool
	// authorities and knownHosts are here so that a change of trust fetches anew.
	authorities, knownHosts string
}

func authorize(ref Ref, s *settings.Settings) (access, error) {
	repository, err := s.Repository(ref.URL, ref.Project)
	if err != nil {
		return access{}, err
	}
	if ref.Anonymous {
		repository.Secret, repository.Credentials = "", settings.Credentials{}
	}
	a := access{Repository: repository, passCredentials: ref.PassCredentials, authorities: s.TLSCertificates(settings.Hostname(ref.URL))}
	a.URL, a.Name, a.Project = strings.TrimSpace(ref.URL), "", ""
	switch {
	case ref.File:
		a.kind = kindFile
	case strings.HasPrefix(a.URL, "oci://"):
		a.kind = kindArtifact
	case ref.Chart != "" && (a.EnableOCI || !strings.Contains(a.URL, "://")):
		a.kind = kindChartRegistry
	case ref.Chart != "":
		a.kind = kindCharts
	default:
		a.knownHosts = s.KnownHosts()
	}
	return a, nil
}

// shared is equal for accesses that differ only in how the URL is spelled.
func (a access) shared() access {
	if a.kind == kindGit && !strings.Contains(settings.DisplayURL(a.URL), "***") {
		a.URL = strings.TrimSuffix(strings.TrimRight(a.URL, "/"), ".git")
	}
	return a
}

func (a access) proxyFor(target *url.URL) (*url.URL, error) {
	config := httpproxy.FromEnvironment()
	if a.Proxy == "" {
		return config.ProxyFunc()(target)
	}
	// The library never proxies loopback, which a Secret may well ask for. A
	// stand-in name keeps its reading of noProxy for the rest.
	probe := *target
	if host := target.Hostname(); (host == "localhost" || strings.HasPrefix(host, "127.")) && !strings.Contains(a.NoProxy, host) {
		probe.Host = "loopback.invalid"
	}
	return (&httpproxy.Config{HTTPProxy: a.Proxy, HTTPSProxy: a.Proxy, NoProxy: a.NoProxy}).ProxyFunc()(&probe)
}

// socksProxy is the proxy for SSH, which cannot use an HTTP one.
func (a access) socksProxy(host string) string {
	if proxy, _ := a.proxyFor(&url.URL{Scheme: "https", Host: host}); proxy != nil && strings.HasPrefix(a.Proxy, "socks5") {
		return a.Proxy
	}
	return ""
}
