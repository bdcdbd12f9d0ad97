// Package render fills an ApplicationSet's template from a row of parameters.
// It does no I/O.
//
// Templates run in the controller and cannot be cancelled, so each runs on a
// budget of time and size.
package render

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/template"
)

// Row is one set of parameters. Without Go templates, its keys are flat.
type Row = map[string]any

// ErrMissingKey marks text that names a parameter which the row lacks.
var ErrMissingKey = errors.New("a parameter is missing")

// Engine renders the templates of one pass over one set, and parses each once.
// It is not safe for concurrent use.
type Engine struct {
	goTemplate bool
	missingKey string
	budget     *budget
	functions  template.FuncMap
	parsed     map[string]*template.Template
	// unknownTags are the plain tags that were left in an Application.
	unknownTags map[string]bool
	// drops are the warnings about what did not reach an Application.
	drops             map[string]bool
	checkedGenerators bool
}

// New takes a set's goTemplate and goTemplateOptions.
func New(goTemplate bool, options []string) (*Engine, error) {
	e := &Engine{
		goTemplate:  goTemplate,
		missingKey:  "missingkey=default",
		budget:      &budget{},
		parsed:      map[string]*template.Template{},
		unknownTags: map[string]bool{},
		drops:       map[string]bool{},
	}
	if !goTemplate {
		return e, nil
	}

	known := []string{"missingkey=default", "missingkey=invalid", "missingkey=zero", "missingkey=error"}
	for _, option := range options {
		if !slices.Contains(known, option) {
			return nil, fmt.Errorf("goTemplateOptions has %q: use one of %s", option, strings.Join(known, ", "))
		}
		e.missingKey = option
	}
	e.functions = e.budget.guard(functions())
	return e, nil
}

// GoTemplate reports whether rows are nested, for Go templates, rather than flat.
func (e *Engine) GoTemplate() bool { return e.goTemplate }

// Warnings describes what was rendered in a way that may surprise.
func (e *Engine) Warnings() []string {
	var warnings []string
	for _, tag := range slices.Sorted(maps.Keys(e.unknownTags)) {
		warning := fmt.Sprintf("%.100s names no parameter, and was left as it is: check its spelling, or set goTemplate", tag)
		warnings = append(warnings, warning)
	}
	return append(warnings, slices.Sorted(maps.Keys(e.drops))...)
}

// String renders one template.
func (e *Engine) String(text string, row Row) (string, error) {
	if e.goTemplate {
		return e.execute(text, row, e.missingKey)
	}
	return substitute(text, row, func(string) {})
}

// Strict is String, except that a Go template fails with ErrMissingKey if it names an absent parameter.
func (e *Engine) Strict(text string, row Row) (string, error) {
	if !e.goTemplate {
		return e.String(text, row)
	}
	output, err := e.execute(text, row, "missingkey=error")
	if err != nil && strings.Contains(err.Error(), "map has no entry for key") {
		return "", fmt.Errorf("%w: %w", ErrMissingKey, err)
	}
	return output, err
}

func (e *Engine) execute(text string, row Row, missingKey string) (string, error) {
	if !strings.Contains(text, "{{") {
		return text, nil
	}
	parsed, err := e.parse(text)
	if err != nil {
		return "", templateError(text, err)
	}
	output, err := e.budget.run(parsed.Option(missingKey), row)
	if err != nil {
		return "", templateError(text, err)
	}
	return output, nil
}

// maxParsed bounds the cache, since a matrix can make a new template for each row.
const maxParsed = 1000

func (e *Engine) parse(text string) (*template.Template, error) {
	if parsed, found := e.parsed[text]; found {
		return parsed, nil
	}

	parsed, err := template.New("").Funcs(e.functions).Parse(text)
	if err != nil {
		return nil, err
	}
	instrument(parsed)

	if len(e.parsed) < maxParsed {
		e.parsed[text] = parsed
	}
	return parsed, nil
}

func templateError(text string, err error) error {
	if exceeded, isLimit := errors.AsType[limitError](err); isLimit {
		return fmt.Errorf("template %.80q %w", text, exceeded)
	}
	if strings.Contains(err.Error(), "maximum template depth") {
		return fmt.Errorf("template %.80q exceeds the limit on nested calls: look for a recursion with no end", text)
	}
	cause := strings.NewReplacer(`template: :`, "line ", `executing "" `, "").Replace(err.Error())
	return fmt.Errorf("template %.80q: %.500s", text, cause)
}
