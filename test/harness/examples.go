package harness

import (
	"io/fs"
	"os"
	"strings"

	"github.com/flotilla-cd/flotilla/test/gitserver"
	"github.com/flotilla-cd/flotilla/test/scope"
)

// ExamplesURL is the repository that the examples name.
const ExamplesURL = "https://github.com/flotilla-cd/flotilla.git"

// ServeExample commits one folder of examples/ to a repository, pointed at that repository, and gives its argocd.yaml.
func ServeExample(t scope.T, repo *gitserver.Repo, name string) string {
	checkout := os.DirFS(scope.Root(t))
	files := gitserver.Files{}
	err := fs.WalkDir(checkout, "examples/"+name, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[path] = strings.ReplaceAll(scope.ReadFile(t, scope.Root(t), path), ExamplesURL, repo.URL)
		}
		return err
	})
	scope.Check(t, err)
	repo.Commit(files)
	return files["examples/"+name+"/argocd.yaml"]
}
