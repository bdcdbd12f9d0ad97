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
	tree   any
}

// Template lays a generator's own template, which may be nil, over the set's.
func (e *Engine) Template(set *v1alpha1.ApplicationSet, override *v1alpha1.ApplicationSetTemplate) (*Template, error) {
	base, err := toTree(set.Spec.Template)
	if err != nil {
		return nil, err
	}
	over, err := toTree(override)
	return &Template{engine: e, set: set, tree: overlay(base, over)}, err
}

// overlay lets no zero value override, as in Argo CD.
func overlay(base, over any) any {
	fields, isMap := over.(map[string]any)
	baseFields, baseIsMap := base.(map[string]any)
	if list, isList := over.([]any); over == nil || over == "" || over == json.Number("0") || (isList && len(list) == 0) {
		return base
	}
	if !isMap || !baseIsMap {
		return over
	}
	for key, value := range fields {
		// A false is encoded only where the field is optional, and is then meant.
		if key == "valuesObject" {
			baseFields[key] = value
		} else if merged := overlay(baseFields[key], value); merged != nil {
			baseFields[key] = merged
		} else if value == "" {
			baseFields[key] = value
		}
	}
	return baseFields
}

// Application renders one row. The namespace is the template's, for the caller to decide on.
func (t *Template) Application(row Row) (*v1alpha1.Application, error) {
	e := t.engine
	fill := func(text string) (string, error) {
		if e.goTemplate {
			return e.String(text, row)
		}
		return substitute(text, row, func(tag string) { e.unknownTags[tag] = true })
	}
	replace := fill
	if len(row) == 0 {
		replace = func(text string) (string, error) { return text, nil }
	}
	filled, err := fromTree[v1alpha1.ApplicationSetTemplate](t.tree, replace, len(row) > 0)
	if err != nil {
		return nil, err
	}
	m := filled.Metadata
	app := &v1alpha1.Application{
		TypeMeta:   metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: v1alpha1.KindApplication},
		ObjectMeta: metav1.ObjectMeta{Name: m.Name, Namespace: m.Namespace, Labels: m.Labels, Annotations: m.Annotations, Finalizers: m.Finalizers},
		Spec:       filled.Spec,
	}
	if policy := t.set.Spec.SyncPolicy; len(row) > 0 && len(app.Finalizers) == 0 && (policy == nil || !policy.PreserveResourcesOnDeletion) {
		app.Finalizers = []string{v1alpha1.FinalizerResources}
	}
	if t.set.Spec.TemplatePatch != nil {
		patch, err := fill(*t.set.Spec.TemplatePatch)
		if err == nil {
			err = applyPatch(app, patch)
		}
		if err != nil {
			return nil, fmt.Errorf("templatePatch: %w", err)
		}
	}
	app.Spec.Normalize()
	return app, nil
}

func applyPatch(app *v1alpha1.Application, text string) error {
	read := document.First
	if strings.HasPrefix(strings.TrimSpace(text), "{") {
		read = document.JSON
	}
	patch, err := read("its output", []byte(text))
	if err != nil || patch == nil {
		return err
	}
	data, err := json.Marshal(app)
	if err == nil {
		data, err = jsonpatch.MergePatch(data, patch)
	}
	var patched v1alpha1.Application
	if err == nil {
		err = kjson.UnmarshalCaseSensitivePreserveInts(data, &patched)
	}
	if err != nil {
		return fmt.Errorf("its output must hold the fields of an Application: %w", err)
	}
	if patched.Finalizers != nil {
		for _, finalizer := range app.Finalizers {
			if !slices.Contains(patched.Finalizers, finalizer) {
				patched.Finalizers = append(patched.Finalizers, finalizer)
			}
		}
	}
	patched.Spec.Project = app.Spec.Project
	app.Name, app.Labels, app.Annotations, app.Finalizers = patched.Name, patched.Labels, patched.Annotations, patched.Finalizers
	app.Spec, app.Operation = patched.Spec, patched.Operation
	return nil
}
