package scm_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/scm"
	"github.com/flotilla-cd/flotilla/test/forge"
)

func forEachService(t *testing.T, test func(*testing.T, scm.Account, *forge.Server)) {
	for _, service := range services {
		t.Run(string(service), func(t *testing.T) {
			server := startForge(t)
			test(t, account(service, server), server)
		})
	}
}

func TestRepositories(t *testing.T) {
	forEachService(t, func(t *testing.T, account scm.Account, _ *forge.Server) {
		question := scm.Repositories{Account: account, Organization: scm.Organization{Name: "org"}}
		found, err := askOnce[[]scm.Repository](t, scm.Options{Objects: withToken}, question)
		require.NoError(t, err)
		require.Len(t, found, 3)
		assert.Equal(t, shop, found[0].Address())
		assert.Equal(t, "git@forge.example.com:org/shop.git", found[0].SSHURL)
		assert.Equal(t, "main", found[0].DefaultBranch)
		assert.Equal(t, []string{"web"}, found[0].Labels)
		assert.Equal(t, "blog", found[2].Name)
	})
}

func TestBranches(t *testing.T) {
	tests := map[string]struct {
		question scm.Branches
		want     []string
	}{
		"all":                    {scm.Branches{In: shop, All: true}, []string{"main", "next", "old"}},
		"one":                    {scm.Branches{In: shop, Name: "next"}, []string{"next"}},
		"one that is missing":    {scm.Branches{In: shop, Name: "gone"}, nil},
		"of an empty repository": {scm.Branches{In: scm.Address{ID: 2, Owner: "org", Name: "empty"}, Name: "main"}, nil},
	}
	forEachService(t, func(t *testing.T, account scm.Account, _ *forge.Server) {
		for name, test := range tests {
			test.question.Account = account
			found, err := askOnce[[]scm.Branch](t, scm.Options{Objects: withToken}, test.question)
			require.NoError(t, err, name)

			want := []scm.Branch{}
			for _, branch := range test.want {
				want = append(want, scm.Branch{Name: branch, SHA: forge.SHA(branch)})
			}
			assert.Equal(t, want, found, name)
		}
	})
}

func TestExists(t *testing.T) {
	forEachService(t, func(t *testing.T, account scm.Account, _ *forge.Server) {
		options := scm.Options{Objects: withToken}
		for path, want := range map[string]bool{
			"deploy": true, "deploy/app.yaml": true, "deploy/other.yaml": false, "no/such": false,
		} {
			found, err := askOnce[bool](t, options, scm.Exists{Account: account, In: shop, Commit: "main", Path: path})
			require.NoError(t, err, path)
			assert.Equal(t, want, found, path)
		}

		gone := scm.Address{ID: 9, Owner: "org", Name: "gone"}
		_, err := askOnce[bool](t, options, scm.Exists{Account: account, In: gone, Commit: "main", Path: "deploy"})
		assert.True(t, scm.IsNotFound(err), "a missing repository is an error, not a missing path: %v", err)
	})
}

func TestPullRequests(t *testing.T) {
	forEachService(t, func(t *testing.T, account scm.Account, _ *forge.Server) {
		found, err := askOnce[[]scm.PullRequest](t, scm.Options{Objects: withToken}, scm.PullRequests{Account: account, In: shop})
		require.NoError(t, err)
		assert.Equal(t, []scm.PullRequest{{
			Number: 7, Title: "Add a cart", Author: "author",
			Branch: "next", TargetBranch: "main", SHA: forge.SHA("next"), Labels: []string{"preview"},
		}}, found)
	})
}

func TestAFailureOnALaterPageIsNeverAShortList(t *testing.T) {
	var visits atomic.Int64
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { visits.Add(1) }))
	defer elsewhere.Close()

	tests := map[string]struct {
		status         int
		location, body string
		want           string
	}{
		"a server error":        {status: http.StatusBadGateway, want: "502"},
		"not found":             {status: http.StatusNotFound, want: "404"},
		"a login page":          {status: http.StatusOK, body: "<html>", want: "not JSON"},
		"null":                  {status: http.StatusOK, body: "null", want: "not JSON"},
		"a reply cut short":     {status: http.StatusOK, body: `[{"name": "old"`, want: "not JSON"},
		"a rate limit":          {status: http.StatusTooManyRequests, want: "rate limit"},
		"a redirect to another": {status: http.StatusFound, location: elsewhere.URL, want: "credentials are not sent"},
	}
	forEachService(t, func(t *testing.T, account scm.Account, server *forge.Server) {
		for name, test := range tests {
			setFault(server, func(w http.ResponseWriter, r *http.Request) bool {
				if r.URL.Query().Get("page") != "2" {
					return false
				}
				w.Header().Set("Location", test.location)
				w.WriteHeader(test.status)
				_, _ = io.WriteString(w, test.body)
				return true
			})
			found, err := askOnce[[]scm.Branch](
				t, scm.Options{Objects: withToken}, scm.Branches{Account: account, In: shop, All: true},
			)
			require.ErrorContains(t, err, test.want, name)
			assert.False(t, scm.IsNotFound(err), name)
			assert.Nil(t, found, name)
		}
	})
	assert.Zero(t, visits.Load())
}

func TestCredentials(t *testing.T) {
	t.Setenv("GITHUB_TOKEN", forge.Token)
	server := startForge(t)
	token := scm.Key{Name: "login", Key: "token"}
	tests := map[string]struct {
		account scm.Account
		strict  bool
		labels  data
		wantErr string
	}{
		"a token":       {account: scm.Account{Token: token}},
		"a wrong token": {account: scm.Account{Token: scm.Key{Name: "login", Key: "wrong"}}, wantErr: "check the token"},
		"a missing key": {
			account: scm.Account{Token: scm.Key{Name: "login", Key: "other"}}, wantErr: "has no key other",
		},
		"a missing Secret":        {account: scm.Account{Token: scm.Key{Name: "other", Key: "token"}}, wantErr: "not found"},
		"strict, without a label": {account: scm.Account{Token: token}, strict: true, wantErr: "--token-ref-strict-mode"},
		"strict, with the label": {
			account: scm.Account{Token: token}, strict: true, labels: data{v1alpha1.LabelSecretType: "scm-creds"},
		},
		"the environment's token":  {account: scm.Account{Ambient: true}},
		"no leave to use that one": {wantErr: "check the token"},
		"an App without IDs":       {account: scm.Account{App: "login"}, strict: true, wantErr: "must be whole numbers"},
		"an authority without PEM": {
			account: scm.Account{Token: token, Authority: scm.Key{Name: "trust", Key: "ca"}}, wantErr: "no PEM",
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			test.account.Service = scm.GitHub
			test.account.API = server.URL
			plane := objects{
				secrets: withToken.secrets, secretLabels: test.labels, configMaps: map[string]data{"trust": {"ca": "text"}},
			}

			question := scm.Branches{Account: test.account, In: shop, Name: "main"}
			_, err := askOnce[[]scm.Branch](t, scm.Options{Objects: plane, StrictTokens: test.strict}, question)
			if test.wantErr == "" {
				assert.NoError(t, err)
			} else {
				assert.ErrorContains(t, err, test.wantErr)
			}
		})
	}
}

func TestPlugin(t *testing.T) {
	const rows = `{"output": {"parameters": [{"name": "a"}]}}`
	tests := map[string]struct {
		token, reply  string
		status        int
		want, wantErr string
	}{
		"rows":                    {token: "$plugin", status: http.StatusOK, reply: rows, want: `[{"name":"a"}]`},
		"another Secret's token":  {token: "$own:key", status: http.StatusOK, reply: rows, want: `[{"name":"a"}]`},
		"no rows":                 {token: "$plugin", status: http.StatusOK, reply: `{"output": {}}`, want: "[]"},
		"another shape":           {token: "$plugin", status: http.StatusOK, reply: "{}", wantErr: "its reply is not JSON like"},
		"an error":                {token: "$plugin", status: http.StatusInternalServerError, reply: rows, wantErr: "500"},
		"a token written in full": {token: "plugin-token", wantErr: "key token must be $key"},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				body, _ := io.ReadAll(r.Body)
				assert.Equal(t, "/api/v1/getparams.execute", r.URL.Path)
				assert.Equal(t, "Bearer plugin-token", r.Header.Get("Authorization"))
				assert.JSONEq(t, `{"applicationSetName": "set", "input": {"parameters": {"team": "web"}}}`, string(body))
				w.WriteHeader(test.status)
				_, _ = io.WriteString(w, test.reply)
			}))
			defer server.Close()
			plane := objects{
				secrets:    map[string]data{"argocd-secret": {"plugin": "plugin-token"}, "own": {"key": "plugin-token"}},
				configMaps: map[string]data{"plugin": {"baseUrl": server.URL, "token": test.token}},
			}

			question := scm.Plugin{Namespace: namespace, ConfigMap: "plugin", Set: "set", Parameters: `{"team": "web"}`}
			found, err := askOnce[[]byte](t, scm.Options{Objects: plane, StrictTokens: true}, question)
			assert.Equal(t, test.want, string(found))
			if test.wantErr == "" {
				assert.NoError(t, err)
			} else {
				assert.ErrorContains(t, err, test.wantErr)
			}
		})
	}
}
