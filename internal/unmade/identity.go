package unmade

import (
	"regexp"
	"slices"
	"strings"

	"github.com/flotilla-cd/flotilla/internal/resource"
)

var (
	topLevelKey = regexp.MustCompile(`^(\w+)[ \t]*:`)
	// identifyingKeys are the top-level keys that say which objects a manifest, a List or a kustomization makes.
	identifyingKeys = []string{"kind", "metadata", "items", "configMapGenerator", "secretGenerator"}

	// The second group of namespaceField is the start of a template or a variable.
	namespaceField    = fieldPattern("namespace", `([\w-]*)(\{\{|\$)?`)
	topLevelNamespace = regexp.MustCompile(`(?m)^namespace[ \t]*:[ \t]*["']?([\w-]+)`)
)

// identity is what a document says of its own object, as opposed to its containers and to the objects that it refers to.
type identity struct {
	kinds, names, namespaces []string
}

func identityOf(document string) identity {
	head := identifyingLines(document)
	own := identity{kinds: kindsIn(head), names: namesIn(head)}
	for _, match := range namespaceField.FindAllStringSubmatch(head, -1) {
		isSpelledOut := match[1] != "" && match[2] == ""
		if isSpelledOut {
			own.namespaces = append(own.namespaces, match[1])
		}
	}
	return own
}

// identifyingLines leaves out the other top-level keys of block YAML. JSON has no key at the start of a line, and so stays whole.
func identifyingLines(document string) string {
	var kept strings.Builder
	isKept := true
	for line := range strings.Lines(document) {
		match := topLevelKey.FindStringSubmatch(line)
		if match != nil {
			isKept = slices.Contains(identifyingKeys, match[1])
		}
		if isKept {
			kept.WriteString(line)
		}
	}
	return kept.String()
}

func (i identity) hasKindAndName(key resource.Key) bool {
	return slices.Contains(i.kinds, key.Kind) && slices.Contains(i.names, key.Name)
}

func namespaceOfKustomization(text string) string {
	match := topLevelNamespace.FindStringSubmatch(text)
	if match == nil {
		return ""
	}
	return match[1]
}
