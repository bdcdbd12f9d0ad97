package scm_test

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"io"
	"net/http"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flotilla-cd/flotilla/internal/scm"
	"github.com/flotilla-cd/flotilla/test/forge"
)

// A set cannot name another address for a scan of Bitbucket Cloud, so that is tested here.
func TestBitbucketCloudScan(t *testing.T) {
	server := startForge(t)
	options := scm.Options{Objects: withToken}
	cloud := account(scm.Bitbucket, server)
	cloud.API += "/2.0"
	cloud.User = forge.User

	found, err := askOnce[[]scm.Repository](t, options, scm.Repositories{Account: cloud, Organization: scm.Organization{Name: "org"}})
	require.NoError(t, err)
	require.Len(t, found, 3)
	assert.Equal(t, scm.Repository{
		UUID: "{shop}", Owner: "org", Name: "shop", SSHURL: "git@forge.example.com:org/shop.git", DefaultBranch: "main",
	}, found[0])

	branches := func(repository scm.Repository, all bool) []scm.Branch {
		question := scm.Branches{Account: cloud, In: repository.Address(), All: all, Name: repository.DefaultBranch}
		listed, err := askOnce[[]scm.Branch](t, options, question)
		require.NoError(t, err)
		return listed
	}
	assert.Equal(t, []scm.Branch{{Name: "main", SHA: forge.SHA("main")}}, branches(found[0], false))
	assert.Len(t, branches(found[0], true), 3)
	assert.Empty(t, branches(found[1], false))

	for path, want := range map[string]bool{"deploy": true, "deploy/app.yaml": true, "other": false} {
		exists, err := askOnce[bool](t, options, scm.Exists{Account: cloud, In: found[0].Address(), Commit: forge.SHA("main"), Path: path})
		require.NoError(t, err)
		assert.Equal(t, want, exists, path)
	}
}

func TestAppKeepsItsTokenUntilItsSecretChanges(t *testing.T) {
	server := startForge(t)
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	secret := data{
		"githubAppID":         "1",
		"githubAppPrivateKey": string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})),
	}
	cache := scm.NewCache(t.Context(), scm.Options{Objects: objects{secrets: map[string]data{"app": secret}}})
	tokensAfterAsking := func(branch string) (tokens int) {
		cache.AgeConnections()
		question := scm.Branches{Account: scm.Account{Service: scm.GitHub, API: server.URL, App: "app"}, In: shop, Name: branch}
		_, _, err := scm.Ask[[]scm.Branch](cache, question, 0)
		require.NoError(t, err)
		server.With(func(state *forge.State) { tokens = state.AppTokens })
		return tokens
	}

	assert.Equal(t, 1, tokensAfterAsking("main"))
	assert.Equal(t, 1, tokensAfterAsking("next"))
	secret["githubAppID"] = "2"
	assert.Equal(t, 2, tokensAfterAsking("old"))
}

func TestSecondaryRateLimitPausesForAMinute(t *testing.T) {
	server := startForge(t)
	setFault(server, func(w http.ResponseWriter, _ *http.Request) bool {
		w.Header().Set("X-RateLimit-Remaining", "4000")
		w.WriteHeader(http.StatusForbidden)
		_, _ = io.WriteString(w, `{"message": "You have exceeded a secondary rate limit."}`)
		return true
	})
	cache := scm.NewCache(t.Context(), scm.Options{Objects: withToken})
	earliest := time.Now().Add(time.Minute).Truncate(time.Second)

	for _, branch := range []string{"main", "next"} {
		_, _, err := scm.Ask[[]scm.Branch](cache, scm.Branches{Account: account(scm.GitHub, server), In: shop, Name: branch}, 0)
		require.ErrorContains(t, err, "the rate limit is reached")
		until, err := time.Parse(time.RFC3339, regexp.MustCompile(`\S+Z$`).FindString(err.Error()))
		require.NoError(t, err)
		assert.False(t, until.Before(earliest), until)
	}
	assert.Equal(t, 1, requestCount(server))
}

func TestAMissingRepositoryIsNeverOneWithoutBranches(t *testing.T) {
	forEachService(t, func(t *testing.T, account scm.Account, _ *forge.Server) {
		question := scm.Branches{Account: account, In: scm.Address{ID: 9, Owner: "org", Name: "gone"}, Name: "main"}
		_, err := askOnce[[]scm.Branch](t, scm.Options{Objects: withToken}, question)
		assert.ErrorContains(t, err, "404")
	})
}
