// Package discovery finds the apps in a repository, and makes an Application for
// each as an AppsSource says. It reads nothing but the files that it is given.
// scan.go says whether a folder is deployed, proposed or skipped.
package discovery

import (
	"cmp"
	"fmt"
	"io/fs"
	"slices"

	argo "github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/evidence"
	"github.com/flotilla-cd/flotilla/internal/resource"
	"github.com/flotilla-cd/flotilla/internal/settings"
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
	// Render, if set, renders a folder of this tree offline, for an app of a name in a namespace.
	Render func(source argo.ApplicationSource, name, namespace string) Rendering
}

// Rendering is the objects of a chart or a kustomization, as JSON.
type Rendering struct {
	Objects [][]byte
	Err     error
	// Depend makes the scan's result depend on all that the render read.
	Depend func()
}

// Inputs is what a scan knows besides the source and its files. Each part may be left out.
type Inputs struct {
	Existing Existing
	// Server gives the address of a destination's cluster, or nothing if it is not registered.
	Server func(argo.ApplicationDestination) string
	// Permits checks an app's cluster against those that are registered, and against its project.
	Permits func(*argo.Application) error
}

// App is one that was found.
type App struct {
	*argo.Application
	// Origin is its folder or file, for messages, and Why what made it an app.
	Origin, Why, Environment string
	Type                     string
	// Proposed says why it is not synced until someone accepts it. It is empty for an app that is deployed.
	Proposed string

	// dir is relative to the scanned folder.
	dir string
	// baseName is its name without the prefix and the environment.
	baseName   string
	repository *Repository
	dependsOn  []string
	// failure keeps it from being made. Others may still wait for it by name.
	failure error

	// The rest is unset for the app of an application file.
	candidate  candidate
	deployment *evidence.Deployment
	layers     []*layer
	// cluster is the address of its destination.
	cluster string
	// isAccepted is true if the user has named it, or it has been deployed before. No doubt counts then.
	isAccepted bool
	// isForEveryCluster is true if the owners deploy it alike to several clusters.
	isForEveryCluster bool
	// waitsFor holds the apps that the evidence deploys before it.
	waitsFor []*App
}

// doubt proposes the app, unless the reason is empty. The first reason is the one that is shown.
func (a *App) doubt(reason string) {
	if a.isOpenToDoubt() {
		a.Proposed = reason
	}
}

func (a *App) isOpenToDoubt() bool { return !a.isAccepted && a.Proposed == "" }

// Passed is a folder or file that looked like an app, and is none.
type Passed struct{ Path, Environment, Why string }

// Result is complete only if it has no failures.
type Result struct {
	Apps     []*App
	Passed   []Passed
	Failures []error
	// FailedSources are where the apps that failed would read, as far as that can be told.
	FailedSources []argo.ApplicationSource
	// ScanFailed is true if a failure has kept a whole repository or revision from being scanned.
	ScanFailed bool
	Warnings   []string
	Lapses     Lapses
	// IncludeAccepts is true if an include names the folder of an app that was proposed until now.
	IncludeAccepts bool
	// Assumptions must hold for the result to be used.
	Assumptions Assumptions
}

// location is a folder of a repository, however its URL is spelt.
type location struct{ repository, path string }

func newLocation(url, dir string) location {
	return location{settings.RepositoryName(url), cleanPath(dir)}
}

func locationOfSource(source *argo.ApplicationSource) location {
	return newLocation(source.RepoURL, source.Path)
}

func (l location) isFolderOf(source argo.ApplicationSource) bool {
	return cleanPath(source.Path) == l.path && locationOfSource(&source) == l
}

// Lapses holds the folders that are there and selected, and are no apps.
type Lapses map[location]bool

// Has reports whether an Application's folder has only stopped looking like an app.
func (l Lapses) Has(app *argo.Application) bool {
	return app.Spec.Source != nil && l[locationOfSource(app.Spec.Source)]
}

// finder is one run over all repositories and environments.
type finder struct {
	*Result
	source       *v1alpha1.AppsSource
	spec         *v1alpha1.AppsSourceSpec
	root         string
	inputs       Inputs
	environments []*environment
	// seen holds the existing Applications that were asked about, by name.
	seen map[string]*argo.Application
	// evidenceChildren holds the existing children that were made from evidence.
	evidenceChildren map[location][]*argo.Application
	// guessedChildren names those that were deployed as guesses.
	guessedChildren map[location]string
	// trialRenders and comparedFiles count the work that has limits.
	trialRenders, comparedFiles int
	// reported holds the text of each failure and warning.
	reported map[string]bool
	// claimed holds the Applications of application files, which are made once however many environments see them.
	claimed map[string]bool
}

// Discover finds a source's apps.
func Discover(source *v1alpha1.AppsSource, repositories []Repository, inputs Inputs) *Result {
	f := &finder{
		Result:   &Result{Lapses: Lapses{}, Assumptions: Assumptions{}},
		source:   source,
		spec:     &source.Spec,
		root:     cleanPath(source.Spec.Path),
		inputs:   inputs,
		seen:     map[string]*argo.Application{},
		reported: map[string]bool{},
		claimed:  map[string]bool{},
	}
	f.indexChildren()
	var err error
	f.environments, err = f.readEnvironments()
	if err != nil {
		f.fail(err)
		f.ScanFailed = true
		return f.Result
	}

	for i := range repositories {
		f.scanRepository(&repositories[i])
	}
	doubtClashes(f.Apps)
	f.resolveNameConflicts()
	f.markProposed()
	f.addDependencies()
	f.linkFollowers()

	for _, app := range f.Apps {
		if app.failure != nil {
			f.fail(app.failure)
			f.FailedSources = append(f.FailedSources, app.Spec.AllSources()...)
		}
	}
	f.Apps = slices.DeleteFunc(f.Apps, func(app *App) bool { return app.failure != nil })
	return f.Result
}

func (f *finder) scanRepository(repository *Repository) {
	// Environments at one revision share its layout and its evidence.
	layouts := map[string]*layout{}
	intents := map[string]*intent{}
	for _, env := range f.environments {
		revision := cmp.Or(env.Revision, f.spec.Revision, repository.Revision, "HEAD")
		if layouts[revision] == nil {
			read, err := f.readLayout(repository, revision)
			if err != nil {
				f.fail(err)
				f.ScanFailed = true
				continue
			}
			layouts[revision] = read
			intents[revision] = f.readIntent(repository, read)
			for _, warning := range intents[revision].warnings() {
				f.warn("%s", warning)
			}
		}

		s := &scan{finder: f, layout: layouts[revision], intent: intents[revision], repository: repository, revision: revision, env: env}
		s.run()
	}
}

// markProposed turns off the automation of the apps that are in doubt, and notes what that and the evidence depend on.
func (f *finder) markProposed() {
	for _, app := range f.Apps {
		if app.layers == nil {
			continue
		}
		at := locationOfSource(app.Spec.Source)
		if _, isAssumed := f.Assumptions[app.Name]; !isAssumed && app.deployment != nil {
			f.assume(app.Name, at, unsettled, settledByEvidence, settledByAnother)
		}
		live := f.existing(app.Name)
		if live != nil && live.Annotations[v1alpha1.AnnotationProposed] != "" && app.candidate.isIncluded {
			f.IncludeAccepts = true
		}
		if app.Proposed == "" {
			continue
		}
		f.assume(app.Name, at, unsettled)
		resource.Annotate(app, v1alpha1.AnnotationProposed, app.Proposed)
		if app.Spec.SyncPolicy != nil {
			app.Spec.SyncPolicy.Automated = nil
		}
		app.Spec.Normalize()
	}
}

func (f *finder) warn(format string, args ...any) {
	warning := fmt.Sprintf(format, args...)
	if !f.reported[warning] {
		f.reported[warning] = true
		f.Warnings = append(f.Warnings, warning)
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
