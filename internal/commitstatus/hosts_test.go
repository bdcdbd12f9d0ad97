package commitstatus

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flotilla-cd/flotilla/internal/source"
)

func accessTo(t *testing.T, address string) *source.HostAccess {
	repository, err := url.Parse(address)
	require.NoError(t, err)
	return &source.HostAccess{Repository: repository, Transport: http.DefaultTransport, Authorize: func(r *http.Request) error {
		r.SetBasicAuth("robot", "token")
		return nil
	}}
}

func TestAddressesOfTheAPIs(t *testing.T) {
	for repository, want := range map[string]string{
		"https://github.com/org/repo.git":        "https://api.github.com/repos/org/repo/statuses/",
		"https://acme.ghe.com/org/repo":          "https://api.acme.ghe.com/repos/org/repo/statuses/",
		"https://gitlab.com/org/group/repo.git/": "https://gitlab.com/api/v4/projects/org%2Fgroup%2Frepo/statuses/",
		"https://example.com/gitea/org/repo.git": "https://example.com/gitea/api/v1/repos/org/repo/statuses/",
		"https://example.com/org/repo.git":       "https://example.com/api/v1/repos/org/repo/statuses/",
	} {
		assert.Equal(t, want, dialectsOf(accessTo(t, repository))[0].statuses)
	}
}

func hostThat(t *testing.T, answer http.HandlerFunc) *host {
	server := httptest.NewServer(answer)
	t.Cleanup(server.Close)
	access := accessTo(t, server.URL+"/org/repo.git")
	return &host{access: access, dialects: dialectsOf(access)}
}

func TestGitLabIsFoundBehindItsLoginPage(t *testing.T) {
	var requests, bodies []string
	h := hostThat(t, func(w http.ResponseWriter, r *http.Request) {
		requests = append(requests, r.Method+" "+r.URL.EscapedPath())
		if !strings.HasPrefix(r.URL.Path, "/api/v4/") {
			http.Redirect(w, r, "/users/sign_in", http.StatusFound)
			return
		}
		assert.Equal(t, "Bearer token", r.Header.Get("Authorization"))
		body, _ := io.ReadAll(r.Body)
		bodies = append(bodies, string(body))
		if len(bodies) == 1 {
			http.Error(w, `{"message": "Cannot transition status via :enqueue from :pending"}`, http.StatusBadRequest)
		}
	})
	require.NoError(t, h.post(t.Context(), "abc", "flotilla/shop", deploying))
	require.NoError(t, h.post(t.Context(), "abc", "flotilla/shop", Status{Failure, "a \"b\"\n🚀" + strings.Repeat("x", 200)}))

	const route = "POST /api/v4/projects/org%2Frepo/statuses/abc"
	assert.Equal(t, []string{"POST /api/v1/repos/org/repo/statuses/abc", route, route}, requests)
	assert.JSONEq(t, `{"state": "failed", "context": "flotilla/shop", "description": "a \"b\" ?`+strings.Repeat("x", 132)+`…"}`, bodies[1])
}

func TestRefusalsNameTheirRemedyAndTheirPause(t *testing.T) {
	assert.ErrorIs(t, hostThat(t, http.NotFound).post(t.Context(), "abc", "c", deploying), errNoAPI)

	forbidding := hostThat(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) })
	err := forbidding.post(t.Context(), "abc", "c", deploying)
	assert.ErrorContains(t, err, "the repository's token needs")
	_, isAboutHost := pauseFor(err)
	assert.False(t, isAboutHost)

	limiting := hostThat(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "90")
		w.WriteHeader(http.StatusForbidden)
	})
	pause, isAboutHost := pauseFor(limiting.post(t.Context(), "abc", "c", deploying))
	assert.Equal(t, 90*time.Second, pause)
	assert.True(t, isAboutHost)
}
