package tenancy

import (
	"fmt"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/resource"
	"github.com/flotilla-cd/flotilla/internal/settings"
)

// IsInherited reports whether objects of the kind carry their maker's confinement with them.
func IsInherited(kind schema.GroupKind) bool {
	return resource.MakesApps(kind) || kind == resource.Project
}

// confines reports whether the project is confined. A mistyped value counts as true.
func (r *rules) confines() bool {
	text, isSet := r.annotations[v1alpha1.AnnotationConfine]
	if !isSet {
		return false
	}
	value, err := strconv.ParseBool(text)
	return value || err != nil
}

// Boundary is the nearest confined project, among this one and its ancestors, or empty.
func (p *Project) Boundary() string {
	if i := slices.IndexFunc(p.levels, (*rules).confines); i >= 0 {
		return p.levels[i].name
	}
	return ""
}

func escapeError(project, boundary string) error {
	return fmt.Errorf("project %q is not permitted beneath the confined project %q: "+
		"use that one, or one that descends from it through %s", project, boundary, v1alpha1.AnnotationParent)
}

// checkDescent keeps a project that a confined app made beneath that app's project, whatever became of its parents since.
func (p *Project) checkDescent() error {
	for i, level := range p.levels {
		boundary := level.annotations[v1alpha1.AnnotationConfinedTo]
		ancestors := Project{levels: p.levels[i+1:]}
		if boundary != "" && !ancestors.Within(boundary) {
			return escapeError(level.name, boundary)
		}
	}
	return nil
}

// InControlPlane goes by the namespace alone, since the local cluster may be registered under any address.
func (p *Project) InControlPlane(key resource.Key) bool { return key.Namespace == p.settings.Namespace }

// checkConfined limits what the apps of a confined project may have in the control plane.
func (p *Project) checkConfined(level *rules, key resource.Key) error {
	if !level.confines() {
		return nil
	}
	isControlPlaneNamespace := key == resource.NewKey(resource.Namespace, "", p.settings.Namespace)
	if !p.InControlPlane(key) && !isControlPlaneNamespace {
		return nil
	}

	if !IsInherited(key.GroupKind()) {
		return fmt.Errorf("%s is not permitted in project %q, which is confined: "+
			"in the control plane it may have only Applications, ApplicationSets, AppsSources and AppProjects", key, level.name)
	}
	if key.GroupKind() != resource.Project {
		return nil
	}

	selfAndAncestors := Project{levels: p.levels[slices.Index(p.levels, level):]}
	isGlobal := slices.ContainsFunc(p.settings.Config.GlobalProjects, func(global settings.GlobalProject) bool {
		return global.ProjectName == key.Name
	})
	if selfAndAncestors.Within(key.Name) || isGlobal || key.Name == v1alpha1.DefaultProject {
		return fmt.Errorf("%s is not permitted in project %q, which is confined: "+
			"it cannot edit itself, its ancestors, the default project or a global one", key, level.name)
	}
	return nil
}

// CheckDescendant checks the projects that an Application, set, source or project
// puts itself under. One that does not exist yet passes, and is checked when it is used.
func (p *Project) CheckDescendant(key resource.Key, projects []string) error {
	boundary := p.Boundary()
	if boundary == "" {
		return nil
	}
	for _, name := range projects {
		if name == "" {
			return fmt.Errorf("%s is not permitted beneath the confined project %q without a parent: annotate it with %s=%s",
				key, boundary, v1alpha1.AnnotationParent, boundary)
		}
		named, err := Resolve(name, p.projects, p.settings)
		if err == nil && !named.Within(boundary) {
			return fmt.Errorf("%s: %w", key, escapeError(name, boundary))
		}
	}
	return nil
}

// Encloses reports whether a mark of confinement is this project's boundary, or lies beneath it.
func (p *Project) Encloses(confinedTo string) bool {
	if confinedTo == "" {
		return false
	}
	marked, err := Resolve(confinedTo, p.projects, p.settings)
	return err == nil && marked.Within(p.Boundary())
}
