package document

import (
	"bytes"

	"go.yaml.in/yaml/v2"
)

// RepeatsKeys reports whether one document has each of some top-level keys more than once. Each keeps only the last of those.
// Call it only for a file that Each has read without an error.
func RepeatsKeys(data []byte, keys ...string) bool {
	text, _ := Text(data) // Each has done this too.
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var fields yaml.MapSlice
		if decoder.Decode(&fields) != nil {
			return false
		}
		if repeatsAll(fields, keys) {
			return true
		}
	}
}

func repeatsAll(fields yaml.MapSlice, keys []string) bool {
	counts := map[string]int{}
	for _, field := range fields {
		if key, isText := field.Key.(string); isText {
			counts[key]++
		}
	}
	for _, key := range keys {
		if counts[key] < 2 {
			return false
		}
	}
	return true
}
