package render

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	kjson "sigs.k8s.io/json"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/document"
)

// This file warns of what a set says and its Applications do not get. Argo CD
// drops the same things, so to keep them would change apps that move from it.

// maxDropWarnings bounds the warnings, since each row can give ones of its own.
const maxDropWarnings = 20

func (e *Engine) warnOfDrop(format string, args ...any) {
	if len(e.drops) < maxDropWarnings {
		e.drops[fmt.Sprintf(format, args...)] = true
	}
}

func (e *Engine) warnOfNull(origin string, path []string) {
	e.warnOfDrop("%s: %.200s is null, and is left out: to give Helm a null, write it in helm.values", origin, strings.Join(path, "."))
}

// warnOfUnknownFields decodes JSON into a value, only to see what does not fit.
func (e *Engine) warnOfUnknownFields(origin string, data []byte, into any) {
	// A field of the wrong type is an error elsewhere.
	unknown, _ := kjson.UnmarshalStrict(data, into, kjson.DisallowUnknownFields)
	for _, problem := range unknown {
		e.warnOfDrop("%s: %.200s is ignored: check its spelling", origin, problem)
	}
}

// checkGenerators looks at the generators' own templates, which the API server does not validate. base is the set's.
func (e *Engine) checkGenerators(generators []v1alpha1.Generator, base any, nested bool) {
	for _, generator := range generators {
		for _, written := range generator.WrittenTemplates() {
			if nested {
				e.warnOfDrop("the template of a generator inside a matrix or a merge is ignored: move it to the outermost generator")
				continue
			}
			e.checkOverride(written, base)
		}
		if generator.Matrix != nil {
			e.checkGenerators(generator.Matrix.Generators, base, true)
		}
		if generator.Merge != nil {
			e.checkGenerators(generator.Merge.Generators, base, true)
		}
	}
}

func (e *Engine) checkOverride(written json.RawMessage, base any) {
	const origin = "a generator's template"
	e.warnOfUnknownFields(origin, written, &v1alpha1.ApplicationSetTemplate{})

	tree, _ := toTree(written) // It was decoded before.
	visit(tree, nil, func(path []string, value any) {
		// Helm values are replaced whole, and enabled is the one boolean whose false is kept.
		if isInHelmValues(path) || isInList(tree, path) || slices.Contains(path, "enabled") {
			return
		}
		// An empty string is passed over, because Argo CD's schema makes people write it for the required fields.
		isZero := value == false || (isUnset(value) && value != "" && value != nil)
		inBase := valueAt(base, path)
		if isZero && !isUnset(inBase) && inBase != false {
			e.warnOfDrop("%s: false, 0 and [] do not override the set's %.200s: use templatePatch", origin, strings.Join(path, "."))
		}
	})
}

// checkPatch looks at the output of a templatePatch, as text and as JSON, before it is applied to an Application.
func (t *Template) checkPatch(app *v1alpha1.Application, text string, patch []byte) {
	const origin = "templatePatch"
	e := t.engine
	patched := &v1alpha1.Application{}
	e.warnOfUnknownFields(origin, patch, patched)

	if hasSecondDocument(text) {
		e.warnOfDrop("%s: its output has several documents, and only the first is used", origin)
	}
	if patched.Spec.Project != "" && patched.Spec.Project != app.Spec.ProjectName() {
		e.warnOfDrop("%s cannot change spec.project: set it in the template", origin)
	}
	if patched.Namespace != "" && patched.Namespace != t.namespaceOf(app) {
		e.warnOfDrop("%s cannot change metadata.namespace", origin)
	}

	// Both were encoded or decoded before.
	tree, _ := toTree(json.RawMessage(patch))
	original, _ := toTree(app)
	for _, path := range []string{"status", "metadata.generateName", "metadata.ownerReferences"} {
		if valueAt(tree, strings.Split(path, ".")) != nil {
			e.warnOfDrop("%s cannot change %s", origin, path)
		}
	}
	visit(tree, nil, func(path []string, value any) {
		if value != nil || !isInHelmValues(path) {
			return
		}
		removesAValue := !isInList(tree, path) && valueAt(original, path) != nil
		_, isElement := valueAt(tree, path[:len(path)-1]).([]any)
		if !removesAValue && !isElement {
			e.warnOfNull(origin, path)
		}
	})
}

// namespaceOf is where a child goes.
func (t *Template) namespaceOf(app *v1alpha1.Application) string {
	if app.Namespace != "" && t.set.Annotations[v1alpha1.AnnotationTemplateNamespace] == "true" {
		return app.Namespace
	}
	return t.set.Namespace
}

func hasSecondDocument(text string) bool {
	if !strings.Contains(text, "\n---") {
		return false
	}
	count := 0
	for range document.Each("its output", []byte(text)) {
		count++
	}
	return count > 1
}

// visit calls a function for a value and for all below it. A position in a list is a step of the path, as a number.
func visit(value any, path []string, call func(path []string, value any)) {
	call(path, value)
	switch typed := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(typed)) {
			visit(typed[key], append(slices.Clip(path), key), call)
		}
	case []any:
		for i, item := range typed {
			visit(item, append(slices.Clip(path), strconv.Itoa(i)), call)
		}
	}
}

// valueAt gives nil if the path leads to nothing.
func valueAt(value any, path []string) any {
	for _, step := range path {
		list, isList := value.([]any)
		if !isList {
			fields, _ := value.(map[string]any)
			value = fields[step]
			continue
		}
		position, err := strconv.Atoi(step)
		if err != nil || position < 0 || position >= len(list) {
			return nil
		}
		value = list[position]
	}
	return value
}

// isInList reports whether a path leads through a list. A list is replaced whole, and never merged.
func isInList(tree any, path []string) bool {
	for length := range path {
		_, isList := valueAt(tree, path[:length]).([]any)
		if isList {
			return true
		}
	}
	return false
}

func isInHelmValues(path []string) bool {
	position := slices.Index(path, "valuesObject")
	return position >= 0 && position < len(path)-1
}
