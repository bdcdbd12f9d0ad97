package render

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Strings replaces every string in a JSON-encodable value, map keys included,
// and gives the result as a new value.
func Strings[T any](value *T, replace func(string) (string, error)) (*T, error) {
	tree, err := toTree(value)
	if err != nil {
		return nil, err
	}
	return fromTree[T](tree, &walker{replace: replace})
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
func fromTree[T any](tree any, w *walker) (*T, error) {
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

	// path leads to the value that is being copied.
	path []string
	// droppedNulls and repeatedKeys are the paths of the values that the copy lacks.
	droppedNulls, repeatedKeys [][]string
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
			list[i] = w.walkBelow(strconv.Itoa(i), item)
		}
		return list
	case map[string]any:
		return w.walkFields(v)
	}
	return value
}

func (w *walker) walkFields(original map[string]any) map[string]any {
	fields := make(map[string]any, len(original))
	for _, key := range slices.Sorted(maps.Keys(original)) {
		if original[key] == nil && w.dropNulls {
			w.droppedNulls = append(w.droppedNulls, w.pathTo(key))
			continue
		}
		name := w.text(key)
		_, isRepeated := fields[name]
		if isRepeated {
			w.repeatedKeys = append(w.repeatedKeys, w.pathTo(name))
		}
		fields[name] = w.walkBelow(name, original[key])
	}
	return fields
}

func (w *walker) walkBelow(step string, value any) any {
	w.path = append(w.path, step)
	copied := w.walk(value)
	w.path = w.path[:len(w.path)-1]
	return copied
}

func (w *walker) pathTo(key string) []string { return append(slices.Clone(w.path), key) }
