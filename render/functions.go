package render

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"text/template"

	"github.com/Masterminds/sprig/v3"
	"sigs.k8s.io/yaml"

	"github.com/flotilla-cd/flotilla/internal/document"
)

func functions() template.FuncMap {
	all := sprig.TxtFuncMap()
	// These would show the controller's environment and network to a set's author.
	for _, name := range []string{"env", "expandenv", "getHostByName"} {
		delete(all, name)
	}
	all["normalize"], all["slugify"], all["toYaml"] = Normalize, slugify, toYAML
	all["fromYaml"], all["fromYamlArray"] = fromYAML[map[string]any], fromYAML[[]any]
	// The built-ins that make text are listed so that they too are charged to the budget.
	all["print"], all["printf"], all["println"] = fmt.Sprint, fmt.Sprintf, fmt.Sprintln
	all["html"], all["js"], all["urlquery"] = template.HTMLEscaper, template.JSEscaper, template.URLQueryEscaper
	return all
}

var (
	notInName = regexp.MustCompile(`[^a-z0-9.-]`)
	dashes    = regexp.MustCompile(`[.-]+`)
)

// Normalize turns any text into something like a DNS name.
func Normalize(text string) string {
	name := notInName.ReplaceAllString(strings.ToLower(text), "-")
	return strings.Trim(name[:min(len(name), 253)], "-.")
}

func slugify(args ...any) (string, error) {
	limit, smart, text, valid := 50, true, "", len(args) > 0 && len(args) <= 3
	for i := 0; valid && i < len(args); i++ {
		switch i {
		case len(args) - 1:
			text, valid = args[i].(string)
		case 0:
			limit, valid = args[i].(int)
		default:
			smart, valid = args[i].(bool)
		}
	}
	if !valid || limit < 0 {
		return "", errors.New("its arguments are [length [smart]] text")
	}
	if text = Normalize(text); !smart && limit > 0 {
		text = text[:min(len(text), limit)]
	}
	if text = strings.Trim(dashes.ReplaceAllString(text, "-"), "-"); limit == 0 || len(text) <= limit {
		return text, nil
	}
	if dash := strings.LastIndex(text[:limit+1], "-"); dash > 0 {
		return text[:dash], nil
	}
	return text[:limit], nil
}

func toYAML(value any) (string, error) {
	data, err := yaml.Marshal(value)
	return strings.TrimSuffix(string(data), "\n"), err
}

func fromYAML[T any](text string) (T, error) {
	var result T
	data, err := document.First("its argument", []byte(text))
	if err != nil || data == nil {
		return result, err
	}
	value, err := document.Parameters(data)
	result, fits := value.(T)
	if err == nil && !fits {
		err = errors.New("its argument is of the wrong shape: use fromYaml for a map, and fromYamlArray for a list")
	}
	return result, err
}
