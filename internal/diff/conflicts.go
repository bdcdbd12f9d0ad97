package diff

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/runtime"
)

// maxClimb is how far above a refused field its cause is looked for: spec.ports[1].name leads to spec.ports.
const maxClimb = 2

var pathStep = regexp.MustCompile(`[^.\[\]]+`)

// PreferDesired returns a copy of a merged object that has only what git says around each of some
// fields, which the API server has refused and named. Such a field mostly clashes with a default or
// with someone's edit, as strategy.type does with strategy.rollingUpdate. It removes no ignored field.
// It returns nil if it changed nothing.
func (i Ignore) PreferDesired(merged, desired map[string]any, refusedFields []string) (map[string]any, error) {
	ignored, err := i.resolve(merged, merged)
	if err != nil {
		return nil, err
	}
	ignored = slices.DeleteFunc(ignored, func(steps path) bool { return translate(steps, merged, desired) != nil })

	type replacement struct {
		at    path
		value any
	}
	var replacements []replacement
	for _, field := range refusedFields {
		at, value := nearestDifference(merged, desired, existingPath(merged, field))
		touchesIgnored := slices.ContainsFunc(ignored, func(steps path) bool { return at.contains(steps) || steps.contains(at) })
		if at != nil && !touchesIgnored {
			replacements = append(replacements, replacement{at, value})
		}
	}
	if len(replacements) == 0 {
		return nil, nil
	}

	// An outer replacement comes last, and so wins over those inside it.
	slices.SortFunc(replacements, func(a, b replacement) int { return cmp.Compare(len(b.at), len(a.at)) })
	resolved := runtime.DeepCopyJSON(merged)
	for _, r := range replacements {
		replace(resolved, r.at, r.value)
	}
	return asMap(sweep(resolved, isRemoved)), nil
}

// existingPath follows a field, written as the API server writes it, as far as the object has it.
func existingPath(object map[string]any, field string) path {
	var steps path
	var value any = object
	for _, text := range pathStep.FindAllString(field, -1) {
		var step any = text
		if _, isList := value.([]any); isList {
			position, err := strconv.Atoi(text)
			if err != nil {
				break
			}
			step = position
		}
		inner, exists := descend(value, step)
		if !exists {
			break
		}
		steps = append(steps, step)
		value = inner
	}
	return steps
}

// nearestDifference finds the smallest value around a field that is not as git says, and what
// it should be. It never takes a whole section, nor any metadata, because others rely on those.
func nearestDifference(merged, desired map[string]any, refused path) (path, any) {
	const belowSection = 2
	if len(refused) == 0 || refused[0] == "metadata" {
		return nil, nil
	}
	shortest := max(len(refused)-maxClimb, belowSection)
	for length := shortest; length <= len(refused); length++ {
		if translate(refused[:length], merged, desired) == nil {
			return refused[:length], removed{}
		}
	}
	for length := len(refused); length >= shortest; length-- {
		at := refused[:length]
		wanted := follow(desired, translate(at, merged, desired))
		if Sum(wanted) != Sum(follow(merged, at)) {
			return at, runtime.DeepCopyJSONValue(wanted)
		}
	}
	return nil, nil
}
