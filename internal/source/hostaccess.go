package source

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/transport"

	"github.com/flotilla-cd/flotilla/internal/settings"
)

// HostAccess is how to call the API of a git repository's host, with the repository's own credentials.
type HostAccess struct {
	// Repository is its address on the web.
	Repository *url.URL
	// GitHubAPI is set if the repository's Secret names a GitHub Enterprise server.
	GitHubAPI string
	// Transport has the repository's trust and proxy, and adds no credentials.
	Transport http.RoundTripper
	// Authorize adds them, as git would send them. It is not safe for concurrent use.
	Authorize func(*http.Request) error
}

// AccessHost finds the credentials for a repository. An SSH key is of no use to an API,
// so a repository that is fetched by SSH takes those of its https:// address.
func AccessHost(ref Ref, current *settings.Settings) (*HostAccess, error) {
	endpoint, err := transport.NewEndpoint(strings.TrimSpace(ref.URL))
	if err != nil {
		return nil, errors.New("that is not the address of a git repository")
	}
	if endpoint.Protocol == "ssh" {
		ref.URL = "https://" + endpoint.Host + "/" + strings.TrimPrefix(endpoint.Path, "/")
	}
	a, err := authorize(ref, current)
	if err != nil {
		return nil, err
	}
	// A tenant can ask for commit statuses, and none of the hosts that take this identity has an API for them.
	hasOwnSecret := a.Password != "" || a.BearerToken != "" || a.GitHubAppPrivateKey != ""
	if a.usesOwnIdentity() && !hasOwnSecret {
		return nil, fmt.Errorf("its Secret %q lends the controller's own identity, which is used only to fetch", a.Secret)
	}
	client, err := newHTTPClient(a, &Options{Settings: func() *settings.Settings { return current }})
	if err != nil {
		return nil, err
	}

	t := client.Transport.(*hostTransport)
	if t.authorize == nil {
		return nil, fmt.Errorf("it has no token: add a repository Secret for %s with one as its password", settings.DisplayURL(ref.URL))
	}
	address := *t.home
	address.User = nil
	return &HostAccess{Repository: &address, GitHubAPI: a.GitHubAppEnterpriseBaseURL, Transport: roundTripper(t.send), Authorize: t.authorize}, nil
}
