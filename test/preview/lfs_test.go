package preview_test

import (
	"fmt"
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/flotilla-cd/flotilla/test/gitserver"
	"github.com/flotilla-cd/flotilla/test/harness"
	"github.com/flotilla-cd/flotilla/test/scope"
)

func withLFS(url string) string {
	return secret("repository", values{"url": url, "enableLfs": "true", "username": "robot", "password": "password"})
}

func TestGitLFS(t *testing.T) {
	server, repo := helloRepo(t)
	server.RequireLogin("robot", "password")
	_, tooLarge := gitserver.Pointer(strings.Repeat("x", 33<<20))
	content := files{"c.yaml": server.LFS.Store(configMap("c", "hello")), "videos/demo.yaml": tooLarge}
	for i := range 120 {
		content[fmt.Sprintf("images/%d.png", i)] = server.LFS.Store(fmt.Sprint(i))
	}
	repo.Commit(content)

	render(t, root(repo.URL), withLFS(repo.URL)).gives(hello)
	render(t, app("repoURL: %q, path: videos", repo.URL), withLFS(repo.URL)).fails("demo.yaml", "--max-file-size")
	render(t, root(repo.URL), strings.Replace(withLFS(repo.URL), `"true"`, `"false"`, 1)).fails("c.yaml", "enableLfs")

	ssh := server.ServeSSH()
	url := ssh.URL + "/repo.git"
	render(t, root(url), secret("repository", values{"url": url, "enableLfs": "true", "sshPrivateKey": ssh.PrivateKey}),
		setting("argocd-ssh-known-hosts-cm", values{"ssh_known_hosts": ssh.KnownHosts})).gives(hello)

	oid, pointer := gitserver.Pointer(configMap("c", "later"))
	repo.Commit(files{"c.yaml": pointer})
	render(t, root(repo.URL), withLFS(repo.URL)).fails("c.yaml", "git lfs push")
	server.LFS.StoreAs(oid, configMap("c", "other"))
	render(t, root(repo.URL), withLFS(repo.URL)).fails("c.yaml, in Git LFS", "checksum")
}

func TestLFSConfigNamesAServerThatGetsNoCredentials(t *testing.T) {
	_, repo := helloRepo(t)
	other := gitserver.Start(t)
	repo.Commit(files{
		".lfsconfig": "[lfs]\r\n\turl = " + other.URL + "/large.git/info/lfs\r\n",
		"c.yaml":     other.LFS.Store(configMap("c", "hello")),
	})
	render(t, root(repo.URL), withLFS(repo.URL)).gives(hello)
	other.RequireLogin("robot", "password")
	render(t, root(repo.URL), withLFS(repo.URL)).fails("Git LFS server", "401")
}

func TestDiffReadsLFSFromTheClone(t *testing.T) {
	_, repo := helloRepo(t)
	oid, pointer := gitserver.Pointer(configMap("c", "old"))
	repo.Commit(files{"a/c.yaml": pointer, "app.yaml": app("repoURL: %q, path: a", localURL)})
	scope.WriteFile(t, repo.Dir, "a/c.yaml", configMap("c", "new"))
	diff := func() harness.Output {
		return harness.Run(t, binary, repo.Dir, "diff", "app.yaml", "--base", "HEAD", "--repo", localURL+"=.")
	}
	result{t, diff()}.fails("git lfs fetch")

	scope.WriteFile(t, repo.Dir, path.Join(".git/lfs/objects", oid[:2], oid[2:4], oid), configMap("c", "old"))
	output := diff()
	assert.Contains(t, output.Stdout, "-  value: old", output.Stderr)
	assert.Contains(t, output.Stdout, "+  value: new")
}

func TestSubmodulesThatAreNotFetched(t *testing.T) {
	_, repo := helloRepo(t)
	link := func(options string) {
		revision := repo.Commit(files{".gitmodules": "[submodule \"a\"]\npath = private\nurl = ../gone.git\n" + options})
		repo.Git("update-index", "--add", "--cacheinfo", "160000,"+revision+",private")
		repo.Git("commit", "--message=Add a submodule")
	}
	recursive := app("repoURL: %q, path: ., directory: {recurse: true}", repo.URL)

	link("")
	render(t, recursive).fails("submodule private")
	render(t, recursive, setting("argocd-cmd-params-cm", values{"reposerver.enable.git.submodule": "false"})).gives(hello)
	link("update = none\n")
	render(t, recursive).gives(hello)
}
