package generators

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/flotilla-cd/flotilla/render"
)

// flatten joins nested keys with dots, and prints each leaf.
func flatten(params render.Row) render.Row {
	flat := render.Row{}
	var add func(name string, value any)
	add = func(name string, value any) {
		if fields, isMap := asMap(value); isMap {
			for key, item := range fields {
				add(name+"."+key, item)
			}
		} else if list, isList := value.([]any); isList {
			for i, item := range list {
				add(name+"."+strconv.Itoa(i), item)
			}
		} else {
			flat[name] = fmt.Sprint(value)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(params)) {
		add(key, params[key])
	}
	return flat
}

// asMap takes maps of strings too. Labels and values have that type, so that
// missingkey=zero gives an empty string for them.
func asMap(value any) (map[string]any, bool) {
	if texts, isTexts := value.(map[string]string); isTexts {
		fields := make(map[string]any, len(texts))
		for key, text := range texts {
			fields[key] = text
		}
		return fields, true
	}
	fields, isMap := value.(map[string]any)
	return fields, isMap
}

// clone copies a value, because a template can change the maps of its row.
func (r *run) clone(value any) any {
	r.copies++
	switch v := value.(type) {
	case map[string]string:
		r.copies += len(v)
		return maps.Clone(v)
	case map[string]any:
		fields := make(map[string]any, len(v))
		for key, item := range v {
			fields[key] = r.clone(item)
		}
		return fields
	case []any:
		list := make([]any, len(v))
		for i, item := range v {
			list[i] = r.clone(item)
		}
		return list
	}
	return value
}

// overlay gives a new value in which maps are merged, and top wins everything else.
func (r *run) overlay(bottom, top any) any {
	bottomTexts, isTexts := bottom.(map[string]string)
	if topTexts, bothTexts := top.(map[string]string); isTexts && bothTexts {
		merged := maps.Clone(bottomTexts)
		maps.Copy(merged, topTexts)
		return merged
	}
	under, bottomIsMap := asMap(bottom)
	over, topIsMap := asMap(top)
	if !bottomIsMap || !topIsMap {
		return r.clone(top)
	}
	merged := make(map[string]any, len(under)+len(over))
	for key, value := range under {
		if _, overridden := over[key]; !overridden {
			merged[key] = r.clone(value)
		}
	}
	for key, value := range over {
		merged[key] = r.overlay(under[key], value)
	}
	return merged
}

func (r *run) overlayRow(bottom, top render.Row) render.Row {
	return r.overlay(bottom, top).(render.Row)
}

// withValues renders a generator's values against each row, and adds them to it.
func (r *run) withValues(rows []Row, values map[string]string) []Row {
	if len(values) == 0 {
		return rows
	}
	return slices.DeleteFunc(rows, func(row Row) bool {
		rendered := make(map[string]string, len(values))
		for _, key := range slices.Sorted(maps.Keys(values)) {
			var err error
			if rendered[key], err = r.engine.String(values[key], row.Params); err != nil {
				r.failRow(row.Origin, fmt.Errorf("values.%s: %w", key, err))
				return true
			}
		}
		maps.Copy(row.Params, r.shaped(render.Row{"values": rendered}))
		return false
	})
}

// shaped gives nested parameters the shape that the set's templates use.
func (r *run) shaped(params render.Row) render.Row {
	if r.engine.GoTemplate() {
		return params
	}
	return flatten(params)
}

// filter does its own matching, because a parameter need not be a valid label value.
func filter(rows []Row, selector *metav1.LabelSelector) ([]Row, error) {
	if selector == nil {
		return rows, nil
	}
	tests := slices.Clone(selector.MatchExpressions)
	for _, key := range slices.Sorted(maps.Keys(selector.MatchLabels)) {
		tests = append(tests, metav1.LabelSelectorRequirement{Key: key, Operator: metav1.LabelSelectorOpIn, Values: []string{selector.MatchLabels[key]}})
	}
	for _, test := range tests {
		needsValues := test.Operator == metav1.LabelSelectorOpIn || test.Operator == metav1.LabelSelectorOpNotIn
		takesNone := test.Operator == metav1.LabelSelectorOpExists || test.Operator == metav1.LabelSelectorOpDoesNotExist
		if problems := validation.IsQualifiedName(test.Key); len(problems) > 0 {
			return nil, fmt.Errorf("selector: the key %q must be a valid label key: %s", test.Key, problems[0])
		}
		if needsValues == takesNone || needsValues != (len(test.Values) > 0) {
			return nil, fmt.Errorf("selector: correct the operator %q of key %s: In and NotIn need values, and Exists and DoesNotExist take none", test.Operator, test.Key)
		}
	}
	return slices.DeleteFunc(rows, func(row Row) bool {
		flat := flatten(row.Params)
		return slices.ContainsFunc(tests, func(test metav1.LabelSelectorRequirement) bool {
			value, exists := flat[test.Key].(string)
			found := exists && (len(test.Values) == 0 || slices.Contains(test.Values, value))
			return found != (test.Operator == metav1.LabelSelectorOpIn || test.Operator == metav1.LabelSelectorOpExists)
		})
	}), nil
}
