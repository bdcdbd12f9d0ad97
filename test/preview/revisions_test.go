package preview_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flotilla-cd/flotilla/internal/change"
	"github.com/flotilla-cd/flotilla/test/gitserver"
	"github.com/flotilla-cd/flotilla/test/harness"
	"github.com/flotilla-cd/flotilla/test/scope"
)

// appAt deploys a folder at a revision, to a namespace of its own name.
func appAt(name, path, revision string, annotations ...string) string {
	return fmt.Sprintf(`---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: %[1]s, namespace: argocd, annotations: {%[2]s}}
spec:
  destination: {name: in-cluster, namespace: %[1]s}
  source: {repoURL: %[3]q, path: %[4]q, targetRevision: %[5]q}
  syncPolicy: {automated: {prune: true}}
`, name, strings.Join(annotations, ", "), localURL, path, revision)
}

func diffIn(t *testing.T, dir string, flags ...string) harness.Output {
	return harness.Run(t, binary, dir, append([]string{"diff", "apps.yaml", "--repo", localURL + "=."}, flags...)...)
}

// changedApps names the items of a diff, each with what it waits for.
func changedApps(t *testing.T, dir string, flags ...string) (names []string, stderr string) {
	t.Helper()
	output := diffIn(t, dir, append(flags, "-o", "json")...)
	require.Zero(t, output.ExitCode, output.Stderr)
	var items []change.Item
	require.NoError(t, json.Unmarshal([]byte(output.Stdout), &items))
	for _, item := range items {
		names = append(names, strings.TrimSpace(item.Name+" "+string(item.WaitsFor)+" "+item.Follows))
	}
	return names, output.Stderr
}

// released has web at "one" in the tag v1.0.0 and the branch stable, and at "two" in v1.1.0 and main.
func released(t *testing.T) (repo *gitserver.Repo, first string) {
	repo = gitserver.Start(t).NewRepo("repo")
	first = repo.Commit(files{"web/c.yaml": configMap("c", "one")})
	repo.Git("tag", "--annotate", "--message=The first", "v1.0.0")
	repo.Git("branch", "stable")
	repo.Commit(files{"web/c.yaml": configMap("c", "two")})
	repo.Git("tag", "v1.1.0")
	return repo, first
}

func cloneOf(t *testing.T, repo *gitserver.Repo, flags ...string) string {
	dir := filepath.Join(t.TempDir(), "clone")
	repo.Git(append(append([]string{"clone", "--quiet"}, flags...), "file://"+repo.Dir, dir)...)
	return dir
}

func TestDiffShowsAChangeOnlyUnderTheBranchThatItMergesInto(t *testing.T) {
	repo, first := released(t)
	repo.Commit(files{"apps.yaml": appAt("head", "web", "HEAD") + appAt("main", "web", "refs/heads/main") + appAt("stable", "web", "stable") +
		appAt("tag", "web", "v1.0.0") + appAt("range", "web", "1.x") + appAt("commit", "web", first) + appAt("short", "web", first[:8])})
	dir := cloneOf(t, repo)
	repo.Git("-C", dir, "switch", "--quiet", "--create", "feature")
	scope.WriteFile(t, dir, "web/c.yaml", configMap("c", "three"))

	for _, flags := range [][]string{nil, {"--base", "origin/main"}, {"--base", "main"}, {"--base", "origin/HEAD"}, {"--into", "origin/main"}} {
		names, stderr := changedApps(t, dir, flags...)
		assert.Equal(t, []string{"head", "main"}, names, flags)
		assert.Empty(t, stderr)
	}
	names, _ := changedApps(t, dir, "--into", "stable")
	assert.Equal(t, []string{"stable"}, names)
	names, stderr := changedApps(t, dir, "--into", "stabel")
	assert.Empty(t, names)
	assert.Contains(t, stderr, "nothing follows stabel")

	repo.Git("-C", dir, "branch", "--move", "stable")
	_, stderr = changedApps(t, dir)
	assert.Contains(t, stderr, "pass --into stable")

	t.Setenv("GITHUB_BASE_REF", "stable")
	names, _ = changedApps(t, dir)
	assert.Equal(t, []string{"stable"}, names)
	repo.Git("-C", dir, "remote", "set-head", "origin", "--delete")
	_, stderr = changedApps(t, dir)
	assert.Contains(t, stderr, "git remote set-head origin --auto")
}

func TestDiffTellsOneRangeUnderTwoTagPrefixesApart(t *testing.T) {
	repo, first := released(t)
	repo.Git("tag", "shop/v1.0.0", first)
	repo.Commit(files{"apps.yaml": ""})
	prefixed := strings.Replace(appAt("prefixed", "web", "1.x"), "targetRevision:", "tagPrefix: shop/, targetRevision:", 1)
	scope.WriteFile(t, repo.Dir, "apps.yaml", appAt("plain", "web", "1.x")+prefixed)

	assert.Regexp(t, `(?s)plain.*value: two.*prefixed.*value: one`, diffIn(t, repo.Dir).Stdout)
}

func TestDiffShowsWhatAnotherRevisionChanges(t *testing.T) {
	const set = `---
apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata: {name: fleet}
spec:
  generators: [{git: {repoURL: ` + localURL + `, revision: $REVISION, directories: [{path: "*"}]}}]
  template:
    metadata: {name: "{{path}}"}
    spec: {destination: {name: in-cluster, namespace: there}, source: {repoURL: ` + localURL + `, path: "{{path}}", targetRevision: $REVISION}}
`
	for name, root := range map[string]string{
		"an app":   appAt("web", "web", "$REVISION"),
		"a set":    set,
		"a source": strings.Replace(shopSource, "spec: {", "spec: {revision: $REVISION, ", 1),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			at := func(revision string) string { return strings.ReplaceAll(root, "$REVISION", revision) }
			repo, _ := released(t)
			repo.Commit(files{"apps.yaml": at("v1.0.0")})
			scope.WriteFile(t, repo.Dir, "web/c.yaml", configMap("c", "three"))
			scope.WriteFile(t, repo.Dir, "new/c.yaml", configMap("new", "1"))
			assert.Equal(t, "No changes.\n", diffIn(t, repo.Dir).Stdout)

			scope.WriteFile(t, repo.Dir, "apps.yaml", at("v1.1.0"))
			shown := diffIn(t, repo.Dir).Stdout
			assert.Regexp(t, `-  value: one\n +\+  value: two`, shown)
			assert.NotContains(t, shown, "/new")

			scope.WriteFile(t, repo.Dir, "apps.yaml", at("main"))
			assert.Regexp(t, `-  value: one\n +\+  value: three`, diffIn(t, repo.Dir).Stdout)

			scope.WriteFile(t, repo.Dir, "apps.yaml", at("v9"))
			output := diffIn(t, repo.Dir)
			result{t, output}.fails(`has no revision "v9": run git fetch --tags origin`)
			assert.NotContains(t, output.Stdout, "deleted")
		})
	}
}

func TestDiffFailsInACloneThatLacksARevision(t *testing.T) {
	repo, _ := released(t)
	repo.Commit(files{"apps.yaml": appAt("web", "web", "stable")})
	result{t, diffIn(t, cloneOf(t, repo, "--depth=1"))}.fails(`has no revision "stable"`, "fetch-depth: 0")
}

func TestDiffPutsOffTheChangeOfAPinnedApp(t *testing.T) {
	repo, _ := released(t)
	other := appAt("other", "other", "HEAD")
	pinned := appAt("web", "web", "HEAD", "flotilla.dev/pin: v1.0.0") + other
	const moving = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: moving, namespace: web}\n"
	repo.Commit(files{"apps.yaml": pinned, "other/c.yaml": configMap("c", "1"), "other/moving.yaml": moving})
	assert.Equal(t, "No changes.\n", diffIn(t, repo.Dir).Stdout)

	scope.WriteFile(t, repo.Dir, "web/c.yaml", configMap("c", "three"))
	assert.Regexp(t, `(?s)^On merging:\nNothing yet.\n\nPut off by a pin:\n.*web changed: it is pinned to v1.0.0.*\+  value: three`,
		diffIn(t, repo.Dir).Stdout)
	require.NoError(t, os.Rename(filepath.Join(repo.Dir, "other/moving.yaml"), filepath.Join(repo.Dir, "web/moving.yaml")))
	assert.Contains(t, diffIn(t, repo.Dir).Stdout, "web/moving held: it has moved to Application argocd/web, which is pinned")
	names, _ := changedApps(t, repo.Dir)
	assert.Equal(t, []string{"other", "web unpin"}, names)

	scope.WriteFile(t, repo.Dir, "apps.yaml", appAt("web", "web", "HEAD")+other)
	shown := diffIn(t, repo.Dir).Stdout
	assert.Regexp(t, `-  value: one\n +\+  value: three`, shown)
	assert.NotContains(t, shown, "Put off")
}

func TestDiffSetsApartWhatFollowsByPromotion(t *testing.T) {
	follower := func(name, path string) string {
		return appAt(name+"-prod", path, "HEAD", "flotilla.dev/follows: "+name+"-staging")
	}
	repo, _ := released(t)
	staying := appAt("web-staging", "web", "HEAD") + follower("web", "web") + follower("nest", "nest")
	repo.Commit(files{"apps.yaml": staying + follower("old", "web"), "nest/c.yaml": configMap("c", "1")})
	scope.WriteFile(t, repo.Dir, "apps.yaml", staying+follower("new", "web"))
	scope.WriteFile(t, repo.Dir, "web/c.yaml", configMap("c", "three"))
	scope.WriteFile(t, repo.Dir, "nest/child.yaml", appAt("child", "web", "HEAD"))

	names, _ := changedApps(t, repo.Dir)
	assert.Equal(t, []string{
		"web-staging", "child promotion nest-staging", "nest-prod promotion nest-staging",
		"new-prod promotion new-staging", "web-prod promotion web-staging", "old-prod promotion old-staging",
	}, names)
	const sections = `(?s)On merging.*web-staging changed.*Later, by promotion.*web-prod changed \(follows web-staging\)`
	assert.Regexp(t, sections, diffIn(t, repo.Dir).Stdout)
	assert.Regexp(t, sections, diffIn(t, repo.Dir, "-o", "markdown").Stdout)
}
