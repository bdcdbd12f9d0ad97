package preview_test

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flotilla-cd/flotilla/test/gitserver"
	"github.com/flotilla-cd/flotilla/test/harness"
	"github.com/flotilla-cd/flotilla/test/scope"
)

const shopSource = "apiVersion: flotilla.dev/v1alpha1\nkind: AppsSource\nmetadata: {name: shop}\nspec: {repoURL: " + localURL + "}\n"

func TestDiff(t *testing.T) {
	const login = "apiVersion: v1\nkind: Secret\nmetadata: {name: login}\nstringData: {password: %}\n"
	base := files{
		"source.yaml":        shopSource,
		".gitignore":         "*.local.yaml\n",
		"apps/a/c.yaml":      configMap("a", "old"),
		"apps/a/s.yaml":      strings.Replace(login, "%", "old-password", 1),
		"apps/b/c.yaml":      configMap("b", "old"),
		"apps/db/c.yaml":     "apiVersion: v1\nkind: PersistentVolumeClaim\nmetadata: {name: data}\n",
		"apps/r/Chart.yaml":  chartYAML,
		"apps/r/values.yaml": "",
		"apps/r/templates/c": configMap("r", "{{ randAlpha 20 }}"),
	}
	for name, c := range map[string]struct {
		changes    files
		format     string
		code       int
		says, hide []string
	}{
		"nothing":         {says: []string{"No changes."}},
		"an ignored file": {changes: files{"apps/a/x.local.yaml": configMap("x", "1")}, says: []string{"No changes."}},
		"an edit": {
			changes: files{"apps/a/c.yaml": configMap("a", "new")},
			code:    1,
			says:    []string{"-  value: old", "+  value: new"},
			hide:    []string{"argocd/b", "argocd/r", "\x1b"},
		},
		"an untracked app": {
			changes: files{"apps/c/c.yaml": configMap("c", "1")},
			code:    1,
			says:    []string{"+ Application argocd/c added", "+ ConfigMap c/c added"},
		},
		"a removed app": {
			changes: files{"apps/b/c.yaml": gitserver.Removed},
			code:    1,
			says:    []string{"- Application argocd/b deleted", "- ConfigMap b/b deleted"},
		},
		"an app that has data": {
			changes: files{"apps/db": gitserver.Removed},
			code:    1,
			says:    []string{"! Application argocd/db held: db owns the PersistentVolumeClaim"},
			hide:    []string{"deleted"},
		},
		"a password": {
			changes: files{"apps/a/s.yaml": strings.Replace(login, "%", "new-password", 1)},
			code:    1,
			says:    []string{"*** (after)"},
			hide:    []string{"-password", "LXBhc3N3b3Jk"},
		},
		"a broken file": {
			changes: files{"apps/a/c.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: ["},
			code:    2,
			says:    []string{"c.yaml"},
			hide:    []string{"deleted"},
		},
		"a source's own change": {
			changes: files{"source.yaml": strings.Replace(base["source.yaml"], "spec: {", "spec: {exclude: [apps/b], ", 1)},
			code:    1,
			says:    []string{"~ AppsSource argocd/shop", "argocd/b deleted"},
		},
		"a comment": {
			changes: files{"apps/a/c.yaml": configMap("a", "```")},
			format:  "markdown",
			code:    1,
			says:    []string{"<details>", "``````diff"},
		},
		"an unknown format": {format: "xml", code: 2, says: []string{"markdown"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			repo := gitserver.Start(t).NewRepo("repo")
			repo.Commit(base)
			for file, content := range c.changes {
				if content == gitserver.Removed {
					require.NoError(t, os.RemoveAll(filepath.Join(repo.Dir, file)))
				} else {
					scope.WriteFile(t, repo.Dir, file, content)
				}
			}
			output := harness.Run(
				t, binary, repo.Dir, "diff", "source.yaml", "--base", "main", "--repo", localURL+"=.", "--exit-code", "-o",
				cmp.Or(c.format, "text"),
			)
			all := output.Stdout + output.Stderr
			assert.Equal(t, c.code, output.ExitCode, all)
			for _, words := range c.says {
				assert.Contains(t, all, words)
			}
			for _, words := range c.hide {
				assert.NotContains(t, all, words)
			}
		})
	}
}

func TestDiffFollowsEveryWayToAFile(t *testing.T) {
	const chart = "apiVersion: v2\nname: own\nversion: 1.0.0\n"
	templated := configMap("c", "{{ .Values.value }}")
	for name, c := range map[string]struct {
		source string
		files  files
		edited string
	}{
		"a base": {
			"path: a",
			files{
				"a/kustomization.yaml":        "resources: ['../the base']",
				"the base/kustomization.yaml": "resources: [c.yaml]",
				"the base/c.yaml":             configMap("c", "old"),
			},
			"the base/c.yaml",
		},
		"a component": {
			"path: a, kustomize: {components: [../k]}",
			files{
				"a/kustomization.yaml": "resources: []",
				"k/kustomization.yaml": "{kind: Component, resources: [c.yaml]}",
				"k/c.yaml":             configMap("c", "old"),
			},
			"k/c.yaml",
		},
		"values": {
			"path: a, helm: {valueFiles: [/v.yaml]}",
			files{"a/Chart.yaml": chart, "a/templates/c.yaml": templated, "v.yaml": "value: old"},
			"v.yaml",
		},
		"a glob of values": {
			"path: a, helm: {valueFiles: ['../v/*']}",
			files{"a/Chart.yaml": chart, "a/templates/c.yaml": templated, "v/v.yaml": "value: old"},
			"v/v.yaml",
		},
		"an override": {
			"path: a",
			files{
				"a/Chart.yaml":          chart,
				"a/templates/c.yaml":    templated,
				"a/.argocd-source.yaml": "helm: {valueFiles: [/v.yaml]}",
				"v.yaml":                "value: old",
			},
			"v.yaml",
		},
		"a dependency": {
			"path: a",
			files{
				"a/Chart.yaml":       chartYAML + "dependencies: [{name: own, version: 1.0.0, repository: 'file://../d'}]",
				"d/Chart.yaml":       chart,
				"d/templates/c.yaml": configMap("c", "old"),
			},
			"d/templates/c.yaml",
		},
		"an import": {
			"path: a, directory: {jsonnet: {libs: [lib]}}",
			files{
				"a/c.jsonnet": "{apiVersion: 'v1', kind: 'ConfigMap', metadata: {name: 'c'}, data: {value: importstr 'v'}}",
				"lib/v":       "old",
			},
			"lib/v",
		},
		"a child app": {
			"path: a",
			files{
				"a/b.yaml": strings.Replace(
					app("repoURL: %s, path: b", localURL), "{name: ", "{namespace: argocd, name: child-of-", 1,
				),
				"b/c.yaml": configMap("c", "old"),
			},
			"b/c.yaml",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			repo := gitserver.Start(t).NewRepo("repo")
			c.files["app.yaml"] = app("repoURL: %s, %s", localURL, c.source)
			repo.Commit(c.files)
			scope.WriteFile(t, repo.Dir, c.edited, strings.Replace(c.files[c.edited], "old", "new", 1))
			output := harness.Run(t, binary, repo.Dir, "diff", "app.yaml", "--repo", localURL+"=.")
			assert.Contains(t, output.Stdout, "+  value: new", output.Stderr)
		})
	}
}

func TestDiffRendersOnlyWhatItMust(t *testing.T) {
	repo := gitserver.Start(t).NewRepo("repo")
	shared := "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: shared, namespace: common}\n"
	repo.Commit(files{
		"source.yaml":   shopSource,
		"apps/a/c.yaml": configMap("a", "old"), "apps/a/shared.yaml": shared, "apps/b/shared.yaml": shared,
		"apps/broken/kustomization.yaml": "namePrefix: [a render would warn of this]",
	})
	scope.WriteFile(t, repo.Dir, "apps/a/c.yaml", configMap("a", "new"))
	require.NoError(t, os.Remove(filepath.Join(repo.Dir, "apps/a/shared.yaml")))
	output := harness.Run(t, binary, repo.Dir, "diff", "source.yaml", "--repo", localURL+"=.")
	assert.Empty(t, output.Stderr)
	assert.Contains(t, output.Stdout, "+  value: new")
	assert.Contains(t, output.Stdout, "ConfigMap common/shared moved")
}

func TestThreeWaysToInstallGiveTheSameObjects(t *testing.T) {
	objects := func(text string) []string { return strings.Split(text, "---\n") }
	root := scope.Root(t)
	through := func(source string) []string {
		file := scope.WriteFile(
			t, t.TempDir(), "app.yaml", strings.Replace(app("repoURL: %s, %s", localURL, source), "there", "argocd", 1),
		)
		output := harness.Run(t, binary, root, "manifests", file, "--repo", localURL+"=.")
		require.Zero(t, output.ExitCode, output.Stderr)
		return objects(output.Stdout)
	}
	printed := objects(harness.Run(t, binary, root, "install").Stdout)
	require.Greater(t, len(printed), 10)
	assert.ElementsMatch(t, printed, through("path: config"))
	assert.ElementsMatch(t, printed, through("path: config/chart"))
	assert.ElementsMatch(t, objects(harness.Run(
		t, binary, root, "install", "--application-namespaces", "a,b-*", "--image", "own:1",
	).Stdout),
		through("path: config/chart, helm: {valuesObject: {applicationNamespaces: [a, b-*], image: {repository: own, tag: '1'}}}"))
}

func TestDiffMasksValuesThatAreCopiedFromASecret(t *testing.T) {
	const source = "apiVersion: v1\nkind: Secret\nmetadata: {name: login}\n"
	repo := gitserver.Start(t).NewRepo("repo")
	repo.Commit(files{
		"app.yaml": app("repoURL: %s, path: a", localURL),
		"a/s.yaml": source + "stringData: {password: old-zebra}",
	})
	scope.WriteFile(
		t, repo.Dir, "a/s.yaml", source+`stringData: {key: "first-zebra\nsecond-zebra"}`+"\nstringdata: {a: third-zebra}",
	)
	scope.WriteFile(t, repo.Dir, "a/old.yaml", configMap("old", "old-zebra"))
	scope.WriteFile(t, repo.Dir, "a/lines.yaml", configMap("lines", "key:\n  first-zebra\n  second-zebra\n"))

	output := harness.Run(t, binary, repo.Dir, "diff", "app.yaml", "--repo", localURL+"=.")
	assert.Contains(t, output.Stdout, "ConfigMap there/old added", output.Stderr)
	assert.Contains(t, output.Stdout, "ConfigMap there/lines added")
	assert.NotContains(t, output.Stdout+output.Stderr, "zebra")
}
