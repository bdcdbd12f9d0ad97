package forecast

import (
	"strings"
	"sync"

	"go.yaml.in/yaml/v2"
)

// maxLinkBytes bounds the strings of one file, once its aliases are expanded.
const maxLinkBytes = 16 << 20

// links are the ways in which a kustomization or a chart may lead out of its folder.
type links struct {
	// included are the files and folders that it is built from.
	included []string
	// values are all its strings, any of which may be a path.
	values []string
}

// parsedFiles keeps the links of each text, so that a base which many apps share is parsed once.
type parsedFiles struct{ byText sync.Map }

// linksOf is nil if only a render can tell.
func (p *parsedFiles) linksOf(text []byte) *links {
	key := string(text)
	if known, found := p.byText.Load(key); found {
		return known.(*links)
	}
	parsed := parseLinks(text)
	p.byText.Store(key, parsed)
	return parsed
}

// parseLinks runs for every app of a diff, and so does not go by way of JSON as package document does.
func parseLinks(text []byte) *links {
	var fields map[string]any
	err := yaml.Unmarshal(text, &fields)
	if err != nil || len(fields) == 0 {
		return nil
	}

	found := &links{}
	for name, value := range fields {
		values := stringsIn(value)
		found.values = append(found.values, values...)
		// Kustomize and Helm take a field's name in any case.
		switch strings.ToLower(name) {
		case "resources", "bases", "components", "generators", "transformers", "validators":
			found.included = append(found.included, values...)
		case "dependencies":
			found.included = append(found.included, repositoriesIn(value)...)
		case "helmcharts", "helmchartinflationgenerator":
			if len(values) > 0 {
				return nil
			}
		}
	}
	// Aliases cost the parser no memory, and would cost the scan its time.
	if totalLength(found.values) > maxLinkBytes {
		return nil
	}
	return found
}

func totalLength(texts []string) (length int) {
	for _, text := range texts {
		length += len(text)
	}
	return length
}

// repositoriesIn gives the place of each of a chart's dependencies. One that has none is in the chart's own folder.
func repositoriesIn(dependencies any) []string {
	var repositories []string
	list, _ := dependencies.([]any)
	for _, dependency := range list {
		fields, _ := dependency.(map[any]any)
		for key, value := range fields {
			name, _ := key.(string)
			repository, _ := value.(string)
			if strings.EqualFold(name, "repository") {
				repositories = append(repositories, strings.TrimPrefix(repository, "file://"))
			}
		}
	}
	return repositories
}

// stringsIn lists the string values of decoded YAML, at any depth.
func stringsIn(value any) []string {
	var found []string
	switch typed := value.(type) {
	case string:
		found = append(found, typed)
	case []any:
		for _, item := range typed {
			found = append(found, stringsIn(item)...)
		}
	case map[any]any:
		for _, item := range typed {
			found = append(found, stringsIn(item)...)
		}
	}
	return found
}
