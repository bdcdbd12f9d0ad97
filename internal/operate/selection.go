package operate

import (
	"fmt"
	"slices"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/health"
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
			selected = append(selected, nameOfObject(object))
		}
	}
	// An empty selection would sync everything.
	if len(selected) == 0 {
		return nil, fmt.Errorf("the selection leaves no object of %s: see flotilla app resources", app.Name)
	}
	return selected, nil
}

// narrowedTo returns an app whose sync status and health are those of the objects that the patterns pick.
func narrowedTo(app *v1alpha1.Application, patterns []ObjectPattern) (*v1alpha1.Application, error) {
	// An app that could not be compared lists the objects of an older commit.
	if len(patterns) == 0 || SyncStatus(app) == v1alpha1.SyncStatusUnknown {
		return app, nil
	}
	selected, err := selectObjects(app, patterns)
	if err != nil {
		return nil, err
	}

	narrowed := app.DeepCopy()
	status := &narrowed.Status
	status.Sync.Status = v1alpha1.SyncStatusSynced
	status.Health = v1alpha1.AppHealthStatus{Status: v1alpha1.HealthHealthy}
	status.Resources = slices.DeleteFunc(status.Resources, func(object v1alpha1.ResourceStatus) bool {
		return !slices.Contains(selected, nameOfObject(object))
	})
	for _, object := range status.Resources {
		if object.Status != v1alpha1.SyncStatusSynced {
			status.Sync.Status = v1alpha1.SyncStatusOutOfSync
		}
		if object.Health != nil {
			status.Health.Status = health.Worse(status.Health.Status, object.Health.Status)
		}
	}
	return narrowed, nil
}

func nameOfObject(object v1alpha1.ResourceStatus) v1alpha1.SyncOperationResource {
	return v1alpha1.SyncOperationResource{Group: object.Group, Kind: object.Kind, Namespace: object.Namespace, Name: object.Name}
}
