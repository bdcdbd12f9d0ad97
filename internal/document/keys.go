package document

import (
	"bytes"
	"encoding/json"
	"fmt"

	"go.yaml.in/yaml/v2"
)

// yamlDocument takes a document's value and its repeated top-level keys from one parse.
type yamlDocument struct {
	value        any
	repeatedKeys []string
}

func (d *yamlDocument) UnmarshalYAML(decode func(any) error) error {
	err := decode(&d.value)
	fields, isMap := d.value.(map[any]any)
	if err != nil || !isMap {
		return err
	}

	// No two pointers are equal, so this counts every key without the cost of decoding the values again.
	var allKeys map[*any]skippedValue
	err = decode(&allKeys)
	if err == nil && len(allKeys) == len(fields) {
		return nil
	}

	// A MapSlice leaves out the keys that come from a merge (<<), which a document is free to override.
	var written yaml.MapSlice
	err = decode(&written)
	var keys []string
	for _, field := range written {
		keys = append(keys, fmt.Sprint(field.Key))
	}
	d.repeatedKeys = repeated(keys)
	return err
}

// UnmarshalText takes a document that is a quoted "null" or "~". The library mistakes that for null, and skips UnmarshalYAML.
func (d *yamlDocument) UnmarshalText(text []byte) error {
	d.value = string(text)
	return nil
}

type skippedValue struct{}

func (*skippedValue) UnmarshalYAML(func(any) error) error { return nil }

// jsonKeys lists the top-level keys as they are written. The text is valid JSON, so decoding it cannot fail.
func jsonKeys(text []byte) []string {
	decoder := json.NewDecoder(bytes.NewReader(text))
	opening, _ := decoder.Token()
	if opening != json.Delim('{') {
		return nil
	}
	var keys []string
	var value json.RawMessage
	for decoder.More() {
		key, _ := decoder.Token()
		keys = append(keys, fmt.Sprint(key))
		_ = decoder.Decode(&value)
	}
	return keys
}

func repeated(keys []string) []string {
	var found []string
	counts := map[string]int{}
	for _, key := range keys {
		counts[key]++
		if counts[key] == 2 {
			found = append(found, key)
		}
	}
	return found
}
