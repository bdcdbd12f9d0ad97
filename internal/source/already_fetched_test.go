package source_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flotilla-cd/flotilla/internal/settings"
	"github.com/flotilla-cd/flotilla/internal/source"
	"github.com/flotilla-cd/flotilla/test/gitserver"
)

func TestAlreadyFetchedGivesOnlyWhatOthersHadFetched(t *testing.T) {
	repo := gitserver.Start(t).NewRepo("repo")
	commit := repo.Commit(gitserver.Files{"a.yaml": "1"})
	repo.Git("branch", "other")
	current := settings.New("argocd", nil, nil)
	hub := source.NewHub(t.Context(), source.Options{
		Settings: func() *settings.Settings { return current }, Limits: source.DefaultLimits(), Interactive: true,
	})
	refused := source.Ref{URL: repo.URL, Revision: "main", Project: "missing"}

	_, err := hub.AlreadyFetched().Snapshot(t.Context(), refused)
	require.ErrorIs(t, err, source.ErrNotFetched)
	assert.Empty(t, hub.Fetched())

	_, err = hub.Snapshot(t.Context(), source.Ref{URL: repo.URL, Revision: "HEAD", Project: "default"})
	require.NoError(t, err)
	snapshot, err := hub.AlreadyFetched().Snapshot(t.Context(), refused)
	require.NoError(t, err)
	assert.Equal(t, commit, snapshot.Revision())

	_, err = hub.AlreadyFetched().Snapshot(t.Context(), source.Ref{URL: repo.URL, Revision: "other"})
	assert.ErrorIs(t, err, source.ErrNotFetched)
}
