package tenancy

import (
	"cmp"
	"strings"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

// RendersAs names the project whose repository credentials and build variables the project's apps get.
//
// For the project of an environment that is its parent, so that an app renders the same in both.
// A confined team gains nothing by marking a project of its own so, because it may use that project's parent anyway.
func (p *Project) RendersAs() string {
	return rendersAs(p.levels[0].name, p.levels[0].annotations)
}

// RendersAs is Project.RendersAs, for a preview that lacks the project's ancestors.
func RendersAs(project *v1alpha1.AppProject) string {
	return rendersAs(project.Name, project.Annotations)
}

func rendersAs(name string, annotations map[string]string) string {
	if annotations[v1alpha1.AnnotationSource] == "" {
		return name
	}
	return cmp.Or(strings.TrimSpace(annotations[v1alpha1.AnnotationParent]), name)
}
