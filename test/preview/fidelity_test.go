package preview_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// These are the places where Flotilla stands in for a part of Helm's or Kustomize's command.

func TestHooksThatHelmDoesNotKnowAreLeftOut(t *testing.T) {
	t.Parallel()
	hook := func(name, events string) string {
		return strings.Replace(configMap(name, "1"), "\ndata", fmt.Sprintf("\n  annotations: {helm.sh/hook: %q}\ndata", events), 1) + "---\n"
	}
	repo := chartOf(hook("known", "Pre-Install, post-upgrade")+hook("test", "test-success")+
		hook("old", "crd-install")+hook("failure", "test-failure")+hook("typo", "pre-install,typo")+hook("empty", ""),
		files{"crds/c.yaml": hook("crd", "crd-install")})
	output := renderLocal(t, repo, root(localURL))
	output.gives(values{"known": "1", "test": "1", "crd": "1"})
	assert.Contains(t, output.Stderr, "an event that Helm does not know")
	renderLocal(t, repo, app("repoURL: %q, path: ., helm: {skipTests: true}", localURL)).gives(values{"known": "1", "crd": "1"})
}

func TestChartsInKustomizations(t *testing.T) {
	t.Parallel()
	enabled := setting("argocd-cm", values{"kustomize.buildOptions": "--enable-helm"})
	repoWith := func(kustomization string) files {
		return files{
			"kustomization.yaml": kustomization, "file.yaml": "word: file", "empty.yaml": "# Nothing yet\n",
			"chart.yaml": "apiVersion: builtin\nkind: HelmChartInflationGenerator\nmetadata: {name: any}\nname: c\nvaluesInline: {word: long}\n---\n" +
				"apiVersion: builtin\nkind: ConfigMapGenerator\nmetadata: {name: other}\nliterals: [value=1]\noptions: {disableNameSuffixHash: true}",
			"charts/c/Chart.yaml": chartYAML, "charts/c/values.yaml": "word: default",
			"charts/c/templates/c.yaml": configMap("c", "{{ .Values.word }}"),
		}
	}
	for options, want := range map[string]string{
		"valuesInline: {word: inline}":                                            "inline",
		"valuesInline: {word: null}":                                              "default",
		"valuesInline: {word: null}, valuesFile: file.yaml":                       "default",
		"valuesInline: {word: null}, valuesMerge: replace":                        "",
		"valuesInline: {word: inline}, valuesMerge: merge":                        "default",
		"valuesInline: {word: inline}, valuesMerge: merge, valuesFile: file.yaml": "file",
		"valuesInline: {word: inline}, valuesFile: empty.yaml":                    "inline",
		"valuesInline: {word: inline}, additionalValuesFiles: [file.yaml]":        "file",
	} {
		t.Run(options, func(t *testing.T) {
			renderLocal(t, repoWith("helmCharts: [{name: c, "+options+"}]"), root(localURL), enabled).gives(values{"c": want})
		})
	}
	renderLocal(t, repoWith("helmCharts: [{name: c, valuesMerge: bogus}]"), root(localURL), enabled).fails(`valuesMerge is "bogus"`)
	renderLocal(t, repoWith("generators: [chart.yaml]"), root(localURL), enabled).gives(values{"c": "long", "other": "1"})
	renderLocal(t, repoWith("generators: [chart.yaml]"), root(localURL)).fails("--enable-helm")
	renderLocal(t, repoWith("generators: [.]"), root(localURL)).fails("includes itself")
}

func TestAStarInAnImageKeepsWhatTheKustomizationHas(t *testing.T) {
	t.Parallel()
	const pod = "apiVersion: v1\nkind: Pod\nmetadata: {name: p}\nspec: {containers: [{name: c, image: 'web:1.0'}]}"
	for _, test := range []struct{ has, override, want string }{
		{"{name: web, newName: mirror/web, newTag: '2.0'}", "web=*:5.0", "mirror/web:5.0"},
		{"{name: web, newName: mirror/web, newTag: '2.0'}", "web=other:*", "other:2.0"},
		{"{name: web, newName: mirror/web, newTag: '2.0'}", "web:5.0", "web:5.0"},
		{"{name: web, newName: mirror/web}", "web=other:4.0, web=*:5.0", "mirror/web:5.0"},
		{"{name: web, newName: mirror/web}", "web:4.0, web=*:5.0", "mirror/web:5.0"},
		{"{name: web, newName: mirror/web}, {name: web, newName: second/web}", "web=*:5.0", "mirror/web:5.0"},
		{"", "web=*:5.0", "web:5.0"},
	} {
		repo := files{"kustomization.yaml": "resources: [p.yaml]\nimages: [" + test.has + "]", "p.yaml": pod}
		output := renderLocal(t, repo, app("repoURL: %q, path: ., kustomize: {images: [%s]}", localURL, test.override))
		assert.Contains(t, output.Stdout, `"image": "`+test.want+`"`, "%+v: %s", test, output.Stderr)
	}
}
