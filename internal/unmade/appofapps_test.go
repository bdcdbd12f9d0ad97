package unmade

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/manifests"
	"github.com/flotilla-cd/flotilla/internal/resource"
	"github.com/flotilla-cd/flotilla/internal/settings"
	"github.com/flotilla-cd/flotilla/internal/source"
	"github.com/flotilla-cd/flotilla/test/scope"
)

func appAt(namespace, name, path string) *v1alpha1.Application {
	app := &v1alpha1.Application{}
	app.Namespace = namespace
	app.Name = name
	app.Spec.Source = &v1alpha1.ApplicationSource{RepoURL: repoURL, Path: path}
	return app
}

// foldersOfBrokenRoot lists for an admin's app that deploys the top of dir, and has made the child red/child.
func foldersOfBrokenRoot(t *testing.T, dir string, others ...*v1alpha1.Application) []Folder {
	snapshot, err := source.OpenFolder(dir, source.DefaultLimits())
	require.NoError(t, err)
	sources := source.WithFolders(map[string]*source.Snapshot{repoURL: snapshot}, nil)
	root := appAt("argocd", "root", ".")
	broken := BrokenApp{
		App:      root,
		Request:  manifests.Request{Sources: root.Spec.AllSources(), Settings: settings.New("argocd", nil, nil)},
		Deployed: []resource.Key{resource.NewKey(resource.Application, "red", "child")},
	}
	existing := func() []*v1alpha1.Application { return append(others, root) }
	list, _ := broken.List(t.Context(), sources, existing)
	return list.Folders
}

func TestBrokenAppThatIsTooLargeListsItsWholeRepository(t *testing.T) {
	dir := t.TempDir()
	for i := range maxEntries {
		scope.WriteFile(t, dir, fmt.Sprintf("docs/%d.txt", i), "")
	}
	scope.WriteFile(t, dir, "unread.yaml", "path: d")

	assert.Equal(t, []Folder{{Repository: repositoryDigest(repoURL), Path: "."}}, foldersOfBrokenRoot(t, dir))
}

func TestWhoseAppSpeaksForAFolder(t *testing.T) {
	dir := t.TempDir()
	scope.WriteFile(t, dir, "d.yaml", "path: d")

	assert.Empty(t, foldersOfBrokenRoot(t, dir, appAt("argocd", "d", "d")), "an admin's")
	assert.Empty(t, foldersOfBrokenRoot(t, dir, appAt("red", "child", "d")), "its own child")
	assert.Len(t, foldersOfBrokenRoot(t, dir, appAt("red", "stranger", "d")), 1, "another tenant's")
}

func TestDeployedPathDoesNotHideTheSamePathInAnotherRepository(t *testing.T) {
	const otherURL = "https://example.com/other"
	dir := t.TempDir()
	scope.WriteFile(t, dir, "d.yaml", "{repoURL: "+otherURL+", path: .}")
	scope.WriteFile(t, dir, "templated.yaml", "{repoURL: '{{ .Values.repo }}', path: .}")

	assert.Equal(t, []Folder{{Repository: repositoryDigest(otherURL), Path: "."}}, foldersOfBrokenRoot(t, dir))
}
