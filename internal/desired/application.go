// Package desired is the one entry, for the CLI and the controller alike, from
// what users wrote to what should exist: a set to its checked children, and an
// Application to its defaulted, checked objects. It needs no cluster.
package desired

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/manifests"
	"github.com/flotilla-cd/flotilla/internal/settings"
	"github.com/flotilla-cd/flotilla/internal/tenancy"
)

// Admit decides whether an Application may be rendered and deployed, and where to.
func Admit(app *v1alpha1.Application, s *settings.Settings, projects tenancy.Projects) (*tenancy.Project, settings.Cluster, error) {
	if s.Config.Err != nil {
		return nil, settings.Cluster{}, s.Config.Err
	}
	if err := Validate(app); err != nil {
		return nil, settings.Cluster{}, err
	}

	cluster, err := s.Cluster(app.Spec.Destination)
	if err != nil {
		return nil, cluster, err
	}
	project, err := tenancy.Resolve(app.Spec.ProjectName(), projects, s)
	if err != nil {
		return nil, cluster, err
	}
	return project, cluster, project.CheckApplication(app, cluster)
}

// Admit checks what a preview has the means to check. It gives no project if the world has none.
func (w *World) Admit(app *v1alpha1.Application) (*tenancy.Project, error) {
	if w.Projects == nil {
		return nil, Validate(app)
	}
	app.Namespace = cmp.Or(app.Namespace, w.Settings.Namespace)
	project, _, err := Admit(app, w.Settings, w.Projects)
	if w.AnyCluster && errors.Is(err, settings.ErrUnknownCluster) {
		return tenancy.Resolve(app.Spec.ProjectName(), w.Projects, w.Settings)
	}
	return project, err
}

// AdmitDeletion is Admit for an Application that is being deleted. Its sources
// and destination may no longer be permitted: each object is checked as it goes.
func AdmitDeletion(app *v1alpha1.Application, s *settings.Settings, projects tenancy.Projects) (*tenancy.Project, error) {
	project, err := tenancy.Resolve(app.Spec.ProjectName(), projects, s)
	if err != nil {
		return nil, err
	}
	if s.Config.Err != nil {
		return project, s.Config.Err
	}
	if err := v1alpha1.Malformed(app); err != nil {
		return project, err
	}
	return project, project.CheckTenant(app)
}

// Validate checks what can be told from the Application alone.
func Validate(app *v1alpha1.Application) error {
	if err := v1alpha1.Malformed(app); err != nil {
		return err
	}
	if app.Spec.SourceHydrator != nil {
		return errors.New("spec.sourceHydrator is not supported: point spec.source at the hydrated branch, or at the dry source")
	}

	sources := app.Spec.AllSources()
	if len(sources) == 0 {
		return errors.New("the Application has no source: set spec.source or spec.sources")
	}
	for i, source := range sources {
		field := "spec.source"
		if app.Spec.HasMultipleSources() {
			field = fmt.Sprintf("spec.sources[%d]", i)
		}
		// A source that only lends its files to the others needs nothing to render.
		isOnlyRef := source.Ref != "" && app.Spec.HasMultipleSources()

		switch {
		case source.RepoURL == "":
			return fmt.Errorf("%s.repoURL is required", field)
		case source.Path == "" && source.Chart == "" && !isOnlyRef:
			return fmt.Errorf("%s needs a path or a chart: the root of a repository is `path: .`", field)
		case source.Chart != "" && source.TargetRevision == "":
			return fmt.Errorf("%s.targetRevision is required with a chart: give a version or a range", field)
		}
	}
	return nil
}

// Request says how to render an Application. Only a preview that was given no
// project passes none, and then every repository is permitted.
func Request(app *v1alpha1.Application, s *settings.Settings, project *tenancy.Project, cluster manifests.Cluster) manifests.Request {
	spec := app.Spec.DeepCopy()
	spec.Normalize()

	request := manifests.Request{
		Name:             app.Name,
		Instance:         app.InstanceName(s.Namespace),
		Project:          app.Spec.ProjectName(),
		Namespace:        app.Spec.Destination.Namespace,
		Sources:          spec.AllSources(),
		Multiple:         app.Spec.HasMultipleSources(),
		Settings:         s,
		Cluster:          cluster,
		PermitRepository: func(string) error { return nil },
		WithinProject:    func(name string) bool { return name == spec.ProjectName() },
		SkipDecryption:   isTrue(app, v1alpha1.AnnotationSkipDecryption),
		Plugins:          pluginRequest(app),
	}
	if project != nil {
		request.WithinProject = project.Within
		request.Project = project.RendersAs()
		request.PermitRepository = project.CheckRepository
		request.Verify = project.CheckSignature
	}
	return request
}

// pluginRequest reads from the status what rendered the app last. Only a render that succeeds changes that.
func pluginRequest(app *v1alpha1.Application) manifests.PluginRequest {
	automated := app.Spec.Automated()
	request := manifests.PluginRequest{
		SkipDiscovery: isTrue(app, v1alpha1.AnnotationSkipPlugins),
		AllowEmpty:    automated != nil && automated.AllowEmpty,
		Paths:         app.Annotations[v1alpha1.AnnotationGeneratePaths],
	}
	for _, sourceType := range app.Status.SourceTypes {
		if sourceType == v1alpha1.SourceTypePlugin {
			request.Formerly++
		}
	}
	if app.Status.SourceType == v1alpha1.SourceTypePlugin {
		request.Formerly = max(request.Formerly, 1)
	}
	return request
}

func isTrue(app *v1alpha1.Application, annotation string) bool {
	return strings.EqualFold(strings.TrimSpace(app.Annotations[annotation]), "true")
}
