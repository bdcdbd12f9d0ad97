package render

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Strings replaces every string in a JSON-encodable value, map keys included,
// and gives the result as a new value.
func Strings[T any](value *T, replace func(string) (string, error)) (*T, error) {
	tree, err := toTree(value)
	if err != nil {
		return nil, err
	}
	return fromTree[T](tree, replace, false)
}

// toTree gives a value as decoded JSON, with its numbers intact.
func toTree(value any) (any, error) {
	data, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()

	var tree any
	if err := decoder.Decode(&tree); err != nil {
		return nil, err
	}
	return tree, nil
}

// fromTree makes a value from a tree, whose templates it replaces. The tree is left as it is.
func fromTree[T any](tree any, replace func(string) (string, error), dropNulls bool) (*T, error) {
	w := &walker{replace: replace, dropNulls: dropNulls}
	replaced := w.walk(tree)
	if w.err != nil {
		return nil, w.err
	}

	data, err := json.Marshal(replaced)
	if err != nil {
		return nil, err
	}
	result := new(T)
	return result, json.Unmarshal(data, result)
}

// walker copies a tree. After its first error it replaces nothing more.
type walker struct {
	replace   func(string) (string, error)
	dropNulls bool
	bytes     int
	err       error
}

func (w *walker) text(text string) string {
	if w.err != nil || !strings.Contains(text, "{{") {
		return text
	}

	replaced, err := w.replace(text)
	w.err = err
	w.bytes += len(replaced)
	if w.bytes > maxValueBytes {
		w.err = fmt.Errorf("the result %w", errTooLarge)
	}
	return replaced
}

// walk visits keys in order, so that the error reported is always the same one.
func (w *walker) walk(value any) any {
	switch v := value.(type) {
	case string:
		return w.text(v)
	case []any:
		list := make([]any, len(v))
		for i, item := range v {
			list[i] = w.walk(item)
		}
		return list
	case map[string]any:
		fields := make(map[string]any, len(v))
		for _, key := range slices.Sorted(maps.Keys(v)) {
			if v[key] != nil || !w.dropNulls {
				fields[w.text(key)] = w.walk(v[key])
			}
		}
		return fields
	}
	return value
}
