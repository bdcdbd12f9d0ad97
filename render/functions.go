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

// functions gives those that a template may call: Sprig's, and Argo CD's additions.
func functions() template.FuncMap {
	all := sprig.TxtFuncMap()
	// These would show the controller's environment and network to a set's author.
	for _, name := range []string{"env", "expandenv", "getHostByName"} {
		delete(all, name)
	}

	all["normalize"] = Normalize
	all["slugify"] = slugify
	all["toYaml"] = toYAML
	all["fromYaml"] = fromYAML[map[string]any]
	all["fromYamlArray"] = fromYAML[[]any]

	// The built-ins that make text are listed so that they too are charged to the budget.
	all["print"] = fmt.Sprint
	all["printf"] = fmt.Sprintf
	all["println"] = fmt.Sprintln
	all["html"] = template.HTMLEscaper
	all["js"] = template.JSEscaper
	all["urlquery"] = template.URLQueryEscaper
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

type slugArguments struct {
	text string
	// limit is the most characters to keep, or zero for all. With smart, the cut falls between words.
	limit int
	smart bool
}

// parseSlugArguments reports false unless the arguments are [length [smart]] text.
func parseSlugArguments(args []any) (slugArguments, bool) {
	parsed := slugArguments{limit: 50, smart: true}
	if len(args) == 0 || len(args) > 3 {
		return parsed, false
	}

	var valid bool
	parsed.text, valid = args[len(args)-1].(string)
	if valid && len(args) >= 2 {
		parsed.limit, valid = args[0].(int)
	}
	if valid && len(args) == 3 {
		parsed.smart, valid = args[1].(bool)
	}
	return parsed, valid && parsed.limit >= 0
}

func slugify(args ...any) (string, error) {
	parsed, valid := parseSlugArguments(args)
	if !valid {
		return "", errors.New("its arguments are [length [smart]] text")
	}
	limit := parsed.limit

	slug := Normalize(parsed.text)
	if !parsed.smart && limit > 0 {
		slug = slug[:min(len(slug), limit)]
	}
	slug = strings.Trim(dashes.ReplaceAllString(slug, "-"), "-")
	if limit == 0 || len(slug) <= limit {
		return slug, nil
	}

	if dash := strings.LastIndex(slug[:limit+1], "-"); dash > 0 {
		return slug[:dash], nil
	}
	return slug[:limit], nil
}

func toYAML(value any) (string, error) {
	data, err := yaml.Marshal(value)
	return strings.TrimSuffix(string(data), "\n"), err
}

func fromYAML[T any](text string) (T, error) {
	var none T
	data, err := document.First("its argument", []byte(text))
	if err != nil || data == nil {
		return none, err
	}
	value, err := document.Parameters(data)
	if err != nil {
		return none, err
	}

	result, isRightType := value.(T)
	if !isRightType {
		return none, errors.New("its argument is of the wrong shape: use fromYaml for a map, and fromYamlArray for a list")
	}
	return result, nil
}
