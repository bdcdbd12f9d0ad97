package scm_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flotilla-cd/flotilla/internal/scm"
	"github.com/flotilla-cd/flotilla/internal/source"
	"github.com/flotilla-cd/flotilla/test/forge"
)

// follower asks one question again after each notification, as the controller does.
type follower[T any, Q scm.Question[T]] struct {
	t        *testing.T
	cache    *scm.Cache
	question Q
	period   time.Duration
	notified chan struct{}
}

func follow[T any, Q scm.Question[T]](t *testing.T, plane objects, question Q, period time.Duration) *follower[T, Q] {
	f := &follower[T, Q]{t: t, question: question, period: period, notified: make(chan struct{}, 1)}
	f.cache = scm.NewCache(t.Context(), scm.Options{Objects: plane, Notify: func() {
		select {
		case f.notified <- struct{}{}:
		default:
		}
	}})
	_, _, err := scm.Ask[T](f.cache, question, period)
	require.ErrorIs(t, err, source.ErrPending)
	return f
}

func (f *follower[T, Q]) next() (T, uint64, error) {
	select {
	case <-f.notified:
	case <-time.After(time.Minute):
		f.t.Fatal("no notification came")
	}
	return scm.Ask[T](f.cache, f.question, f.period)
}

func TestTheVersionChangesOnlyWithTheAnswer(t *testing.T) {
	t.Parallel()
	server := startForge(t)
	question := scm.PullRequests{Account: account(scm.GitHub, server), In: shop}
	f := follow[[]scm.PullRequest](t, withToken, question, 0)
	_, first, err := f.next()
	require.NoError(t, err)

	require.False(t, f.cache.Refresh(time.Now(), question))
	found, second, err := f.next()
	require.NoError(t, err)
	assert.Len(t, found, 1)
	assert.Equal(t, first, second)
	assert.True(t, f.cache.Refresh(time.Now().Add(-time.Hour), question))

	server.With(func(state *forge.State) {
		assert.Equal(t, 1, state.NotModified, "the second request carried an ETag")
		state.Repositories[0].PullRequests = nil
	})
	f.cache.PullRequestsChanged("Org/Shop")
	found, third, err := f.next()
	require.NoError(t, err)
	assert.Empty(t, found)
	assert.NotEqual(t, second, third)
}

func TestAnAnswerIsRenewedEachPeriod(t *testing.T) {
	t.Parallel()
	server := startForge(t)
	f := follow[[]scm.PullRequest](t, withToken, scm.PullRequests{Account: account(scm.GitLab, server), In: shop}, time.Second)
	found, _, err := f.next()
	require.NoError(t, err)
	require.Len(t, found, 1)

	server.With(func(state *forge.State) { state.Repositories[0].PullRequests = nil })
	found, _, err = f.next()
	require.NoError(t, err)
	assert.Empty(t, found)
}

func TestARateLimitPausesTheWholeAccount(t *testing.T) {
	t.Parallel()
	server := startForge(t)
	setFault(server, func(w http.ResponseWriter, _ *http.Request) bool {
		w.Header().Set("Retry-After", "600")
		w.WriteHeader(http.StatusForbidden)
		return true
	})
	cache := scm.NewCache(t.Context(), scm.Options{Objects: withToken})
	for _, name := range []string{"main", "next"} {
		_, _, err := scm.Ask[[]scm.Branch](cache, scm.Branches{Account: account(scm.GitHub, server), In: shop, Name: name}, 0)
		require.ErrorContains(t, err, "rate limit")
	}
	assert.Equal(t, 1, requestCount(server))
}

func TestATimeoutIsTriedAgain(t *testing.T) {
	t.Parallel()
	var requests atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		if requests.Add(1) == 1 {
			<-r.Context().Done()
			return
		}
		_, _ = io.WriteString(w, `{"output": {"parameters": [{}]}}`)
	}))
	defer server.Close()
	plane := objects{
		secrets:    withToken.secrets,
		configMaps: map[string]data{"plugin": {"baseUrl": server.URL, "token": "$login:token", "requestTimeout": "2"}},
	}

	f := follow[[]byte](t, plane, scm.Plugin{ConfigMap: "plugin", Parameters: "{}"}, 0)
	_, _, err := f.next()
	require.ErrorIs(t, err, context.DeadlineExceeded)
	rows, _, err := f.next()
	require.NoError(t, err)
	assert.Equal(t, "[{}]", string(rows))
}
