// Package tenancy answers one question: may this Application do this? It does
// no I/O, and denies whatever a project does not permit.
package tenancy

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/resource"
	"github.com/flotilla-cd/flotilla/internal/settings"
)

// ErrNoProject marks a project that does not exist.
var ErrNoProject = errors.New("does not exist")

const maxAncestors = 16

// Projects finds the control plane's AppProjects. Callers do not change what it returns.
type Projects interface {
	Project(name string) (*v1alpha1.AppProject, bool)
	ProjectNames() []string
}

// Project is an AppProject and its ancestors. Whatever it permits has passed all of them.
type Project struct {
	// levels holds the project itself, then its parent, and so on.
	levels   []*rules
	projects Projects
	settings *settings.Settings
}

// rules is one AppProject, with all that it gains from Secrets and global projects.
type rules struct {
	name        string
	annotations map[string]string
	spec        v1alpha1.AppProjectSpec
	settings    *settings.Settings
}

// Default is the project that permits everything.
func Default(namespace string) *v1alpha1.AppProject {
	return &v1alpha1.AppProject{
		ObjectMeta: metav1.ObjectMeta{Name: v1alpha1.DefaultProject, Namespace: namespace},
		Spec: v1alpha1.AppProjectSpec{
			SourceRepos:              []string{"*"},
			Destinations:             []v1alpha1.ApplicationDestination{{Server: "*", Namespace: "*"}},
			ClusterResourceWhitelist: []v1alpha1.ClusterResourceRule{{Group: "*", Kind: "*"}},
		},
	}
}

// Resolve builds the effective project.
func Resolve(name string, projects Projects, s *settings.Settings) (*Project, error) {
	p := &Project{projects: projects, settings: s}
	next := name
	for next != "" {
		stored, found := projects.Project(next)
		switch {
		case !found && next == name:
			return nil, fmt.Errorf("project %q %w: create that AppProject in namespace %s, or correct spec.project",
				name, ErrNoProject, s.Namespace)
		case !found:
			return nil, fmt.Errorf("project %q descends from %q, which is missing: create it, or correct the annotation %s",
				name, next, v1alpha1.AnnotationParent)
		case p.Within(next) || len(p.levels) > maxAncestors:
			return nil, fmt.Errorf("the parents of project %q form a cycle, or exceed the limit of %d: correct the annotation %s of %q",
				name, maxAncestors, v1alpha1.AnnotationParent, p.levels[len(p.levels)-1].name)
		}

		level, err := newRules(stored, projects, s)
		if err != nil {
			return nil, err
		}
		p.levels = append(p.levels, level)
		next = strings.TrimSpace(level.annotations[v1alpha1.AnnotationParent])
	}
	return p, p.checkDescent()
}

// WithAncestors lists a project as it is stored, then its parent, and so on, as far as they exist.
func WithAncestors(name string, projects Projects) []*v1alpha1.AppProject {
	var all []*v1alpha1.AppProject
	for name != "" && len(all) <= maxAncestors {
		stored, found := projects.Project(name)
		if !found {
			break
		}
		all = append(all, stored)
		name = strings.TrimSpace(stored.Annotations[v1alpha1.AnnotationParent])
	}
	return all
}

// Name is the project's own.
func (p *Project) Name() string { return p.levels[0].name }

// Specs lists the rules of the project and of its ancestors, with what each gains from global projects. Do not change them.
func (p *Project) Specs() []*v1alpha1.AppProjectSpec {
	specs := make([]*v1alpha1.AppProjectSpec, len(p.levels))
	for i, level := range p.levels {
		specs[i] = &level.spec
	}
	return specs
}

// Within reports whether the project is the named one, or descends from it.
func (p *Project) Within(name string) bool {
	return slices.ContainsFunc(p.levels, func(level *rules) bool { return level.name == name })
}

// checkLevels gives the first objection, from the project itself upwards.
func (p *Project) checkLevels(check func(*rules) error) error {
	for i, level := range p.levels {
		err := check(level)
		if err == nil {
			continue
		}
		if i > 0 {
			return fmt.Errorf("%w (project %q descends from it)", err, p.Name())
		}
		return err
	}
	return nil
}

func newRules(stored *v1alpha1.AppProject, projects Projects, s *settings.Settings) (*rules, error) {
	name := stored.Name
	if err := v1alpha1.Malformed(stored); err != nil {
		return nil, fmt.Errorf("project %q: %w", name, err)
	}

	r := &rules{name: name, annotations: stored.Annotations, spec: stored.Spec, settings: s}
	for _, global := range s.Config.GlobalProjects {
		selector, err := metav1.LabelSelectorAsSelector(&global.LabelSelector)
		if err != nil {
			return nil, fmt.Errorf("correct the labelSelector of global project %q in argocd-cm: %w", global.ProjectName, err)
		}
		if global.ProjectName == name || !selector.Matches(labels.Set(stored.Labels)) {
			continue
		}

		globalProject, found := projects.Project(global.ProjectName)
		if !found {
			return nil, fmt.Errorf("project %q inherits from the global project %q, which is missing: "+
				"create it, or remove it from argocd-cm", name, global.ProjectName)
		}
		r.inherit(&globalProject.Spec)
	}
	return r, nil
}

func (r *rules) inherit(from *v1alpha1.AppProjectSpec) {
	extend(&r.spec.SourceRepos, from.SourceRepos)
	extend(&r.spec.Destinations, from.Destinations)
	extend(&r.spec.ClusterResourceWhitelist, from.ClusterResourceWhitelist)
	extend(&r.spec.ClusterResourceBlacklist, from.ClusterResourceBlacklist)
	extend(&r.spec.NamespaceResourceWhitelist, from.NamespaceResourceWhitelist)
	extend(&r.spec.NamespaceResourceBlacklist, from.NamespaceResourceBlacklist)
	extend(&r.spec.SyncWindows, from.SyncWindows)
	extend(&r.spec.DestinationServiceAccounts, from.DestinationServiceAccounts)
}

// extend never writes to the list's own array, which belongs to the cache.
func extend[T any](list *[]T, more []T) { *list = append(slices.Clip(*list), more...) }

// CheckTenant checks that an Application, or the set that makes it, may use the project at all.
func (p *Project) CheckTenant(object metav1.Object) error {
	if boundary := object.GetAnnotations()[v1alpha1.AnnotationConfinedTo]; boundary != "" && !p.Within(boundary) {
		return escapeError(p.Name(), boundary)
	}

	namespace := object.GetNamespace()
	if namespace == "" || namespace == p.settings.Namespace {
		return nil
	}
	admits := func(pattern string) bool { return settings.MatchNamespace(pattern, namespace) }
	return p.checkLevels(func(level *rules) error {
		if !slices.ContainsFunc(level.spec.SourceNamespaces, admits) {
			return fmt.Errorf("project %q does not admit Applications from namespace %q: add it to spec.sourceNamespaces",
				level.name, namespace)
		}
		return nil
	})
}

// CheckApplication checks an Application's own namespace, its sources and its destination.
func (p *Project) CheckApplication(app *v1alpha1.Application, cluster settings.Cluster) error {
	if err := p.CheckTenant(app); err != nil {
		return err
	}
	for _, source := range app.Spec.AllSources() {
		if err := p.CheckRepository(source.RepoURL); err != nil {
			return err
		}
	}
	return p.checkLevels(func(level *rules) error { return level.checkDestination(cluster, app.Spec.Destination.Namespace) })
}

// CheckRepository applies sourceRepos.
func (p *Project) CheckRepository(repoURL string) error {
	return p.checkLevels(func(level *rules) error { return level.checkRepository(repoURL) })
}

// CheckObject checks an object's kind and namespace against the project and the cluster's Secret.
func (p *Project) CheckObject(cluster settings.Cluster, key resource.Key) error {
	return p.checkLevels(func(level *rules) error {
		if err := level.checkObject(cluster, key); err != nil {
			return err
		}
		return p.checkConfined(level, key)
	})
}
