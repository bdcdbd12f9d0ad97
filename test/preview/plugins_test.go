package preview_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/flotilla-cd/flotilla/test/gitserver"
	"github.com/flotilla-cd/flotilla/test/harness"
	"github.com/flotilla-cd/flotilla/test/scope"
)

func shell(script string) string { return fmt.Sprintf("{command: [sh, -c], args: [%q]}", script) }

// pluginYAML is a plugin named own. Further fields of its spec are given as YAML.
func pluginYAML(generate string, fields ...string) string {
	return "apiVersion: argoproj.io/v1alpha1\nkind: ConfigManagementPlugin\nmetadata: {name: own}\n" +
		"spec: {" + strings.Join(append(fields, "lockRepo: false", "generate: "+shell(generate)), ", ") + "}\n"
}

// printValue is a script that prints a ConfigMap with the value of a shell expression.
func printValue(name, expression string) string {
	return `printf 'apiVersion: v1\nkind: ConfigMap\nmetadata: {name: ` + name + `}\ndata:\n  value: |-\n    %s\n---\n' "` + expression + `"; `
}

func renderWithPlugin(t *testing.T, repo files, config, application string, flags ...string) result {
	all := withInput(repo, application)
	all["plugin.yaml"] = config
	return run(t, all, "manifests", append(flags, "--plugin", "plugin.yaml")...)
}

func namingPlugin(fields string) string {
	return app("repoURL: %q, path: a, plugin: {%s}", localURL, fields)
}

func TestPluginEnvironment(t *testing.T) {
	t.Parallel()
	want := values{
		"ARGOCD_APP_NAME": "app", "ARGOCD_APP_NAMESPACE": "there", "ARGOCD_APP_SOURCE_PATH": "a", "ARGOCD_APP_REVISION_SHORT": "HEAD",
		"KUBE_VERSION": "1.33.2", "ARGOCD_ENV_mixed": "app 1.33.2 $ []",
		"PARAM_A_B": "$ARGOCD_APP_NAME", "PARAM_LIST_1": "y", "PARAM_MAP_K_EY": "v",
		"ARGOCD_APP_PARAMETERS": `[{"name":"a-b","string":"$ARGOCD_APP_NAME"},{"name":"list","array":["x","y"]},{"name":"map","map":{"k.ey":"v"}}]`,
	}
	script := printValue("init", "$(cat made ../lib/shared)") + printValue("links", "$(cat inside; ls outside 2>/dev/null)")
	for name := range want {
		script += printValue(name, "$"+name)
	}
	want["init"] = "one two"
	want["links"] = "two"

	config := pluginYAML(script, "version: v1.0", "init: "+shell("echo dropped; printf 'one ' >made"))
	repo := files{"a/README": "", "lib/shared": "two", "a/inside": "-> ../lib/shared", "a/outside": "-> $DIR/input.yaml"}
	application := namingPlugin(`name: own-v1.0, env: [{name: mixed, value: '$ARGOCD_APP_NAME ${KUBE_VERSION} $$ [$HOME]'}],
  parameters: [{name: a-b, string: $ARGOCD_APP_NAME}, {name: list, array: [x, 'y']}, {name: map, map: {k.ey: v}}]`)
	renderWithPlugin(t, repo, "\ufeff"+strings.ReplaceAll(config, "\n", " \r\n"), application, "--kube-version", "v1.33.2+k3s1").gives(want)
	renderWithPlugin(t, repo, config, namingPlugin("name: own")).fails("name one of own-v1.0")
	renderLocal(t, repo, application).fails(`no config management plugin "own-v1.0"`, "--plugin")
}

func TestPluginDiscovery(t *testing.T) {
	t.Parallel()
	repo := files{"a[1]/c.yaml": configMap("c", "plain"), "a[1]/deep/er/x.tmpl": ""}
	source := fmt.Sprintf("repoURL: %q, path: 'a[1]'", localURL)
	for rule, want := range map[string]string{
		"{}":                                                 "plain",
		"{fileName: './c.*'}":                                "plugin",
		"{fileName: deep}":                                   "plugin",
		"{fileName: '**/x.tmpl'}":                            "plain",
		"{fileName: 'c.yaml/*'}":                             "plain",
		"{fileName: 'none/*'}":                               "plain",
		"{fileName: none, find: {glob: '*'}}":                "plain",
		"{find: {glob: '**/x.tmpl'}}":                        "plugin",
		"{find: {glob: '**/y.tmpl'}}":                        "plain",
		"{find: " + shell("ls *.yaml") + "}":                 "plugin",
		"{find: " + shell("echo") + "}":                      "plain",
		"{find: " + shell("grep no c.yaml") + "}":            "plain",
		"{find: " + shell("ls *.yaml | xargs grep no") + "}": "plain",
	} {
		t.Run(rule, func(t *testing.T) {
			config := pluginYAML(printValue("c", "plugin"), "discover: "+rule)
			renderWithPlugin(t, repo, config, app("%s", source)).gives(values{"c": want})
		})
	}

	claiming := pluginYAML(printValue("c", "plugin"), "discover: {fileName: c.yaml}")
	renderWithPlugin(t, repo, claiming, app("%s, plugin: {}", source)).gives(values{"c": "plugin"})
	renderWithPlugin(t, repo, claiming, app("%s, directory: {recurse: true}", source)).gives(values{"c": "plain"})
	other := pluginYAML(printValue("c", "plugin"), "discover: {fileName: none}")
	renderWithPlugin(t, repo, other, app("%s, plugin: {}", source)).fails("no config management plugin claims")
	renderWithPlugin(t, repo, other, app("%s, plugin: {name: own}", source)).fails("does not match")

	for script, says := range map[string]string{"no-such-program": "127", "echo broken >&2; exit 2": "broken", "kill -9 $$": "killed"} {
		renderWithPlugin(t, repo, pluginYAML("true", "discover: {find: "+shell(script)+"}"), app("%s", source)).fails("discover", says)
	}
}

func TestAnAppThatAPluginRenderedLastIsNeverRenderedPlainly(t *testing.T) {
	t.Parallel()
	repo := files{"a/c.yaml": configMap("a", "<placeholder>"), "b/c.yaml": configMap("b", "plain")}
	const refusal = "a config management plugin rendered this app last"
	single := app("repoURL: %q, path: a", localURL) + "status: {sourceType: Plugin}\n"
	renderLocal(t, repo, single).fails(refusal)

	// The sources have changed places since the status was written.
	several := appWith(fmt.Sprintf("sources: [{repoURL: %[1]q, path: b, directory: {}}, {repoURL: %[1]q, path: a}]", localURL)) +
		"status: {sourceTypes: [Plugin, Directory]}\n"
	renderLocal(t, repo, several).fails(refusal)
	config := pluginYAML(printValue("a", "filled"), "discover: {fileName: c.yaml}")
	renderWithPlugin(t, repo, config, several).gives(values{"a": "filled", "b": "plain"})

	repo["a/.argocd-source.yaml"] = "directory: {}"
	renderLocal(t, repo, single).gives(values{"a": "<placeholder>"})
}

func TestPluginFailures(t *testing.T) {
	t.Parallel()
	repo := files{"a/README": ""}
	named := namingPlugin("name: own")
	for name, test := range map[string]struct{ config, says string }{
		"an exit code":      {pluginYAML(printValue("a", "1") + "echo vault is sealed >&2; exit 3"), "exit status 3. It said: vault is sealed"},
		"a crash":           {pluginYAML("kill -SEGV $$"), "segmentation fault"},
		"a flood":           {pluginYAML("yes"), "limit of 64 MiB"},
		"a flood of errors": {pluginYAML("yes noise | head -c 9000000 >&2; echo the cause >&2; false"), "the cause"},
		"a failed init":     {pluginYAML("true", "init: "+shell("false")), "init: it ended with exit status 1"},
		"no output":         {pluginYAML("false | cat"), "printed no object"},
		"only a comment":    {pluginYAML("echo '# Source: items.yaml'"), "printed no object"},
		"no manifests":      {pluginYAML("echo hello"), "has no kind"},
		"no program":        {"kind: ConfigManagementPlugin\nmetadata: {name: own}\nspec: {generate: {command: [no-such-program]}}", "cannot be started"},
		"another kind":      {configMap("own", "1"), "whose kind is ConfigManagementPlugin"},
	} {
		t.Run(name, func(t *testing.T) {
			output := renderWithPlugin(t, repo, test.config, named)
			output.fails(test.says)
			assert.Less(t, len(output.Stderr), 4096)
		})
	}

	t.Run("a hang", func(t *testing.T) {
		pidFile := filepath.Join(t.TempDir(), "pid")
		config := pluginYAML("sleep 600 & echo $! >" + pidFile + "; echo waiting for vault >&2; wait")
		renderWithPlugin(t, repo, config, named, "--plugin-timeout", "3s").fails("time limit of 3s", "waiting for vault")
		pid, err := strconv.Atoi(strings.TrimSpace(scope.ReadFile(t, pidFile)))
		require.NoError(t, err)
		scope.Await(t, time.Minute, func() error {
			// An orphan that has ended may wait long to be collected.
			state, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
			if syscall.Kill(pid, 0) == nil && !strings.Contains(string(state), ") Z ") {
				return fmt.Errorf("the plugin's process %d is still running", pid)
			}
			return nil
		})
	})

	object := func(name string) string {
		encoded, _ := json.Marshal(map[string]any{"kind": "ConfigMap", "apiVersion": "v1", "metadata": values{"name": name}})
		return string(encoded)
	}
	renderWithPlugin(t, repo, pluginYAML("echo '"+object("a")+object("b")+"'"), named).gives(values{"a": "", "b": ""})
	renderWithPlugin(t, repo, pluginYAML("echo '{apiVersion: v1, kind: List, items: []}'"), named).gives(values{})
}

func TestDiffRunsAPluginOnBothSides(t *testing.T) {
	t.Parallel()
	repo := gitserver.Start(t).NewRepo("repo")
	script := scope.WriteFile(t, repo.Dir, "a/render", "#!/bin/sh\n"+printValue("a", "$(cat ../lib/word)"))
	require.NoError(t, os.Chmod(script, 0o755))
	repo.Commit(files{"app.yaml": namingPlugin("name: own"), "lib/word": "old"})
	scope.WriteFile(t, repo.Dir, "lib/word", "new")
	diff := func(flags ...string) harness.Output {
		return harness.Run(t, binary, repo.Dir, append([]string{"diff", "app.yaml", "--repo", localURL + "=."}, flags...)...)
	}

	output := diff("--plugin", scope.WriteFile(t, t.TempDir(), "plugin.yaml", pluginYAML("./render", "preserveFileMode: true")))
	assert.Contains(t, output.Stdout, "-  value: old", output.Stderr)
	assert.Contains(t, output.Stdout, "+  value: new")
	assert.Contains(t, diff("--plugin", scope.WriteFile(t, t.TempDir(), "plugin.yaml", pluginYAML("./render"))).Stderr, "Permission denied")
	assert.Contains(t, diff().Stderr, "--plugin")
}
