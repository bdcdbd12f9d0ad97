package diff

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
)

// path leads to a value that exists: a string for each key, an int for each position.
type path []any

func (p path) parent() path { return p[:len(p)-1] }
func (p path) last() any    { return p[len(p)-1] }

// contains reports whether other leads to the same value as p, or into it.
func (p path) contains(other path) bool {
	return len(other) >= len(p) && slices.Equal(other[:len(p)], p)
}

// descend takes one step of a path, and reports whether there is a value there.
func descend(value, step any) (any, bool) {
	switch at := step.(type) {
	case string:
		found, exists := asMap(value)[at]
		return found, exists
	case int:
		list, _ := value.([]any)
		if at >= 0 && at < len(list) {
			return list[at], true
		}
	}
	return nil, false
}

// follow returns nil if the path leads to nothing.
func follow(value any, steps path) any {
	for _, step := range steps {
		value, _ = descend(value, step)
	}
	return value
}

// replace sets the value at a path, if there is one.
func replace(object map[string]any, steps path, value any) {
	parent := follow(object, steps.parent())
	if _, exists := descend(parent, steps.last()); !exists {
		return
	}
	switch at := steps.last().(type) {
	case int:
		parent.([]any)[at] = value
	case string:
		asMap(parent)[at] = value
	}
}

// removed marks a value until all paths are followed, so that no position shifts meanwhile.
type removed struct{}

func isRemoved(value any) bool { return value == removed{} }

// without returns a copy of the object that lacks the values at the paths.
func without(object map[string]any, paths []path) map[string]any {
	copied := runtime.DeepCopyJSON(object)
	for _, steps := range paths {
		replace(copied, steps, removed{})
	}
	return asMap(sweep(copied, isRemoved))
}

// sweep drops, in place and innermost first, the values that drop selects.
func sweep(value any, drop func(any) bool) any {
	switch v := value.(type) {
	case map[string]any:
		for key, item := range v {
			swept := sweep(item, drop)
			if drop(swept) {
				delete(v, key)
			} else {
				v[key] = swept
			}
		}
	case []any:
		for i, item := range v {
			v[i] = sweep(item, drop)
		}
		return slices.DeleteFunc(v, drop)
	}
	return value
}
