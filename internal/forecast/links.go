package forecast

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/flotilla-cd/flotilla/internal/document"
)

// links are the ways in which a kustomization or a chart may lead out of its folder.
type links struct {
	// included are the files and folders that it is built from.
	included []string
	// values are all its strings, any of which may be a path.
	values []string
}

// parsedFiles keeps the links of each file, so that a base which many apps share is parsed once.
type parsedFiles struct{ byFile sync.Map }

// linksOf is nil if only a render can tell.
func (p *parsedFiles) linksOf(name string, text []byte) *links {
	key := [2]string{name, string(text)}
	if known, found := p.byFile.Load(key); found {
		return known.(*links)
	}
	parsed := parseLinks(name, text)
	p.byFile.Store(key, parsed)
	return parsed
}

// references are the fields by which a kustomization or a chart includes other folders.
type references struct {
	Resources, Bases, Components         []string
	Generators, Transformers, Validators []string
	HelmCharts                           []json.RawMessage
	HelmChartInflationGenerator          []json.RawMessage
	Dependencies                         []struct{ Repository string }
}

func parseLinks(name string, text []byte) *links {
	data, err := document.First(name, text)
	if err != nil {
		return nil
	}
	var refs references
	if err := json.Unmarshal(data, &refs); err != nil {
		return nil
	}
	if len(refs.HelmCharts) > 0 || len(refs.HelmChartInflationGenerator) > 0 {
		return nil
	}
	var whole any
	if err := json.Unmarshal(data, &whole); err != nil {
		return nil
	}

	included := slices.Concat(refs.Resources, refs.Bases, refs.Components, refs.Generators, refs.Transformers, refs.Validators)
	for _, dependency := range refs.Dependencies {
		included = append(included, strings.TrimPrefix(dependency.Repository, "file://"))
	}
	return &links{included: included, values: stringsIn(whole)}
}

// stringsIn lists the string values of decoded JSON, at any depth.
func stringsIn(value any) []string {
	var items []any
	switch typed := value.(type) {
	case string:
		return []string{typed}
	case []any:
		items = typed
	case map[string]any:
		items = slices.Collect(maps.Values(typed))
	}
	var found []string
	for _, item := range items {
		found = append(found, stringsIn(item)...)
	}
	return found
}
