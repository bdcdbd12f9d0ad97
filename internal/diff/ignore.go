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
	for i := range r.rules {
		rule := &r.rules[i]
		if !ruleMatches(rule, key) {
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

func ruleMatches(rule *v1alpha1.ResourceIgnoreDifferences, key resource.Key) bool {
	return settings.MatchGlob(rule.Group, key.Group) &&
		settings.MatchGlob(rule.Kind, key.Kind) &&
		(rule.Name == "" || rule.Name == key.Name) &&
		(rule.Namespace == "" || rule.Namespace == key.Namespace)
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
	if err != nil {
		return nil, err
	}
	for _, managed := range managedPaths(live, i.managers) {
		if found := translate(managed, live, object); found != nil {
			paths = append(paths, found)
		}
	}
	return paths, nil
}

// Equal compares the content of two objects, less the ignored fields.
func (i Ignore) Equal(live, predicted map[string]any) (bool, error) {
	if i.IsZero() {
		return Sum(Content(live)) == Sum(Content(predicted)), nil
	}
	markedLive, err := i.markIgnored(live, live)
	if err != nil {
		return false, err
	}
	markedPredicted, err := i.markIgnored(predicted, live)
	if err != nil {
		return false, err
	}
	return equalButIgnored(markedLive, markedPredicted), nil
}

func (i Ignore) markIgnored(object, live map[string]any) (map[string]any, error) {
	paths, err := i.resolve(object, live)
	if err != nil {
		return nil, err
	}
	marked := runtime.DeepCopyJSON(object)
	for _, steps := range paths {
		replace(marked, steps, removed{})
	}
	return Content(marked), nil
}

// equalButIgnored takes an empty value for an absent one only where ignoring has made it empty.
// Anywhere else it has a meaning: a NetworkPolicy's rule {} allows everything.
func equalButIgnored(a, b any) bool {
	isNothing := func(value any) bool { return value == nil || isEmpty(value) || isAllIgnored(value) }
	if (isAllIgnored(a) && isNothing(b)) || (isAllIgnored(b) && isNothing(a)) {
		return true
	}
	listA, isListA := a.([]any)
	listB, isListB := b.([]any)
	if isListA && isListB {
		return slices.EqualFunc(slices.DeleteFunc(listA, isRemoved), slices.DeleteFunc(listB, isRemoved), equalButIgnored)
	}
	if asMap(a) == nil || asMap(b) == nil {
		return Sum(a) == Sum(b)
	}
	for key, value := range asMap(a) {
		if !equalButIgnored(value, asMap(b)[key]) {
			return false
		}
	}
	for key, value := range asMap(b) {
		if _, isInBoth := asMap(a)[key]; !isInBoth && !equalButIgnored(nil, value) {
			return false
		}
	}
	return true
}

// isAllIgnored is true of an ignored value, and of one that holds such values and nothing else.
func isAllIgnored(value any) bool {
	switch v := value.(type) {
	case map[string]any:
		for _, item := range v {
			if !isAllIgnored(item) {
				return false
			}
		}
		return len(v) > 0
	case []any:
		return len(v) > 0 && !slices.ContainsFunc(v, func(item any) bool { return !isRemoved(item) })
	}
	return isRemoved(value)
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
			replace(kept, steps, runtime.DeepCopyJSONValue(follow(live, inLive)))
		}
	}
	if err := i.keepOwned(kept, live); err != nil {
		return nil, err
	}
	return kept, nil
}

// keepOwned restores the ignored fields that we own and git no longer sets.
func (i Ignore) keepOwned(kept, live map[string]any) error {
	ignored, err := i.paths.resolve(live)
	if err != nil || len(ignored) == 0 {
		return err
	}
	owned := managedPaths(live, []string{resource.FieldManager})
	for _, steps := range ignored {
		name, isField := steps.last().(string)
		if !isField || !slices.ContainsFunc(owned, steps.contains) {
			continue
		}
		parentInKept := translate(steps.parent(), live, kept)
		if parentInKept == nil {
			continue
		}
		parent := asMap(follow(kept, parentInKept))
		if parent != nil && parent[name] == nil {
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
		nextFrom, exists := descend(from, step)
		if !exists {
			return nil
		}
		// A scalar has no identity but its value, which is what may differ. It keeps its position.
		if position, isPosition := step.(int); isPosition && asMap(nextFrom) != nil {
			list, _ := to.([]any)
			step = counterpartIndex(nextFrom, position, list)
		}
		nextTo, exists := descend(to, step)
		if !exists {
			return nil
		}

		translated = append(translated, step)
		from = nextFrom
		to = nextTo
	}
	return translated
}

// Equivalent compares two values, taking zero values for absent ones, as a typed decoder would.
func Equivalent(a, b any) bool {
	return digestWithoutZeros(a) == digestWithoutZeros(b)
}

func digestWithoutZeros(value any) Digest {
	isZero := func(value any) bool { return value == nil || value == false || value == "" || isEmpty(value) }
	// The list lets the value itself be dropped too.
	wrapped := []any{runtime.DeepCopyJSONValue(value)}
	return Sum(sweep(wrapped, isZero))
}
