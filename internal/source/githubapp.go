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
func gitHubApp(a access, home *url.URL, base http.RoundTripper) (func(*http.Request) error, error) {
	app, err := ghinstallation.NewAppsTransport(base, a.GitHubAppID, []byte(a.GitHubAppPrivateKey))
	if err != nil {
		return nil, fmt.Errorf("githubAppPrivateKey of Secret %q: %w", a.Secret, err)
	}
	app.BaseURL = strings.TrimRight(cmp.Or(a.GitHubAppEnterpriseBaseURL, app.BaseURL), "/")
	var installation *ghinstallation.Transport
	return func(r *http.Request) error {
		if installation == nil {
			id := a.GitHubAppInstallationID
			if id == 0 {
				if id, err = findInstallation(r.Context(), app, home); err != nil {
					return fmt.Errorf("no installation of GitHub App %d was found for it: install the App, or set githubAppInstallationID: %w", a.GitHubAppID, err)
				}
			}
			installation = ghinstallation.NewFromAppsTransport(app, id)
		}
		token, err := installation.Token(r.Context())
		if err != nil {
			return fmt.Errorf("GitHub App %d got no token: check Secret %q: %w", a.GitHubAppID, a.Secret, err)
		}
		r.SetBasicAuth("x-access-token", token)
		return nil
	}, nil
}

func findInstallation(ctx context.Context, app *ghinstallation.AppsTransport, home *url.URL) (id int64, err error) {
	client := github.NewClient(&http.Client{Transport: app})
	if client.BaseURL, err = url.Parse(app.BaseURL + "/"); err != nil {
		return 0, err
	}
	owner, name, _ := strings.Cut(strings.TrimSuffix(strings.Trim(home.Path, "/"), ".git"), "/")
	installation, _, err := client.Apps.FindRepositoryInstallation(ctx, owner, name)
	return installation.GetID(), err
}
