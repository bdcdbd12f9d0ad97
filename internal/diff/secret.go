package diff

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/util/validation"
)

// A line of a longer value is a value of its own from this length on. Shorter ones are mostly punctuation and keywords.
const minLineLength = 4

// LooksLikeSecret reports whether an object is a Secret, or was meant as one and has a wrong apiVersion.
func LooksLikeSecret(object map[string]any) bool {
	kind, _ := object["kind"].(string)
	apiVersion, _ := object["apiVersion"].(string)
	// The group of a custom resource always has a dot.
	return strings.EqualFold(kind, "Secret") && !strings.Contains(apiVersion, ".")
}

// HoldsSecretValues reports whether a top-level field of a Secret must be hidden.
// An unknown field must be, because it is most likely a misspelt data or stringData.
func HoldsSecretValues(field string) bool {
	switch field {
	case "apiVersion", "kind", "metadata", "type", "immutable":
		return false
	}
	return true
}

// secretValues lists all that must be hidden of a Secret. It includes values of the wrong type, which errors quote.
func secretValues(secret map[string]any) []string {
	var values []string
	for field, content := range secret {
		if HoldsSecretValues(field) {
			values = appendEntries(values, content)
		}
	}
	// One level of indentation too many puts the values here.
	for field, content := range child(secret, "metadata") {
		if strings.EqualFold(field, "data") || strings.EqualFold(field, "stringData") {
			values = appendEntries(values, content)
		}
	}
	return values
}

func appendEntries(values []string, content any) []string {
	entries, isMap := content.(map[string]any)
	if !isMap {
		return appendScalars(values, content)
	}
	for key, value := range entries {
		// An invalid key may contain its value, as in {password:hunter2}.
		if len(validation.IsConfigMapKey(key)) > 0 {
			values = append(values, key)
		}
		values = appendScalars(values, value)
	}
	return values
}

// appendScalars takes the keys of a map too, because YAML reads the unquoted password {hunter2} as a key.
func appendScalars(values []string, value any) []string {
	switch v := value.(type) {
	case nil:
	case string:
		values = append(values, v)
	case map[string]any:
		for key, item := range v {
			values = append(values, key)
			values = appendScalars(values, item)
		}
	case []any:
		for _, item := range v {
			values = appendScalars(values, item)
		}
	default:
		// Go and JSON print a large number differently.
		asJSON, _ := json.Marshal(v) // It was decoded from JSON.
		values = append(values, fmt.Sprint(v), string(asJSON))
	}
	return values
}

// appendSpellings adds the forms in which a value can appear in a message or in another object.
func appendSpellings(spellings []string, value string) []string {
	spellings = appendPlainText(spellings, value)
	spellings = appendEscaped(spellings, base64.StdEncoding.EncodeToString([]byte(value)))
	if decoded, err := base64.StdEncoding.DecodeString(value); err == nil {
		spellings = appendPlainText(spellings, string(decoded))
	}
	return spellings
}

// appendPlainText adds each line too, because a copy may be partial, or indented anew.
func appendPlainText(spellings []string, text string) []string {
	text = strings.TrimSpace(text)
	spellings = appendEscaped(spellings, text)
	if !utf8.ValidString(text) {
		return spellings
	}
	if !strings.Contains(text, "\n") {
		return appendIfDifferent(spellings, text, url.QueryEscape(text))
	}
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if len(line) >= minLineLength && strings.ContainsFunc(line, isWordPart) {
			spellings = appendEscaped(spellings, line)
		}
	}
	return spellings
}

// appendEscaped adds a text as it is, and as Go, JSON and YAML write it between quotes.
func appendEscaped(spellings []string, text string) []string {
	if strings.Trim(text, "*") == "" {
		return spellings
	}
	spellings = append(spellings, text)

	asGo := withoutQuotes(strconv.Quote(text))
	if asGo != text {
		// An error that quotes JSON escapes it a second time.
		spellings = append(spellings, asGo, withoutQuotes(strconv.Quote(asGo)))
	}
	asJSON, _ := json.Marshal(text) // A string always marshals.
	spellings = appendIfDifferent(spellings, asGo, withoutQuotes(string(asJSON)))
	return appendIfDifferent(spellings, text, strings.ReplaceAll(text, "'", "''"))
}

func appendIfDifferent(spellings []string, known, spelling string) []string {
	if spelling == known || strings.Trim(known, "*") == "" {
		return spellings
	}
	return append(spellings, spelling)
}

func withoutQuotes(quoted string) string { return quoted[1 : len(quoted)-1] }
