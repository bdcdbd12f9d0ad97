package scm

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"

	"github.com/bradleyfalzon/ghinstallation/v2"
	"github.com/google/go-github/v60/github"
)

// gitHubApp holds an App's installation tokens, which the library renews.
type gitHubApp struct {
	transport *ghinstallation.AppsTransport
	base      *url.URL
	// installationID is zero if the Secret gives none. Each owner's is then looked up.
	installationID int64

	mu            sync.Mutex
	installations map[string]*ghinstallation.Transport
}

func newGitHubApp(next http.RoundTripper, api string, secret map[string]string) (*gitHubApp, error) {
	// The parser's errors would quote the Secret.
	id, idErr := strconv.ParseInt(strings.TrimSpace(secret["githubAppID"]), 10, 64)
	installation, installationErr := strconv.ParseInt("0"+strings.TrimSpace(secret["githubAppInstallationID"]), 10, 64)
	if idErr != nil || installationErr != nil {
		return nil, errors.New("the IDs must be whole numbers")
	}

	app, err := ghinstallation.NewAppsTransport(next, id, []byte(secret["githubAppPrivateKey"]))
	if err != nil {
		return nil, err
	}
	base, err := gitHubBase(api)
	if err != nil {
		return nil, err
	}
	app.BaseURL = strings.TrimRight(base.String(), "/")
	return &gitHubApp{transport: app, base: base, installationID: installation, installations: map[string]*ghinstallation.Transport{}}, nil
}

func (a *gitHubApp) token(ctx context.Context, owner string) (string, error) {
	installation, err := a.installation(ctx, owner)
	if err != nil {
		return "", aboutSomethingElse("the App's installation for "+owner, err)
	}
	token, err := installation.Token(ctx)
	if refused, isRefusal := errors.AsType[*ghinstallation.HTTPError](err); isRefusal && refused.RootCause != nil {
		err = refused.RootCause
	}
	return token, aboutSomethingElse("the App's token, for which githubAppInstallationID may be out of date", err)
}

func (a *gitHubApp) installation(ctx context.Context, owner string) (*ghinstallation.Transport, error) {
	id := a.installationID
	if id != 0 {
		owner = ""
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if known := a.installations[owner]; known != nil {
		return known, nil
	}

	if id == 0 {
		client := github.NewClient(&http.Client{Transport: a.transport})
		client.BaseURL = a.base
		found, _, err := client.Apps.FindOrganizationInstallation(ctx, owner)
		if IsNotFound(err) {
			found, _, err = client.Apps.FindUserInstallation(ctx, owner)
		}
		if err != nil {
			return nil, err
		}
		id = found.GetID()
	}
	a.installations[owner] = ghinstallation.NewFromAppsTransport(a.transport, id)
	return a.installations[owner], nil
}

// asInstallation sends requests with the App's token for one owner.
type asInstallation struct {
	app   *gitHubApp
	owner string
	next  http.RoundTripper
}

func (i asInstallation) RoundTrip(request *http.Request) (*http.Response, error) {
	token, err := i.app.token(request.Context(), i.owner)
	if err != nil {
		return nil, err
	}
	request = request.Clone(request.Context())
	request.Header.Set("Authorization", "Bearer "+token)
	return i.next.RoundTrip(request)
}
