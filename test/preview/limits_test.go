package preview_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/flotilla-cd/flotilla/test/registry"
)

func aliasBomb() string {
	text := configMap("c", "1") + "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		text += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 9))
	}
	return text
}

const greedyTemplate = `{{ $s := "x" }}{{ range 50 }}{{ $s = print $s $s }}{{ end }}`

func TestRenderLimits(t *testing.T) {
	t.Parallel()
	chart := func(template string) files {
		return files{"bad/Chart.yaml": chartYAML, "bad/templates/c.yaml": template}
	}
	for name, excess := range map[string]struct {
		repo        files
		flag, words string
	}{
		"file size": {
			files{"bad/c.yaml": configMap("c", strings.Repeat("x", 5000))}, "--max-file-size=4Ki", "--max-file-size",
		},
		"directory size": {
			files{"bad/c.yaml": configMap("c", strings.Repeat("x", 5000))},
			"--max-combined-directory-manifests-size=4Ki",
			"--max-combined-directory-manifests-size",
		},
		"aliases": {files{"bad/c.yaml": aliasBomb()}, "", "limit of 16 MiB"},
		"overlay aliases": {
			files{"bad/kustomization.yaml": "resources: [c.yaml]", "bad/c.yaml": aliasBomb()}, "--render-memory=256Mi", "limit",
		},
		"endless chart": {chart("{{ range 1000000000000 }}{{ end }}"), "--render-timeout=2s", "--render-timeout"},
		"greedy chart":  {chart(greedyTemplate), "--render-memory=256Mi", "--render-memory"},
		"endless jsonnet": {
			files{"bad/c.jsonnet": "local f(n) = if n == 0 then 1 else f(n - 1) + f(n - 1); f(99)"},
			"--render-timeout=2s",
			"--render-timeout",
		},
		"deep jsonnet": {files{"bad/c.jsonnet": "local f(n) = 1 + f(n); f(0)"}, "", "limit of 500 nested calls"},
		"kustomize cycle": {
			files{"bad/kustomization.yaml": "resources: [../b]", "b/kustomization.yaml": "resources: [../bad]"},
			"",
			"includes itself",
		},
		"dependency cycle": {
			files{"bad/Chart.yaml": chartYAML + "dependencies: [{name: chart, repository: 'file://.'}]"}, "", "limit of 16 levels",
		},
		"link cycle": {files{"bad/c.yaml": "-> d.yaml", "bad/d.yaml": "-> c.yaml"}, "", "limit"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			excess.repo["good/c.yaml"] = configMap("good", "1")
			both := app("repoURL: %q, path: bad", localURL) + "---\n" + app("repoURL: %q, path: good", localURL)
			refused := run(t, withInput(excess.repo, both), "manifests", strings.Fields(excess.flag)...)
			refused.fails(excess.words)
			assert.Equal(t, values{"good": "1"}, refused.values())
		})
	}
}

func TestWarningsDoNotHideTheMemoryLimit(t *testing.T) {
	t.Parallel()
	repo := files{
		"greedy/Chart.yaml":       chartYAML,
		"greedy/templates/c.yaml": greedyTemplate,
		"100/kustomization.yaml":  "resources: [c.yaml]",
		"100/c.yaml":              configMap("c", "1"),
	}
	for i := range 100 {
		repo[fmt.Sprint(i, "/kustomization.yaml")] = fmt.Sprintf("commonLabels: {deprecated: field}\nresources: [../%d]", i+1)
	}
	input := appWith(fmt.Sprintf("sources: [{repoURL: %q, path: '0'}, {repoURL: %[1]q, path: greedy}]", localURL))
	run(t, withInput(repo, input), "manifests", "--render-memory=256Mi").fails("--render-memory")
}

func TestFetchLimits(t *testing.T) {
	_, repo := helloRepo(t)
	run(t, files{"input.yaml": root(repo.URL)}, "manifests", "--max-fetch-size=10").fails("--max-fetch-size")
	server := registry.Start(t)
	server.Publish("bomb", "1.0.0", registry.Archive(t, files{"chart/zeros": strings.Repeat("0", 4<<20)}))
	run(
		t,
		files{"input.yaml": app("repoURL: %q, chart: bomb, targetRevision: 1.0.0", server.URL)},
		"manifests",
		"--max-archive-size=1Mi",
	).fails("--max-archive-size")
}

func TestGeneratorLimits(t *testing.T) {
	t.Parallel()
	list := func(key string) string {
		var rows []string
		for i := range 2000 {
			rows = append(rows, fmt.Sprintf("{%s: '%d'}", key, i))
		}
		return "{list: {elements: [" + strings.Join(rows, ", ") + "]}}"
	}
	run(
		t,
		files{"input.yaml": folderSet("matrix: {generators: [" + list("a") + ", " + list("b") + ", " + list("c") + "]}")},
		"generate",
	).fails("limit of 100,000")
	for template, words := range map[string]string{
		`{{range 1000000000000}}{{end}}`:                           "time limit",
		`{{$s := 1}}{{range 99}}{{$s = print $s $s}}{{end}}{{$s}}`: "size limit",
		`{{until 1000000000}}`:                                     "200,000 numbers",
	} {
		run(
			t, files{"input.yaml": strings.Replace(folderSet("list: {elements: [{a: b}]}"), "{{.name}}", template, 1)}, "generate",
		).fails(words)
	}
}
