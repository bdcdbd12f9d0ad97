package parent

import (
	"cmp"
	"context"
	"fmt"
	"reflect"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/children"
	"github.com/flotilla-cd/flotilla/internal/controlplane"
	"github.com/flotilla-cd/flotilla/internal/live"
	"github.com/flotilla-cd/flotilla/internal/parallel"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// roll takes a RollingSync as far as it can go now.
func (p *pass) roll(ctx context.Context, stored []v1alpha1.RolloutStatus) children.Rollout {
	if err := p.rules.CheckSteps(); err != nil {
		p.fail(v1alpha1.ReasonValidationError, err)
		return children.Rollout{Step: 1}
	}

	members := p.members(stored)
	p.addProgress(ctx, members)
	rollout := p.rules.Roll(members)

	p.record.rollout = make(map[types.NamespacedName]v1alpha1.RolloutStatus, len(members))
	for i, member := range members {
		status := &rollout.Statuses[i]
		status.LastTransitionTime = member.Before.LastTransitionTime
		if status.Status != member.Before.Status {
			status.LastTransitionTime = new(metav1.Now().Rfc3339Copy())
		}
		p.record.rollout[nameOfMember(member)] = *status
	}
	p.startSyncs(ctx, rollout)
	return rollout
}

func nameOfMember(member children.Member) types.NamespacedName {
	return children.NameOf(cmp.Or(member.Desired, member.Live))
}

// members includes the children whose rows failed, which hold their steps back.
func (p *pass) members(stored []v1alpha1.RolloutStatus) []children.Member {
	var members []children.Member
	for _, app := range p.wanted.Applications {
		member := children.Member{Desired: app}
		if existing := p.existing[children.NameOf(app)]; existing != nil && p.rules.Owns(existing) {
			member.Live = existing
		}
		members = append(members, member)
	}
	if len(p.wanted.Failures) > 0 {
		for _, app := range p.rules.Surplus(p.wanted.Applications, p.existing) {
			members = append(members, children.Member{Live: app})
		}
	}

	// The stored status is paced and has no namespaces, so it is used only after a restart.
	storedByName := map[string]v1alpha1.RolloutStatus{}
	for _, status := range stored {
		storedByName[status.Application] = status
	}
	for i, member := range members {
		name := nameOfMember(member)
		if p.record.rollout != nil {
			members[i].Before = p.record.rollout[name]
		} else {
			members[i].Before = storedByName[name.Name]
		}
	}
	return members
}

// addProgress leaves the members' progress unknown if a commit is on its way through the fleet.
func (p *pass) addProgress(ctx context.Context, members []children.Member) {
	if p.GenerateOnly {
		// A child that could not be written would report on its old spec, beside others that have the new one.
		if !p.cacheIsBehind && len(p.failures) == len(p.wanted.Failures) {
			p.rules.ReadProgress(members)
		}
		return
	}

	names := make([]types.NamespacedName, len(members))
	for i, member := range members {
		names[i] = nameOfMember(member)
	}
	// A commit reaches the fleet one repository and project at a time. What is equal before and after that has missed no part.
	progress := p.Fleet.Readiness.OfChildren(p.name, names)
	p.Fleet.AwaitDelivery()
	progressAfter := p.Fleet.Readiness.OfChildren(p.name, names)
	if p.isBehindAnotherReplica() {
		p.requeue.Within(shortDelay)
		return
	}
	if p.cacheIsBehind || !reflect.DeepEqual(progress, progressAfter) || !p.wanted.Reads.IsCurrent(ctx, p.Hub) {
		p.requeue.Within(0)
		return
	}

	for i, member := range members {
		// A report about an older version may not know of the sync that was last asked for.
		if member.Live != nil && !live.Newer(member.Live.ResourceVersion, progress[i].Version) {
			members[i].Progress = progress[i]
		}
	}
}

// isBehindAnotherReplica is true if the children may have rendered a commit that has yet to give them their specs.
func (p *pass) isBehindAnotherReplica() bool {
	var urls []string
	for _, ref := range p.wanted.Reads.Refs() {
		urls = append(urls, ref.URL)
	}
	return !p.Hub.DoubtedSince(urls...).IsZero()
}

func (p *pass) startSyncs(ctx context.Context, rollout children.Rollout) {
	replies := parallel.Map(writesAtOnce, rollout.Due, func(member children.Member) reply {
		app := named(member.Live)
		patch := controlplane.JSONPatch(resource.SetField("/operation", member.Operation()), resource.RequireVersion(member.Version))
		return reply{app: app, err: p.Client.Patch(ctx, app, patch)}
	})
	for i, result := range replies {
		switch {
		case result.err == nil:
			p.wroteChild(result.app)
			p.log.Info("Asked for a sync", rolloutMessage(rollout.Step), "object", describe(result.app))
		case apierrors.IsConflict(result.err) || apierrors.IsNotFound(result.err):
			p.requeue.Within(shortDelay)
		default:
			p.fail(v1alpha1.ReasonUpdateApplicationError,
				fmt.Errorf("cannot start the sync of the Application %q: %w", rollout.Due[i].Live.Name, result.err))
		}
	}
}
