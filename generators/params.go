package generators

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/flotilla-cd/flotilla/render"
)

// flatten joins nested keys with dots, and prints each leaf.
func flatten(params render.Row) render.Row {
	flat := render.Row{}
	for _, key := range slices.Sorted(maps.Keys(params)) {
		addFlattened(flat, key, params[key])
	}
	return flat
}

func addFlattened(flat render.Row, name string, value any) {
	if fields, isMap := asMap(value); isMap {
		for key, item := range fields {
			addFlattened(flat, name+"."+key, item)
		}
		return
	}
	if list, isList := value.([]any); isList {
		for i, item := range list {
			addFlattened(flat, name+"."+strconv.Itoa(i), item)
		}
		return
	}
	flat[name] = fmt.Sprint(value)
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
	bottomTexts, bottomIsTexts := bottom.(map[string]string)
	topTexts, topIsTexts := top.(map[string]string)
	if bottomIsTexts && topIsTexts {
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
// A row whose values fail is reported, and left out.
func (r *run) withValues(rows []Row, values map[string]string) []Row {
	if len(values) == 0 {
		return rows
	}

	kept := rows[:0]
	for _, row := range rows {
		rendered, err := r.renderValues(values, row.Params)
		if err != nil {
			r.failRow(row, err)
			continue
		}
		maps.Copy(row.Params, r.shaped(render.Row{"values": rendered}))
		kept = append(kept, row)
	}
	return kept
}

func (r *run) renderValues(values map[string]string, params render.Row) (map[string]string, error) {
	rendered := make(map[string]string, len(values))
	for _, key := range slices.Sorted(maps.Keys(values)) {
		text, err := r.engine.String(values[key], params)
		if err != nil {
			return nil, fmt.Errorf("values.%s: %w", key, err)
		}
		rendered[key] = text
	}
	return rendered, nil
}

// shaped gives nested parameters the shape that the set's templates use.
func (r *run) shaped(params render.Row) render.Row {
	if r.engine.GoTemplate() {
		return params
	}
	return flatten(params)
}
