package harness

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/flotilla-cd/flotilla/test/gitserver"
	"github.com/flotilla-cd/flotilla/test/scope"
)

// ExamplesURL is the repository that the examples name.
const ExamplesURL = "https://github.com/flotilla-cd/flotilla.git"

// ServeExample commits one folder of examples/ to a repository, and gives its
// argocd.yaml, pointed at that repository.
func ServeExample(t scope.T, repo *gitserver.Repo, name string) string {
	from := filepath.Join(scope.Root(t), "examples", name)
	scope.Check(t, os.CopyFS(filepath.Join(repo.Dir, "examples", name), os.DirFS(from)))
	repo.Commit(nil)
	return strings.ReplaceAll(scope.ReadFile(t, from, "argocd.yaml"), ExamplesURL, repo.URL)
}
