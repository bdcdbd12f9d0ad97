package desired

import (
	"cmp"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/children"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// Owners gives the set or source of each generated Application and project.
// In a preview it stands in for the API server, which gives a name to the first that asks.
type Owners map[resource.Key]resource.Key

// Keep gives a parent the names that it had before a change and still generates, ahead of any newcomer.
func (o Owners) Keep(parent resource.Key, generated *Children, before Owners) {
	var keys []resource.Key
	for _, project := range generated.Projects {
		keys = append(keys, childKey(parent, resource.Project, project))
	}
	for _, app := range generated.Applications {
		keys = append(keys, childKey(parent, resource.Application, app))
	}
	for _, key := range keys {
		_, isTaken := o[key]
		if !isTaken && before[key] == parent {
			o[key] = parent
		}
	}
}

// Claim gives a parent the names that are free. In the result, a failure takes the place of each child that is another's.
func (o Owners) Claim(parent resource.Key, generated *Children) *Children {
	result := *generated
	result.Projects = nil
	result.Applications = nil
	result.Failures = slices.Clone(generated.Failures)
	result.Rejected = slices.Clone(generated.Rejected)
	claim := func(key resource.Key) bool {
		owner, isTaken := o[key]
		if !isTaken || owner == parent {
			o[key] = parent
			return true
		}
		err := fmt.Errorf("the %s %q: %w", key.Kind, key.Name, children.NameTaken(owner.Kind, owner.Name, parent.Kind, parent.Name))
		result.Failures = append(result.Failures, Failure{Reason: v1alpha1.ReasonValidationError, Err: err})
		return false
	}

	lostProjects := map[string]bool{}
	for _, project := range generated.Projects {
		isOurs := claim(childKey(parent, resource.Project, project))
		if isOurs {
			result.Projects = append(result.Projects, project)
		} else {
			lostProjects[project.Name] = true
		}
	}
	for _, app := range generated.Applications {
		if lostProjects[app.Spec.Project] {
			result.Rejected = append(result.Rejected, app)
			continue
		}
		isOurs := claim(childKey(parent, resource.Application, app))
		if isOurs {
			result.Applications = append(result.Applications, app)
		} else {
			result.Rejected = append(result.Rejected, app)
		}
	}
	return &result
}

func childKey(parent resource.Key, kind schema.GroupKind, child metav1.Object) resource.Key {
	return resource.NewKey(kind, cmp.Or(child.GetNamespace(), parent.Namespace), child.GetName())
}
