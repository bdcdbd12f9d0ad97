package diff

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/flotilla-cd/flotilla/internal/settings"
)

const (
	mask = "***"
	// A value shorter than this is masked only where it stands alone, or it would shred ordinary words.
	shortValue = 8
)

// byteList is how Go prints a []byte, and so how an API error may quote a Secret's value.
var byteList = regexp.MustCompile(`\[\](?:uint8|byte)\{[^}]*\}`)

// Redactor masks Secret values in text. A nil one masks only the credentials in URLs.
type Redactor struct {
	// values is ordered longest first, so that no value leaves part of another showing.
	values []string
}

// NewRedactor makes a Redactor that knows no value yet.
func NewRedactor() *Redactor { return &Redactor{} }

// AddObject learns the values of a Secret. Other kinds are ignored.
func (r *Redactor) AddObject(object map[string]any) {
	if !isSecret(object) {
		return
	}
	r.addLeaves(object["data"])
	r.addLeaves(object["stringData"])
	slices.SortFunc(r.values, func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) })
	r.values = slices.Compact(r.values)
}

// addLeaves takes values of the wrong type too: those are what errors quote.
func (r *Redactor) addLeaves(value any) {
	switch v := value.(type) {
	case nil:
	case map[string]any:
		for _, item := range v {
			r.addLeaves(item)
		}
	case []any:
		for _, item := range v {
			r.addLeaves(item)
		}
	default:
		text := fmt.Sprint(v)
		r.addSpellings(text)
		r.addSpellings(base64.StdEncoding.EncodeToString([]byte(text)))
		if decoded, err := base64.StdEncoding.DecodeString(text); err == nil {
			r.addSpellings(string(decoded))
		}
	}
}

func (r *Redactor) addSpellings(value string) {
	if value = strings.TrimSpace(value); strings.Trim(value, "*") == "" {
		return
	}
	asGo := strconv.Quote(value)
	asJSON, _ := json.Marshal(value) // A string always marshals.
	r.values = append(r.values, value, asGo[1:len(asGo)-1], string(asJSON[1:len(asJSON)-1]))
}

// Text masks every value that the Redactor knows.
func (r *Redactor) Text(text string) string {
	if r != nil {
		for _, value := range r.values {
			text = maskValue(text, value)
		}
	}
	if strings.Contains(text, "[]") {
		text = byteList.ReplaceAllString(text, mask)
	}
	if strings.Contains(text, "@") {
		text = settings.DisplayURL(text)
	}
	return text
}

func maskValue(text, value string) string {
	if len(value) >= shortValue || !strings.Contains(text, value) {
		return strings.ReplaceAll(text, value, mask)
	}
	var out strings.Builder
	done := 0
	for start := 0; ; start++ {
		offset := strings.Index(text[start:], value)
		if offset < 0 {
			return out.String() + text[done:]
		}
		start += offset
		before, _ := utf8.DecodeLastRuneInString(text[:start])
		after, _ := utf8.DecodeRuneInString(text[start+len(value):])
		if start >= done && !isWordPart(before) && !isWordPart(after) {
			out.WriteString(text[done:start] + mask)
			done = start + len(value)
		}
	}
}

func isWordPart(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }

// With returns a Redactor that knows the values of r and of others, any of which may be nil. It changes none of them,
// because renders share theirs. When one of them already knows every value, that one is returned.
func (r *Redactor) With(others ...*Redactor) *Redactor {
	combined := r
	for _, other := range others {
		switch {
		case other == nil:
		case combined == nil:
			combined = other
		case !combined.knowsAll(other):
			combined = &Redactor{values: longestFirst(slices.Concat(combined.values, other.values))}
		}
	}
	return combined
}

func (r *Redactor) knowsAll(other *Redactor) bool {
	for _, value := range other.values {
		if _, found := slices.BinarySearchFunc(r.values, value, compareLongestFirst); !found {
			return false
		}
	}
	return true
}

func longestFirst(values []string) []string {
	slices.SortFunc(values, compareLongestFirst)
	return slices.Compact(values)
}

func compareLongestFirst(a, b string) int {
	return cmp.Or(len(b)-len(a), cmp.Compare(a, b))
}
