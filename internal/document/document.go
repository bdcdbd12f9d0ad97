// Package document reads YAML and JSON files as people save them.
package document

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"

	"go.yaml.in/yaml/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxAliasGrowth is how many bytes aliases may add to a file.
const maxAliasGrowth = 16 << 20

// ErrAliases marks a file that would exhaust memory.
var ErrAliases = fmt.Errorf("its YAML aliases expand beyond the limit of %d MiB: write the values out, or split the file",
	maxAliasGrowth>>20)

// Text turns a file with a byte-order mark into plain UTF-8, and leaves any other as it is.
func Text(data []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return text, err
}

// Document is one document of a file.
type Document struct {
	JSON []byte
	// RepeatedKeys are the top-level keys that are written more than once. Only the last value of such a key counts.
	RepeatedKeys []string
}

// Each gives the documents of a file as JSON, and stops at the first error.
// The dialect is YAML 1.1, as in kubectl. Empty documents are left out.
func Each(name string, data []byte) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		for document, err := range EachWithRepeatedKeys(name, data) {
			if !yield(document.JSON, err) {
				return
			}
		}
	}
}

// EachWithRepeatedKeys reads a file as the function Each does, and also tells which keys a document repeats.
func EachWithRepeatedKeys(name string, data []byte) iter.Seq2[Document, error] {
	return func(yield func(Document, error) bool) {
		err := each(data, func(document Document) bool { return yield(document, nil) })
		if err != nil {
			yield(Document{}, fmt.Errorf("%s: %w", name, err))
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

func each(data []byte, yield func(Document) bool) error {
	text, err := Text(data)
	if err != nil {
		return err
	}
	// JSON is not read as YAML, because it has escapes that YAML lacks.
	if trimmed := bytes.TrimSpace(text); json.Valid(trimmed) && string(trimmed) != "null" {
		yield(Document{JSON: trimmed, RepeatedKeys: repeated(jsonKeys(trimmed))})
		return nil
	}

	decoder := yaml.NewDecoder(bytes.NewReader(text))
	toJSON := &converter{bytesLeft: 2*len(text) + maxAliasGrowth}
	for {
		var parsed yamlDocument
		err := decoder.Decode(&parsed)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return explain(err)
		}
		if parsed.value == nil {
			continue
		}

		encoded, err := toJSON.encode(parsed.value)
		if err != nil {
			return err
		}
		if !yield(Document{JSON: encoded, RepeatedKeys: parsed.repeatedKeys}) {
			return nil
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

// JSON checks that a file holds exactly one JSON value.
func JSON(name string, data []byte) ([]byte, error) {
	text, err := Text(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	var value json.RawMessage
	err = json.Unmarshal(text, &value)
	if syntax, failed := errors.AsType[*json.SyntaxError](err); failed {
		line := 1 + bytes.Count(text[:syntax.Offset], []byte("\n"))
		return nil, fmt.Errorf("%s: line %d: %w", name, line, syntax)
	}
	return value, nil
}
