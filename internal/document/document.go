// Package document reads YAML and JSON files as people save them.
package document

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"regexp"

	"go.yaml.in/yaml/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxAliasGrowth is how many bytes aliases may add to a file.
const maxAliasGrowth = 16 << 20

// ErrAliases marks a file that would exhaust memory.
var ErrAliases = fmt.Errorf("its YAML aliases expand beyond the limit of %d MiB: write the values out, or split the file", maxAliasGrowth>>20)

// Text turns a file with a byte-order mark into plain UTF-8, and leaves any other as it is.
func Text(data []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return text, err
}

// Each gives the documents of a file as JSON, and stops at the first error.
// The dialect is YAML 1.1, as in kubectl. Empty documents are left out.
func Each(name string, data []byte) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		if err := each(data, func(document []byte) bool { return yield(document, nil) }); err != nil {
			yield(nil, fmt.Errorf("%s: %w", name, err))
		}
	}
}

// First is a file's first document, or nil if it has none.
func First(name string, data []byte) ([]byte, error) {
	for document, err := range Each(name, data) {
		return document, err
	}
	return nil, nil
}

func each(data []byte, yield func([]byte) bool) error {
	text, err := Text(data)
	if err != nil {
		return err
	}
	// JSON has escapes that YAML lacks.
	if trimmed := bytes.TrimSpace(text); json.Valid(trimmed) && string(trimmed) != "null" {
		yield(trimmed)
		return nil
	}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	budget := 2*len(text) + maxAliasGrowth
	for {
		var value any
		if err := decoder.Decode(&value); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return explain(err)
		}
		if value == nil {
			continue
		}
		if value, err = jsonValue(value, &budget); err != nil {
			return err
		}
		document, err := json.Marshal(value)
		if err != nil || !yield(document) {
			return err
		}
	}
}

var (
	// The library leaves the line out when it is the first.
	firstLineError = regexp.MustCompile(`^yaml: (found|did not|mapping|could not|block)`)
	excessiveAlias = regexp.MustCompile(`excessive aliasing`)
)

func explain(err error) error {
	if excessiveAlias.MatchString(err.Error()) {
		return ErrAliases
	}
	message := firstLineError.ReplaceAllString(err.Error(), "yaml: line 1: $1")
	return errors.New(HideValues(message))
}

var (
	quotedValue   = regexp.MustCompile("(!!\\w+ )`(?s:.*)`|(invalid map key: ).*")
	unknownAnchor = regexp.MustCompile(`unknown anchor '.*' referenced`)
)

// HideValues removes the values that a YAML library's error cites, which may be a Secret's.
func HideValues(message string) string {
	message = unknownAnchor.ReplaceAllString(message, "a value starts with *, but names no anchor: put it in quotes")
	return quotedValue.ReplaceAllString(message, "$1$2(a value)")
}

// jsonValue gives maps string keys, and charges each value to the budget.
func jsonValue(value any, budget *int) (converted any, err error) {
	if *budget--; *budget < 0 {
		return nil, ErrAliases
	}
	switch v := value.(type) {
	case string:
		*budget -= len(v)
	case float64:
		if math.IsNaN(v) || math.IsInf(v, 0) {
			return nil, errors.New(".inf and .nan are not numbers that Kubernetes accepts: put them in quotes")
		}
	case []any:
		list := make([]any, len(v))
		for i, item := range v {
			if list[i], err = jsonValue(item, budget); err != nil {
				return nil, err
			}
		}
		return list, nil
	case map[any]any:
		fields := make(map[string]any, len(v))
		for key, item := range v {
			name := fmt.Sprint(key)
			*budget -= len(name)
			if fields[name], err = jsonValue(item, budget); err != nil {
				return nil, err
			}
		}
		return fields, nil
	}
	return value, nil
}

// JSON checks that a file holds exactly one JSON value.
func JSON(name string, data []byte) ([]byte, error) {
	text, err := Text(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	var value json.RawMessage
	if syntax, failed := errors.AsType[*json.SyntaxError](json.Unmarshal(text, &value)); failed {
		return nil, fmt.Errorf("%s: line %d: %w", name, 1+bytes.Count(text[:syntax.Offset], []byte("\n")), syntax)
	}
	return value, nil
}
