package generators

import (
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/flotilla-cd/flotilla/render"
)

// filter keeps the rows that a selector matches. It does its own matching, because a parameter need not be a valid label value.
func filter(rows []Row, selector *metav1.LabelSelector) ([]Row, error) {
	if selector == nil {
		return rows, nil
	}

	requirements := slices.Clone(selector.MatchExpressions)
	for _, key := range slices.Sorted(maps.Keys(selector.MatchLabels)) {
		requirements = append(requirements, metav1.LabelSelectorRequirement{
			Key:      key,
			Operator: metav1.LabelSelectorOpIn,
			Values:   []string{selector.MatchLabels[key]},
		})
	}
	for _, requirement := range requirements {
		if err := validateRequirement(requirement); err != nil {
			return nil, fmt.Errorf("selector: %w", err)
		}
	}

	return slices.DeleteFunc(rows, func(row Row) bool { return !meetsAll(flatten(row.Params), requirements) }), nil
}

func validateRequirement(requirement metav1.LabelSelectorRequirement) error {
	if problems := validation.IsQualifiedName(requirement.Key); len(problems) > 0 {
		return fmt.Errorf("the key %q must be a valid label key: %s", requirement.Key, problems[0])
	}

	valid := false
	switch requirement.Operator {
	case metav1.LabelSelectorOpIn, metav1.LabelSelectorOpNotIn:
		valid = len(requirement.Values) > 0
	case metav1.LabelSelectorOpExists, metav1.LabelSelectorOpDoesNotExist:
		valid = len(requirement.Values) == 0
	}
	if !valid {
		return fmt.Errorf("correct the operator %q of key %s: In and NotIn need values, and Exists and DoesNotExist take none",
			requirement.Operator, requirement.Key)
	}
	return nil
}

func meetsAll(flat render.Row, requirements []metav1.LabelSelectorRequirement) bool {
	for _, requirement := range requirements {
		if !meets(flat, requirement) {
			return false
		}
	}
	return true
}

func meets(flat render.Row, requirement metav1.LabelSelectorRequirement) bool {
	value, exists := flat[requirement.Key].(string)
	isListed := exists && slices.Contains(requirement.Values, value)

	switch requirement.Operator {
	case metav1.LabelSelectorOpIn:
		return isListed
	case metav1.LabelSelectorOpNotIn:
		return !isListed
	case metav1.LabelSelectorOpExists:
		return exists
	default:
		return !exists
	}
}
