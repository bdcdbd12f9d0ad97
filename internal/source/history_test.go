package source

import (
	"maps"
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

// meteredRepo is a repository whose server counts the bytes of the packs that it sends.
type meteredRepo struct {
	*gitserver.Repo
	url       string
	packBytes atomic.Int64
	// stalled makes the server hold every request until its client gives up.
	stalled atomic.Bool
}

func newMeteredRepo(t *testing.T) *meteredRepo {
	server := gitserver.Start(t)
	repo := &meteredRepo{Repo: server.NewRepo("repo")}
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if repo.stalled.Load() {
			<-r.Context().Done()
			return
		}
		reply := httptest.NewRecorder()
		server.ServeHTTP(reply, r)
		if r.Method == http.MethodPost {
			repo.packBytes.Add(int64(reply.Body.Len()))
		}
		maps.Copy(w.Header(), reply.Header())
		w.WriteHeader(reply.Code)
		_, _ = reply.Body.WriteTo(w)
	}))
	t.Cleanup(front.Close)
	repo.url = front.URL + "/repo.git"
	return repo
}

func newTestHub(t *testing.T, limits Limits) *Hub {
	current := settings.New("argocd", nil, nil)
	return NewHub(t.Context(), Options{Settings: func() *settings.Settings { return current }, Limits: limits, Interactive: true})
}

// poll resolves a revision again, and returns the bytes that this downloaded.
func (r *meteredRepo) poll(t *testing.T, hub *Hub, revision string) (int64, error) {
	ref := Ref{URL: r.url, Revision: revision}
	done := make(chan struct{})
	hub.Refresh(time.Now(), func() { close(done) }, ref)
	scope.Receive(t, done)
	_, err := hub.Snapshot(t.Context(), ref)
	return r.packBytes.Swap(0), err
}

func TestAnUnknownCommitFetchesHistoryOnce(t *testing.T) {
	for name, digits := range map[string]int{"full": 40, "abbreviated": 10} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			repo := newMeteredRepo(t)
			repo.Commit(manyFiles(400))
			repo.Git("branch", "release")
			repo.Commit(gitserver.Files{"second": "1"})
			unpushed := repo.Git("commit-tree", "HEAD^{tree}", "-p", "HEAD", "-m", "Not pushed yet")
			revision := unpushed[:digits]
			hub := newTestHub(t, DefaultLimits())

			whole, err := repo.poll(t, hub, revision)
			require.ErrorContains(t, err, "correct it, or push it")
			require.Positive(t, whole)

			downloaded, err := repo.poll(t, hub, revision)
			require.ErrorContains(t, err, "correct it, or push it")
			assert.Zero(t, downloaded, "nothing was pushed")

			repo.Commit(gitserver.Files{"unrelated": "1"})
			downloaded, err = repo.poll(t, hub, revision)
			require.ErrorContains(t, err, "correct it, or push it")
			assert.Less(t, downloaded, whole/10, "only the new commit is searched")

			repo.Git("branch", "feature", repo.Git("commit-tree", "HEAD^{tree}", "-p", unpushed, "-m", "On top"))
			_, err = repo.poll(t, hub, revision)
			assert.NoError(t, err, "the commit is found once a branch contains it")
		})
	}
}

func TestHistoryThatIsTooLargeIsNotFetchedAgain(t *testing.T) {
	t.Parallel()
	repo := newMeteredRepo(t)
	repo.Commit(manyFiles(400))
	limits := DefaultLimits()
	limits.PackBytes = 1000
	hub := newTestHub(t, limits)

	_, err := repo.poll(t, hub, "abcdefabcdef")
	require.ErrorContains(t, err, flagPackSize)
	downloaded, err := repo.poll(t, hub, "abcdefabcdef")
	require.ErrorContains(t, err, flagPackSize)
	assert.Zero(t, downloaded)
}

func TestAFetchThatTimedOutIsTriedAgain(t *testing.T) {
	t.Parallel()
	repo := newMeteredRepo(t)
	ref := Ref{URL: repo.url, Revision: repo.Commit(manyFiles(1))}
	limits := DefaultLimits()
	limits.FetchTime = 2 * time.Second
	hub := newTestHub(t, limits)

	repo.stalled.Store(true)
	_, err := hub.Snapshot(t.Context(), ref)
	require.ErrorContains(t, err, "--fetch-timeout")

	repo.stalled.Store(false)
	assert.Eventually(t, func() bool {
		_, err := hub.Snapshot(t.Context(), ref)
		return err == nil
	}, time.Minute, 20*time.Millisecond)
}

func TestAServerThatSendsSingleCommitsIsNeverAskedForHistory(t *testing.T) {
	t.Parallel()
	repo := newMeteredRepo(t)
	repo.Commit(manyFiles(400))
	repo.Git("config", "uploadpack.allowReachableSHA1InWant", "true")

	downloaded, err := repo.poll(t, newTestHub(t, DefaultLimits()), strings.Repeat("a", 40))
	require.ErrorContains(t, err, "correct it, or push it")
	assert.Less(t, downloaded, int64(1000))
}
