package render

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kjson "sigs.k8s.io/json"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/document"
)

// Template makes the Applications of one generator of a set.
type Template struct {
	engine *Engine
	set    *v1alpha1.ApplicationSet
	// tree is the template as decoded JSON.
	tree any
}

// Template lays a generator's own template, which may be nil, over the set's.
func (e *Engine) Template(set *v1alpha1.ApplicationSet, override *v1alpha1.ApplicationSetTemplate) (*Template, error) {
	base, err := toTree(set.Spec.Template)
	if err != nil {
		return nil, err
	}
	if !e.checkedGenerators {
		e.checkedGenerators = true
		e.checkGenerators(set.Spec.Generators, base, false)
	}
	over, err := toTree(override)
	if err != nil {
		return nil, err
	}
	return &Template{engine: e, set: set, tree: overlay(base, over)}, nil
}

// overlay lets no zero value override, as in Argo CD.
func overlay(base, over any) any {
	if isUnset(over) {
		return base
	}
	fields, isMap := over.(map[string]any)
	baseFields, baseIsMap := base.(map[string]any)
	if !isMap || !baseIsMap {
		return over
	}

	for key, value := range fields {
		// Helm values are replaced whole.
		if key == "valuesObject" {
			baseFields[key] = value
			continue
		}
		merged := overlay(baseFields[key], value)
		switch {
		case merged != nil:
			baseFields[key] = merged
		case value == "" || value == json.Number("0"):
			baseFields[key] = value
		}
	}
	return baseFields
}

// isUnset leaves false out: that is encoded only where the field is optional, and is then meant.
func isUnset(value any) bool {
	if list, isList := value.([]any); isList {
		return len(list) == 0
	}
	return value == nil || value == "" || value == json.Number("0")
}

// Application renders one row. The namespace is the template's, for the caller to decide on.
func (t *Template) Application(row Row) (*v1alpha1.Application, error) {
	fill := func(text string) (string, error) { return t.fill(text, row) }

	// As in Argo CD, a row with no parameters leaves the template as it is, and adds no finalizer.
	hasParams := len(row) > 0
	replace := fill
	if !hasParams {
		replace = func(text string) (string, error) { return text, nil }
	}
	w := &walker{replace: replace, dropNulls: hasParams}
	filled, err := fromTree[v1alpha1.ApplicationSetTemplate](t.tree, w)
	if err != nil {
		return nil, err
	}

	app := &v1alpha1.Application{
		TypeMeta: metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: v1alpha1.KindApplication},
		ObjectMeta: metav1.ObjectMeta{
			Name:        filled.Metadata.Name,
			Namespace:   filled.Metadata.Namespace,
			Labels:      filled.Metadata.Labels,
			Annotations: filled.Metadata.Annotations,
			Finalizers:  filled.Metadata.Finalizers,
		},
		Spec: filled.Spec,
	}

	for _, path := range w.droppedNulls {
		t.engine.warnOfNull("template", path)
	}
	for _, path := range w.repeatedKeys {
		t.engine.warnOfDrop("template: %.200s is given twice, and one value is lost: make the keys differ", strings.Join(path, "."))
	}
	if app.Namespace != "" && app.Namespace != t.namespaceOf(app) {
		t.engine.warnOfDrop("template: metadata.namespace is ignored without the annotation %s", v1alpha1.AnnotationTemplateNamespace)
	}

	policy := t.set.Spec.SyncPolicy
	preservesResources := policy != nil && policy.PreserveResourcesOnDeletion
	if hasParams && len(app.Finalizers) == 0 && !preservesResources {
		app.Finalizers = []string{v1alpha1.FinalizerResources}
	}

	if err := t.patch(app, row); err != nil {
		return nil, fmt.Errorf("templatePatch: %w", err)
	}
	app.Spec.Normalize()
	return app, nil
}

// fill is Engine.String, but notes the plain tags that name no parameter.
func (t *Template) fill(text string, row Row) (string, error) {
	if t.engine.goTemplate {
		return t.engine.String(text, row)
	}
	return substitute(text, row, func(tag string) { t.engine.unknownTags[tag] = true })
}

// patch applies the set's templatePatch, if it has one.
func (t *Template) patch(app *v1alpha1.Application, row Row) error {
	if t.set.Spec.TemplatePatch == nil {
		return nil
	}
	text, err := t.fill(*t.set.Spec.TemplatePatch, row)
	if err != nil {
		return err
	}
	read := document.First
	if strings.HasPrefix(strings.TrimSpace(text), "{") {
		read = document.JSON
	}
	patch, err := read("its output", []byte(text))
	if err != nil || patch == nil {
		return err
	}
	t.checkPatch(app, text, patch)
	return applyPatch(app, patch)
}

func applyPatch(app *v1alpha1.Application, patch []byte) error {
	patched, err := mergePatch(app, patch)
	if err != nil {
		return fmt.Errorf("its output must hold the fields of an Application: %w", err)
	}

	// A patch's finalizers add to the template's, unless it removes them all.
	if patched.Finalizers != nil {
		for _, finalizer := range app.Finalizers {
			if !slices.Contains(patched.Finalizers, finalizer) {
				patched.Finalizers = append(patched.Finalizers, finalizer)
			}
		}
	}
	// A patch cannot change the project.
	patched.Spec.Project = app.Spec.Project

	app.Name = patched.Name
	app.Labels = patched.Labels
	app.Annotations = patched.Annotations
	app.Finalizers = patched.Finalizers
	app.Spec = patched.Spec
	app.Operation = patched.Operation
	return nil
}

func mergePatch(app *v1alpha1.Application, patch []byte) (*v1alpha1.Application, error) {
	original, err := json.Marshal(app)
	if err != nil {
		return nil, err
	}
	merged, err := jsonpatch.MergePatch(original, patch)
	if err != nil {
		return nil, err
	}
	patched := &v1alpha1.Application{}
	if err := kjson.UnmarshalCaseSensitivePreserveInts(merged, patched); err != nil {
		return nil, err
	}
	return patched, nil
}
