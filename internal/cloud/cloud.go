// Package cloud gets tokens from AWS, Google Cloud and Azure. It holds no state, and
// asks nothing of any cloud until a cluster, a repository or a generator needs it.
package cloud

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/oauth2"

	"github.com/flotilla-cd/flotilla/internal/settings"
)

const (
	requestTimeout = 30 * time.Second
	maxReplyBytes  = 1 << 20
	// hostsVariable names more hosts that may be sent a token of the controller's own identity.
	hostsVariable = "FLOTILLA_IDENTITY_HOSTS"
)

// Token is a bearer token and its end.
type Token = oauth2.Token

// Hosts are patterns of host names.
type Hosts []string

// These are the hosts of each cloud's own services.
var (
	AzureDevOpsHosts   = Hosts{"dev.azure.com", "*.visualstudio.com"}
	AzureRegistryHosts = Hosts{"*.azurecr.io", "*.azurecr.cn", "*.azurecr.us"}
	GoogleSourceHosts  = Hosts{"source.developers.google.com", "*.sourcemanager.dev"}
	googleAPIHosts     = Hosts{"*.googleapis.com"}
)

// Check refuses an address that must not see a token of the controller's own identity.
// Such a token opens all that the controller may read, and not just one repository.
func (h Hosts) Check(address string) error {
	target, err := url.Parse(address)
	if err != nil || target.Scheme != "https" {
		return errors.New("the controller's identity is sent only to https:// addresses")
	}
	if slices.Contains(strings.Split(target.Path, "/"), "..") {
		return errors.New("the controller's identity is not sent to a path with .. in it")
	}

	host := strings.ToLower(target.Hostname())
	added := strings.Fields(strings.ReplaceAll(os.Getenv(hostsVariable), ",", " "))
	matches := func(pattern string) bool { return settings.MatchGlob(pattern, host) }
	if !slices.ContainsFunc(slices.Concat(h, added), matches) {
		return fmt.Errorf("the controller's identity is sent only to %s: if %s is yours, add it to the controller's variable %s",
			strings.Join(h, ", "), host, hostsVariable)
	}
	return nil
}

// newClient follows no redirect, which would repeat a secret to another host. A nil transport is the default one.
func newClient(transport http.RoundTripper) *http.Client {
	return &http.Client{
		Transport:     transport,
		Timeout:       requestTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

func withClient(ctx context.Context, transport http.RoundTripper) context.Context {
	return context.WithValue(ctx, oauth2.HTTPClient, newClient(transport))
}

// reasonCode finds the code of an OAuth error, and Microsoft's number for it.
var reasonCode = regexp.MustCompile(`\bAADSTS\d+|\b(invalid|unauthorized|access|unsupported)_[a-z_]+`)

// refusal keeps a reply's codes alone. The rest has times and trace IDs, which would change the status at each attempt.
func refusal(status int, body []byte) error {
	codes := slices.Compact(reasonCode.FindAllString(string(body), 2))
	words := append([]string{http.StatusText(status)}, codes...)
	return fmt.Errorf("the login was answered with %d %s", status, strings.Join(words, ", "))
}

func explainOAuth(err error) error {
	if refused, isRefusal := errors.AsType[*oauth2.RetrieveError](err); isRefusal {
		return refusal(refused.Response.StatusCode, refused.Body)
	}
	return err
}
