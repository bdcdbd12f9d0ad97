package discovery

import (
	"cmp"
	"fmt"
	"io/fs"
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

func (s *sweep) readApplicationFiles(d *folder) {
	patterns := s.spec.ApplicationFiles
	if len(patterns) == 0 {
		patterns = []string{"**/argoapp.yaml"}
	}
	for _, file := range d.files {
		name := path.Join(d.dir, file)
		isMatch := func(pattern string) bool { return doublestar.MatchUnvalidated(cleanPath(pattern), name) }
		if !slices.ContainsFunc(patterns, isMatch) || s.deselected(d, true) != "" || covering(s.env.Exclude, name) >= 0 {
			continue
		}
		s.replaced[d.path] = name
		if err := s.readApplicationFile(d, name); err != nil {
			s.fail(s.in(err))
		}
	}
}

func (s *sweep) readApplicationFile(d *folder, name string) error {
	file := &layer{at: path.Join(s.finder.root, name), keys: []string{"spec"}}
	var err error
	if file.text, err = fs.ReadFile(s.FS, file.at); err != nil {
		return err
	}
	for object, err := range document.Each(file.at, file.text) {
		if err != nil {
			return err
		}
		var app argo.Application
		unknown, err := kjson.UnmarshalStrict(object, &app, kjson.DisallowUnknownFields)
		if app.TypeMeta != applicationType {
			return fmt.Errorf("%s: a document is no Application: move it, or change spec.applicationFiles", file.at)
		}
		s.standIn(&app, name)
		if err = cmp.Or(err, cmp.Or(unknown...)); err != nil {
			return fmt.Errorf("%s: correct the Application %q: %w", file.at, app.Name, err)
		}
		if key := s.repository.URL + "\x00" + name + "\x00" + app.Name; !s.counts(&app) {
			s.Passed = append(s.Passed, Passed{s.origin(name), s.env.Name, fmt.Sprintf("its Application %s is for a revision other than %s", app.Name, s.revision)})
		} else if !s.claimed[key] {
			s.claimed[key], file.Project = true, app.Spec.Project
			s.addGiven(&app, d, name, file)
		}
	}
	return nil
}

func (s *sweep) isHere(source *argo.ApplicationSource) bool {
	return settings.RepositoryName(source.RepoURL) == settings.RepositoryName(s.repository.URL)
}

func (s *sweep) standIn(app *argo.Application, file string) {
	for _, source := range app.Spec.AllSources() {
		if !s.isHere(&source) || source.Path == "" {
			continue
		}
		target := cleanPath(source.Path)
		if s.replaced[target] = file; source.Directory != nil && source.Directory.Recurse {
			for _, below := range s.folders {
				if target == "." || strings.HasPrefix(below.path, target+"/") {
					s.replaced[below.path] = file
				}
			}
		}
	}
}

// counts is false of a file on one branch that is meant for another, as after a branch was made from main.
func (s *sweep) counts(app *argo.Application) bool {
	plain := func(revision string) string {
		if revision = strings.TrimPrefix(revision, "refs/heads/"); revision == "" || slices.Contains(s.DefaultBranches, revision) {
			return "HEAD"
		}
		return revision
	}
	return !slices.ContainsFunc(app.Spec.AllSources(), func(source argo.ApplicationSource) bool {
		return s.isHere(&source) && plain(source.TargetRevision) != plain(s.revision)
	})
}

func (s *sweep) addGiven(given *argo.Application, d *folder, name string, file *layer) {
	app := &App{Origin: s.origin(name), Why: "it is an application file", Type: "File", dir: d.dir, stem: given.Name, repository: s.repository}
	app.Application = &argo.Application{TypeMeta: applicationType, Spec: given.Spec, ObjectMeta: metav1.ObjectMeta{
		Name: given.Name, Namespace: s.source.Namespace, Labels: given.Labels, Annotations: given.Annotations, Finalizers: given.Finalizers,
	}}
	chooser, others := file, maps.Clone(given.Annotations)
	if file.Project == "" {
		chooser = nil
	}
	var err error
	app.Spec.Project, err = s.projectOf(d.dir, chooser)
	if delete(others, argo.AnnotationDependsOn); reserved(others) != "" {
		err = fmt.Errorf("%s: a file cannot set the annotation %s: remove it", file.at, reserved(others))
	}
	if app.Spec.Normalize(); err != nil {
		app.failure = s.in(err)
	}
	s.Apps = append(s.Apps, app)
}
