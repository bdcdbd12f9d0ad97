package operate

import (
	"fmt"
	"slices"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

// ObjectPattern picks objects of an app. Any of its fields may be "*", and an empty namespace stands for all.
type ObjectPattern struct {
	v1alpha1.SyncOperationResource
	Excludes bool
}

func (p ObjectPattern) matches(object v1alpha1.ResourceStatus) bool {
	fits := func(pattern, value string) bool { return pattern == "*" || pattern == value }
	return fits(p.Group, object.Group) && fits(p.Kind, object.Kind) && fits(p.Name, object.Name) &&
		(p.Namespace == "" || fits(p.Namespace, object.Namespace))
}

// selectObjects names each object that the patterns pick, because an operation knows no patterns. With none it selects none.
func selectObjects(app *v1alpha1.Application, patterns []ObjectPattern) ([]v1alpha1.SyncOperationResource, error) {
	if len(patterns) == 0 {
		return nil, nil
	}
	var included, excluded []ObjectPattern
	for _, pattern := range patterns {
		if pattern.Excludes {
			excluded = append(excluded, pattern)
			continue
		}
		// A mistyped name must not pass as a sync that succeeded.
		if !slices.ContainsFunc(app.Status.Resources, pattern.matches) {
			return nil, fmt.Errorf("%s has no object %s:%s:%s: see flotilla app resources, after flotilla app refresh if the object is new",
				app.Name, pattern.Group, pattern.Kind, pattern.Name)
		}
		included = append(included, pattern)
	}

	var selected []v1alpha1.SyncOperationResource
	for _, object := range app.Status.Resources {
		picks := func(pattern ObjectPattern) bool { return pattern.matches(object) }
		isIncluded := len(included) == 0 || slices.ContainsFunc(included, picks)
		if isIncluded && !object.Hook && !slices.ContainsFunc(excluded, picks) {
			selected = append(selected,
				v1alpha1.SyncOperationResource{Group: object.Group, Kind: object.Kind, Namespace: object.Namespace, Name: object.Name})
		}
	}
	// An empty selection would sync everything.
	if len(selected) == 0 {
		return nil, fmt.Errorf("the selection leaves no object of %s to sync: see flotilla app resources", app.Name)
	}
	return selected, nil
}
