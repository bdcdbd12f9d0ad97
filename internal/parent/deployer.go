package parent

import (
	"context"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/flotilla-cd/flotilla/internal/fleet"
	"github.com/flotilla-cd/flotilla/internal/guard"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// One commit may move an app's folder, and edit the set to look in the new place. The set sees that commit before its
// app-of-apps has written the edit. The old spec then no longer generates a child that the new one keeps.

// deployer says how the app-of-apps that deploys the parent stands. It gives the zero value if there is none.
func (p *pass) deployer(ctx context.Context) guard.Deployer {
	object := p.record.object
	key := resource.NewKey(p.Kind.GroupVersionKind().GroupKind(), object.GetNamespace(), object.GetName())
	marker := resource.ReadMarker(p.Plane.Settings().Config.Tracking, key, object.GetLabels(), object.GetAnnotations())
	if marker.Owner() == "" {
		return guard.Deployer{}
	}
	name := p.Fleet.Ownership.AppNamed(marker.Owner())
	app := p.Plane.App(name)
	if app == nil || app.DeletionTimestamp != nil {
		return guard.Deployer{}
	}

	// The order matters. An app-of-apps reports an edit before it counts as decided, and writes it before it withdraws the report.
	p.Fleet.AwaitDelivery()
	hasDecided, err := p.Fleet.Renders.DeployerDecided(p.name, name)
	deployer := guard.Deployer{
		Name:         name.String(),
		IsPending:    !hasDecided,
		IsBroken:     err != nil && !errors.Is(err, fleet.ErrSkipped),
		HasOtherSpec: p.Fleet.Unmade.AwaitsEdit(p.name, name),
	}
	if deployer.IsPending || deployer.IsBroken || deployer.HasOtherSpec {
		return deployer
	}
	err = p.confirmSpec(ctx)
	if err != nil {
		p.failToDelete(err)
		deployer.IsPending = true
	}
	return deployer
}

// confirmSpec asks the API server, since the edit may have been written while this pass ran.
func (p *pass) confirmSpec(ctx context.Context) error {
	used := p.record.object
	stored := &metav1.PartialObjectMetadata{}
	stored.SetGroupVersionKind(p.Kind.GroupVersionKind())
	err := p.Client.Get(ctx, p.name.Name, stored)
	if err != nil {
		return fmt.Errorf("cannot check that the spec is the newest: %w", err)
	}
	if stored.GetUID() != used.GetUID() || stored.GetGeneration() != used.GetGeneration() {
		return errCacheIsBehind
	}
	return nil
}
