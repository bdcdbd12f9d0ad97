package source

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/bradleyfalzon/ghinstallation/v2"
	"github.com/google/go-github/v60/github"
)

// gitHubApp authorizes requests with an installation token, which the library renews.
type gitHubApp struct {
	access access
	home   *url.URL
	app    *ghinstallation.AppsTransport
	// installation is nil until the first request, because finding it may need the network.
	installation *ghinstallation.Transport
}

func newGitHubAppAuthorizer(a access, home *url.URL, base http.RoundTripper) (func(*http.Request) error, error) {
	app, err := ghinstallation.NewAppsTransport(base, a.GitHubAppID, []byte(a.GitHubAppPrivateKey))
	if err != nil {
		return nil, fmt.Errorf("githubAppPrivateKey of Secret %q: %w", a.Secret, err)
	}
	app.BaseURL = strings.TrimRight(cmp.Or(a.GitHubAppEnterpriseBaseURL, app.BaseURL), "/")
	g := &gitHubApp{access: a, home: home, app: app}
	return g.authorize, nil
}

func (g *gitHubApp) authorize(r *http.Request) error {
	if g.installation == nil {
		id, err := g.installationID(r.Context())
		if err != nil {
			return fmt.Errorf("no installation of GitHub App %d was found for it: "+
				"install the App, or set githubAppInstallationID: %w", g.access.GitHubAppID, err)
		}
		g.installation = ghinstallation.NewFromAppsTransport(g.app, id)
	}

	token, err := g.installation.Token(r.Context())
	if err != nil {
		return fmt.Errorf("GitHub App %d got no token: check Secret %q: %w", g.access.GitHubAppID, g.access.Secret, err)
	}
	r.SetBasicAuth("x-access-token", token)
	return nil
}

// installationID asks GitHub, unless the Secret gives it.
func (g *gitHubApp) installationID(ctx context.Context) (int64, error) {
	if id := g.access.GitHubAppInstallationID; id != 0 {
		return id, nil
	}
	base, err := url.Parse(g.app.BaseURL + "/")
	if err != nil {
		return 0, err
	}
	client := github.NewClient(&http.Client{Transport: g.app})
	client.BaseURL = base

	fullName := strings.TrimSuffix(strings.Trim(g.home.Path, "/"), ".git")
	owner, name, _ := strings.Cut(fullName, "/")
	installation, _, err := client.Apps.FindRepositoryInstallation(ctx, owner, name)
	return installation.GetID(), err
}
