package generators

import (
	"errors"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/render"
)

// interpolate fills a generator's definition from a row. Text that a later pass
// will see again is tentative: it is left whole if it names a parameter yet to come.
func (r *run) interpolate(g *v1alpha1.Generator, row render.Row, tentative bool) (*v1alpha1.Generator, error) {
	plain := g.DeepCopy()
	values, children := detach(plain)

	filled, err := render.Strings(plain, r.filler(row, tentative))
	if err != nil {
		return nil, err
	}
	// Values are rendered again, against the generator's own rows.
	filledValues, err := render.Strings(&values, r.filler(row, true))
	if err != nil {
		return nil, err
	}

	for i := range children {
		// A matrix fills its later children again, from the rows of the earlier ones.
		filledAgain := g.Matrix != nil && i > 0
		child, err := r.interpolate(&children[i], row, tentative || filledAgain)
		if err != nil {
			return nil, err
		}
		children[i] = *child
	}

	filled.Selector = g.Selector
	attach(filled, *filledValues, children)
	return filled, nil
}

func (r *run) filler(row render.Row, tentative bool) func(string) (string, error) {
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

// detach clears the parts of a generator that are not filled with the rest, and gives its values and its children.
func detach(g *v1alpha1.Generator) (map[string]string, []v1alpha1.Generator) {
	var values map[string]string
	var children []v1alpha1.Generator

	g.Selector = nil
	switch {
	case g.List != nil:
		g.List.Template = nil
	case g.Clusters != nil:
		values = g.Clusters.Values
		g.Clusters.Template = nil
	case g.Git != nil:
		values = g.Git.Values
		g.Git.Template = nil
	case g.SCMProvider != nil:
		values = g.SCMProvider.Values
		g.SCMProvider.Template = nil
	case g.PullRequest != nil:
		values = g.PullRequest.Values
		g.PullRequest.Template = nil
	case g.Plugin != nil:
		values = g.Plugin.Values
		g.Plugin.Template = nil
	case g.Matrix != nil:
		children = g.Matrix.Generators
		g.Matrix.Template = nil
	case g.Merge != nil:
		children = g.Merge.Generators
		g.Merge.Template = nil
	}
	attach(g, nil, nil)
	return values, children
}

// attach puts back what detach gave.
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
