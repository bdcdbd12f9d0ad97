package source

import (
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flotilla-cd/flotilla/test/gitserver"
	"github.com/flotilla-cd/flotilla/test/scope"
)

// follow gives a function that fetches the newest commit of a repository.
func follow(t *testing.T, repo *gitserver.Repo) func() *Snapshot { return followAt(t, repo, repo.URL) }

func followAt(t *testing.T, repo *gitserver.Repo, url string) func() *Snapshot {
	ref := Ref{URL: url}
	hub := newTestHub(t, DefaultLimits())
	return func() *Snapshot {
		done := make(chan struct{})
		hub.Refresh(time.Now(), func() { close(done) }, ref)
		scope.Receive(t, done)
		snapshot, err := hub.Snapshot(t.Context(), ref)
		require.NoError(t, err)
		require.Equal(t, repo.Git("rev-parse", "HEAD"), snapshot.Revision())
		return snapshot
	}
}

func manyFiles(count int) gitserver.Files {
	files := gitserver.Files{}
	for i := range count {
		files[fmt.Sprintf("apps/%d/file-%d", i%20, i)] = fmt.Sprint("content ", i)
	}
	return files
}

func TestFetchesAreIncrementalAndTheStoreIsBounded(t *testing.T) {
	t.Parallel()
	repo := gitserver.Start(t).NewRepo("repo")
	repo.Commit(manyFiles(400))
	fetch := follow(t, repo)
	first := fetch()
	wholeFetches := 0
	whole := first.storage.(store).bytes()
	for i := range maxPacks + 10 {
		repo.Commit(gitserver.Files{"apps/0/file-0": fmt.Sprint(i)})
		packs := fetch().storage.(store).packs
		require.LessOrEqual(t, len(packs), maxPacks)
		if packs[len(packs)-1].bytes > whole/4 {
			wholeFetches++
		}
	}
	assert.Equal(t, 1, wholeFetches)
	content, err := fs.ReadFile(first, "apps/0/file-0")
	require.NoError(t, err)
	assert.Equal(t, "content 0", string(content), "an old snapshot outlives its store")
}

func TestNewCommitCostsOneListingAndOneFetch(t *testing.T) {
	t.Parallel()
	server := gitserver.Start(t)
	repo := server.NewRepo("repo")
	repo.Commit(gitserver.Files{"file": "1"})

	oldAddress := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, repo.URL+"/info/refs?"+r.URL.RawQuery, http.StatusMovedPermanently)
	}))
	t.Cleanup(oldAddress.Close)

	for name, url := range map[string]string{"directly": repo.URL, "after a redirect": oldAddress.URL + "/moved.git"} {
		fetch := followAt(t, repo, url)
		fetch()
		repo.Commit(gitserver.Files{"file": name})
		before := server.Requests()
		fetch()
		assert.Equal(t, int64(2), server.Requests()-before, name)
	}
}

func TestForcePushToHistoryThatWasNeverFetched(t *testing.T) {
	t.Parallel()
	repo := gitserver.Start(t).NewRepo("repo")
	repo.Commit(gitserver.Files{"old": "from before the first fetch"})
	repo.Commit(gitserver.Files{"old": gitserver.Removed, "new": "1"})
	fetch := follow(t, repo)
	fetch()
	repo.Git("reset", "--hard", "HEAD~")
	repo.Commit(gitserver.Files{"other": "1"})
	content, err := fs.ReadFile(fetch(), "old")
	require.NoError(t, err)
	assert.Equal(t, "from before the first fetch", string(content))
}

func TestLinkLocalAddressesAreRefusedBeforeDialling(t *testing.T) {
	for address, refused := range map[string]bool{
		"169.254.0.1:80": true, "[fe80::1]:80": true, "[::ffff:169.254.0.1]:80": true, "192.0.2.1:80": false,
	} {
		assert.Equal(t, refused, refuseLinkLocal("tcp", address, nil) != nil, address)
	}
}
