package unmade

import (
	"regexp"
	"slices"
	"strings"

	"github.com/flotilla-cd/flotilla/internal/resource"
)

var (
	// topLevelKey needs no colon, which may be the typo.
	topLevelKey = regexp.MustCompile(`^\w+`)
	// identifyingKey matches the top-level keys that say which objects a manifest, a List or a kustomization
	// makes. A kind or a name with the wrong indentation is under one of these, or is a top-level key itself.
	identifyingKey = regexp.MustCompile(`(?i)^(apiVersion|kind|metadata|name|items|configMapGenerator|secretGenerator)$`)

	apiVersionKey = regexp.MustCompile(`(?mi)^apiVersion\b`)
	itemsKey      = regexp.MustCompile(`(?mi)^items\b`)
	kindKey       = regexp.MustCompile(`(?mi)^kind\W+(\w+)`)
	metadataKey   = regexp.MustCompile(`(?mi)^metadata\b`)
	commentLine   = regexp.MustCompile(`(?m)^[ \t]*#.*$`)
	generatorKey  = regexp.MustCompile(`(?m)^(configMap|secret)Generator`)
	// generatedSuffix is the hash that a Kustomize generator adds to a name.
	generatedSuffix = regexp.MustCompile(`-[a-z0-9]{10}$`)

	// The second group of namespaceField is the start of a template or a variable.
	namespaceField    = fieldPattern("namespace", `([\w-]*)(\{\{|\$)?`)
	topLevelNamespace = regexp.MustCompile(`(?m)^namespace[ \t]*:[ \t]*["']?([\w-]+)`)
)

// identity is what a document says of its own object, as opposed to its containers and to the objects that it refers to.
type identity struct {
	kinds, names, namespaces []string
	// isOneManifest is false of JSON, a List and a generator, whose text does not say for sure which name a namespace goes with.
	isOneManifest bool
	hasGenerator  bool
}

func identityOf(document string) identity {
	head := commentLine.ReplaceAllString(document, "")
	if !hasMisspeltMetadata(head) {
		head = identifyingLines(head)
	}
	own := identity{kinds: kindsIn(head), names: namesIn(head), hasGenerator: generatorKey.MatchString(head)}
	own.isOneManifest = metadataKey.MatchString(head) && !itemsKey.MatchString(head) && !own.hasGenerator
	for _, match := range namespaceField.FindAllStringSubmatch(head, -1) {
		isSpelledOut := match[1] != "" && match[2] == ""
		if isSpelledOut {
			own.namespaces = append(own.namespaces, match[1])
		}
	}
	return own
}

// hasMisspeltMetadata is true of a manifest whose name may be under any key.
func hasMisspeltMetadata(document string) bool {
	kind := kindKey.FindStringSubmatch(document)
	// A kustomization needs no metadata, and a chart's values may have a kind.
	isManifest := kind != nil && kind[1] != "Kustomization" && kind[1] != "Component" && apiVersionKey.MatchString(document)
	return isManifest && !metadataKey.MatchString(document)
}

// identifyingLines leaves out the other top-level keys of block YAML. JSON has no key at the start of a line, and so stays whole.
func identifyingLines(document string) string {
	var kept strings.Builder
	isKept := true
	for line := range strings.Lines(document) {
		key := topLevelKey.FindString(line)
		if key != "" {
			isKept = identifyingKey.MatchString(key)
		}
		if isKept {
			kept.WriteString(line)
		}
	}
	return kept.String()
}

func (i identity) hasKindAndName(key resource.Key) bool {
	isItsKind := func(kind string) bool { return strings.EqualFold(kind, key.Kind) }
	isItsName := func(name string) bool {
		return name == key.Name || (i.hasGenerator && name == generatedSuffix.ReplaceAllString(key.Name, ""))
	}
	return slices.ContainsFunc(i.kinds, isItsKind) && slices.ContainsFunc(i.names, isItsName)
}

func namespaceOfKustomization(text string) string {
	match := topLevelNamespace.FindStringSubmatch(text)
	if match == nil {
		return ""
	}
	return match[1]
}
