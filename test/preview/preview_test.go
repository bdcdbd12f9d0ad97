// Package preview_test runs the offline commands against real git servers, chart repositories and registries.
package preview_test

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flotilla-cd/flotilla/test/fakecloud"
	"github.com/flotilla-cd/flotilla/test/gitserver"
	"github.com/flotilla-cd/flotilla/test/harness"
	"github.com/flotilla-cd/flotilla/test/scope"
)

const (
	localURL  = "https://git.example.com/org/repo.git"
	chartYAML = "apiVersion: v2\nname: chart\nversion: 1.0.0\n"
)

type (
	files  = gitserver.Files
	values = map[string]string
)

var (
	binary string
	clouds *fakecloud.Server
)

func TestMain(m *testing.M) {
	// In a pull request's CI these would tell flotilla diff of branches that the tests' repositories lack.
	for _, name := range []string{"GITHUB_BASE_REF", "CI_MERGE_REQUEST_TARGET_BRANCH_NAME", "CI_DEFAULT_BRANCH"} {
		_ = os.Unsetenv(name)
	}
	ok := scope.Run(func(t scope.T) {
		binary = harness.Build(t)
		clouds = fakecloud.Start(t)
		fakecloud.RefuseOtherHosts(t)
		m.Run()
	})
	if !ok {
		os.Exit(1)
	}
}

func configMap(name, value string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: %s\ndata:\n  value: %q\n", name, value)
}

// app is an Application with one source, whose fields are given as YAML.
func app(format string, args ...any) string {
	return appWith("source: {" + fmt.Sprintf(format, args...) + "}")
}

func appWith(spec string) string {
	return "apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {name: app}\n" +
		"spec: {destination: {name: in-cluster, namespace: there}, " + spec + "}\n"
}

func secret(kind string, data values) string {
	encoded, _ := json.Marshal(data)
	return fmt.Sprintf(
		"apiVersion: v1\nkind: Secret\nmetadata: {name: access, labels: {argocd.argoproj.io/secret-type: %s}}\nstringData: %s\n",
		kind,
		encoded,
	)
}

func setting(name string, data values) string {
	encoded, _ := json.Marshal(data)
	return fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: %s}\ndata: %s\n", name, encoded)
}

type result struct {
	t *testing.T
	harness.Output
}

// render runs flotilla manifests on the documents.
func render(t *testing.T, documents ...string) result {
	return run(t, files{"input.yaml": strings.Join(documents, "---\n")}, "manifests")
}

// renderLocal reads localURL from a folder with these files.
func renderLocal(t *testing.T, repo files, documents ...string) result {
	return run(t, withInput(repo, strings.Join(documents, "---\n")), "manifests")
}

func withInput(repo files, input string) files {
	all := files{"input.yaml": input}
	for name, content := range repo {
		all["repo/"+name] = content
	}
	return all
}

// run gives a command input.yaml, and repo/ as localURL. Content that starts with "-> " makes a link.
func run(t *testing.T, all files, command string, flags ...string) result {
	t.Helper()
	dir := t.TempDir()
	scope.WriteFile(t, dir, "repo/README", "")
	for name, content := range all {
		path := scope.WriteFile(t, dir, name, content)
		if target, isLink := strings.CutPrefix(content, "-> "); isLink {
			require.NoError(t, os.Remove(path))
			require.NoError(t, os.Symlink(strings.ReplaceAll(target, "$DIR", dir), path))
		}
	}
	return result{
		t,
		harness.Run(
			t, binary, dir, append([]string{command, "input.yaml", "-o", "json", "--repo", localURL + "=repo"}, flags...)...,
		),
	}
}

// values gives data.value of each object, by name.
func (r result) values() values {
	r.t.Helper()
	var list struct {
		Items []struct {
			Metadata struct{ Name string }
			Data     struct{ Value string }
		}
	}
	require.NoError(r.t, json.Unmarshal([]byte(r.Stdout), &list), r.Stderr)
	found := values{}
	for _, item := range list.Items {
		found[item.Metadata.Name] = item.Data.Value
	}
	return found
}

func (r result) gives(want values) {
	r.t.Helper()
	assert.Zero(r.t, r.ExitCode, r.Stderr)
	assert.Equal(r.t, want, r.values())
}

func (r result) fails(words ...string) {
	r.t.Helper()
	assert.NotZero(r.t, r.ExitCode, r.Stdout)
	assert.NotContains(r.t, r.Stderr, "goroutine ")
	for _, word := range words {
		assert.Contains(r.t, r.Stderr, word)
	}
}
