package source

import (
	"bytes"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/settings"
	"github.com/flotilla-cd/flotilla/test/gitserver"
)

func fetchWithLFS(t *testing.T, url, enableLFS string) *Snapshot {
	current := settings.New("argocd", nil, []corev1.Secret{{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{v1alpha1.LabelSecretType: "repository"}},
		StringData: map[string]string{"url": url, "enableLfs": enableLFS},
	}})
	hub := NewHub(t.Context(), Options{Settings: func() *settings.Settings { return current }, Limits: DefaultLimits(), Interactive: true})
	snapshot, err := hub.Snapshot(t.Context(), Ref{URL: url})
	require.NoError(t, err)
	return snapshot
}

func TestAPluginIsNotSentThePointerOfAFileThatLFSLacks(t *testing.T) {
	server := gitserver.Start(t)
	repo := server.NewRepo("repo")
	_, lacking := gitserver.Pointer("never pushed")
	repo.Commit(gitserver.Files{"a/large": lacking, "b/small": "text"})
	snapshot := fetchWithLFS(t, repo.URL, "true")
	assert.ErrorContains(t, snapshot.WriteTar(io.Discard, []string{"."}), "git lfs push")
	assert.NoError(t, snapshot.WriteTar(io.Discard, []string{"b"}))
}

func TestTurningLFSOnChangesWhatItsReadersRead(t *testing.T) {
	server := gitserver.Start(t)
	repo := server.NewRepo("repo")
	repo.Commit(gitserver.Files{"large": server.LFS.Store("the large content")})
	off := fetchWithLFS(t, repo.URL, "false")
	on := fetchWithLFS(t, repo.URL, "true")
	assert.NotEqual(t, off.Version(), on.Version())

	stillHolds := true
	_, err := off.Observed(func(fact Fact, before Hash) {
		now, _ := on.Hash(fact)
		stillHolds = stillHolds && now == before
	}).ReadFile("large")
	require.ErrorContains(t, err, "enableLfs")
	assert.False(t, stillHolds)

	var archive bytes.Buffer
	require.NoError(t, on.WriteTar(&archive, []string{"."}))
	assert.Contains(t, archive.String(), "the large content")
}
