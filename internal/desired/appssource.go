package desired

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	flotilla "github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/discovery"
	"github.com/flotilla-cd/flotilla/internal/guard"
	"github.com/flotilla-cd/flotilla/internal/resource"
	"github.com/flotilla-cd/flotilla/internal/source"
)

// Discover makes a source's children.
func Discover(ctx context.Context, given *flotilla.AppsSource, world World, existing discovery.Existing) (*Children, *discovery.Result) {
	apps := *given
	apps.Namespace = cmp.Or(apps.Namespace, world.Settings.Namespace)
	b := newBuilder(ctx, &apps, &world)

	repositories, err := b.repositories(&apps)
	if err != nil {
		b.fail(v1alpha1.ReasonGenerationError, err)
		b.HasUnknownChildren = true
		return b.done(), &discovery.Result{}
	}

	result := discovery.Discover(&apps, repositories, discovery.Inputs{Existing: existing, Server: b.serverOf, Permits: b.permitsCluster})
	b.Warnings = result.Warnings
	b.failedSources = result.FailedSources
	b.HasUnknownChildren = result.ScanFailed
	b.assume(result.Assumptions, existing.Named)
	for _, err := range result.Failures {
		b.fail(v1alpha1.ReasonGenerationError, err)
	}

	if !b.Pending {
		result.Apps = b.assignProjects(&apps, result.Apps)
		var candidates []candidate
		for _, app := range result.Apps {
			candidates = append(candidates, candidate{app: app.Application, origin: app.Origin})
		}
		b.admit(candidates, "rename one")
	}

	// The children outlive the result, and must not keep all of it.
	lapses := result.Lapses
	includeAccepts := result.IncludeAccepts
	b.addCaution(func(app *v1alpha1.Application) string { return discoveryCaution(app, lapses, includeAccepts) })
	return b.done(), result
}

// repositories lists those that a source scans.
func (b *builder) repositories(apps *flotilla.AppsSource) ([]discovery.Repository, error) {
	if err := v1alpha1.Malformed(apps); err != nil {
		return nil, err
	}
	spec := &apps.Spec
	if (spec.RepoURL == "") == (spec.SCMProvider == nil) {
		return nil, errors.New("give either spec.repoURL or spec.scmProvider")
	}
	if err := discovery.CheckFollows(spec.Environments); err != nil {
		return nil, err
	}
	follows := func(environment flotilla.Environment) bool { return environment.Follows != "" }
	if b.world.AnotherSyncs && slices.ContainsFunc(spec.Environments, follows) {
		return nil, errors.New("follows is not supported with --generate-only, as every environment would run the newest commit: " +
			"let Flotilla sync, or give the environment a revision")
	}

	// The source's own project reads for it. A tenant that names none may have any of its projects permit that.
	project := spec.Project
	if project == "" && !b.isTenant() {
		project = v1alpha1.DefaultProject
	}

	if spec.SCMProvider == nil {
		return []discovery.Repository{{URL: spec.RepoURL, Open: b.treeOpener(spec.RepoURL, project)}}, nil
	}

	branches, err := b.Branches(spec.SCMProvider)
	if err != nil {
		return nil, err
	}
	var repositories []discovery.Repository
	for _, branch := range branches {
		repositories = append(repositories, discovery.Repository{
			URL:      branch.URL,
			Revision: branch.Name,
			Name:     branch.Repository,
			Open:     b.treeOpener(branch.URL, project),
		})
	}
	return repositories, nil
}

func (b *builder) treeOpener(url, project string) func(revision string) (discovery.Tree, error) {
	return func(revision string) (discovery.Tree, error) {
		snapshot, err := b.openRepository(url, revision, project)
		if err != nil {
			return discovery.Tree{}, err
		}

		ref := source.Ref{URL: url, Revision: revision, Project: project}
		return discovery.Tree{
			FS:              snapshot,
			DefaultBranches: snapshot.DefaultBranches(),
			Matters:         func(name string, unchanged func([]byte) bool) { b.recorder.Tolerate(ref, name, unchanged) },
			Render:          b.offlineRenderer(ref),
		}, nil
	}
}

// discoveryCaution says why deleting a discovered child needs approval, if it does.
func discoveryCaution(app *v1alpha1.Application, lapses discovery.Lapses, includeAccepts bool) string {
	// Nothing of it was ever deployed.
	if app.Annotations[flotilla.AnnotationProposed] != "" && app.Status.OperationState == nil {
		return ""
	}
	if includeAccepts {
		return guard.NarrowedToAccept
	}
	holdsData := func(r v1alpha1.ResourceStatus) bool {
		return resource.HoldsData(schema.GroupKind{Group: r.Group, Kind: r.Kind})
	}
	if i := slices.IndexFunc(app.Status.Resources, holdsData); i >= 0 {
		return fmt.Sprintf("%s owns the %s %s", app.Name, app.Status.Resources[i].Kind, app.Status.Resources[i].Name)
	}
	if lapses.Has(app) {
		return fmt.Sprintf("the folder %s is still there, and has only stopped looking like an app", app.Spec.Source.Path)
	}
	return ""
}
