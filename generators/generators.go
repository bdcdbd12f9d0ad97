// Package generators turns an ApplicationSet's generators into rows of parameters.
//
// An error is never an empty result. Where one file or one row is at fault, the
// others are still given, beside a failure that names it.
package generators

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/render"
)

const (
	maxRows = 100_000
	// maxCopies bounds the values that matrices copy, as rows may be few but large.
	maxCopies  = 5_000_000
	maxNesting = 32
)

var errTooManyRows = errors.New("the rows exceed the limit of 100,000, or of 5 million values in all: narrow the generators, or split the set")

// Inputs is all that generators may read.
type Inputs struct {
	// Repository gives the files at a revision. They must support fs.ReadDir.
	Repository func(url, revision string) (fs.FS, error)
	// Clusters gives those that a selector matches.
	Clusters func(labels.Selector) []Cluster
	Services Services
	// HiddenDirectories lets directory patterns match folders that start with a dot.
	HiddenDirectories bool
	// DoublestarFiles makes a * in a file pattern stop at a slash.
	DoublestarFiles bool
}

// Row is the parameters of one Application.
type Row struct {
	Params render.Row
	// Origin says where the row came from, such as a file, for messages.
	Origin string
	// Template is its generator's own, if any.
	Template *v1alpha1.ApplicationSetTemplate
}

// Result is complete only if it has no failures.
type Result struct {
	Rows     []Row
	Failures []error
	Warnings []string
}

type run struct {
	Inputs
	engine *render.Engine
	result Result
	copies int
}

// Generate runs a set's generators in order.
func Generate(generators []v1alpha1.Generator, engine *render.Engine, inputs Inputs) Result {
	r := &run{Inputs: inputs, engine: engine}
	for i := range generators {
		before := len(r.result.Failures)
		rows, err := r.generate(&generators[i], scope{})
		if err == nil && len(r.result.Rows)+len(rows) > maxRows {
			err = errTooManyRows
		}
		if err != nil {
			r.result.Failures = append(r.result.Failures, err)
		} else {
			r.result.Rows = append(r.result.Rows, rows...)
		}
		for j := before; j < len(r.result.Failures); j++ {
			r.result.Failures[j] = fmt.Errorf("spec.generators[%d]: %w", i, r.result.Failures[j])
		}
	}
	return r.result
}

// scope is where a generator stands among others.
type scope struct {
	depth int
	// outer holds the parameters of the generators before it, in enclosing matrices.
	outer render.Row
}

type kind struct {
	name     string
	template *v1alpha1.ApplicationSetTemplate
	rows     func() ([]Row, error)
}

func (r *run) kinds(g *v1alpha1.Generator, in scope) []kind {
	var kinds []kind
	if g.List != nil {
		kinds = append(kinds, kind{"list", g.List.Template, func() ([]Row, error) { return r.list(g.List) }})
	}
	if g.Clusters != nil {
		kinds = append(kinds, kind{"clusters", g.Clusters.Template, func() ([]Row, error) { return r.clusters(g.Clusters) }})
	}
	if g.Git != nil {
		kinds = append(kinds, kind{"git", g.Git.Template, func() ([]Row, error) { return r.git(g.Git) }})
	}
	if g.Matrix != nil {
		kinds = append(kinds, kind{"matrix", g.Matrix.Template, func() ([]Row, error) { return r.matrix(g.Matrix, in) }})
	}
	if g.Merge != nil {
		kinds = append(kinds, kind{"merge", g.Merge.Template, func() ([]Row, error) { return r.merge(g.Merge, in) }})
	}
	if g.SCMProvider != nil {
		kinds = append(kinds, kind{"scmProvider", g.SCMProvider.Template, func() ([]Row, error) { return r.scmProvider(g.SCMProvider) }})
	}
	if g.PullRequest != nil {
		kinds = append(kinds, kind{"pullRequest", g.PullRequest.Template, func() ([]Row, error) { return r.pullRequest(g.PullRequest) }})
	}
	if g.Plugin != nil {
		kinds = append(kinds, kind{"plugin", g.Plugin.Template, func() ([]Row, error) { return r.plugin(g.Plugin) }})
	}
	if g.ClusterDecisionResource != nil {
		kinds = append(kinds, kind{name: "clusterDecisionResource", rows: func() ([]Row, error) {
			return nil, errors.New("this generator is not supported: label the cluster Secrets, and use clusters")
		}})
	}
	return kinds
}

func (r *run) generate(g *v1alpha1.Generator, in scope) ([]Row, error) {
	kinds := r.kinds(g, in)
	switch {
	case g.Err() != nil:
		return nil, g.Err()
	case in.depth > maxNesting:
		return nil, fmt.Errorf("generators nest beyond the limit of %d levels", maxNesting)
	case len(kinds) == 0:
		return nil, errors.New("the entry names no generator: check its indentation, and write one with no options as `clusters: {}`")
	case len(kinds) > 1 && in.depth > 0:
		return nil, fmt.Errorf("one entry holds both %s and %s: give each a list item of its own", kinds[0].name, kinds[1].name)
	}
	var all []Row
	for _, k := range kinds {
		rows, err := k.rows()
		if err != nil {
			return nil, fmt.Errorf("%s: %w", k.name, err)
		}
		for i := range rows {
			rows[i].Template = k.template
		}
		all = append(all, rows...)
	}
	return filter(all, g.Selector)
}

// failRow reports one row, and lets the others go on.
func (r *run) failRow(origin string, err error) {
	r.result.Failures = append(r.result.Failures, fmt.Errorf("%s: %w", origin, err))
}

func (r *run) warn(format string, args ...any) {
	const maxWarnings = 20
	if warning := fmt.Sprintf(format, args...); len(r.result.Warnings) < maxWarnings && !slices.Contains(r.result.Warnings, warning) {
		r.result.Warnings = append(r.result.Warnings, warning)
	}
}
