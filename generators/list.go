package generators

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/document"
	"github.com/flotilla-cd/flotilla/render"
)

func (r *run) list(g *v1alpha1.ListGenerator) ([]Row, error) {
	var rows []Row
	for i, element := range g.Elements {
		origin := fmt.Sprintf("list element %d", i+1)
		params, err := r.element(element.Raw)
		if err != nil {
			r.failRow(Row{Origin: origin}, err)
			continue
		}
		rows = append(rows, Row{Params: params, Origin: origin})
	}

	items, err := parseElementsYaml(g.ElementsYaml)
	if err != nil {
		return nil, err
	}
	for i, item := range items {
		origin := fmt.Sprintf("elementsYaml element %d", i+1)
		params, isMap := item.(render.Row)
		if !isMap {
			r.failRow(Row{Origin: origin}, errNotMap)
			continue
		}
		rows = append(rows, Row{Params: params, Origin: origin})
	}
	return rows, nil
}

func parseElementsYaml(text string) ([]any, error) {
	data, err := document.First("elementsYaml", []byte(text))
	if err != nil || data == nil {
		return nil, err
	}
	value, err := document.Parameters(data)
	items, isList := value.([]any)
	if err != nil || !isList {
		return nil, errors.New("elementsYaml must hold a list of maps")
	}
	return items, nil
}

var errNotMap = errors.New("must be a map of parameters")

func (r *run) element(data []byte) (render.Row, error) {
	value, err := document.Parameters(data)
	params, isMap := value.(render.Row)
	if err != nil || !isMap {
		return nil, errNotMap
	}
	if r.engine.GoTemplate() {
		return params, nil
	}

	// Plain templates take only strings, and no nesting but that of values.
	if values, isMap := params["values"].(map[string]any); isMap {
		delete(params, "values")
		for key, value := range values {
			params["values."+key] = value
		}
	}
	for _, key := range slices.Sorted(maps.Keys(params)) {
		if _, isString := params[key].(string); !isString {
			return nil, fmt.Errorf("%s must be a string: put it in quotes, or set goTemplate", key)
		}
	}
	return params, nil
}
