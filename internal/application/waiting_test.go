package application

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/desired"
	"github.com/flotilla-cd/flotilla/internal/settings"
	"github.com/flotilla-cd/flotilla/internal/source"
	"github.com/flotilla-cd/flotilla/test/gitserver"
)

func TestOnlyAppsWhoseFoldersChangedArePutFirst(t *testing.T) {
	repo := gitserver.Start(t).NewRepo("repo")
	repo.Commit(gitserver.Files{"apps/edited/a.yaml": "1", "apps/removed/a.yaml": "1", "apps/untouched/a.yaml": "1"})
	current := settings.New("argocd", nil, nil)
	newProcess := func() *Reconciler {
		options := source.Options{Settings: func() *settings.Settings { return current }, Limits: source.DefaultLimits(), Interactive: true}
		return &Reconciler{Hub: source.NewHub(t.Context(), options), Memos: &Memos{}}
	}

	earlier := &pass{Reconciler: newProcess()}
	var apps []*v1alpha1.Application
	for _, name := range []string{"edited", "removed", "untouched"} {
		app := &v1alpha1.Application{Spec: v1alpha1.ApplicationSpec{Source: &v1alpha1.ApplicationSource{RepoURL: repo.URL, Path: "./apps/" + name}}}
		app.Name = name
		request := desired.Request(app, current, nil, nil)
		written := &memo{Folders: earlier.foldersNow(t.Context(), &request)}
		app.Annotations = map[string]string{v1alpha1.AnnotationMemo: earlier.Memos.write(written, app)}
		apps = append(apps, app)
	}
	repo.Commit(gitserver.Files{"apps/edited/a.yaml": "2", "apps/removed": gitserver.Removed})

	later := newProcess()
	putFirst := func() (names []string) {
		for _, name := range later.PutWaitingCommitsFirst(apps) {
			assert.True(t, later.Knows(name))
			names = append(names, name.Name)
		}
		return names
	}
	assert.Empty(t, putFirst(), "nothing has been fetched")

	request := desired.Request(apps[0], current, nil, nil)
	_, err := later.Hub.Snapshot(t.Context(), request.Refs()[0])
	require.NoError(t, err)
	assert.Equal(t, []string{"edited", "removed"}, putFirst())
}
