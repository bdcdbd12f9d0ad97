package v1alpha1

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	kjson "sigs.k8s.io/json"
)

var generatorKeys = []string{
	"list", "clusters", "git", "matrix", "merge",
	"scmProvider", "pullRequest", "plugin", "clusterDecisionResource", "selector",
}

// plainGenerator has Generator's fields without its JSON methods.
//
// +kubebuilder:object:generate=false
type plainGenerator Generator

// UnmarshalJSON never fails. The API server does not validate nested
// generators, and one malformed set must not stop a whole list from decoding.
// Err reports what was wrong.
func (g *Generator) UnmarshalJSON(data []byte) error {
	*g = Generator{}
	if err := g.decode(data); err != nil {
		*g = Generator{raw: string(data), problem: err.Error()}
	}
	return nil
}

func (g *Generator) decode(data []byte) error {
	var entries map[string]json.RawMessage
	if json.Unmarshal(data, &entries) != nil {
		return errors.New("a generator must be a map, such as `list: {elements: []}`")
	}
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		if !slices.Contains(generatorKeys, key) {
			return fmt.Errorf("unknown generator %q: use one of %s", key, strings.Join(generatorKeys, ", "))
		}
	}
	g.keepTemplates(entries)
	return kjson.UnmarshalCaseSensitivePreserveInts(data, (*plainGenerator)(g))
}

func (g *Generator) keepTemplates(entries map[string]json.RawMessage) {
	var templates []json.RawMessage
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		var generator struct {
			Template *json.RawMessage `json:"template"`
		}
		err := kjson.UnmarshalCaseSensitivePreserveInts(entries[key], &generator)
		if err == nil && generator.Template != nil {
			templates = append(templates, *generator.Template)
		}
	}
	if len(templates) > 0 {
		encoded, _ := json.Marshal(templates) // They were decoded from JSON.
		g.writtenTemplates = string(encoded)
	}
}

// WrittenTemplates gives the entry's own templates as they were read, unknown fields and zero values included.
func (g *Generator) WrittenTemplates() []json.RawMessage {
	if g.writtenTemplates == "" {
		return nil
	}
	var templates []json.RawMessage
	_ = json.Unmarshal([]byte(g.writtenTemplates), &templates) // keepTemplates encoded it.
	return templates
}

// MarshalJSON gives an unreadable generator back as it was read.
func (g Generator) MarshalJSON() ([]byte, error) {
	if g.problem != "" {
		return []byte(g.raw), nil
	}
	return json.Marshal(plainGenerator(g))
}

// Err says why the generator could not be read, or is nil. It does not look
// into nested generators.
func (g *Generator) Err() error {
	if g.problem == "" {
		return nil
	}
	return errors.New(g.problem)
}
