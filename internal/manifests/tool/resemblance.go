package tool

import (
	"encoding/json"
	"regexp"

	"github.com/flotilla-cd/flotilla/internal/document"
)

// A directory may hold YAML that is no manifest, and that is passed over. But to pass over a manifest with a slip in it
// would have its object pruned. One slip spoils at most one of the three keys that every manifest has.

// manifestKeys finds each of those keys at any depth, with or without quotes.
var manifestKeys = map[string]*regexp.Regexp{
	"apiVersion": regexp.MustCompile(`apiVersion["']?[ \t]*:`),
	"kind":       regexp.MustCompile(`kind["']?[ \t]*:`),
	"metadata":   regexp.MustCompile(`metadata["']?[ \t]*:`),
}

func looksLikeManifest(text []byte) bool {
	return countKeysAnywhere(text) == len(manifestKeys)
}

// hasMostKeysOfAManifest counts only the top level, if that can be told. Other files often have two of the keys further down.
func hasMostKeysOfAManifest(name string, text []byte) bool {
	const most = 2
	for encoded, err := range document.Each(name, text) {
		var topLevel map[string]json.RawMessage
		if err != nil || json.Unmarshal(encoded, &topLevel) != nil {
			return countKeysAnywhere(text) >= most
		}
		if countKeysIn(topLevel) >= most {
			return true
		}
	}
	return false
}

func countKeysIn(fields map[string]json.RawMessage) int {
	found := 0
	for key := range manifestKeys {
		if fields[key] != nil {
			found++
		}
	}
	return found
}

func countKeysAnywhere(text []byte) int {
	found := 0
	for _, pattern := range manifestKeys {
		if pattern.Match(text) {
			found++
		}
	}
	return found
}
