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
	for i := 1; i < len(g.Generators) && err == nil && len(rows) > 0; i++ {
		rows, err = r.multiply(rows, &g.Generators[i], in)
	}
	return rows, err
}

// multiply runs a generator for each row, or just once if it has no templates.
func (r *run) multiply(rows []Row, next *v1alpha1.Generator, in scope) ([]Row, error) {
	definition, err := json.Marshal(next)
	if err != nil {
		return nil, err
	}
	dependent := bytes.Contains(definition, []byte("{{"))
	var partners, product []Row
	if !dependent {
		if partners, err = r.generate(next, in); err != nil {
			return nil, err
		}
		if len(rows)*len(partners) > maxRows {
			return nil, errTooManyRows
		}
	}
	for _, row := range rows {
		if dependent {
			if partners, err = r.generateFor(row, next, in); errors.Is(err, errTooManyRows) {
				return nil, err
			} else if err != nil {
				r.failRow(row.Origin, err)
			}
			// Rows that a selector drops have cost their time too.
			r.copies += len(definition) / 16
		}
		for _, partner := range partners {
			origin := row.Origin + " with " + partner.Origin
			if params, err := r.combine(row.Params, partner.Params); err != nil {
				r.failRow(origin, fmt.Errorf("matrix: %w", err))
			} else {
				product = append(product, Row{Params: params, Origin: origin})
			}
			if len(product)+len(r.result.Failures) > maxRows || r.copies > maxCopies {
				return nil, errTooManyRows
			}
		}
		if r.copies > maxCopies {
			return nil, errTooManyRows
		}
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

// interpolate fills a generator's definition from a row. Text that a later pass
// will see again is tentative: it is left whole if it names a parameter yet to come.
func (r *run) interpolate(g *v1alpha1.Generator, row render.Row, tentative bool) (*v1alpha1.Generator, error) {
	fill := func(tentative bool) func(string) (string, error) {
		return func(text string) (string, error) {
			if !tentative {
				return r.engine.String(text, row)
			}
			filled, err := r.engine.Strict(text, row)
			if errors.Is(err, render.ErrMissingKey) {
				return text, nil
			}
			return filled, err
		}
	}
	plain := g.DeepCopy()
	values, children := detach(plain)
	filled, err := render.Strings(plain, fill(tentative))
	if err != nil {
		return nil, err
	}
	filledValues, err := render.Strings(&values, fill(true))
	if err != nil {
		return nil, err
	}
	for i := range children {
		child, err := r.interpolate(&children[i], row, tentative || (g.Matrix != nil && i > 0))
		if err != nil {
			return nil, err
		}
		children[i] = *child
	}
	filled.Selector = g.Selector
	attach(filled, *filledValues, children)
	return filled, nil
}

// detach takes from a generator the parts that are not filled with the rest.
func detach(g *v1alpha1.Generator) (values map[string]string, children []v1alpha1.Generator) {
	switch g.Selector = nil; {
	case g.List != nil:
		g.List.Template = nil
	case g.Clusters != nil:
		values, g.Clusters.Template = g.Clusters.Values, nil
	case g.Git != nil:
		values, g.Git.Template = g.Git.Values, nil
	case g.SCMProvider != nil:
		values, g.SCMProvider.Template = g.SCMProvider.Values, nil
	case g.PullRequest != nil:
		values, g.PullRequest.Template = g.PullRequest.Values, nil
	case g.Plugin != nil:
		values, g.Plugin.Template = g.Plugin.Values, nil
	case g.Matrix != nil:
		children, g.Matrix.Template = g.Matrix.Generators, nil
	case g.Merge != nil:
		children, g.Merge.Template = g.Merge.Generators, nil
	}
	attach(g, nil, nil)
	return values, children
}

func attach(g *v1alpha1.Generator, values map[string]string, children []v1alpha1.Generator) {
	switch {
	case g.Clusters != nil:
		g.Clusters.Values = values
	case g.Git != nil:
		g.Git.Values = values
	case g.SCMProvider != nil:
		g.SCMProvider.Values = values
	case g.PullRequest != nil:
		g.PullRequest.Values = values
	case g.Plugin != nil:
		g.Plugin.Values = values
	case g.Matrix != nil:
		g.Matrix.Generators = children
	case g.Merge != nil:
		g.Merge.Generators = children
	}
}
