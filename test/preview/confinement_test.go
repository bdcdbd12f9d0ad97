package preview_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/flotilla-cd/flotilla/test/registry"
	"github.com/flotilla-cd/flotilla/test/scope"
)

func TestRenderReadsNothingOutsideItsSource(t *testing.T) {
	t.Parallel()
	const private = "private-content"
	outside := scope.WriteFile(t, t.TempDir(), "outside.yaml", configMap("c", private))
	for name, attempt := range map[string]struct {
		repo    files
		options string
	}{
		"relative link":        {repo: files{"a/c.yaml": "-> ../../outside.yaml"}},
		"absolute link":        {repo: files{"a/c.yaml": "-> $DIR/outside.yaml"}},
		"linked source folder": {repo: files{"a": "-> .."}},
		"link through a link":  {repo: files{"a/up": "-> ..", "a/c.yaml": "-> up/../outside.yaml"}},
		"kustomize resource":   {repo: files{"a/kustomization.yaml": "resources: [../../outside.yaml]"}},
		"kustomize absolute":   {repo: files{"a/kustomization.yaml": "resources: [" + outside + "]"}},
		"kustomize generator":  {repo: files{"a/kustomization.yaml": "configMapGenerator: [{name: c, files: [../../outside.yaml]}]"}},
		"kustomize file URL":   {repo: files{"a/kustomization.yaml": "resources: ['file://" + filepath.Dir(outside) + "//x']"}},
		"value file":           {repo: files{"a/Chart.yaml": chartYAML}, options: "helm: {valueFiles: [../../outside.yaml]}"},
		"value file URL":       {repo: files{"a/Chart.yaml": chartYAML}, options: "helm: {valueFiles: ['file://" + outside + "']}"},
		"file parameter": {
			repo: files{"a/Chart.yaml": chartYAML}, options: "helm: {fileParameters: [{name: a, path: ../../outside.yaml}]}",
		},
		"linked template":  {repo: files{"a/Chart.yaml": chartYAML, "a/templates/c.yaml": "-> ../../../outside.yaml"}},
		"chart dependency": {repo: files{"a/Chart.yaml": chartYAML + "dependencies: [{name: x, repository: 'file://../..'}]"}},
		"schema reference": {repo: files{
			"a/Chart.yaml": chartYAML, "a/values.schema.json": `{"$ref": "file://` + outside + `"}`,
		}},
		"environment":      {repo: files{"a/Chart.yaml": chartYAML, "a/templates/c.yaml": `{{ env "HOME" }}`}},
		"jsonnet import":   {repo: files{"a/c.jsonnet": "std.parseYaml(importstr '../../outside.yaml')"}},
		"jsonnet absolute": {repo: files{"a/c.jsonnet": "std.parseYaml(importstr '" + outside + "')"}},
		"jsonnet library": {
			repo: files{"a/c.jsonnet": "std.parseYaml(importstr 'outside.yaml')"}, options: "directory: {jsonnet: {libs: [..]}}",
		},
	} {
		t.Run(name, func(t *testing.T) {
			all := withInput(attempt.repo, app("repoURL: %q, path: a, %s", localURL, attempt.options)+"---\n"+
				setting("argocd-cm", values{"kustomize.buildOptions": "--load-restrictor LoadRestrictionsNone"}))
			all["outside.yaml"] = configMap("c", private)
			refused := run(t, all, "manifests")
			refused.fails("Application app")
			assert.NotContains(t, refused.Stdout+refused.Stderr, private)
		})
	}
}

func TestLinksInsideTheRepositoryWork(t *testing.T) {
	t.Parallel()
	renderLocal(t, files{
		"a/c.yaml":        "-> ../shared/c.yaml",
		"a/dangling.yaml": "-> nowhere",
		"shared/c.yaml":   configMap("c", "hello"),
		"other/bad":       "-> /",
	},
		app("repoURL: %q, path: a", localURL)).gives(hello)
}

func TestArchiveEntriesStayInside(t *testing.T) {
	t.Parallel()
	server := registry.Start(t)
	for name, entry := range map[string]files{
		"dots": {"../c.yaml": "x"}, "absolute": {"/c.yaml": "x"}, "link": {"chart/c.yaml": "-> ../../c.yaml"},
	} {
		entry["chart/Chart.yaml"] = chartYAML
		server.Publish(name, "1.0.0", registry.Archive(t, entry))
		render(t, app("repoURL: %q, chart: %s, targetRevision: 1.0.0", server.URL, name)).fails("c.yaml", "outside")
	}
}

func TestPluginsNeverRun(t *testing.T) {
	t.Parallel()
	trace := filepath.Join(t.TempDir(), "ran")
	allowPlugins := setting("argocd-cm", values{"kustomize.buildOptions": "--enable-alpha-plugins --enable-exec"})
	renderLocal(t, files{
		"kustomization.yaml": "generators: [plugin.yaml]",
		"plugin.yaml": "apiVersion: example.com/v1\nkind: Run\nmetadata:\n  name: run\n" +
			"  annotations: {config.kubernetes.io/function: 'exec: {path: touch, args: [" + trace + "]}'}",
	}, root(localURL), allowPlugins).fails("plugins never run")
	assert.NoFileExists(t, trace)
	renderLocal(t, nil, app("repoURL: %q, path: ., plugin: {}", localURL)).fails("no config management plugin claims")
}
