package generators

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

func (r *run) merge(g *v1alpha1.MergeGenerator, in scope) ([]Row, error) {
	if len(g.Generators) < 2 || len(g.MergeKeys) == 0 {
		return nil, errors.New("give two generators or more, and mergeKeys")
	}
	in.depth++

	rows, positions, err := r.keyedRows(&g.Generators[0], g.MergeKeys, in)
	if err != nil {
		return nil, err
	}

	for i := 1; i < len(g.Generators); i++ {
		earlierFailures := len(r.result.Failures)
		overrides, overridePositions, err := r.keyedRows(&g.Generators[i], g.MergeKeys, in)
		if err != nil {
			return nil, err
		}
		// Nobody knows which row the failed one would have overridden.
		if len(r.result.Failures) > earlierFailures {
			return nil, fmt.Errorf("generator %d has a row that failed, so any row may lack its overrides", i+1)
		}

		for key, override := range overridePositions {
			if position, matched := positions[key]; matched {
				rows[position].Params = r.overlayRow(rows[position].Params, overrides[override].Params)
				rows[position].Folders = joinFolders(rows[position], overrides[override])
			}
		}
	}
	return rows, nil
}

// keyedRows gives a generator's rows, and the position of each by its merge keys.
func (r *run) keyedRows(g *v1alpha1.Generator, keys []string, in scope) ([]Row, map[string]int, error) {
	rows, err := r.generate(g, in)
	if err != nil {
		return nil, nil, err
	}

	positions := make(map[string]int, len(rows))
	for i, row := range rows {
		values := map[string]any{}
		for _, key := range keys {
			values[key] = lookup(row.Params, key)
		}
		tuple, err := json.Marshal(values)
		if err != nil {
			return nil, nil, err
		}

		if other, taken := positions[string(tuple)]; taken {
			return nil, nil, fmt.Errorf("%s and %s both have the merge keys %s: make them differ, or add a key",
				rows[other].Origin, row.Origin, tuple)
		}
		positions[string(tuple)] = i
	}
	return rows, positions, nil
}

// lookup reads a dotted key. A name at any level may hold dots itself, as labels do.
func lookup(value any, key string) any {
	fields, _ := asMap(value)
	if found, exists := fields[key]; exists {
		return found
	}
	for name, inner := range fields {
		if rest, isBelow := strings.CutPrefix(key, name+"."); isBelow {
			if found := lookup(inner, rest); found != nil {
				return found
			}
		}
	}
	return nil
}
