package source

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flotilla-cd/flotilla/internal/settings"
	"github.com/flotilla-cd/flotilla/test/gitserver"
	"github.com/flotilla-cd/flotilla/test/scope"
)

func TestASlowTwinLagsUntilItHasTheCommit(t *testing.T) {
	server := gitserver.Start(t)
	repo := server.NewRepo("repo")
	repo.Commit(gitserver.Files{"a": "1"})
	var isSlow atomic.Bool
	released := make(chan struct{})
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, _, _ := r.BasicAuth(); user == "slow" && isSlow.Load() {
			select {
			case <-released:
			case <-r.Context().Done():
			}
		}
		server.ServeHTTP(w, r)
	}))
	t.Cleanup(front.Close)

	quick := Ref{URL: front.URL + "/repo.git"}
	slow := Ref{URL: strings.Replace(quick.URL, "://", "://slow:password@", 1)}
	key := settings.RepositoryKey(quick.URL)
	current := settings.New("argocd", nil, nil)
	ended := make(chan struct{}, 1)
	hub := NewHub(t.Context(), Options{
		Settings:    func() *settings.Settings { return current },
		Limits:      DefaultLimits(),
		Interactive: true,
		DoubtsEnded: func() { ended <- struct{}{} },
	})
	revisionOf := func(ref Ref) string {
		snapshot, err := hub.Snapshot(t.Context(), ref)
		require.NoError(t, err)
		return snapshot.Revision()
	}
	require.Equal(t, revisionOf(quick), revisionOf(slow))

	isSlow.Store(true)
	newest := repo.Commit(gitserver.Files{"a": "2"})
	refreshed := make(chan struct{})
	hub.Refresh(time.Now(), func() { close(refreshed) }, quick)
	scope.Receive(t, refreshed)
	assert.True(t, hub.TwinLags(key))
	assert.False(t, hub.TwinLags(settings.RepositoryKey(repo.URL)), "that is a server on another port")
	assert.Zero(t, hub.DoubtedSince(quick.URL), "only deletions wait")

	close(released)
	scope.Receive(t, ended)
	assert.False(t, hub.TwinLags(key))
	assert.Equal(t, newest, revisionOf(slow))
}

func TestANewSnapshotOfTheSameCommitDoubtsNoTwin(t *testing.T) {
	hub := newTestHub(t, DefaultLimits())
	twin := &repository{
		hub:    hub,
		access: access{kind: kindGit},
		origin: &gitOrigin{},
		refs:   map[Ref]*trackedRef{{Revision: "other"}: {snapshot: &Snapshot{revision: "0"}}},
	}
	hub.repositories[twin.access] = twin
	r := &repository{hub: hub, access: twin.access}

	r.doubtTwins([]answer{{held: &Snapshot{revision: "1"}, snapshot: &Snapshot{revision: "1"}}})
	assert.Empty(t, twin.doubts)
	r.doubtTwins([]answer{{held: &Snapshot{revision: "1"}, snapshot: &Snapshot{revision: "2"}}})
	assert.Len(t, twin.doubts, 1)
}
