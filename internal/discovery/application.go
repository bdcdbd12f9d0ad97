package discovery

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/gobwas/glob"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	argo "github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/resource"
	"github.com/flotilla-cd/flotilla/internal/settings"
)

var applicationType = metav1.TypeMeta{APIVersion: argo.GroupVersion.String(), Kind: argo.KindApplication}

// add adds a folder's app to the result. It returns nil if there is to be none.
func (s *scan) add(c candidate) *App {
	app := s.build(c)
	if app != nil {
		s.Apps = append(s.Apps, app)
	}
	return app
}

// build makes a folder's app, or else records why there is none and returns nil.
func (s *scan) build(c candidate) *App {
	// An app whose settings fail is still added, so that it keeps its name and others can wait for it.
	layers := s.layers(c)
	chosen, err := mergeLayers(layers)
	if chosen.Ignore {
		s.passOver(c.folder, "its settings say ignore")
		return nil
	}
	objection := s.leaveOutSource(&c)
	if objection != "" && c.live == nil {
		s.skip(c, objection)
		return nil
	}
	if objection != "" {
		// A failure leaves the child as it is, where a skip would delete it.
		err = fmt.Errorf("%s: %s: move that file out of the app", s.origin(c.dir), objection)
	}

	baseName, name := s.nameOf(c)
	app := &App{
		Application: s.newApplication(c, name, &chosen),
		Origin:      s.origin(c.dir),
		Why:         c.why,
		Environment: s.env.Name,
		Type:        string(c.tool),
		dir:         c.dir,
		baseName:    baseName,
		repository:  s.repository,
		dependsOn:   chosen.DependsOn,
		candidate:   c,
		deployment:  c.deployment,
		layers:      layers,
		isAccepted:  c.isAccepted() || standingOf(s.existing(name), s.locationOf(c.folder)) != unsettled,
	}
	app.cluster = s.serverOf(app.Spec.Destination)
	if err == nil {
		app.Spec.Project, err = s.projectOf(c.dir, lastToNameProject(layers))
	}
	if err != nil {
		app.failure = s.inRepository(err)
	}

	app.Spec.Normalize()
	return app
}

// newApplication fills in all but the project.
func (s *scan) newApplication(c candidate, name string, chosen *appSettings) *argo.Application {
	destination := chosen.Destination
	if destination.Name == "" && destination.Server == "" {
		destination.Server = argo.InClusterServer
	}
	if destination.Namespace == "" {
		destination.Namespace = s.namespaceOf(c, name)
	}

	app := &argo.Application{
		TypeMeta: applicationType,
		ObjectMeta: metav1.ObjectMeta{
			Name:        name,
			Namespace:   s.source.Namespace,
			Labels:      chosen.Labels,
			Annotations: chosen.Annotations,
			Finalizers:  []string{argo.FinalizerResources},
		},
		Spec: argo.ApplicationSpec{
			Source:            s.sourceOf(c, chosen),
			Destination:       destination,
			SyncPolicy:        chosen.SyncPolicy,
			IgnoreDifferences: chosen.IgnoreDifferences,
		},
	}
	if s.env.Name != "" {
		app.Labels = labels.Merge(app.Labels, labels.Set{v1alpha1.LabelEnvironment: s.environmentLabel()})
	}
	if c.deployment != nil {
		resource.Annotate(app, v1alpha1.AnnotationEvidence, c.deployment.String())
		addOwnersRules(&app.Spec, c.deployment)
	}
	if s.isGuess(c) {
		resource.Annotate(app, v1alpha1.AnnotationGuessed, "true")
	}
	return app
}

// isGuess is false of an app-of-apps that the user has accepted, so that its first sync is not held back as a guess.
func (s *scan) isGuess(c candidate) bool {
	if c.explicit || c.deployment != nil {
		return false
	}
	wasHeldBack := c.live != nil && c.live.Annotations[v1alpha1.AnnotationGuessed] != "" && c.live.Annotations[v1alpha1.AnnotationProposed] == ""
	return !c.isAccepted() || wasHeldBack || !s.makesApps(c)
}

func (s *scan) makesApps(c candidate) bool {
	return s.traitsOf(c.folder).has(hasApplications | hasAppsSource)
}

func (s *scan) sourceOf(c candidate, chosen *appSettings) *argo.ApplicationSource {
	source := &argo.ApplicationSource{RepoURL: s.repository.URL, TargetRevision: cmp.Or(chosen.Revision, s.revision), Path: c.path}

	switch c.tool {
	case argo.SourceTypeKustomize:
		source.Kustomize = chosen.Kustomize
	case argo.SourceTypeHelm:
		source.Helm = cmp.Or(chosen.Helm, &argo.ApplicationSourceHelm{})
		environmentValues := "values-" + s.env.Name + ".yaml"
		saysWhichFiles := c.deployment != nil && s.namesEnvironment(c.deployment)
		if c.shared && !saysWhichFiles && c.has(environmentValues) && !slices.Contains(source.Helm.ValueFiles, environmentValues) {
			source.Helm.ValueFiles = append(source.Helm.ValueFiles, environmentValues)
		}
	default:
		source.Directory = cmp.Or(chosen.Directory, &argo.ApplicationSourceDirectory{})
		source.Directory.Exclude = excludePattern(c.foreign, source.Directory.Exclude)
	}
	return source
}

// excludePattern gives one glob that matches the files, and whatever the given glob does.
func excludePattern(files []string, given string) string {
	var patterns []string
	for _, name := range files {
		pattern := strings.ReplaceAll(glob.QuoteMeta(name), ",", `\,`)
		// A child whose evidence has gone gives back the pattern that it was made with.
		if !slices.Contains(strings.Split(strings.NewReplacer("{", "", "}", "").Replace(given), ","), pattern) {
			patterns = append(patterns, pattern)
		}
	}
	if given != "" {
		patterns = append(patterns, given)
	}

	joined := strings.Join(patterns, ",")
	if len(patterns) > 1 {
		return "{" + joined + "}"
	}
	return joined
}

func (s *scan) namespaceOf(c candidate, name string) string {
	switch {
	case c.kustomization != nil && c.kustomization.namespace != "":
		return c.kustomization.namespace
	case s.makesApps(c):
		return s.source.Namespace
	}
	return name
}

// projectOf gives a folder's project. The chooser is the last layer that names one, or nil.
func (s *scan) projectOf(dir string, chooser *layer) (string, error) {
	assigned := s.defaultProject()
	// A rule of spec.projects overrides all else.
	var byRule string
	if i := slices.IndexFunc(s.spec.Projects, func(rule v1alpha1.ProjectRule) bool { return covers(rule.Path, dir) }); i >= 0 {
		byRule = s.spec.Projects[i].Project
	}
	if chooser == nil || !chooser.isFile() {
		return cmp.Or(byRule, assigned), nil
	}

	choice := chooser.Project
	isListed := slices.ContainsFunc(s.spec.AllowedProjects, func(pattern string) bool { return settings.MatchGlob(pattern, choice) })
	if choice != assigned && choice != byRule && !isListed {
		problem := fmt.Sprintf("the project %q is not allowed: add it to spec.allowedProjects of AppsSource %s", choice, s.source.Name)
		return "", chooser.errorAt("project", problem)
	}
	return cmp.Or(byRule, choice), nil
}

// defaultProject is the one that the source's spec gives this environment's apps.
func (s *scan) defaultProject() string {
	project := cmp.Or(s.env.Project, s.spec.Project, argo.DefaultProject)
	for _, l := range s.env.defaults {
		// An environment's project overrides the defaults that all environments share.
		if l.ofEnvironment || s.env.Project == "" {
			project = cmp.Or(l.Environments[s.env.Name].Project, l.Project, project)
		}
	}
	return project
}
