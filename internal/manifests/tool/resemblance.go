package tool

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"

	"github.com/flotilla-cd/flotilla/internal/document"
)

// keysLeftAfterSlip is how many of a manifest's three keys are sure to survive one typing slip.
const keysLeftAfterSlip = 2

// wholeKey matches a manifest's key, but not the end of a longer one such as span_kind or example.com/kind.
const wholeKey = `(?:^|[^\w./-])(apiVersion|kind|metadata)`

var (
	unquotedKey   = regexp.MustCompile(wholeKey + `:`)
	keyInAnyStyle = regexp.MustCompile(wholeKey + `["']?[ \t]*:`)
)

// resemblesManifest tells a manifest, even one with a typing slip, from other YAML such as a chart's values.
// In doubt it says yes, because a manifest that is passed over has its object pruned.
func resemblesManifest(name string, text []byte) bool {
	// Argo CD also takes a file with all three keys, at any depth, for a manifest.
	if countKeysInText(unquotedKey, text) == len(manifestKeys) {
		return true
	}
	for encoded, err := range document.Each(name, text) {
		var value any
		if err == nil {
			err = json.Unmarshal(encoded, &value)
		}
		// A slip can break the syntax, or turn the document into one string. Then only the text is left to judge by.
		_, isString := value.(string)
		if err != nil || isString {
			return countKeysInText(keyInAnyStyle, text) >= keysLeftAfterSlip
		}
		if holdsObject(value) {
			return true
		}
	}
	return false
}

// holdsObject looks only where an object can stand: at the top level, and among the items of a list.
// Other files often have apiVersion and kind further down, where they refer to an object.
func holdsObject(value any) bool {
	switch v := value.(type) {
	case []any:
		return slices.ContainsFunc(v, holdsObject)
	case map[string]any:
		keys := slices.Collect(maps.Keys(v))
		return len(manifestKeysAmong(keys)) >= keysLeftAfterSlip || holdsObject(v["items"])
	}
	return false
}

func countKeysInText(pattern *regexp.Regexp, text []byte) int {
	found := map[string]bool{}
	for _, match := range pattern.FindAllSubmatch(text, -1) {
		found[string(match[1])] = true
	}
	return len(found)
}
