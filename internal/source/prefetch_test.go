package source

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flotilla-cd/flotilla/internal/settings"
	"github.com/flotilla-cd/flotilla/test/gitserver"
	"github.com/flotilla-cd/flotilla/test/scope"
)

func TestPrefetchSparesTheDownloadButNotTheQuestion(t *testing.T) {
	server := gitserver.Start(t)
	current := settings.New("argocd", nil, nil)
	hub := NewHub(t.Context(), Options{Settings: func() *settings.Settings { return current }, Limits: DefaultLimits(), Interactive: true})
	prefetch := func(repo *gitserver.Repo) {
		hub.Prefetch(Ref{URL: repo.URL})
		scope.Await(t, time.Minute, func() error {
			if hub.Fetched().Of(Ref{URL: repo.URL}) == nil {
				return errors.New("it has not been fetched")
			}
			return nil
		})
	}
	revisionOf := func(repo *gitserver.Repo) string {
		snapshot, err := hub.Snapshot(t.Context(), Ref{URL: repo.URL})
		require.NoError(t, err)
		return snapshot.Revision()
	}

	still := server.NewRepo("still")
	only := still.Commit(gitserver.Files{"a": "1"})
	prefetch(still)
	requests := server.Requests()
	assert.Equal(t, only, revisionOf(still))
	assert.EqualValues(t, 1, server.Requests()-requests, "it only lists the refs")

	moving := server.NewRepo("moving")
	moving.Commit(gitserver.Files{"a": "1"})
	prefetch(moving)
	later := moving.Commit(gitserver.Files{"a": "2"})
	assert.Equal(t, later, revisionOf(moving))
}
