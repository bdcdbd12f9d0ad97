package parent

import (
	"context"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/fleet"
	"github.com/flotilla-cd/flotilla/internal/guard"
	"github.com/flotilla-cd/flotilla/internal/resource"
	"github.com/flotilla-cd/flotilla/internal/tenancy"
)

// One commit may move an app's folder, and edit the set to look in the new place. The set sees that commit before its
// app-of-apps has written the edit. The old spec then no longer generates a child that the new one keeps.
// The edit may also come from further up, as a chart's values that one app-of-apps gives to another.

// ancestor is an Application, a set or a source above the parent.
type ancestor struct {
	name   fleet.Parent
	object metav1.Object
	// makes is the next one down.
	makes fleet.Parent
}

// deployer describes the highest ancestor that may yet change the parent's spec. It gives the zero value if there is none.
func (p *pass) deployer(ctx context.Context) guard.Deployer {
	ancestors := p.ancestors()
	if len(ancestors) == 0 {
		return guard.Deployer{}
	}
	pending := guard.Deployer{Name: ancestors[0].name.String(), IsPending: true}
	p.Fleet.AwaitDelivery()
	if p.Fleet.Renders.IsAheadOfOthers(p.name) {
		return pending
	}
	// The order matters. Each has written the one below by the time that it is at rest, and that one is then pending.
	for _, each := range slices.Backward(ancestors) {
		state := p.stateOf(each)
		if state.IsPending || state.IsBroken || state.HasOtherSpec {
			return state
		}
	}

	err := p.confirmInputs(ctx)
	if err != nil {
		p.failToDelete(err)
		return pending
	}
	return guard.Deployer{}
}

func (p *pass) stateOf(above ancestor) guard.Deployer {
	state := guard.Deployer{Name: above.name.String()}
	if above.name.Kind != v1alpha1.KindApplication {
		state.IsPending = p.Fleet.Renders.AncestorPending(p.name, above.name)
		return state
	}
	// An app-of-apps reports an edit before it counts as decided.
	hasDecided, err := p.Fleet.Renders.DeployerDecided(p.name, above.name.Name)
	state.IsPending = !hasDecided
	state.IsBroken = err != nil && !errors.Is(err, fleet.ErrSkipped)
	tenant := tenancy.TenantOf(above.object, p.Plane.Settings())
	awaitsEditOf := func(child fleet.Parent) bool {
		return p.Fleet.Unmade.AwaitsEdit(p.name, fleet.Edit{By: above.name, Tenant: tenant, Of: child})
	}
	// An app-of-apps may deploy itself.
	state.HasOtherSpec = awaitsEditOf(above.makes) || awaitsEditOf(above.name)
	return state
}

// ancestors has the nearest first. It ends before another tenant's, since a tenant can give its own set any marker.
func (p *pass) ancestors() []ancestor {
	current := p.Plane.Settings()
	trusted := sets.New("", tenancy.TenantOf(p.record.object, current))
	seen := sets.New(p.name)
	var found []ancestor
	below := ancestor{name: p.name, object: p.record.object}
	for {
		above, exists := p.makerOf(below)
		if !exists || seen.Has(above.name) {
			return found
		}
		if above.object.GetDeletionTimestamp() != nil || !trusted.Has(tenancy.TenantOf(above.object, current)) {
			return found
		}
		seen.Insert(above.name)
		found = append(found, above)
		below = above
	}
}

// makerOf finds the set or source that has generated an object, or else the app whose marker it has.
func (p *pass) makerOf(below ancestor) (ancestor, bool) {
	name, isGenerated := p.Plane.ParentOf(below.object)
	if isGenerated && below.name.Kind == v1alpha1.KindApplication {
		parent := p.Plane.Parent(name)
		return ancestor{name: name, object: parent, makes: below.name}, parent != nil
	}

	key := resource.KeyOfMaker(below.name.Kind, below.name.Name.Namespace, below.name.Name.Name)
	marker := resource.ReadMarker(p.Plane.Settings().Config.Tracking, key, below.object.GetLabels(), below.object.GetAnnotations())
	if marker.Owner() == "" {
		return ancestor{}, false
	}
	name = fleet.Parent{Kind: v1alpha1.KindApplication, Name: p.Fleet.Ownership.AppNamed(marker.Owner())}
	app := p.Plane.App(name.Name)
	return ancestor{name: name, object: app, makes: below.name}, app != nil
}

// confirmInputs fails if the ancestors' answers are about a newer commit or spec than this pass has generated from.
func (p *pass) confirmInputs(ctx context.Context) error {
	if !p.Fleet.Renders.IsParentCurrent(p.ticket) {
		return errCacheIsBehind
	}
	stored := &metav1.PartialObjectMetadata{}
	stored.SetGroupVersionKind(p.Kind.GroupVersionKind())
	err := p.Client.Get(ctx, p.name.Name, stored)
	if err != nil {
		return fmt.Errorf("cannot check that the spec is the newest: %w", err)
	}
	used := p.record.object
	if stored.UID != used.GetUID() || stored.Generation != used.GetGeneration() {
		return errCacheIsBehind
	}
	return nil
}
