package evidence

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	argo "github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/generators"
	"github.com/flotilla-cd/flotilla/internal/resource"
	"github.com/flotilla-cd/flotilla/internal/settings"
	"github.com/flotilla-cd/flotilla/render"
)

func (r *Reader) readApplication(file string, object []byte, into *Findings) error {
	app := &argo.Application{}
	if err := json.Unmarshal(object, app); err != nil {
		return err
	}
	return r.addApplication(file, app, "", into)
}

// addApplication adds a Deployment for each source that is a folder of this repository.
func (r *Reader) addApplication(file string, app *argo.Application, doubt string, into *Findings) error {
	into.Applications++
	app.Spec.Normalize()
	for _, source := range app.Spec.AllSources() {
		mayBeHere := r.isThisRepository(source.RepoURL) || isUnfilled(source.RepoURL)
		if mayBeHere && source.Path+source.Chart+source.Ref == "" {
			return fmt.Errorf("the source of %s has no path: check its indentation", app.Name)
		}
		if !mayBeHere {
			r.noteLookalike(file, source)
		}
		if source.Path == "" || source.Chart != "" || !mayBeHere {
			continue
		}
		if isUnfilled(source.Path) {
			return fmt.Errorf("the path %q of %s is not filled in", source.Path, app.Name)
		}

		d := Deployment{
			File:              file,
			Kind:              argo.KindApplication,
			Name:              app.Name,
			Source:            *source.DeepCopy(),
			Destination:       app.Spec.Destination,
			SyncOptions:       resource.OptionsOf(app),
			IgnoreDifferences: app.Spec.IgnoreDifferences,
			Wave:              resource.ReadDirectives(app.Annotations).Wave,
		}
		d.Source.Path = cleanPath(source.Path)
		d.Doubt = cmp.Or(doubt, r.localizeValueFiles(&d, app), d.clearUnfilled())
		if source.Plugin != nil {
			d.Doubt = d.String() + " renders it with a plugin"
		}
		if strings.HasPrefix(source.TargetRevision, "refs/pull/") || strings.HasPrefix(source.TargetRevision, "refs/merge-requests/") {
			d.Doubt = d.String() + " deploys a pull request"
		}
		into.Deployments = append(into.Deployments, d)
	}
	return nil
}

// localizeValueFiles rewrites the files that a $ref names in this repository. It leaves out those of another, and says so.
func (r *Reader) localizeValueFiles(d *Deployment, app *argo.Application) (doubt string) {
	if d.Source.Helm == nil {
		return ""
	}
	var local []string
	for _, file := range d.Source.Helm.ValueFiles {
		ref, inRepository, _ := strings.Cut(file, "/")
		lender := slices.IndexFunc(app.Spec.Sources, func(source argo.ApplicationSource) bool { return "$"+source.Ref == ref })
		switch {
		case lender >= 0 && r.isThisRepository(app.Spec.Sources[lender].RepoURL):
			relative, _ := filepath.Rel("/"+d.Source.Path, "/"+inRepository) // Both are absolute.
			local = append(local, filepath.ToSlash(relative))
		case lender >= 0 || strings.Contains(file, "{{") || strings.Contains(file, "://"):
			doubt = fmt.Sprintf("%s gives it the values %s, which are not in this repository", d, file)
		default:
			local = append(local, file)
		}
	}
	d.Source.Helm.ValueFiles = local
	return doubt
}

// clearUnfilled forgets the settings that are still templates, and says so.
func (d *Deployment) clearUnfilled() (doubt string) {
	fields := []*string{&d.Source.RepoURL, &d.Source.TargetRevision, &d.Destination.Namespace, &d.Destination.Server, &d.Destination.Name}
	for _, field := range fields {
		if isUnfilled(*field) {
			doubt = fmt.Sprintf("%s has the placeholder %s", d, *field)
			*field = ""
		}
	}
	return doubt
}

var errNeedsService = errors.New("it asks a service or another repository, and only git and list generators are evaluated")

// noServices answers no question, because evidence is read offline.
type noServices struct{}

func (noServices) Branches(*argo.SCMProviderGenerator) ([]generators.Branch, error) {
	return nil, errNeedsService
}

func (noServices) PullRequests(*argo.PullRequestGenerator) ([]generators.PullRequest, error) {
	return nil, errNeedsService
}

func (noServices) Plugin(*argo.PluginGenerator) ([]byte, error) { return nil, errNeedsService }

func (noServices) Decisions(*argo.ClusterDecisionGenerator) ([]generators.Decision, error) {
	return nil, errNeedsService
}

func (r *Reader) readSet(file string, object []byte, into *Findings) error {
	set := &argo.ApplicationSet{}
	if err := json.Unmarshal(object, set); err != nil {
		return err
	}
	return r.addSet(file, set, into)
}

func (r *Reader) addSet(file string, set *argo.ApplicationSet, into *Findings) error {
	if !r.mayDeployFromHere(set) {
		into.Applications++
		return nil
	}
	engine, err := render.New(set.Spec.GoTemplate, set.Spec.GoTemplateOptions)
	if err != nil {
		return err
	}

	// One cluster stands in for the real ones. That shows which folders the set can deploy, but not whether it does.
	doubt := ""
	standIn := func(labels.Selector) []generators.Cluster {
		doubt = fmt.Sprintf("ApplicationSet %s in %s deploys it to clusters that the repository does not name", set.Name, file)
		return []generators.Cluster{{Name: "in-cluster", Server: argo.InClusterServer, BuiltIn: true}}
	}
	result := generators.Generate(set.Spec.Generators, engine, generators.Inputs{Repository: r.open, Clusters: standIn, Services: noServices{}})
	failures := result.Failures

	templates := map[*argo.ApplicationSetTemplate]*render.Template{}
	for _, row := range result.Rows {
		if templates[row.Template] == nil {
			templates[row.Template], err = engine.Template(set, row.Template)
			if err != nil {
				return err
			}
		}
		app, err := templates[row.Template].Application(row.Params)
		if err == nil {
			err = r.addApplication(file, app, doubt, into)
		}
		if err != nil {
			failures = append(failures, err)
		}
	}
	if doubt != "" {
		failures = append(failures, errors.New("its cluster generator cannot be evaluated without the clusters"))
	}
	if len(failures) > 0 {
		return fmt.Errorf("%s: %w", set.Name, failures[0])
	}
	return nil
}

// mayDeployFromHere is false of a set whose template names only charts and other repositories.
func (r *Reader) mayDeployFromHere(set *argo.ApplicationSet) bool {
	sources := set.Spec.Template.Spec.AllSources()
	if len(sources) == 0 || set.Spec.TemplatePatch != nil {
		return true
	}
	return slices.ContainsFunc(sources, func(source argo.ApplicationSource) bool {
		isChart := source.Chart != "" && source.Path == ""
		return !isChart && (source.RepoURL == "" || isUnfilled(source.RepoURL) || r.isThisRepository(source.RepoURL))
	})
}

// open gives the revision that is being scanned, whichever the generator names.
func (r *Reader) open(url, _ string) (fs.FS, error) {
	if !r.isThisRepository(url) {
		return nil, errNeedsService
	}
	return r.Files, nil
}

// noteLookalike remembers the first source that names another repository, and a folder that this one has too.
func (r *Reader) noteLookalike(file string, source argo.ApplicationSource) {
	dir := cleanPath(source.Path)
	if r.Lookalike != "" || dir == "." || r.Files == nil {
		return
	}
	if _, err := fs.Stat(r.Files, dir); err == nil {
		r.Lookalike = fmt.Sprintf("%s deploys %s from %s", file, dir, settings.DisplayURL(source.RepoURL))
	}
}
