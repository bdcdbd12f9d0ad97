package tool

import (
	"bytes"
	"path"
	"regexp"
	"slices"
	"strings"

	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/flotilla-cd/flotilla/internal/diff"
	"github.com/flotilla-cd/flotilla/internal/document"
)

var (
	// secretHint spares the parsing of files that can hold no Secret, generator or patch of one.
	secretHint = regexp.MustCompile(`[sS]ecret|/data|/stringData`)
	// A chart that failed has made no Secret, so only its name says that a value is meant for one.
	sensitiveName = regexp.MustCompile(`(?i)passw|passphrase|credential|(secret|token|key)$`)
	// These names hold the name of a Secret or of its key, which an error should show.
	referenceName = regexp.MustCompile(`(?i)^existing|name$`)
)

// redact masks the Secret values that a failed render's error may quote. Such a render has no output to learn them
// from, so they are looked for in its inputs. A render that succeeds pays nothing for this.
func (s *session) redact(message string) string {
	finder := &secretFinder{redactor: diff.NewRedactor()}
	for _, files := range s.trees {
		for name, data := range files.filesRead() {
			finder.searchText(data, files, path.Dir(name))
		}
	}
	for _, spec := range s.Sources {
		if spec.Kustomize == nil {
			continue
		}
		for _, patch := range spec.Kustomize.Patches {
			finder.searchText([]byte(patch.Patch), nil, "")
		}
	}
	for _, output := range s.chartOutputs {
		finder.searchText(output, nil, "")
	}
	for _, values := range s.chartValues {
		finder.searchChartValues("", values)
	}

	finder.redactor.AddValues(slices.Concat(finder.values, s.output.Decrypted)...)
	return finder.redactor.Text(message)
}

// secretFinder gathers the Secret values in a render's inputs.
type secretFinder struct {
	redactor *diff.Redactor
	values   []string
}

// searchText searches YAML documents. The files that they name are relative to dir in files, which may be nil.
func (f *secretFinder) searchText(text []byte, files *tree, dir string) {
	if !secretHint.Match(text) {
		return
	}
	for encoded, err := range document.Each("", text) {
		var decoded any
		if err == nil && utiljson.Unmarshal(encoded, &decoded) == nil {
			f.search(decoded, files, dir)
		}
	}
}

func (f *secretFinder) search(value any, files *tree, dir string) {
	switch v := value.(type) {
	case string:
		// A kustomization holds inline patches and generators as text.
		if strings.ContainsAny(v, "\n{") && strings.Contains(v, ":") {
			f.searchInline(v, files, dir)
		}
	case []any:
		for _, item := range v {
			f.search(item, files, dir)
		}
	case map[string]any:
		f.searchObject(v, files, dir)
		for _, item := range v {
			f.search(item, files, dir)
		}
	}
}

func (f *secretFinder) searchInline(text string, files *tree, dir string) {
	encoded, err := document.First("", []byte(text))
	// Text that is only a string again would be searched without end.
	if err == nil && !bytes.HasPrefix(encoded, []byte(`"`)) {
		f.searchText([]byte(text), files, dir)
	}
}

func (f *secretFinder) searchObject(object map[string]any, files *tree, dir string) {
	f.redactor.AddObject(object)

	if object["kind"] == "SecretGenerator" {
		f.addGenerator(object, files, dir)
	}
	generators, _ := object["secretGenerator"].([]any)
	for _, generator := range generators {
		fields, _ := generator.(map[string]any)
		f.addGenerator(fields, files, dir)
	}

	// An operation of a JSON patch does not say which kind it is for.
	target, _ := object["path"].(string)
	if strings.HasPrefix(target, "/data") || strings.HasPrefix(target, "/stringData") {
		f.redactor.AddObject(map[string]any{"kind": "Secret", "data": object["value"]})
	}
}

// addGenerator reads the fields loosely, because the generator may be what is malformed.
func (f *secretFinder) addGenerator(generator map[string]any, files *tree, dir string) {
	for _, literal := range stringsIn(generator["literals"]) {
		f.addAssignment(literal)
	}
	if files == nil {
		return
	}
	for _, name := range slices.Concat(stringsIn(generator["envs"]), stringsIn(generator["env"])) {
		for line := range strings.Lines(string(files.contentIfRead(path.Join(dir, name)))) {
			f.addAssignment(strings.TrimSpace(line))
		}
	}
	for _, entry := range stringsIn(generator["files"]) {
		// An entry is a file's name, or key=name.
		name := entry[strings.Index(entry, "=")+1:]
		f.values = append(f.values, string(files.contentIfRead(path.Join(dir, name))))
	}
}

// addAssignment takes the value of key=value, or all of a text that lacks the sign.
func (f *secretFinder) addAssignment(text string) {
	_, value, hasKey := strings.Cut(text, "=")
	if !hasKey {
		value = text
	}
	f.values = append(f.values, strings.Trim(value, `"'`))
}

func (f *secretFinder) searchChartValues(name string, value any) {
	switch v := value.(type) {
	case string:
		if sensitiveName.MatchString(name) && !referenceName.MatchString(name) {
			f.values = append(f.values, v)
		}
	case []any:
		for _, item := range v {
			f.searchChartValues(name, item)
		}
	case map[string]any:
		for key, item := range v {
			f.searchChartValues(key, item)
		}
	}
}

// stringsIn returns a string, or the strings in a list.
func stringsIn(value any) []string {
	items, isList := value.([]any)
	if !isList {
		items = []any{value}
	}
	var texts []string
	for _, item := range items {
		if text, isString := item.(string); isString {
			texts = append(texts, text)
		}
	}
	return texts
}
