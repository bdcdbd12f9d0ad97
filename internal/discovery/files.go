package discovery

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kjson "sigs.k8s.io/json"

	argo "github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/document"
	"github.com/flotilla-cd/flotilla/internal/settings"
)

// readApplicationFiles adds the Applications that are written out in a folder's files.
func (s *scan) readApplicationFiles(d *folder) {
	for _, file := range d.files {
		name := path.Join(d.dir, file)
		if !s.matchesApplicationFiles(name) || s.whyDeselected(d, true) != "" || firstCovering(s.env.Exclude, name) >= 0 {
			continue
		}

		s.replacedBy[d.path] = name
		failedSources, err := s.readApplicationFile(d, name)
		if err == nil {
			continue
		}
		s.fail(s.inRepository(err))
		s.FailedSources = append(s.FailedSources, failedSources...)
		// The mistake may be in the source itself, and a file mostly deploys its own folder.
		if !slices.ContainsFunc(failedSources, s.namesFolderHere) {
			s.noteFailedFolder(d)
		}
	}
}

// matchesApplicationFiles takes a path below the scanned folder.
func (f *finder) matchesApplicationFiles(name string) bool {
	patterns := f.spec.ApplicationFiles
	if len(patterns) == 0 {
		patterns = []string{"**/argoapp.yaml"}
	}
	return slices.ContainsFunc(patterns, func(pattern string) bool { return doublestar.MatchUnvalidated(cleanPath(pattern), name) })
}

// isApplicationFile takes a path in the repository.
func (f *finder) isApplicationFile(name string) bool {
	return isBelow(name, f.root) && f.matchesApplicationFiles(strings.TrimPrefix(name, f.root+"/"))
}

// readApplicationFile gives, with an error, the sources of the Application that has the mistake, as far as they could be read.
func (s *scan) readApplicationFile(d *folder, name string) (failedSources []argo.ApplicationSource, err error) {
	fullPath := path.Join(s.finder.root, name)
	text, err := s.readExactly(fullPath)
	if err != nil {
		return nil, err
	}
	// As a layer, the file can give the line of a project that is not allowed.
	file := &layer{origin: fullPath, text: text, keys: []string{"spec"}}

	for object, err := range document.Each(fullPath, text) {
		if err != nil {
			return nil, err
		}
		app, err := decodeApplication(object)
		if app.TypeMeta != applicationType {
			return nil, fmt.Errorf("%s: a document is no Application: move it, or change spec.applicationFiles", fullPath)
		}
		// Even an Application with a mistake replaces its folders, or they would turn into apps while it is broken.
		s.replaceFolders(app, name)
		if err != nil {
			return app.Spec.AllSources(), fmt.Errorf("%s: correct the Application %q: %w", fullPath, app.Name, err)
		}

		if !s.isForThisRevision(app) {
			why := fmt.Sprintf("its Application %s is for a revision other than %s", app.Name, s.revision)
			s.Passed = append(s.Passed, Passed{Path: s.origin(name), Environment: s.env.Name, Why: why})
			continue
		}

		key := s.repository.URL + "\x00" + name + "\x00" + app.Name
		if !s.claimed[key] {
			s.claimed[key] = true
			s.addFromFile(app, d, name, file)
		}
	}
	return nil, nil
}

// decodeApplication gives as much as it could read, even with an error.
func decodeApplication(data []byte) (*argo.Application, error) {
	app := &argo.Application{}
	unknown, err := kjson.UnmarshalStrict(data, app, kjson.DisallowUnknownFields)
	if err != nil {
		return app, err
	}
	if len(unknown) > 0 {
		return app, unknown[0]
	}
	return app, nil
}

func (s *scan) isInThisRepository(source *argo.ApplicationSource) bool {
	return settings.RepositoryName(source.RepoURL) == settings.RepositoryName(s.repository.URL)
}

func (s *scan) namesFolderHere(source argo.ApplicationSource) bool {
	return s.isInThisRepository(&source) && source.Path != ""
}

// replaceFolders keeps the folders that an application file deploys from becoming apps of their own.
func (s *scan) replaceFolders(app *argo.Application, file string) {
	for _, source := range app.Spec.AllSources() {
		if !s.namesFolderHere(source) {
			continue
		}
		target := cleanPath(source.Path)
		s.replacedBy[target] = file

		if source.Directory == nil || !source.Directory.Recurse {
			continue
		}
		for _, below := range s.folders {
			if target == "." || strings.HasPrefix(below.path, target+"/") {
				s.replacedBy[below.path] = file
			}
		}
	}
}

// isForThisRevision is false of a file on one branch that is meant for another, as after a branch was made from main.
func (s *scan) isForThisRevision(app *argo.Application) bool {
	for _, source := range app.Spec.AllSources() {
		if s.isInThisRepository(&source) && s.normalizeRevision(source.TargetRevision) != s.normalizeRevision(s.revision) {
			return false
		}
	}
	return true
}

func (s *scan) normalizeRevision(revision string) string {
	revision = strings.TrimPrefix(revision, "refs/heads/")
	if revision == "" || slices.Contains(s.DefaultBranches, revision) {
		return "HEAD"
	}
	return revision
}

func (s *scan) addFromFile(given *argo.Application, d *folder, name string, file *layer) {
	app := &App{
		Application: &argo.Application{
			TypeMeta: applicationType,
			ObjectMeta: metav1.ObjectMeta{
				Name:        given.Name,
				Namespace:   s.source.Namespace,
				Labels:      given.Labels,
				Annotations: given.Annotations,
				Finalizers:  given.Finalizers,
			},
			Spec: given.Spec,
		},
		Origin:     s.origin(name),
		Why:        "it is an application file",
		Type:       "File",
		dir:        d.dir,
		baseName:   given.Name,
		repository: s.repository,
	}

	var chooser *layer
	if given.Spec.Project != "" {
		file.Project = given.Spec.Project
		chooser = file
	}
	project, err := s.projectOf(d.dir, chooser)
	app.Spec.Project = project
	if err != nil {
		app.failure = s.inRepository(err)
	}

	// Of Flotilla's own annotations, an application file may set only the dependencies.
	annotations := maps.Clone(given.Annotations)
	delete(annotations, argo.AnnotationDependsOn)
	if key := reservedAnnotation(annotations); key != "" {
		app.failure = s.inRepository(fmt.Errorf("%s: a file cannot set the annotation %s: remove it", file.origin, key))
	}

	app.Spec.Normalize()
	s.Apps = append(s.Apps, app)
}
