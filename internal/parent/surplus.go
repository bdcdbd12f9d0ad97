package parent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/children"
	"github.com/flotilla-cd/flotilla/internal/fleet"
	"github.com/flotilla-cd/flotilla/internal/guard"
	"github.com/flotilla-cd/flotilla/internal/tenancy"
)

// deleteSurplus takes the children that are no longer generated to the deletion gate.
func (p *pass) deleteSurplus(ctx context.Context) {
	surplus := p.rules.Surplus(p.wanted.Applications, p.existing)
	p.trackSuccessors(surplus)
	if p.cacheIsBehind {
		return
	}
	p.markLeaving(ctx, surplus)
	removal := p.rules.JudgeSurplus(surplus, p.wanted.Applications, p.doubts(ctx, surplus), time.Now())

	// The hold is stored first: before anyone sees its digest, and so that an approval is spent before it is used.
	if err := p.storeHold(ctx, removal.Hold); err != nil {
		p.failToDelete(fmt.Errorf("cannot store the held deletion: %w", err))
		return
	}
	p.removal = removal

	deleted, errs := p.Gate.DeleteChildren(ctx, removal, "it is no longer generated", p.log)
	for _, child := range deleted {
		p.wroteChild(terminating(child))
	}
	for _, err := range errs {
		p.failToDelete(err)
	}
}

func (p *pass) failToDelete(err error) {
	if apierrors.IsConflict(err) || errors.Is(err, errCacheIsBehind) {
		p.cacheIsBehind = true
		return
	}
	p.fail(v1alpha1.ReasonDeleteApplicationError, err)
}

func terminating(child *v1alpha1.Application) *v1alpha1.Application {
	going := *child
	going.DeletionTimestamp = new(metav1.Now())
	return &going
}

func (p *pass) storeHold(ctx context.Context, hold *guard.HeldDeletion) error {
	before := p.record.object
	metadata := &metav1.ObjectMeta{Annotations: maps.Clone(before.GetAnnotations())}
	guard.StoreHold(metadata, hold)
	wrote, err := p.storeAnnotations(ctx, p.record, metadata.Annotations)
	if wrote {
		p.log.HoldChanged(guard.ReadHold(before.GetAnnotations()), hold)
	}
	return err
}

// whyFrozen names the freeze or the sync window that covers a child, and has the parent run again when that may end.
func (p *pass) whyFrozen(child *v1alpha1.Application) string {
	current := p.Plane.Settings()
	project, err := tenancy.Resolve(child.Spec.ProjectName(), p.Plane, current)
	if errors.Is(err, tenancy.ErrNoProject) {
		return ""
	}
	if err != nil {
		return "its project may be frozen: " + err.Error()
	}
	cluster, _ := current.Cluster(child.Spec.Destination) // A freeze also covers a cluster that is not registered.
	again, err := project.CheckAutomation(child, cluster, time.Now())
	if err == nil {
		return ""
	}
	p.requeue.At(again)
	return err.Error()
}

func (p *pass) doubts(ctx context.Context, surplus []*v1alpha1.Application) children.Doubts {
	if len(surplus) == 0 {
		return children.Doubts{}
	}
	doubts := children.Doubts{
		SetFailed:   len(p.failures) > 0,
		MayEmpty:    p.wanted.MayEmpty,
		Caution:     p.wanted.Caution,
		Frozen:      p.whyFrozen,
		Descendants: p.Plane.Lineage().OfApplication,
	}
	// Another controller renders the children, and does not say when.
	if p.GenerateOnly {
		return doubts
	}
	doubts.Deployer = p.deployer(ctx)
	for _, app := range p.wanted.Applications {
		name := children.NameOf(app)
		if p.existing[name] == nil || !p.record.successors.Has(name) {
			continue
		}
		rendered, err := p.Fleet.Renders.ChildRendered(p.name, name)
		if !rendered {
			doubts.SuccessorPending = app.Name
			break
		}
		if err != nil && !errors.Is(err, fleet.ErrSkipped) {
			doubts.SuccessorBroken = cmp.Or(doubts.SuccessorBroken, app.Name)
		}
	}
	return doubts
}
