package health

import (
	"cmp"
	"strings"
)

// fields reads an object by dotted paths. Checks run on every watch event, so
// they do not pay for a conversion to a typed object.
type fields map[string]any

func (f fields) get(path string) any {
	var value any = map[string]any(f)
	for key := range strings.SplitSeq(path, ".") {
		parent, _ := value.(map[string]any)
		value = parent[key]
	}
	return value
}

func (f fields) has(path string) bool { return f.get(path) != nil }

func (f fields) text(path string) string {
	text, _ := f.get(path).(string)
	return text
}

func (f fields) number(path string) int64 {
	number, _ := f.get(path).(int64)
	return number
}

func (f fields) list(path string) []fields {
	items, _ := f.get(path).([]any)
	list := make([]fields, len(items))
	for i, item := range items {
		list[i], _ = item.(map[string]any)
	}
	return list
}

// condition is nil if the object has none of the type.
func (f fields) condition(conditionType string) fields {
	for _, condition := range f.list("status.conditions") {
		if condition.text("type") == conditionType {
			return condition
		}
	}
	return nil
}

func (f fields) isTrue() bool { return f.text("status") == "True" }

func (f fields) explanation() string { return cmp.Or(f.text("message"), f.text("reason")) }

// statusIsStale reports whether the object's controller has yet to see its latest spec.
func (f fields) statusIsStale() bool {
	return f.number("status.observedGeneration") < f.number("metadata.generation")
}
