package discovery

import (
	"slices"
	"strings"

	argo "github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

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
		if stage := firstCovering(f.spec.Order, app.dir); stage > 0 {
			names = append(names, previousStage(app, stages[:stage])...)
		}
		if len(names) == 0 {
			continue
		}

		slices.Sort(names)
		resource.Annotate(app.Application, argo.AnnotationDependsOn, strings.Join(slices.Compact(names), ","))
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
			if deployedTogether(app, other) {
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
