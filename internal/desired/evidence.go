package desired

import (
	"context"
	"errors"
	"fmt"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/discovery"
	"github.com/flotilla-cd/flotilla/internal/manifests"
	"github.com/flotilla-cd/flotilla/internal/source"
)

// This file gives discovery what it needs to read a repository's evidence, and records what its answers depend on.

var errOffline = errors.New("evidence is rendered without remote charts and bases")

// oneRepository serves one Ref, so that a file in a repository cannot make its source fetch anything.
type oneRepository struct {
	provider source.Provider
	ref      source.Ref
}

func (o oneRepository) Snapshot(ctx context.Context, ref source.Ref) (*source.Snapshot, error) {
	if ref != o.ref {
		return nil, errOffline
	}
	return o.provider.Snapshot(ctx, ref)
}

func (b *builder) offlineRenderer(ref source.Ref) func(v1alpha1.ApplicationSource, string, string) discovery.Rendering {
	if b.world.Renderer == nil {
		return nil
	}
	renderer := b.world.Renderer.Reading(oneRepository{provider: b.world.Sources, ref: ref})
	return func(folder v1alpha1.ApplicationSource, name, namespace string) discovery.Rendering {
		folder.RepoURL = ref.URL
		folder.TargetRevision = ref.Revision
		result, _ := renderer.Render(b.ctx, manifests.Request{
			Name:             name,
			Instance:         name,
			Project:          ref.Project,
			Namespace:        namespace,
			Sources:          []v1alpha1.ApplicationSource{folder},
			Settings:         b.world.Settings,
			Cluster:          manifests.NewOfflineCluster(),
			PermitRepository: func(string) error { return nil },
			AllowStandIns:    true,
		}, nil)

		rendering := discovery.Rendering{Err: result.Err, Depend: func() { b.recorder.Include(result.Reads, ref) }}
		for _, object := range result.Objects {
			rendering.Objects = append(rendering.Objects, object.JSON)
		}
		return rendering
	}
}

// serverOf is empty for a cluster that is not registered.
func (b *builder) serverOf(destination v1alpha1.ApplicationDestination) string {
	destination.Namespace = ""
	evaluate := func(_ context.Context, w *World) string {
		cluster, _ := w.Settings.Cluster(destination)
		return cluster.Server
	}
	description := "server " + destination.Name + " " + destination.Server
	if _, known := b.dependencies[description]; !known {
		b.dependencies[description] = dependency{evaluate: evaluate, value: evaluate(b.ctx, b.world)}
	}
	return b.dependencies[description].value
}

// permitsCluster holds an app whose cluster the evidence chose to all the rules of its project, as a tenant's is.
func (b *builder) permitsCluster(app *v1alpha1.Application) error {
	checked := app.DeepCopy()
	b.confine(checked)
	description := fmt.Sprintf("evidence %q %q %+v", checked.Spec.ProjectName(), checked.Spec.Source.RepoURL, checked.Spec.Destination)
	return b.check(description, func(_ context.Context, w *World) error { return w.checkChild(checked, false, true) })
}

// assume has the source scanned again once a child is not what the scan took it to be.
func (b *builder) assume(assumptions discovery.Assumptions, named func(string) *v1alpha1.Application) {
	if named == nil || len(assumptions) == 0 {
		return
	}
	b.Assumptions = assumptions
	evaluate := func(context.Context, *World) string { return assumptions.Contradicted(named) }
	b.dependencies["children"] = dependency{evaluate: evaluate}
}
