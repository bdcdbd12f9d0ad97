package preview_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/flotilla-cd/flotilla/test/gitserver"
	"github.com/flotilla-cd/flotilla/test/harness"
	"github.com/flotilla-cd/flotilla/test/scope"
)

func TestDiffReadsEveryKindOfCheckout(t *testing.T) {
	const split = "update-index --split-index"
	for name, commands := range map[string][]string{
		"sparse":           {"sparse-checkout set apps/a"},
		"a sparse index":   {"sparse-checkout set --sparse-index apps/a"},
		"a split index":    {split},
		"split and sparse": {"config splitIndex.maxPercentChange 100", split, "sparse-checkout set apps/a"},
		"version 4":        {"update-index --index-version 4", split},
		"maintained":       {"maintenance run --task=loose-objects", "prune-packed"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			repo := gitserver.Start(t).NewRepo("repo")
			content := files{"root/source.yaml": shopSource}
			for _, app := range []string{"a", "b", "gone"} {
				content["apps/"+app+"/c.yaml"] = configMap(app, "old")
				content["apps/"+app+"/ignored.yaml"] = configMap("ignored", "old")
			}
			// These fill whole words of a split index's bitmaps.
			for i := range 200 {
				content[fmt.Sprintf("apps/b/%d.md", i)] = ""
			}
			content["apps/a/untracked.yaml"] = configMap("untracked", "old")
			base := repo.Commit(content)
			repo.Commit(files{".gitignore": "ignored.yaml\nuntracked.yaml\n", "apps/gone": gitserver.Removed})
			for _, command := range commands {
				repo.Git(strings.Fields(command)...)
			}
			scope.WriteFile(t, repo.Dir, "apps/a/ignored.yaml", configMap("ignored", "new"))
			repo.Git("add", "--update")
			repo.Git("rm", "--quiet", "--cached", "apps/a/untracked.yaml")

			output := harness.Run(t, binary, repo.Dir, "diff", "root/source.yaml", "--base", base, "--repo", localURL+"=.")
			assert.Empty(t, output.Stderr)
			assert.Contains(t, output.Stdout, "ConfigMap a/ignored changed")
			assert.Contains(t, output.Stdout, "ConfigMap a/untracked deleted")
			assert.Contains(t, output.Stdout, "argocd/gone deleted")
			assert.Contains(t, output.Stdout, "Apps: 1 changed, 1 deleted.")
		})
	}
}

func TestDiffInALinkedWorktreeFindsItsOrigin(t *testing.T) {
	repo, _ := released(t)
	repo.Commit(files{"apps.yaml": strings.Replace(appAt("web", "web", "HEAD"), localURL, repo.URL, 1)})
	repo.Git("remote", "add", "origin", repo.URL)
	dir := filepath.Join(t.TempDir(), "linked")
	repo.Git("worktree", "add", "--quiet", "-b", "feature", dir)
	scope.WriteFile(t, dir, "web/c.yaml", configMap("c", "three"))
	assert.Contains(t, harness.Run(t, binary, dir, "diff", "apps.yaml").Stdout, "+  value: three")
}

func TestDiffTakesNoMissingObjectForAMissingFile(t *testing.T) {
	for _, filter := range []string{"blob:none", "tree:0"} {
		t.Run(filter, func(t *testing.T) {
			t.Parallel()
			repo, _ := released(t)
			repo.Git("config", "uploadpack.allowFilter", "true")
			repo.Commit(files{"apps.yaml": appAt("web", "web", "HEAD")})
			repo.Commit(files{"web/c.yaml": configMap("c", "three")})
			dir := cloneOf(t, repo, "--filter="+filter)
			result{t, diffIn(t, dir, "--base", "HEAD^")}.fails("run git fetch --refetch --no-filter")

			repo.Git("-C", dir, "-c", "gc.auto=0", "-c", "maintenance.auto=false", "fetch", "--refetch", "--no-filter")
			assert.Regexp(t, `-  value: two\n +\+  value: three`, diffIn(t, dir, "--base", "HEAD^").Stdout)
		})
	}
}

func TestDiffReadsTheObjectsThatACloneBorrows(t *testing.T) {
	const alternates = ".git/objects/info/alternates"
	repo, _ := released(t)
	base := repo.Commit(files{"apps.yaml": appAt("web", "web", "HEAD")})
	repo.Git("repack", "--quiet", "-d")
	repo.Commit(files{"web/c.yaml": configMap("c", "three")})
	borrowFrom := func(lender string) string {
		dir := filepath.Join(t.TempDir(), "clone")
		repo.Git("clone", "--quiet", "--shared", lender, dir)
		return dir
	}
	showsTheChange := func(dir, kind string) {
		output := diffIn(t, dir, "--base", base[:10])
		assert.Regexp(t, `-  value: two\n +\+  value: three`, output.Stdout, "%s: %s", kind, output.Stderr)
	}

	near := borrowFrom(repo.Dir)
	showsTheChange(near, "one alternate")
	far := borrowFrom(near)
	showsTheChange(far, "an alternate's alternate")

	own := filepath.Join(far, ".git/objects")
	relative, err := filepath.Rel(own, filepath.Join(near, ".git/objects"))
	require.NoError(t, err)
	gone := filepath.Join(t.TempDir(), "gone/objects")
	scope.WriteFile(t, far, alternates, strings.Join([]string{"# A comment", gone, own, relative, ""}, "\n"))
	showsTheChange(far, "a relative path, beside a loop and an alternate that is gone")

	scope.WriteFile(t, far, "apps.yaml", appAt("web", "web", "misspelt"))
	result{t, diffIn(t, far)}.fails(`has no revision "misspelt"`)
	scope.WriteFile(t, far, "apps.yaml", appAt("web", "web", "HEAD"))

	moved := filepath.Join(t.TempDir(), "moved")
	require.NoError(t, os.Rename(filepath.Join(repo.Dir, ".git/objects"), moved))
	scope.WriteFile(t, far, alternates, moved+"\n")
	showsTheChange(far, "a folder that is not named objects")

	indexes, err := filepath.Glob(filepath.Join(moved, "pack/*.idx"))
	require.NoError(t, err)
	scope.WriteFile(t, moved, "pack/loose-"+base+".pack", "")
	showsTheChange(far, "a pack that has no index yet")

	require.NoError(t, os.Remove(indexes[0]))
	require.NoError(t, os.WriteFile(indexes[0], []byte("damaged"), 0o600))
	result{t, diffIn(t, far, "--base", base)}.fails("the objects in "+moved+" cannot be read", "--dissociate")

	scope.WriteFile(t, far, alternates, gone+"\n")
	result{t, diffIn(t, far)}.fails("the objects in "+gone+" cannot be read", "--dissociate")
}

func TestSHA256RepositoryIsRefusedByName(t *testing.T) {
	repo := gitserver.Start(t).NewRepo("repo")
	require.NoError(t, os.RemoveAll(filepath.Join(repo.Dir, ".git")))
	repo.Git("init", "--quiet", "--initial-branch=main", "--object-format=sha256")
	repo.Commit(files{"apps.yaml": appAt("web", "web", "HEAD"), "web/c.yaml": configMap("c", "1")})
	result{t, diffIn(t, repo.Dir)}.fails("SHA-256", "--object-format=sha1")
	render(t, app("repoURL: %s, path: web", repo.URL)).fails("SHA-256", "--object-format=sha1")
}

// runWorkflowStep runs a step of the example as GitHub would, with programs from a folder first on the PATH.
func runWorkflowStep(t *testing.T, dir, id, programs string) harness.Output {
	var workflow struct {
		Jobs map[string]struct {
			Steps []struct {
				ID, Run string
				Env     map[string]string
			}
		}
	}
	require.NoError(t, yaml.Unmarshal([]byte(scope.ReadFile(t, scope.Root(t), "examples/ci/preview.yaml")), &workflow))
	for _, step := range workflow.Jobs["preview"].Steps {
		if step.ID == id {
			return harness.Run(t, "env", dir, "PATH="+programs+":"+os.Getenv("PATH"), "MARK="+step.Env["MARK"], "RUNNER_TEMP="+programs,
				"DEFAULT_BRANCH=main", "GITHUB_BASE_REF=main", "GITHUB_REPOSITORY=org/repo", "NUMBER=7", "bash", "-e", "-c", step.Run)
		}
	}
	require.FailNow(t, "the workflow has no step "+id)
	return harness.Output{}
}

func TestWorkflowShowsOnlyThePullRequestsOwnChange(t *testing.T) {
	repo, _ := released(t)
	apps := strings.ReplaceAll(appAt("web", "web", "HEAD")+appAt("other", "other", "main"), localURL, repo.URL)
	repo.Commit(files{"argocd.yaml": apps, "other/c.yaml": configMap("c", "1")})
	repo.Git("switch", "--quiet", "--create", "feature")
	repo.Commit(files{"web/c.yaml": configMap("c", "three")})
	repo.Git("switch", "--quiet", "main")
	repo.Commit(files{"other/c.yaml": configMap("c", "2")})
	dir := cloneOf(t, repo)
	repo.Git("-C", dir, "remote", "set-url", "origin", repo.URL)
	repo.Git("-C", dir, "switch", "--quiet", "--detach")
	repo.Git("-C", dir, "merge", "--quiet", "--no-edit", "origin/feature")
	programs := t.TempDir()
	require.NoError(t, os.Symlink(binary, filepath.Join(programs, "flotilla")))

	output := runWorkflowStep(t, dir, "diff", programs)
	require.Zero(t, output.ExitCode, output.Stderr)
	assert.Contains(t, scope.ReadFile(t, programs, "preview.md"), "+  value: three")
	assert.NotContains(t, scope.ReadFile(t, programs, "preview.md"), "other")

	for _, broken := range []string{"kind: [", strings.Replace(apps, "prune: true", "prune: [1]", 1)} {
		scope.WriteFile(t, dir, "argocd.yaml", broken)
		assert.NotZero(t, runWorkflowStep(t, dir, "diff", programs).ExitCode)
		assert.Regexp(t, `(?s)incomplete.*! failed: .*argocd.yaml`, scope.ReadFile(t, programs, "preview.md"))
		assert.NotContains(t, scope.ReadFile(t, programs, "preview.md"), "No changes")
	}
}

func TestWorkflowEditsOnlyItsOwnComment(t *testing.T) {
	// This stands in for gh api. It filters a list with jq, as gh does, and prints any other request.
	const gh = "#!/bin/sh\nif [ \"$3\" = --paginate ]; then jq -r \"$5\" comments.json; else echo \"$2 $4\"; fi\n"
	if harness.Run(t, "sh", ".", "-c", "command -v jq").ExitCode != 0 {
		t.Skip("jq is not installed")
	}
	dir := t.TempDir()
	require.NoError(t, os.Chmod(scope.WriteFile(t, dir, "gh", gh), 0o700))
	scope.WriteFile(t, dir, "preview.md", "The preview")
	comment := func(id int, user, body string) string {
		return fmt.Sprintf(`{"id": %d, "user": {"login": %q}, "body": %q}`, id, user, body)
	}
	others := comment(2, "github-actions[bot]", "Coverage") + "," + comment(3, "visitor", "<!-- flotilla diff -->")

	scope.WriteFile(t, dir, "comments.json", "["+others+"]")
	assert.Equal(t, "repos/org/repo/issues/7/comments POST\n", runWorkflowStep(t, dir, "comment", dir).Stdout)
	own := comment(1, "github-actions[bot]", scope.ReadFile(t, dir, "comment.md"))
	scope.WriteFile(t, dir, "comments.json", "["+own+","+others+"]")
	assert.Equal(t, "repos/org/repo/issues/comments/1 PATCH\n", runWorkflowStep(t, dir, "comment", dir).Stdout)
}
