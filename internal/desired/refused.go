package desired

import (
	"context"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/manifests"
	"github.com/flotilla-cd/flotilla/internal/readset"
	"github.com/flotilla-cd/flotilla/internal/settings"
	"github.com/flotilla-cd/flotilla/internal/source"
	"github.com/flotilla-cd/flotilla/internal/tenancy"
)

// RefusedReads is what a refused app would read.
type RefusedReads struct {
	Reads *readset.Set
	// HidesFiles is true if the app's owner may learn nothing of its repositories. Reads then has only their revisions.
	HidesFiles bool
	// LacksAllFolders is true if no object can have moved into the app. It is never set with HidesFiles.
	LacksAllFolders bool
}

// ReadsOfRefused records what a refused app would read, so that a commit which moves an object into it can be told.
// The sources must start no fetch. projects may be nil.
func ReadsOfRefused(
	ctx context.Context, app *v1alpha1.Application, s *settings.Settings, projects tenancy.Projects, sources source.Provider,
) RefusedReads {
	project := projectOfRefused(app, s, projects)
	request := Request(app, s, project, nil)
	recorder := readset.NewRecorder(sources)
	if !hidesFilesFrom(app, s, project) {
		manifests.RecordReach(ctx, &request, recorder)
		lacksAllFolders := manifests.LacksAllFolders(ctx, &request, recorder)
		return RefusedReads{Reads: recorder.Set(), LacksAllFolders: lacksAllFolders}
	}
	// With no file to go by, every commit counts.
	for _, ref := range request.Refs() {
		snapshot, err := recorder.Snapshot(ctx, ref)
		if err == nil {
			snapshot.Revision()
		}
	}
	return RefusedReads{Reads: recorder.Set(), HidesFiles: true}
}

// hidesFilesFrom is true of a tenant's refused app that is not permitted its repositories. A digest of an app's
// reads is stored on it, and would let the tenant test guesses about their files.
func hidesFilesFrom(app *v1alpha1.Application, s *settings.Settings, project *tenancy.Project) bool {
	if tenancy.TenantOf(app, s) == "" {
		return false
	}
	if project == nil {
		return true
	}
	for _, spec := range app.Spec.AllSources() {
		if project.CheckRepository(spec.RepoURL) != nil {
			return true
		}
	}
	return false
}

// projectOfRefused is nil if the project is missing, or is not one that the app may use.
func projectOfRefused(app *v1alpha1.Application, s *settings.Settings, projects tenancy.Projects) *tenancy.Project {
	if projects == nil {
		return nil
	}
	project, err := tenancy.Resolve(app.Spec.ProjectName(), projects, s)
	if err != nil || project.CheckTenant(app) != nil {
		return nil
	}
	return project
}
