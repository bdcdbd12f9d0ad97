package tool

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	kjson "sigs.k8s.io/json"

	"github.com/flotilla-cd/flotilla/internal/document"
)

// manifestKeys are the top-level keys of a manifest. A List that is written by hand has no metadata.
var manifestKeys = []string{"kind", "metadata", "apiVersion"}

// ParseObjects reads manifests that are given as text.
func ParseObjects(file string, data []byte) ([]Object, error) {
	var objects []Object
	for parsed, err := range document.EachWithRepeatedKeys(file, data) {
		if err != nil {
			return objects, err
		}
		found, err := unpack(file, parsed.JSON)
		if err != nil {
			return objects, err
		}
		objects = append(objects, found...)

		// YAML keeps only the last of two equal keys, so the first object would be lost, and then pruned.
		// One repeated key alone is no sign of a second object.
		repeated := manifestKeysAmong(parsed.RepeatedKeys)
		if len(repeated) >= 2 {
			return objects, fmt.Errorf("%s: one document has %s and %s twice: put a line with --- between the objects",
				file, repeated[0], repeated[1])
		}
	}
	return objects, nil
}

func manifestKeysAmong(keys []string) []string {
	var found []string
	for _, key := range manifestKeys {
		if slices.Contains(keys, key) {
			found = append(found, key)
		}
	}
	return found
}

// header is the fields that tell an object from a list.
type header struct {
	APIVersion string          `json:"apiVersion"`
	Kind       string          `json:"kind"`
	Items      json.RawMessage `json:"items"`
	Spec       json.RawMessage `json:"spec"`
	Status     json.RawMessage `json:"status"`
}

func (h *header) isEmptyList() bool {
	return string(h.Items) == "null" && h.Spec == nil && h.Status == nil
}

// notObjectError is a document that does not claim to be a manifest.
type notObjectError struct{ file string }

func (e notObjectError) Error() string {
	return e.file + ": a document has no kind: a manifest is a map with apiVersion, kind and metadata"
}

func readHeader(file string, data []byte) (header, error) {
	var h header
	err := kjson.UnmarshalCaseSensitivePreserveInts(data, &h)
	if err != nil || h.Kind == "" {
		return h, notObjectError{file: file}
	}
	return h, nil
}

// unpack gives an object, or the items of a list.
func unpack(file string, data []byte) ([]Object, error) {
	h, err := readHeader(file, data)
	if err != nil {
		return nil, err
	}
	if h.isEmptyList() {
		return nil, nil
	}
	if !bytes.HasPrefix(h.Items, []byte("[")) {
		return []Object{{JSON: data, File: file}}, nil
	}

	var items []json.RawMessage
	if err := json.Unmarshal(h.Items, &items); err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	objects := make([]Object, len(items))
	for i, item := range items {
		if _, err := readHeader(file, item); err != nil {
			return nil, err
		}
		objects[i] = Object{JSON: item, File: file}
	}
	return objects, nil
}

// markVolatile notes where two renders of the same inputs differ.
func markVolatile(objects, second []Object) error {
	for i := range objects {
		if bytes.Equal(objects[i].JSON, second[i].JSON) {
			continue
		}
		var a, b any
		if err := json.Unmarshal(objects[i].JSON, &a); err != nil {
			return err
		}
		if err := json.Unmarshal(second[i].JSON, &b); err != nil {
			return err
		}
		objects[i].Volatile = slices.Sorted(slices.Values(differences("", a, b)))
	}
	return nil
}

var pointerEscapes = strings.NewReplacer("~", "~0", "/", "~1")

// differences lists the JSON pointers, below the given one, at which two values differ.
func differences(pointer string, a, b any) []string {
	var found []string
	fields, isMap := a.(map[string]any)
	otherFields, _ := b.(map[string]any)
	items, isList := a.([]any)
	otherItems, _ := b.([]any)
	switch {
	case isMap && len(fields) == len(otherFields):
		for key, value := range fields {
			found = append(found, differences(pointer+"/"+pointerEscapes.Replace(key), value, otherFields[key])...)
		}
	case isList && len(items) == len(otherItems):
		for i, item := range items {
			found = append(found, differences(pointer+"/"+strconv.Itoa(i), item, otherItems[i])...)
		}
	case !reflect.DeepEqual(a, b):
		found = []string{pointer}
	}
	return found
}
