package change

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/flotilla-cd/flotilla/internal/diff"
)

const placeholderFormat = "FLOTILLAMASK%dX"

var placeholderPattern = regexp.MustCompile(`FLOTILLAMASK\d+X`)

// masker hides values in two objects before they are written as YAML, which would quote, fold and indent them.
// Each value first becomes a placeholder of its own, so that the diff still shows a change from one to another.
type masker struct {
	redactor *diff.Redactor
	// placeholders is nil where no diff follows, so that values are masked at once.
	placeholders map[string]string
}

// Masked copies an object for display, without the values that the redactor knows, and those of a Secret.
func Masked(object map[string]any, redactor *diff.Redactor) map[string]any {
	copied := runtime.DeepCopyJSON(object)
	unstructured.RemoveNestedField(copied, "metadata", "managedFields")
	for _, name := range hiddenAnnotations {
		unstructured.RemoveNestedField(copied, "metadata", "annotations", name)
	}
	own := diff.NewRedactor()
	own.AddObject(object)
	m := &masker{redactor: own.With(redactor)}
	return m.object(copied, nil, "")
}

func newMasker(redactor *diff.Redactor) *masker {
	return &masker{redactor: redactor, placeholders: map[string]string{}}
}

// object returns a masked copy of one side of a diff. The side's name marks the Secret values that differ in other.
func (m *masker) object(object, other map[string]any, side string) map[string]any {
	if object == nil {
		return nil
	}
	isSecret := diff.LooksLikeSecret(object)
	masked := make(map[string]any, len(object))
	for field, value := range object {
		switch {
		case field == "apiVersion" || field == "kind":
			masked[field] = value
		case isSecret && diff.HoldsSecretValues(field):
			masked[field] = m.secretField(value, other[field], side)
		default:
			masked[field] = m.value(value)
		}
	}
	return masked
}

// secretField hides every value of a field such as data, and keeps the keys.
func (m *masker) secretField(field, otherField any, side string) any {
	entries, isMap := field.(map[string]any)
	if !isMap {
		return secretMask(field, otherField, side)
	}
	otherEntries, _ := otherField.(map[string]any)
	masked := make(map[string]any, len(entries))
	for key, value := range entries {
		masked[m.text(key)] = secretMask(value, otherEntries[key], side)
	}
	return masked
}

func secretMask(value, other any, side string) string {
	if other == nil || reflect.DeepEqual(value, other) {
		return diff.Mask
	}
	return diff.Mask + " (" + side + ")"
}

func (m *masker) value(value any) any {
	switch v := value.(type) {
	case nil:
		return nil
	case string:
		return m.text(v)
	case map[string]any:
		if v == nil {
			return nil
		}
		masked := make(map[string]any, len(v))
		for key, item := range v {
			masked[m.text(key)] = m.value(item)
		}
		return masked
	case []any:
		masked := make([]any, len(v))
		for i, item := range v {
			masked[i] = m.value(item)
		}
		return masked
	}
	// A number can be a Secret's value too.
	printed := fmt.Sprint(value)
	if masked := m.text(printed); masked != printed {
		return masked
	}
	return value
}

func (m *masker) text(text string) string {
	if m.placeholders == nil {
		return m.redactor.Text(text)
	}
	return m.redactor.Replace(text, m.placeholder)
}

func (m *masker) placeholder(hidden string) string {
	if _, exists := m.placeholders[hidden]; !exists {
		m.placeholders[hidden] = fmt.Sprintf(placeholderFormat, len(m.placeholders))
	}
	return m.placeholders[hidden]
}

// finish turns the placeholders in a diff into masks, and hides the credentials in URLs.
func (m *masker) finish(text string) string {
	if len(m.placeholders) > 0 {
		text = placeholderPattern.ReplaceAllString(text, diff.Mask)
	}
	return diff.NewRedactor().Text(text)
}

// HideReplaced returns a copy of before in which every value that after does not have in the same place is masked.
func HideReplaced(before, after map[string]any) map[string]any {
	// Between hides all of a Secret's values itself.
	if diff.LooksLikeSecret(before) {
		return before
	}
	return hideReplaced(before, after).(map[string]any)
}

func hideReplaced(before, after any) any {
	switch typed := before.(type) {
	case map[string]any:
		others, _ := after.(map[string]any)
		hidden := make(map[string]any, len(typed))
		for key, value := range typed {
			hidden[key] = hideReplaced(value, others[key])
		}
		return hidden
	case []any:
		others, _ := after.([]any)
		hidden := make([]any, len(typed))
		for i, item := range typed {
			switch {
			case slices.ContainsFunc(others, func(other any) bool { return reflect.DeepEqual(item, other) }):
				// An item that has only moved is not replaced.
				hidden[i] = item
			case i < len(others):
				hidden[i] = hideReplaced(item, others[i])
			default:
				hidden[i] = hideReplaced(item, nil)
			}
		}
		return hidden
	}
	if before == nil || reflect.DeepEqual(before, after) {
		return before
	}
	return diff.Mask + " (before)"
}

// MaskLike masks, in place, each value of an object that has a mask at the same place in the model, and differs from that.
func MaskLike(object, model map[string]any) { maskLike(object, model) }

func maskLike(value, model any) any {
	switch typed := value.(type) {
	case map[string]any:
		models, _ := model.(map[string]any)
		for key, item := range typed {
			typed[key] = maskLike(item, models[key])
		}
	case []any:
		models, _ := model.([]any)
		for i := range min(len(typed), len(models)) {
			typed[i] = maskLike(typed[i], models[i])
		}
	default:
		if text, _ := model.(string); strings.Contains(text, diff.Mask) && value != text {
			return diff.Mask
		}
	}
	return value
}

// TextsLike lists the texts of an object that have a mask at the same place in the model.
func TextsLike(value, model any) []string {
	var texts []string
	switch typed := value.(type) {
	case map[string]any:
		models, _ := model.(map[string]any)
		for key, item := range typed {
			texts = append(texts, TextsLike(item, models[key])...)
		}
	case []any:
		models, _ := model.([]any)
		for i := range min(len(typed), len(models)) {
			texts = append(texts, TextsLike(typed[i], models[i])...)
		}
	case string:
		if model == diff.Mask {
			texts = append(texts, typed)
		}
	}
	return texts
}

// MaskAll hides every value but those that say which object it is.
func MaskAll(object map[string]any) {
	content := &unstructured.Unstructured{Object: object}
	kind, namespace, name := content.GroupVersionKind(), content.GetNamespace(), content.GetName()
	maskAll(object)
	content.SetGroupVersionKind(kind)
	content.SetNamespace(namespace)
	content.SetName(name)
}

func maskAll(value any) any {
	switch typed := value.(type) {
	case map[string]any:
		for key, item := range typed {
			typed[key] = maskAll(item)
		}
	case []any:
		for i, item := range typed {
			typed[i] = maskAll(item)
		}
	default:
		return diff.Mask
	}
	return value
}
