package preview_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

func utf16(order unicode.Endianness) func(string) string {
	return func(text string) string {
		encoded, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
		return encoded
	}
}

func crlf(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") }

var savedAs = map[string]func(string) string{
	"byte-order mark":  func(text string) string { return "\uFEFF" + text },
	"CRLF":             crlf,
	"UTF-16 LE":        func(text string) string { return utf16(unicode.LittleEndian)(crlf(text)) },
	"UTF-16 BE":        utf16(unicode.BigEndian),
	"leading marker":   func(text string) string { return "---\n" + text },
	"trailing marker":  func(text string) string { return text + "---\n" },
	"no final newline": func(text string) string { return strings.TrimSuffix(text, "\n") },
}

func folderSet(generator string) string {
	return `apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata: {name: set}
spec:
  goTemplate: true
  generators:
  - ` + generator + `
  template:
    metadata: {name: "{{.name}}"}
    spec:
      source: {repoURL: "` + localURL + `", path: "{{.path.path}}"}
      destination: {name: in-cluster}
`
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	clean := withInput(files{
		"my café/config.yaml":         "name: plain\n",
		"my café/first é.yaml":        configMap("plain", "crème"),
		"my café/.argocd-source.yaml": "directory: {recurse: true}\n",
		"overlay/config.yaml":         "name: overlay\n",
		"overlay/kustomization.yaml":  "resources:\n- c é.yaml\npatches:\n- path: patch.yaml\n",
		"overlay/c é.yaml":            configMap("overlay", "old"), "overlay/patch.yaml": configMap("overlay", "crème"),
		"chart/config.yaml":      "name: chart\n",
		"chart/Chart.yaml":       chartYAML,
		"chart/values.yaml":      "word: crème\n",
		"chart/templates/c.yaml": configMap("chart", "{{.Values.word}}"),
	}, folderSet(`git: {repoURL: "`+localURL+`", files: [{path: "*/config.yaml"}]}`))
	want := run(t, clean, "manifests")
	want.gives(values{"plain": "crème", "overlay": "crème", "chart": "crème"})
	for name, save := range savedAs {
		t.Run(name, func(t *testing.T) {
			saved := files{}
			for file, text := range clean {
				saved[file] = save(text)
			}
			assert.Equal(t, want.Output, run(t, saved, "manifests").Output)
		})
	}
}

func TestParseErrorsNameTheFileAndLine(t *testing.T) {
	t.Parallel()
	const broken = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n\tname: c\n"
	for file, repo := range map[string]files{
		"c.yaml":             {"c.yaml": broken},
		"c.json":             {"c.json": "{\n\"kind\":\n\"ConfigMap\",\n}"},
		"base.yaml":          {"kustomization.yaml": "resources: [base.yaml]", "base.yaml": broken},
		"kustomization.yaml": {"kustomization.yaml": broken},
		"values.yaml":        {"Chart.yaml": chartYAML, "values.yaml": broken},
		"templates/c.yaml":   {"Chart.yaml": chartYAML, "templates/c.yaml": broken},
	} {
		renderLocal(t, repo, root(localURL)).fails(file, "line 4")
	}
	run(t, files{"input.yaml": broken}, "generate").fails("input.yaml", "line 4")

	partly := run(
		t,
		withInput(
			files{"a/config.yaml": broken, "b/config.yaml": "name: good"},
			folderSet(`git: {repoURL: "`+localURL+`", files: [{path: "*/config.yaml"}]}`),
		),
		"generate",
	)
	partly.fails("a/config.yaml", "line 4")
	require.Contains(t, partly.values(), "good", "the rest is still printed")
}
