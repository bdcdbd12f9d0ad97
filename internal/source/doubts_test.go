package source

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flotilla-cd/flotilla/internal/settings"
	"github.com/flotilla-cd/flotilla/test/gitserver"
	"github.com/flotilla-cd/flotilla/test/scope"
)

func TestHubCatchesUpWithWhatAnotherHasSeen(t *testing.T) {
	repo := gitserver.Start(t).NewRepo("repo")
	first := repo.Commit(gitserver.Files{"a": "1"})
	ref := Ref{URL: repo.URL}
	current := settings.New("argocd", nil, nil)
	ended := make(chan struct{}, 1)
	open := func() (*Hub, Head) {
		hub := NewHub(t.Context(), Options{
			Settings:    func() *settings.Settings { return current },
			Limits:      DefaultLimits(),
			Interactive: true,
			DoubtsEnded: func() { ended <- struct{}{} },
		})
		_, err := hub.Snapshot(t.Context(), ref)
		require.NoError(t, err)
		head, moves := hub.HeadOf(ref)
		require.True(t, moves)
		return hub, head
	}
	behind, head := open()
	behind.Doubt(head)
	assert.False(t, behind.HasDoubts(), "it has that commit")

	second := repo.Commit(gitserver.Files{"a": "2"})
	_, head = open()
	behind.Doubt(head)
	assert.Zero(t, behind.DoubtedSince(repo.URL+"-other"))
	scope.Receive(t, ended)

	snapshot, err := behind.Snapshot(t.Context(), ref)
	require.NoError(t, err)
	assert.Equal(t, second, snapshot.Revision())
	assert.Zero(t, behind.DoubtedSince(repo.URL))

	// A commit never moves, so there is nothing to announce.
	fixed := Ref{URL: repo.URL, Revision: first}
	_, err = behind.Snapshot(t.Context(), fixed)
	require.NoError(t, err)
	_, moves := behind.HeadOf(fixed)
	assert.False(t, moves)
}
