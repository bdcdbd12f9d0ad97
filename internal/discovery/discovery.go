// Package discovery finds the apps in a repository, and makes an Application for
// each as an AppsSource says. It reads nothing but the files that it is given.
package discovery

import (
	"cmp"
	"io/fs"
	"slices"

	argo "github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
)

// Repository is one to scan.
type Repository struct {
	URL, Revision string
	// Name is set for one of an organisation's, and starts the names of its apps.
	Name string
	Open func(revision string) (Tree, error)
}

// Tree is a repository at one revision. It must be safe for concurrent use.
type Tree struct {
	fs.FS
	// DefaultBranches are the names that mean the same as HEAD.
	DefaultBranches []string
	// Matters, if set, is told that only so much of a file's content made a difference.
	Matters func(name string, unchanged func(content []byte) bool)
}

// App is one that was found.
type App struct {
	*argo.Application
	// Origin is its folder or file, for messages, and Why what made it an app.
	Origin, Why, Environment string
	Type                     string

	// dir is relative to the scanned folder.
	dir string
	// baseName is its name without the prefix and the environment.
	baseName   string
	repository *Repository
	dependsOn  []string
	// failure keeps it from being made. Others may still wait for it by name.
	failure error
}

// Passed is a folder or file that looked like an app, and is none.
type Passed struct{ Path, Environment, Why string }

// Result is complete only if it has no failures.
type Result struct {
	Apps     []*App
	Passed   []Passed
	Failures []error
	Lapses   Lapses
}

type location struct{ url, path string }

// Lapses holds the folders that are there and selected, and are no apps.
type Lapses map[location]bool

// Has reports whether an Application's folder has only stopped looking like an app.
func (l Lapses) Has(app *argo.Application) bool {
	return app.Spec.Source != nil && l[location{app.Spec.Source.RepoURL, app.Spec.Source.Path}]
}

// finder is one run over all repositories and environments.
type finder struct {
	*Result
	source *v1alpha1.AppsSource
	spec   *v1alpha1.AppsSourceSpec
	root   string
	// reported holds the text of each failure.
	reported map[string]bool
	// claimed holds the Applications of application files, which are made once however many environments see them.
	claimed map[string]bool
}

// Discover finds a source's apps. existing, which may be nil, gives the child that has a name now.
func Discover(source *v1alpha1.AppsSource, repositories []Repository, existing func(name string) *argo.Application) *Result {
	f := &finder{
		Result:   &Result{Lapses: Lapses{}},
		source:   source,
		spec:     &source.Spec,
		root:     cleanPath(source.Spec.Path),
		reported: map[string]bool{},
		claimed:  map[string]bool{},
	}
	environments, err := f.environments()
	if err != nil {
		f.fail(err)
		return f.Result
	}

	for i := range repositories {
		f.scanRepository(&repositories[i], environments)
	}
	f.resolveNameConflicts(existing)
	f.addDependencies()

	for _, app := range f.Apps {
		if app.failure != nil {
			f.fail(app.failure)
		}
	}
	f.Apps = slices.DeleteFunc(f.Apps, func(app *App) bool { return app.failure != nil })
	return f.Result
}

func (f *finder) scanRepository(repository *Repository, environments []*environment) {
	// Environments at one revision share its layout.
	layouts := map[string]*layout{}
	for _, env := range environments {
		revision := cmp.Or(env.Revision, f.spec.Revision, repository.Revision, "HEAD")
		if layouts[revision] == nil {
			read, err := f.readLayout(repository, revision, environments)
			if err != nil {
				f.fail(err)
				continue
			}
			layouts[revision] = read
		}

		s := &scan{finder: f, layout: layouts[revision], repository: repository, revision: revision, env: env}
		s.run()
	}
}

// fail reports a cause once, however many apps or environments it hits.
func (f *finder) fail(err error) {
	if f.reported[err.Error()] {
		return
	}
	f.reported[err.Error()] = true
	f.Failures = append(f.Failures, err)
}
