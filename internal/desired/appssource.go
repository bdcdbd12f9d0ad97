package desired

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	flotilla "github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/discovery"
	"github.com/flotilla-cd/flotilla/internal/source"
)

// Discover makes a source's children. existing, which may be nil, gives the child that has a name now.
func Discover(ctx context.Context, given *flotilla.AppsSource, world World, existing func(name string) *v1alpha1.Application) (*Children, *discovery.Result) {
	apps := *given
	apps.Namespace = cmp.Or(apps.Namespace, world.Settings.Namespace)
	b := newBrood(ctx, &apps, &world)
	repositories, err := b.repositories(&apps.Spec)
	if err = cmp.Or(v1alpha1.Malformed(&apps), err); err != nil {
		b.fail(v1alpha1.ReasonGenerationError, err)
		return b.done(), &discovery.Result{}
	}
	result := discovery.Discover(&apps, repositories, existing)
	for _, err := range result.Failures {
		b.fail(v1alpha1.ReasonGenerationError, err)
	}
	var candidates []candidate
	for _, app := range result.Apps {
		candidates = append(candidates, candidate{app.Application, app.Origin})
	}
	if !b.Pending {
		b.admit(candidates, "rename one")
	}
	lapses := result.Lapses
	b.Caution = func(app *v1alpha1.Application) string { return caution(app, lapses) }
	return b.done(), result
}

func (b *brood) repositories(spec *flotilla.AppsSourceSpec) ([]discovery.Repository, error) {
	project := cmp.Or(spec.Project, v1alpha1.DefaultProject)
	// The source's own project reads for it. A tenant that names none may have any of its projects permit that.
	if spec.Project == "" && b.isTenant() {
		project = ""
	}
	repository := func(url, revision, name string) discovery.Repository {
		return discovery.Repository{URL: url, Revision: revision, Name: name, Open: func(revision string) (discovery.Tree, error) {
			snapshot, err := b.open(url, revision, project)
			if err != nil {
				return discovery.Tree{}, err
			}
			ref := source.Ref{URL: url, Revision: revision, Project: project}
			return discovery.Tree{FS: snapshot, DefaultBranches: snapshot.DefaultBranches(), Matters: func(name string, unchanged func([]byte) bool) {
				b.recorder.Tolerate(ref, name, unchanged)
			}}, nil
		}}
	}
	if (spec.RepoURL == "") == (spec.SCMProvider == nil) {
		return nil, errors.New("give either spec.repoURL or spec.scmProvider")
	}
	if spec.SCMProvider == nil {
		return []discovery.Repository{repository(spec.RepoURL, "", "")}, nil
	}
	branches, err := b.Branches(spec.SCMProvider)
	var repositories []discovery.Repository
	for _, branch := range branches {
		repositories = append(repositories, repository(branch.URL, branch.Name, branch.Repository))
	}
	return repositories, err
}

// caution says why deleting a discovered child needs approval, if it does.
func caution(app *v1alpha1.Application, lapses discovery.Lapses) string {
	holdsData := func(r v1alpha1.ResourceStatus) bool {
		return (r.Group == "" && r.Kind == "PersistentVolumeClaim") || (r.Group == "apps" && r.Kind == "StatefulSet")
	}
	if i := slices.IndexFunc(app.Status.Resources, holdsData); i >= 0 {
		return fmt.Sprintf("%s owns the %s %s", app.Name, app.Status.Resources[i].Kind, app.Status.Resources[i].Name)
	}
	if lapses.Has(app) {
		return fmt.Sprintf("the folder %s is still there, and has only stopped looking like an app", app.Spec.Source.Path)
	}
	return ""
}
