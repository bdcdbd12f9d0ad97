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

var errTooManyRows = errors.New("the rows exceed the limit of 100,000, or of 5 million values in all: " +
	"narrow the generators, or split the set")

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
	// Folders are those in which git generators found it.
	Folders []Folder
	// Template is its generator's own, if any.
	Template *v1alpha1.ApplicationSetTemplate
}

// Folder is a folder of a repository.
type Folder struct{ RepoURL, Path string }

// Result is complete only if it has no failures.
type Result struct {
	Rows     []Row
	Failures []error
	// FailedFolders has a folder once for each of its rows that failed.
	FailedFolders []Folder
	// HasUnknownRows is true if a generator has failed as a whole, or a row that came from no folder.
	HasUnknownRows bool
	Warnings       []string
}

// run is one evaluation of a set's generators.
type run struct {
	Inputs
	engine *render.Engine
	result Result
	// copies counts the values that were copied, against maxCopies.
	copies int
}

// Generate runs a set's generators in order.
func Generate(generators []v1alpha1.Generator, engine *render.Engine, inputs Inputs) Result {
	r := &run{Inputs: inputs, engine: engine}
	for i := range generators {
		earlierFailures := len(r.result.Failures)

		rows, err := r.generate(&generators[i], scope{})
		switch {
		case err != nil:
			r.fail(err)
			r.result.HasUnknownRows = true
		case len(r.result.Rows)+len(rows) > maxRows:
			r.fail(errTooManyRows)
			r.result.HasUnknownRows = true
		default:
			r.result.Rows = append(r.result.Rows, rows...)
		}

		newFailures := r.result.Failures[earlierFailures:]
		for j, failure := range newFailures {
			newFailures[j] = fmt.Errorf("spec.generators[%d]: %w", i, failure)
		}
	}
	return r.result
}

// scope is a generator's place within matrices and merges.
type scope struct {
	depth int
	// outer holds the parameters of the generators before it, in enclosing matrices.
	outer render.Row
}

// namedGenerator is one of the generators that an entry of a list names. Most entries name one.
type namedGenerator struct {
	name     string
	template *v1alpha1.ApplicationSetTemplate
	rows     func() ([]Row, error)
}

func (r *run) generatorsOf(g *v1alpha1.Generator, in scope) []namedGenerator {
	var named []namedGenerator
	add := func(name string, template *v1alpha1.ApplicationSetTemplate, rows func() ([]Row, error)) {
		named = append(named, namedGenerator{name: name, template: template, rows: rows})
	}

	if g.List != nil {
		add("list", g.List.Template, func() ([]Row, error) { return r.list(g.List) })
	}
	if g.Clusters != nil {
		add("clusters", g.Clusters.Template, func() ([]Row, error) { return r.clusters(g.Clusters) })
	}
	if g.Git != nil {
		add("git", g.Git.Template, func() ([]Row, error) { return r.git(g.Git) })
	}
	if g.Matrix != nil {
		add("matrix", g.Matrix.Template, func() ([]Row, error) { return r.matrix(g.Matrix, in) })
	}
	if g.Merge != nil {
		add("merge", g.Merge.Template, func() ([]Row, error) { return r.merge(g.Merge, in) })
	}
	if g.SCMProvider != nil {
		add("scmProvider", g.SCMProvider.Template, func() ([]Row, error) { return r.scmProvider(g.SCMProvider) })
	}
	if g.PullRequest != nil {
		add("pullRequest", g.PullRequest.Template, func() ([]Row, error) { return r.pullRequest(g.PullRequest) })
	}
	if g.Plugin != nil {
		add("plugin", g.Plugin.Template, func() ([]Row, error) { return r.plugin(g.Plugin) })
	}
	if decisions := g.ClusterDecisionResource; decisions != nil {
		add("clusterDecisionResource", decisions.Template, func() ([]Row, error) { return r.clusterDecisions(decisions) })
	}
	return named
}

func (r *run) generate(g *v1alpha1.Generator, in scope) ([]Row, error) {
	named := r.generatorsOf(g, in)
	switch {
	case g.Err() != nil:
		return nil, g.Err()
	case in.depth > maxNesting:
		return nil, fmt.Errorf("generators nest beyond the limit of %d levels", maxNesting)
	case len(named) == 0:
		return nil, errors.New("the entry names no generator: check its indentation, and write one with no options as `clusters: {}`")
	case len(named) > 1 && in.depth > 0:
		return nil, fmt.Errorf("one entry holds both %s and %s: give each a list item of its own", named[0].name, named[1].name)
	}

	var all []Row
	for _, generator := range named {
		rows, err := generator.rows()
		if err != nil {
			return nil, fmt.Errorf("%s: %w", generator.name, err)
		}
		for i := range rows {
			rows[i].Template = generator.template
		}
		all = append(all, rows...)
	}
	return filter(all, g.Selector)
}

func (r *run) fail(err error) { r.result.Failures = append(r.result.Failures, err) }

// failRow reports one row, and lets the others go on.
func (r *run) failRow(row Row, err error) {
	r.fail(fmt.Errorf("%s: %w", row.Origin, err))
	r.result.FailedFolders = append(r.result.FailedFolders, row.Folders...)
	if len(row.Folders) == 0 {
		r.result.HasUnknownRows = true
	}
}

// joinFolders gives the folders of a row that is made of two, each once.
func joinFolders(first, second Row) []Folder {
	return slices.Concat(first.Folders, foldersOnlyIn(second, first))
}

func foldersOnlyIn(row, other Row) []Folder {
	return slices.DeleteFunc(slices.Clone(row.Folders), func(folder Folder) bool { return slices.Contains(other.Folders, folder) })
}

func (r *run) warn(format string, args ...any) {
	const maxWarnings = 20
	warning := fmt.Sprintf(format, args...)
	if len(r.result.Warnings) < maxWarnings && !slices.Contains(r.result.Warnings, warning) {
		r.result.Warnings = append(r.result.Warnings, warning)
	}
}
