package render

import (
	"fmt"
	"regexp"
	"strings"
)

var plainTag = regexp.MustCompile(`{{.*}}`)

// substitute replaces plain {{name}} tags, and reports those that it leaves.
func substitute(text string, row Row, onUnknown func(tag string)) (string, error) {
	if !plainTag.MatchString(text) {
		return text, nil
	}

	var out strings.Builder
	rest := text
	for out.Len() <= maxValueBytes {
		before, after, opened := strings.Cut(rest, "{{")
		out.WriteString(before)
		if !opened {
			return out.String(), nil
		}
		name, after, closed := strings.Cut(after, "}}")
		if !closed {
			return "", fmt.Errorf("template %.80q has a {{ with no }}", text)
		}

		value, known := row[strings.TrimSpace(name)].(string)
		if !known {
			value = "{{" + name + "}}"
			onUnknown(value)
		}
		out.WriteString(value)
		rest = after
	}
	return "", templateError(text, errTooLarge)
}
