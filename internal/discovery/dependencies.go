package discovery

import (
	"maps"
	"path"
	"slices"
	"strings"

	argo "github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// maxWavePairs bounds the annotations, in which each app of a wave names every app of the wave before.
const maxWavePairs = 100_000

// localName is how dependsOn names an app of the same repository and environment.
type localName struct {
	repository  *Repository
	environment string
	baseName    string
}

// addDependencies turns spec.order and each app's dependsOn into the annotation.
func (f *finder) addDependencies() {
	fullNames := map[localName]string{}
	stages := make([][]*App, len(f.spec.Order))
	for _, app := range f.Apps {
		fullNames[localName{app.repository, app.Environment, app.baseName}] = app.Name
		if i := firstCovering(f.spec.Order, app.dir); i >= 0 {
			stages[i] = append(stages[i], app)
		}
	}

	isSeparator := func(r rune) bool { return r == ',' || r == ' ' }
	for _, app := range f.Apps {
		names := strings.FieldsFunc(app.Annotations[argo.AnnotationDependsOn], isSeparator)
		names = append(names, resolveDependsOn(app, fullNames)...)
		stage := firstCovering(f.spec.Order, app.dir)
		if stage > 0 {
			names = append(names, previousStage(app, stages[:stage])...)
		}
		// The user's order replaces the owners', since the two together could form a cycle.
		if stage >= 0 || len(app.dependsOn) > 0 {
			app.waitsFor = nil
		}
		for _, earlier := range app.waitsFor {
			if earlier.Proposed == "" || app.deployment.IsFlux() {
				names = append(names, earlier.Name)
			}
		}
		if len(names) == 0 {
			continue
		}

		slices.Sort(names)
		resource.Annotate(app.Application, argo.AnnotationDependsOn, strings.Join(slices.Compact(names), ","))
	}
}

// orderByEvidence follows Flux's dependsOn, and the sync waves of the Applications that lie together.
func (s *scan) orderByEvidence(apps []*App) {
	// Each cluster's Flux has Kustomizations of the same names.
	type scopedName struct{ place, name string }
	kustomizations := map[scopedName][]*App{}
	waves := map[string]map[int][]*App{}
	placeOf := func(app *App) string {
		environment, _ := environmentIn(path.Dir(app.deployment.File))
		return environment
	}
	named := slices.DeleteFunc(slices.Clone(apps), func(app *App) bool { return app.deployment == nil })
	for _, app := range named {
		d := app.deployment
		if d.IsFlux() {
			name := scopedName{placeOf(app), d.Name}
			kustomizations[name] = append(kustomizations[name], app)
			continue
		}
		dir := path.Dir(d.File)
		if waves[dir] == nil {
			waves[dir] = map[int][]*App{}
		}
		waves[dir][d.Wave] = append(waves[dir][d.Wave], app)
	}

	for _, app := range named {
		for _, name := range app.deployment.DependsOn {
			app.waitsFor = append(app.waitsFor, kustomizations[scopedName{placeOf(app), name}]...)
		}
	}
	for _, dir := range slices.Sorted(maps.Keys(waves)) {
		byWave := waves[dir]
		var previous []*App
		for _, wave := range slices.Sorted(maps.Keys(byWave)) {
			if len(previous)*len(byWave[wave]) > maxWavePairs {
				s.warn("the apps of sync wave %d in %s do not wait for the wave before, because the two exceed the limit of %d pairs",
					wave, dir, maxWavePairs)
				previous = nil
			}
			for _, app := range byWave[wave] {
				app.waitsFor = previous
			}
			previous = byWave[wave]
		}
	}
}

func resolveDependsOn(app *App, fullNames map[localName]string) []string {
	var names []string
	for _, name := range app.dependsOn {
		if full := fullNames[localName{app.repository, app.Environment, name}]; full != "" {
			name = full
		}
		// A list that is inherited may name the app itself.
		if name != app.Name {
			names = append(names, name)
		}
	}
	return names
}

// previousStage names the apps that an app waits for: those of the last earlier stage that has any beside it.
func previousStage(app *App, earlier [][]*App) []string {
	for _, stage := range slices.Backward(earlier) {
		var names []string
		for _, other := range stage {
			// A proposed app may never be synced.
			if deployedTogether(app, other) && other.Proposed == "" {
				names = append(names, other.Name)
			}
		}
		if len(names) > 0 {
			return names
		}
	}
	return nil
}

// deployedTogether counts the app of an application file, which has no environment, as being in all.
func deployedTogether(a, b *App) bool {
	sameEnvironment := a.Environment == b.Environment || a.Environment == "" || b.Environment == ""
	return a.repository == b.repository && sameEnvironment
}
