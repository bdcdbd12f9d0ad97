package parent

import (
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	flotilla "github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/children"
	"github.com/flotilla-cd/flotilla/internal/controlplane"
	"github.com/flotilla-cd/flotilla/internal/parallel"
	"github.com/flotilla-cd/flotilla/internal/promotion"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// A child that follows another promotes itself (see package promotion). This file has what only its parent can know.

func isFollower(app *v1alpha1.Application) bool { return promotion.LeaderOf(app) != "" }

func (p *pass) hasFollowers() bool {
	for _, child := range p.existing {
		if isFollower(child) {
			return true
		}
	}
	return slices.ContainsFunc(p.wanted.Applications, isFollower)
}

// leaderIsSurplus is true while the app that a child follows still exists, and is no longer generated.
func (p *pass) leaderIsSurplus(child *v1alpha1.Application) bool {
	leader := types.NamespacedName{Namespace: child.Namespace, Name: promotion.LeaderOf(child)}
	return p.existing[leader] != nil && !p.generatedNames().Has(leader)
}

func (p *pass) generatedNames() sets.Set[types.NamespacedName] {
	if p.generated == nil {
		p.generated = sets.New[types.NamespacedName]()
		for _, app := range p.wanted.Applications {
			p.generated.Insert(children.NameOf(app))
		}
	}
	return p.generated
}

// keepsItsLeader is true of a child that must not be let go to follow git yet. Its leader's
// folder may have stopped looking like an app by mistake, which a person has yet to rule on.
func (p *pass) keepsItsLeader(generated, child *v1alpha1.Application) bool {
	return child != nil && promotion.LeaderOf(child) != promotion.LeaderOf(generated) && p.leaderIsSurplus(child)
}

// reportOutdated keeps a child from proving a commit, or from being proven, before it has that commit's settings.
func (p *pass) reportOutdated(unwritten []*v1alpha1.Application) {
	if !p.hasFollowers() {
		p.Fleet.Proofs.SetOutdated(p.name, nil)
		return
	}
	outdated := sets.KeySet(p.existing).Difference(p.generatedNames())
	for _, app := range unwritten {
		outdated.Insert(children.NameOf(app))
	}
	for _, app := range p.wanted.Applications {
		if p.isPausedOnOtherSettings(app) {
			outdated.Insert(children.NameOf(app))
		}
	}
	p.Fleet.Proofs.SetOutdated(p.name, outdated)
}

// isPausedOnOtherSettings is true of a child that gets its new settings only once it is resumed.
func (p *pass) isPausedOnOtherSettings(generated *v1alpha1.Application) bool {
	child := p.existing[children.NameOf(generated)]
	if child == nil || !v1alpha1.IsPaused(child) {
		return false
	}
	return !promotion.SettingsOf(&child.Spec).Equal(promotion.SettingsOf(&generated.Spec))
}

// markLeaving tells the followers that are no longer generated to have their removal promoted.
// One whose leader is to go too hears of it only once that has gone.
func (p *pass) markLeaving(ctx context.Context, surplus []*v1alpha1.Application) {
	// A child that is missing from a failed generation may well be wanted.
	if len(p.failures) > 0 || !p.rules.MayDelete() {
		return
	}
	due := slices.DeleteFunc(slices.Clone(surplus), func(child *v1alpha1.Application) bool {
		return !promotion.RemovalWaits(child) || child.Annotations[flotilla.AnnotationLeaving] != "" || p.leaderIsSurplus(child)
	})
	since := time.Now().UTC().Format(time.RFC3339Nano)
	replies := parallel.Map(writesAtOnce, due, func(child *v1alpha1.Application) reply {
		marked := child.DeepCopy()
		resource.Annotate(marked, flotilla.AnnotationLeaving, since)
		return reply{app: marked, err: p.Client.Patch(ctx, marked, controlplane.LockedPatch(child))}
	})
	for _, result := range replies {
		switch {
		case result.err == nil:
			p.wroteChild(result.app)
			p.log.Info("Marked as leaving", "it is no longer generated, and goes once that is promoted", "object", describe(result.app))
		case apierrors.IsConflict(result.err) || apierrors.IsNotFound(result.err):
			p.requeue.Within(shortDelay)
		default:
			p.fail(v1alpha1.ReasonUpdateApplicationError, fmt.Errorf("cannot mark the Application %q as leaving: %w", result.app.Name, result.err))
		}
	}
}
