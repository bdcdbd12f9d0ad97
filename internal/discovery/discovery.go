// Package discovery finds the apps in a repository, and makes an Application for
// each as an AppsSource says. It reads nothing but the files that it is given.
package discovery

import (
	"cmp"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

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

	// dir is relative to the scanned folder. stem is its name before the prefix and the environment.
	dir, stem  string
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
	failed map[string]bool
	// claimed holds the Applications of application files, which are made once however many environments see them.
	claimed map[string]bool
}

// Discover finds a source's apps. existing, which may be nil, gives the child that has a name now.
func Discover(source *v1alpha1.AppsSource, repositories []Repository, existing func(name string) *argo.Application) *Result {
	f := &finder{
		Result: &Result{Lapses: Lapses{}}, source: source, spec: &source.Spec, root: cleanPath(source.Spec.Path),
		failed: map[string]bool{}, claimed: map[string]bool{},
	}
	environments, err := f.environments()
	if err != nil {
		f.fail(err)
		return f.Result
	}
	for i := range repositories {
		repository, layouts := &repositories[i], map[string]*layout{}
		for _, env := range environments {
			revision := cmp.Or(env.Revision, f.spec.Revision, repository.Revision, "HEAD")
			if layouts[revision] == nil {
				if layouts[revision], err = f.read(repository, revision, environments); err != nil {
					f.fail(err)
					continue
				}
			}
			(&sweep{finder: f, repository: repository, revision: revision, layout: layouts[revision], env: env}).run()
		}
	}
	f.settleNames(existing)
	f.addDependencies()
	for _, app := range f.Apps {
		if app.failure != nil {
			f.fail(app.failure)
		}
	}
	f.Apps = slices.DeleteFunc(f.Apps, func(app *App) bool { return app.failure != nil })
	return f.Result
}

// fail reports a cause once, however many apps or environments it hits.
func (f *finder) fail(err error) {
	if !f.failed[err.Error()] {
		f.failed[err.Error()], f.Failures = true, append(f.Failures, err)
	}
}

// environment is the source's settings for one environment, or for the only one.
type environment struct {
	v1alpha1.Environment
	defaults []*layer
}

func (f *finder) environments() ([]*environment, error) {
	common, err := specLayer("spec.defaults", f.spec.Defaults)
	if err != nil {
		return nil, err
	}
	listed := f.spec.Environments
	if len(listed) == 0 {
		listed = []v1alpha1.Environment{{}}
	}
	patterns := slices.Concat(f.spec.Order, f.spec.ApplicationFiles)
	for _, rule := range f.spec.Projects {
		patterns = append(patterns, rule.Path)
	}
	var environments []*environment
	for _, given := range listed {
		own, err := specLayer("the defaults of environment "+given.Name, given.Defaults)
		if err != nil {
			return nil, err
		}
		if own.ofEnvironment = true; len(given.Include) == 0 {
			given.Include = f.spec.Include
		}
		given.Exclude = slices.Concat(f.spec.Exclude, given.Exclude)
		environments, patterns = append(environments, &environment{given, []*layer{common, own}}), slices.Concat(patterns, given.Include, given.Exclude)
	}
	for _, pattern := range patterns {
		if !doublestar.ValidatePattern(pattern) {
			return nil, fmt.Errorf("the pattern %q is malformed: check its brackets and braces", pattern)
		}
	}
	return environments, nil
}

func (f *finder) isEnvironment(name string) bool {
	return slices.ContainsFunc(f.spec.Environments, func(e v1alpha1.Environment) bool { return e.Name == name })
}

// cleanPath takes a leading ./ or /, and a trailing /, as people type them.
func cleanPath(name string) string { return path.Join(".", strings.TrimSpace(name)) }

func segments(dir string) []string {
	if dir == "." {
		return nil
	}
	return strings.Split(dir, "/")
}

// covers reports whether a pattern matches a folder, or one above it.
func covers(pattern, dir string) bool {
	for pattern = cleanPath(pattern); dir != "."; dir = path.Dir(dir) {
		if doublestar.MatchUnvalidated(pattern, dir) {
			return true
		}
	}
	return pattern == "." || pattern == "**"
}

func covering(patterns []string, dir string) int {
	return slices.IndexFunc(patterns, func(pattern string) bool { return covers(pattern, dir) })
}
