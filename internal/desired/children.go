package desired

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/children"
	"github.com/flotilla-cd/flotilla/internal/discovery"
	"github.com/flotilla-cd/flotilla/internal/readset"
	"github.com/flotilla-cd/flotilla/internal/source"
)

// Failure is a part of a parent that gave no child.
type Failure struct {
	// Reason is that of the parent's condition.
	Reason string
	Err    error
}

// Children is what a parent makes. It is complete only if it has no failures, and immutable.
type Children struct {
	// Applications is ordered by name.
	Applications []*v1alpha1.Application
	// Rejected has those that were generated, and that a failure keeps from being written.
	Rejected []*v1alpha1.Application
	Failures []Failure
	// HasUnknownChildren says that a failure may hide children whose folders nobody can name.
	HasUnknownChildren bool
	Warnings           []string
	Reads              *readset.Set
	// Projects are those of a source's environments. They must exist before the Applications do.
	Projects []*v1alpha1.AppProject
	// Pending says that a repository or a service has yet to answer.
	Pending bool
	// Questions are those that were put to services.
	Questions []fmt.Stringer
	// MayEmpty says that having no children is normal, as for pull requests.
	MayEmpty bool
	// Caution, if set, says why deleting a child needs approval however few go.
	Caution func(*v1alpha1.Application) string
	// Previews holds the head of each child's pull request, as a Revision. PullRequestRepositories lists where those can be.
	Previews                map[types.NamespacedName]source.Ref
	PullRequestRepositories []source.Ref
	// Assumptions are what a source took its existing children to be.
	Assumptions discovery.Assumptions

	// failedSources has a folder for each failure that has kept a child from being generated at all.
	failedSources []v1alpha1.ApplicationSource
	// dependencies holds what they depend on besides files, by a description of each.
	dependencies map[string]dependency
	byRow        map[rowDigest]*v1alpha1.Application
}

// dependency is something about the World that children were made from.
type dependency struct {
	// evaluate gives its value now, and value is what that was then.
	evaluate func(context.Context, *World) string
	value    string
}

// Missing lists the children that were rejected, the others that have not been made, and stand-ins for those that could not be generated.
func (c *Children) Missing(existing children.Existing, isMade func(*v1alpha1.Application) bool) []*v1alpha1.Application {
	missing := slices.Concat(c.Rejected, c.standIns(existing))
	for _, app := range c.Applications {
		if !isMade(app) {
			missing = append(missing, app)
		}
	}
	return missing
}

// IsCurrent reports whether the same parent would give the same children now.
func (c *Children) IsCurrent(ctx context.Context, world World) bool {
	if c == nil {
		return false
	}

	holds := c.Reads.IsCurrent(ctx, world.Sources)
	// The loop does not stop early, since asking a service is what keeps its answer current.
	for _, d := range c.dependencies {
		if d.evaluate(ctx, &world) != d.value {
			holds = false
		}
	}
	return holds
}
