package diff

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/flotilla-cd/flotilla/internal/settings"
)

// Mask is what shows in place of a Secret's value.
const Mask = "***"

// A value shorter than this is masked only where it stands alone, or it would shred ordinary words.
const shortValue = 8

// byteList is how Go prints a []byte, and so how an API error may quote a Secret's value.
var byteList = regexp.MustCompile(`\[\](?:uint8|byte)\{[^}]*\}`)

// Redactor masks Secret values in text. A nil one masks only the credentials in URLs.
type Redactor struct {
	// values holds every spelling of every value, sorted and without repeats.
	values []string
}

// NewRedactor makes a Redactor that knows no value yet.
func NewRedactor() *Redactor { return &Redactor{} }

// AddObject learns the values of a Secret, however malformed it is. Other kinds are ignored.
func (r *Redactor) AddObject(object map[string]any) {
	if LooksLikeSecret(object) {
		r.AddValues(secretValues(object)...)
	}
}

// AddValues learns values that are in no Secret yet, such as a generator's literals.
func (r *Redactor) AddValues(values ...string) {
	for _, value := range values {
		r.values = appendSpellings(r.values, value)
	}
	r.values = sortedSet(r.values)
}

// With returns a Redactor that knows the values of r and of others, any of which may be nil. It changes none of them,
// because renders share theirs. If the others add nothing, it returns the first one that is not nil.
func (r *Redactor) With(others ...*Redactor) *Redactor {
	combined := r
	for _, other := range others {
		switch {
		case other == nil:
		case combined == nil:
			combined = other
		case !combined.knowsAll(other):
			combined = &Redactor{values: sortedSet(slices.Concat(combined.values, other.values))}
		}
	}
	return combined
}

func (r *Redactor) knowsAll(other *Redactor) bool {
	if r == other {
		return true
	}
	for _, value := range other.values {
		if _, found := slices.BinarySearch(r.values, value); !found {
			return false
		}
	}
	return true
}

func sortedSet(values []string) []string {
	slices.Sort(values)
	return slices.Compact(values)
}

// Text masks every value that the Redactor knows.
func (r *Redactor) Text(text string) string {
	text = r.Replace(text, func(string) string { return Mask })
	if strings.Contains(text, "[]") {
		text = byteList.ReplaceAllString(text, Mask)
	}
	if strings.Contains(text, "@") {
		text = settings.DisplayURL(text)
	}
	return text
}

// span is a range of bytes in a text.
type span struct{ start, end int }

// Replace puts the result of replacement in place of each known value.
// Values that overlap are replaced as one, so that neither leaves part of the other showing.
func (r *Redactor) Replace(text string, replacement func(hidden string) string) string {
	if r == nil {
		return text
	}
	var spans []span
	for _, value := range r.values {
		spans = appendOccurrences(spans, text, value)
	}
	if len(spans) == 0 {
		return text
	}

	var out strings.Builder
	written := 0
	for _, hidden := range mergeOverlapping(spans) {
		out.WriteString(text[written:hidden.start])
		out.WriteString(replacement(text[hidden.start:hidden.end]))
		written = hidden.end
	}
	out.WriteString(text[written:])
	return out.String()
}

func appendOccurrences(spans []span, text, value string) []span {
	from := 0
	for {
		offset := strings.Index(text[from:], value)
		if offset < 0 {
			return spans
		}
		found := span{start: from + offset, end: from + offset + len(value)}
		if len(value) >= shortValue || standsAlone(text, found) {
			spans = append(spans, found)
			from = found.end
		} else {
			from = found.start + 1
		}
	}
}

// escapeAtEnd matches an escaped line break or tab, whose letter is no part of the word after it.
var escapeAtEnd = regexp.MustCompile(`\\[nrt]$`)

func standsAlone(text string, found span) bool {
	before, _ := utf8.DecodeLastRuneInString(text[:found.start])
	after, _ := utf8.DecodeRuneInString(text[found.end:])
	if isWordPart(after) {
		return false
	}
	return !isWordPart(before) || escapeAtEnd.MatchString(text[max(found.start-2, 0):found.start])
}

func isWordPart(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }

func mergeOverlapping(spans []span) []span {
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	merged := spans[:1]
	for _, next := range spans[1:] {
		last := &merged[len(merged)-1]
		if next.start < last.end {
			last.end = max(last.end, next.end)
		} else {
			merged = append(merged, next)
		}
	}
	return merged
}
