package children

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	flotilla "github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/guard"
)

// sameMaker compares the annotations of a project with a source's name and confinement. The confinement
// counts because a confined team can choose any name for a source, and write any source's name on a project.
func sameMaker(project *v1alpha1.AppProject, source, boundary string) bool {
	return project.Annotations[v1alpha1.AnnotationSource] == source && project.Annotations[v1alpha1.AnnotationConfinedTo] == boundary
}

// OwnsProject reports whether the parent is the source that made a project. It goes by name, so it holds after a restore.
func (p *Parent) OwnsProject(project *v1alpha1.AppProject) bool {
	isSourceBesideIt := p.Reference.Kind == flotilla.KindAppsSource && p.Namespace == project.Namespace
	return isSourceBesideIt && sameMaker(project, p.Reference.Name, p.Annotations[v1alpha1.AnnotationConfinedTo])
}

// CheckProjectOwner objects to a stored project that has the name of a generated one, and is not the same source's.
// A project is never adopted unasked, because other apps may depend on what it permits.
func CheckProjectOwner(generated, stored *v1alpha1.AppProject) error {
	source := generated.Annotations[v1alpha1.AnnotationSource]
	owner := stored.Annotations[v1alpha1.AnnotationSource]
	switch {
	case sameMaker(stored, source, generated.Annotations[v1alpha1.AnnotationConfinedTo]):
		return nil
	case owner == "":
		return fmt.Errorf("it already exists, and AppsSource %s did not make it: rename one, or hand it over with the annotation %s=%s",
			source, v1alpha1.AnnotationSource, source)
	case owner == source:
		return fmt.Errorf("it already exists, and its annotation %s differs from that of AppsSource %s: rename one",
			v1alpha1.AnnotationConfinedTo, source)
	}
	return NameTaken(flotilla.KindAppsSource, owner, flotilla.KindAppsSource, source)
}

// UpdateProject returns a stored project with the fields that its source writes put right. All else is left to others,
// since nothing in a project can permit more than its parent does. It returns nil if there is no change to make.
func (p *Parent) UpdateProject(generated, stored *v1alpha1.AppProject) *v1alpha1.AppProject {
	if !p.MayUpdate() || v1alpha1.IsPaused(stored) || stored.DeletionTimestamp != nil {
		return nil
	}
	updated := stored.DeepCopy()
	updated.Labels = labels.Merge(stored.Labels, generated.Labels)
	updated.Annotations = labels.Merge(stored.Annotations, generated.Annotations)
	updated.Spec.SourceRepos = slices.Clone(generated.Spec.SourceRepos)
	updated.Spec.SourceNamespaces = slices.Clone(generated.Spec.SourceNamespaces)
	updated.Spec.Destinations = slices.Clone(generated.Spec.Destinations)
	updated.Spec.ClusterResourceWhitelist = slices.Clone(generated.Spec.ClusterResourceWhitelist)
	if equality.Semantic.DeepEqual(updated, stored) {
		return nil
	}
	return updated
}

// SurplusProjects lists the parent's projects that it no longer generates.
func (p *Parent) SurplusProjects(generated, stored []*v1alpha1.AppProject) []*v1alpha1.AppProject {
	var surplus []*v1alpha1.AppProject
	for _, project := range stored {
		isGenerated := func(other *v1alpha1.AppProject) bool { return other.Name == project.Name }
		if p.OwnsProject(project) && project.DeletionTimestamp == nil && !slices.ContainsFunc(generated, isGenerated) {
			surplus = append(surplus, project)
		}
	}
	return surplus
}

// ProjectRemoval is a project that its source no longer wants, and the guards' verdict on it.
type ProjectRemoval struct {
	Project *v1alpha1.AppProject
	Verdict guard.Verdict
}

// JudgeProjects passes projects through the guards.
func JudgeProjects(projects []*v1alpha1.AppProject, facts guard.SurplusProjects) []ProjectRemoval {
	removals := make([]ProjectRemoval, len(projects))
	for i, project := range projects {
		removals[i] = ProjectRemoval{Project: project, Verdict: facts.Judge(project)}
	}
	return removals
}
