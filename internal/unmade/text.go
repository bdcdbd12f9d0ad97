package unmade

import (
	"regexp"
	"slices"
	"strings"

	"github.com/flotilla-cd/flotilla/internal/resource"
)

var (
	documentSeparator = regexp.MustCompile(`(?m)^---`)
	kindField         = fieldPattern("kind", `(\w+|\{\{)`)
	// The second group of nameField is the start of a template or a variable.
	nameField = fieldPattern("name", `([\w.:@-]*)(\{\{|\$)?`)
)

// fieldPattern finds a key at any depth of YAML or JSON. At the start of a line, the colon may be missing. The value may have an anchor.
func fieldPattern(key, value string) *regexp.Regexp {
	withColon := `(?:^|[\s{,])["']?` + key + `["']?[ \t]*:\s*`
	withoutColon := `^[ \t]*` + key + `[ \t]+`
	return regexp.MustCompile(`(?mi)(?:` + withColon + `|` + withoutColon + `)(?:&\S+\s+)?["']?` + value)
}

// declaration has every kind and name in one document. The text is not parsed, so that a file with a typo counts.
type declaration struct {
	kinds []string
	// names has an empty entry for a name that only a render could tell.
	names []string
	// own is the part of those that the document gives to its own object.
	own identity
}

func declarationsIn(text string) []declaration {
	var all []declaration
	for _, document := range documentSeparator.Split(text, -1) {
		all = append(all, declaration{kinds: kindsIn(document), names: namesIn(document), own: identityOf(document)})
	}
	return all
}

func kindsIn(document string) []string {
	var kinds []string
	for _, match := range kindField.FindAllStringSubmatch(document, -1) {
		kinds = append(kinds, match[1])
	}
	// Kustomize makes these with no manifest.
	if strings.Contains(document, "configMapGenerator") {
		kinds = append(kinds, "ConfigMap")
	}
	if strings.Contains(document, "secretGenerator") {
		kinds = append(kinds, "Secret")
	}
	return kinds
}

func namesIn(document string) []string {
	var names []string
	for _, match := range nameField.FindAllStringSubmatch(document, -1) {
		name := match[1]
		isTemplated := match[2] != ""
		if isTemplated {
			name = ""
		}
		names = append(names, name)
	}
	return names
}

// mayBe accepts a part of the object's name, because Kustomize adds prefixes and suffixes.
func (d declaration) mayBe(key resource.Key) bool {
	isItsKind := func(kind string) bool { return kind == "{{" || strings.EqualFold(kind, key.Kind) }
	isInItsName := func(name string) bool { return strings.Contains(key.Name, name) }
	return slices.ContainsFunc(d.kinds, isItsKind) && slices.ContainsFunc(d.names, isInItsName)
}
