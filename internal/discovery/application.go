package discovery

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/gobwas/glob"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	argo "github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/resource"
	"github.com/flotilla-cd/flotilla/internal/settings"
)

var applicationType = metav1.TypeMeta{APIVersion: argo.GroupVersion.String(), Kind: argo.KindApplication}

// add makes a folder's Application. A shared one is made for every environment, and named after each.
func (s *sweep) add(c candidate, shared bool) {
	chosen, chooser, err := merge(s.layers(c.folder))
	if chosen.Ignore {
		s.pass(c.folder, "its settings say ignore")
		return
	}
	app := &App{Origin: s.origin(c.dir), Why: c.why, Environment: s.env.Name, Type: string(c.tool), dir: c.dir, repository: s.repository, dependsOn: chosen.DependsOn}
	app.Application = &argo.Application{
		TypeMeta:   applicationType,
		ObjectMeta: metav1.ObjectMeta{Namespace: s.source.Namespace, Labels: chosen.Labels, Annotations: chosen.Annotations, Finalizers: []string{argo.FinalizerResources}},
		Spec:       argo.ApplicationSpec{Destination: chosen.Destination, SyncPolicy: chosen.SyncPolicy, IgnoreDifferences: chosen.IgnoreDifferences, Source: s.sourceOf(c, &chosen, shared)},
	}
	app.stem, app.Name = s.name(c.folder, shared)
	if !c.explicit {
		resource.Annotate(app.Application, v1alpha1.AnnotationGuessed, "true")
	}
	destination := &app.Spec.Destination
	if destination.Name == "" {
		destination.Server = cmp.Or(destination.Server, argo.InClusterServer)
	}
	if destination.Namespace == "" {
		destination.Namespace = s.namespaceOf(c, app.Name)
	}
	if err == nil {
		app.Spec.Project, err = s.projectOf(c.dir, chooser)
	}
	if app.Spec.Normalize(); err != nil {
		app.failure = s.in(err)
	}
	s.Apps = append(s.Apps, app)
}

func (s *sweep) sourceOf(c candidate, chosen *appSettings, shared bool) *argo.ApplicationSource {
	source := &argo.ApplicationSource{RepoURL: s.repository.URL, TargetRevision: cmp.Or(chosen.Revision, s.revision), Path: c.path}
	switch values := "values-" + s.env.Name + ".yaml"; c.tool {
	case argo.SourceTypeKustomize:
		source.Kustomize = chosen.Kustomize
	case argo.SourceTypeHelm:
		if source.Helm = cmp.Or(chosen.Helm, &argo.ApplicationSourceHelm{}); shared && c.has(values) && !slices.Contains(source.Helm.ValueFiles, values) {
			source.Helm.ValueFiles = append(source.Helm.ValueFiles, values)
		}
	default:
		source.Directory = cmp.Or(chosen.Directory, &argo.ApplicationSourceDirectory{})
		var patterns []string
		for _, name := range c.foreign {
			patterns = append(patterns, strings.ReplaceAll(glob.QuoteMeta(name), ",", `\,`))
		}
		if given := source.Directory.Exclude; given != "" {
			patterns = append(patterns, given)
		}
		if source.Directory.Exclude = strings.Join(patterns, ","); len(patterns) > 1 {
			source.Directory.Exclude = "{" + source.Directory.Exclude + "}"
		}
	}
	return source
}

func (s *sweep) namespaceOf(c candidate, name string) string {
	switch {
	case c.kustomization != nil && c.kustomization.namespace != "":
		return c.kustomization.namespace
	case s.makesApps(c.folder, map[*folder]bool{}):
		return s.source.Namespace
	}
	return name
}

// projectOf gives a folder's project. The chooser is the last layer that names one, or nil.
func (s *sweep) projectOf(dir string, chooser *layer) (string, error) {
	assigned := cmp.Or(s.env.Project, s.spec.Project, argo.DefaultProject)
	for _, l := range s.env.defaults {
		if l.ofEnvironment || s.env.Project == "" {
			assigned = cmp.Or(l.Environments[s.env.Name].Project, l.Project, assigned)
		}
	}
	i := slices.IndexFunc(s.spec.Projects, func(rule v1alpha1.ProjectRule) bool { return covers(rule.Path, dir) })
	fixed := ""
	if i >= 0 {
		fixed = s.spec.Projects[i].Project
	}
	if chooser == nil || !chooser.isFile() {
		return cmp.Or(fixed, assigned), nil
	}
	choice := chooser.Project
	if choice != assigned && choice != fixed && !slices.ContainsFunc(s.spec.AllowedProjects, func(pattern string) bool { return settings.MatchGlob(pattern, choice) }) {
		return "", chooser.errorAt("project", fmt.Sprintf("the project %q is not allowed: add it to spec.allowedProjects of AppsSource %s", choice, s.source.Name))
	}
	return cmp.Or(fixed, choice), nil
}
