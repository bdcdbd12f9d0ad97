package operate

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

func TestWaitExcusesOnlyTheAppsOfOtherRepositories(t *testing.T) {
	const shop, other = "https://git.example.com/shop.git", "https://git.example.com/other.git"
	waiting := &appWait{Wait: &Wait{Goal: Goal{Revision: "new"}}}
	// These answers are from just before the commit was pushed.
	unknown := ancestryAnswer{text: v1alpha1.AncestryUnknown, at: time.Now().Add(time.Hour)}
	waiting.ancestry.answers = map[v1alpha1.Ancestry]ancestryAnswer{
		{RepoURL: shop, Commit: "old", Ancestor: "new"}:  unknown,
		{RepoURL: other, Commit: "old", Ancestor: "new"}: unknown,
	}
	lack := func(repoURL, running string) string {
		app := &v1alpha1.Application{}
		app.Status.Sync.Revision = running
		app.Status.Sync.ComparedTo.Source = &v1alpha1.ApplicationSource{RepoURL: repoURL}
		text, err := waiting.lacksRevision(t.Context(), app)
		require.NoError(t, err)
		return text
	}

	assert.NotEmpty(t, lack(other, "old"), "no repository is known to have the commit")
	assert.Empty(t, lack(shop, "new"))
	assert.Empty(t, lack(other, "old"))
	assert.NotEmpty(t, lack(shop, "old"))
}
