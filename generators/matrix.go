package generators

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/render"
)

func (r *run) matrix(g *v1alpha1.MatrixGenerator, in scope) ([]Row, error) {
	if len(g.Generators) < 2 {
		return nil, errors.New("give two generators or more")
	}
	in.depth++

	rows, err := r.generate(&g.Generators[0], in)
	if err != nil {
		return nil, err
	}
	for i := 1; i < len(g.Generators) && len(rows) > 0; i++ {
		rows, err = r.multiply(rows, &g.Generators[i], in)
		if err != nil {
			return nil, err
		}
	}
	return rows, nil
}

// multiply combines each row with each row of the next generator.
func (r *run) multiply(rows []Row, next *v1alpha1.Generator, in scope) ([]Row, error) {
	definition, err := json.Marshal(next)
	if err != nil {
		return nil, err
	}
	if bytes.Contains(definition, []byte("{{")) {
		return r.multiplyDependent(rows, next, in, len(definition))
	}

	// A generator with no templates gives the same for every row, and so runs once.
	partners, err := r.generate(next, in)
	if err != nil {
		return nil, err
	}
	if len(rows)*len(partners) > maxRows {
		return nil, errTooManyRows
	}

	var product []Row
	for _, row := range rows {
		product, err = r.appendCombinations(product, row, partners)
		if err != nil {
			return nil, err
		}
	}
	return product, nil
}

// multiplyDependent runs the next generator once for each row, whose parameters fill its templates.
func (r *run) multiplyDependent(rows []Row, next *v1alpha1.Generator, in scope, definitionBytes int) ([]Row, error) {
	const bytesPerValue = 16

	var product []Row
	for _, row := range rows {
		earlierFailures := len(r.result.Failures)
		earlierFolders := len(r.result.FailedFolders)
		partners, err := r.generateFor(row, next, in)
		switch {
		case errors.Is(err, errTooManyRows):
			return nil, err
		case err != nil:
			r.failRow(row, err)
		case len(r.result.Failures) > earlierFailures:
			// One of its partners failed, such as a file of settings that the row names. The two would have been one row.
			ofPartners := Row{Folders: r.result.FailedFolders[earlierFolders:]}
			r.result.FailedFolders = append(r.result.FailedFolders, foldersOnlyIn(row, ofPartners)...)
		}
		// The definition was copied even if a selector then dropped all its rows.
		r.copies += definitionBytes / bytesPerValue

		product, err = r.appendCombinations(product, row, partners)
		if err != nil {
			return nil, err
		}
	}
	return product, nil
}

// appendCombinations fails only when a limit is reached. A pair that cannot be combined is reported, and left out.
func (r *run) appendCombinations(product []Row, row Row, partners []Row) ([]Row, error) {
	for _, partner := range partners {
		params, err := r.combine(row.Params, partner.Params)
		combined := Row{Params: params, Origin: row.Origin + " with " + partner.Origin, Folders: joinFolders(row, partner)}
		if err != nil {
			r.failRow(combined, fmt.Errorf("matrix: %w", err))
		} else {
			product = append(product, combined)
		}

		if len(product)+len(r.result.Failures) > maxRows || r.copies > maxCopies {
			return nil, errTooManyRows
		}
	}
	if r.copies > maxCopies {
		return nil, errTooManyRows
	}
	return product, nil
}

func (r *run) generateFor(row Row, next *v1alpha1.Generator, in scope) ([]Row, error) {
	in.outer = r.overlayRow(row.Params, in.outer)
	filled, err := r.interpolate(next, in.outer, false)
	if err != nil {
		return nil, err
	}
	return r.generate(filled, in)
}

// combine joins two rows. With Go templates the first wins a conflict, and without them a conflict is an error.
func (r *run) combine(first, second render.Row) (render.Row, error) {
	if r.engine.GoTemplate() {
		return r.overlayRow(second, first), nil
	}

	combined := make(render.Row, len(first)+len(second))
	for _, params := range []render.Row{first, second} {
		for _, key := range slices.Sorted(maps.Keys(params)) {
			text := fmt.Sprint(params[key])
			if other, taken := combined[key]; taken && other != text {
				return nil, fmt.Errorf("two generators give %s different values: rename one, or set pathParamPrefix", key)
			}
			combined[key] = text
		}
	}
	r.copies += len(combined)
	return combined, nil
}
