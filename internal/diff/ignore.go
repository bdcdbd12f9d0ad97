package diff

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/resource"
	"github.com/flotilla-cd/flotilla/internal/settings"
)

// Rules are compiled ignoreDifferences.
type Rules struct {
	rules []v1alpha1.ResourceIgnoreDifferences
	paths []*Paths
}

// NewRules compiles the rules.
func NewRules(rules []v1alpha1.ResourceIgnoreDifferences) (*Rules, error) {
	compiled := &Rules{rules: rules}
	for _, rule := range rules {
		paths, err := NewPaths(rule.JSONPointers, rule.JQPathExpressions)
		if err != nil {
			return nil, err
		}
		compiled.paths = append(compiled.paths, paths)
	}
	return compiled, nil
}

// Ignore is the fields of one object that do not count. The zero value ignores nothing.
type Ignore struct {
	paths    Paths
	managers []string
}

// For gathers the rules that match an object.
func (r *Rules) For(key resource.Key) Ignore {
	var ignore Ignore
	for i, rule := range r.rules {
		if !settings.MatchGlob(rule.Group, key.Group) || !settings.MatchGlob(rule.Kind, key.Kind) ||
			(rule.Name != "" && rule.Name != key.Name) || (rule.Namespace != "" && rule.Namespace != key.Namespace) {
			continue
		}
		for _, pointer := range rule.JSONPointers {
			ignore.paths.pointers = append(ignore.paths.pointers, NormalizePointer(key.Group, key.Kind, pointer))
		}
		ignore.paths.queries = append(ignore.paths.queries, r.paths[i].queries...)
		ignore.managers = append(ignore.managers, rule.ManagedFieldsManagers...)
	}
	return ignore
}

// With also ignores the fields at some JSON pointers.
func (i Ignore) With(pointers ...string) Ignore {
	i.paths.pointers = append(slices.Clip(i.paths.pointers), pointers...)
	return i
}

// IsZero reports whether nothing is ignored.
func (i Ignore) IsZero() bool { return len(i.paths.pointers)+len(i.paths.queries)+len(i.managers) == 0 }

// Digest changes when the selection does.
func (i Ignore) Digest() Digest {
	if i.IsZero() {
		return Digest{}
	}
	selection := []any{i.paths.pointers, i.managers}
	for _, q := range i.paths.queries {
		selection = append(selection, q.text)
	}
	return Sum(selection)
}

// resolve finds the ignored fields in an object, where live says who manages what.
func (i Ignore) resolve(object, live map[string]any) ([]path, error) {
	paths, err := i.paths.resolve(object)
	for _, managed := range managedPaths(live, i.managers) {
		if found := translate(managed, live, object); found != nil {
			paths = append(paths, found)
		}
	}
	return paths, err
}

// Equal compares the content of two objects, less the ignored fields.
func (i Ignore) Equal(live, predicted map[string]any) (bool, error) {
	var digests [2]Digest
	for side, object := range []map[string]any{live, predicted} {
		paths, err := i.resolve(object, live)
		if err != nil {
			return false, err
		}
		digests[side] = Sum(sweep(Content(without(object, paths)), isEmpty))
	}
	return digests[0] == digests[1], nil
}

func isEmpty(value any) bool {
	list, isList := value.([]any)
	fields, isMap := value.(map[string]any)
	return (isList && len(list) == 0) || (isMap && len(fields) == 0)
}

// KeepLive gives a copy of desired in which the ignored fields have their live
// values. Leaving them out would not do: a field that we alone own would be reset.
func (i Ignore) KeepLive(desired, live map[string]any) (map[string]any, error) {
	paths, err := i.resolve(desired, live)
	if err != nil {
		return nil, err
	}
	kept := runtime.DeepCopyJSON(desired)
	for _, steps := range paths {
		if inLive := translate(steps, desired, live); inLive != nil {
			assign(follow(kept, steps[:len(steps)-1]), steps[len(steps)-1], runtime.DeepCopyJSONValue(follow(live, inLive)))
		}
	}
	return kept, i.keepOwned(kept, live)
}

// keepOwned restores the ignored fields that we own and git no longer sets.
func (i Ignore) keepOwned(kept, live map[string]any) error {
	ignored, err := i.paths.resolve(live)
	if err != nil || len(ignored) == 0 {
		return err
	}
	owned := managedPaths(live, []string{resource.FieldManager})
	for _, steps := range ignored {
		name, isField := steps[len(steps)-1].(string)
		within := func(leaf path) bool { return len(leaf) >= len(steps) && slices.Equal(leaf[:len(steps)], steps) }
		inKept := translate(steps[:len(steps)-1], live, kept)
		if !isField || inKept == nil || !slices.ContainsFunc(owned, within) {
			continue
		}
		if parent := asMap(follow(kept, inKept)); parent != nil && parent[name] == nil {
			parent[name] = runtime.DeepCopyJSONValue(follow(live, steps))
		}
	}
	return nil
}

// translate finds in one object the field that a path leads to in another. It
// is nil if there is none. List elements are matched by identity, since a
// webhook may have put a sidecar first.
func translate(steps path, from, to any) path {
	translated := path{}
	for _, step := range steps {
		var inFrom, inTo bool
		from, inFrom = descend(from, step)
		if position, isPosition := step.(int); isPosition {
			list, _ := to.([]any)
			if step = counterpartIndex(from, position, list); asMap(from) == nil {
				step = position
			}
		}
		if to, inTo = descend(to, step); !inFrom || !inTo {
			return nil
		}
		translated = append(translated, step)
	}
	return translated
}

func follow(value any, steps path) any {
	for _, step := range steps {
		value, _ = descend(value, step)
	}
	return value
}

// Equivalent compares two values, taking zero values for absent ones, as a typed decoder would.
func Equivalent(a, b any) bool {
	isZero := func(value any) bool { return value == nil || value == false || value == "" || isEmpty(value) }
	canonical := func(value any) Digest { return Sum(sweep([]any{runtime.DeepCopyJSONValue(value)}, isZero)) }
	return canonical(a) == canonical(b)
}
