package gitserver

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/flotilla-cd/flotilla/test/scope"
)

// isolated keeps the user's own git configuration out.
var isolated = []string{
	"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1",
	"GIT_AUTHOR_NAME=Flotilla", "GIT_AUTHOR_EMAIL=flotilla@example.com",
	"GIT_COMMITTER_NAME=Flotilla", "GIT_COMMITTER_EMAIL=flotilla@example.com",
}

// Removed takes the place of a file's content, to delete that file or folder.
const Removed = "\x00removed"

// Files maps paths to contents.
type Files map[string]string

// Repo is a working tree whose commits are served at once.
type Repo struct {
	URL, Dir string

	t scope.T
}

// NewRepo makes an empty repository, on the branch main.
func (s *Server) NewRepo(name string) *Repo {
	r := &Repo{t: s.t, URL: s.URL + "/" + name + ".git", Dir: filepath.Join(s.Root, name+".git")}
	scope.Check(r.t, os.MkdirAll(r.Dir, 0o750))
	r.Git("init", "--quiet", "--initial-branch=main")
	r.Git("config", "gc.auto", "0")
	r.Git("config", "maintenance.auto", "false")
	return r
}

// Git runs a command in the working tree, and gives its output.
func (r *Repo) Git(args ...string) string {
	r.t.Helper()
	command := exec.CommandContext(r.t.Context(), "git", args...)
	command.Dir = r.Dir
	command.Env = append([]string{"PATH=" + os.Getenv("PATH")}, isolated...)
	output, err := command.CombinedOutput()
	if err != nil {
		r.t.Fatalf("git %s: %v\n%s", strings.Join(args, " "), err, output)
	}
	return strings.TrimSpace(string(output))
}

// Commit makes the changes, commits the whole working tree, and gives the commit's hash.
func (r *Repo) Commit(changes Files) string {
	r.t.Helper()
	for name, content := range changes {
		if content == Removed {
			scope.Check(r.t, os.RemoveAll(filepath.Join(r.Dir, name)))
		}
	}
	for name, content := range changes {
		if content != Removed {
			scope.WriteFile(r.t, r.Dir, name, content)
		}
	}
	r.Git("add", "--all")
	r.Git("commit", "--quiet", "--allow-empty", "--message=Change the apps")
	return r.Git("rev-parse", "HEAD")
}
