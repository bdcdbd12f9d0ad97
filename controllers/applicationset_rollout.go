package controllers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/children"
	"github.com/flotilla-cd/flotilla/internal/live"
	"github.com/flotilla-cd/flotilla/internal/parallel"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// roll takes a RollingSync as far as it can go now.
func (p *parentPass) roll(ctx context.Context, before []v1alpha1.RolloutStatus) children.Rollout {
	err := p.parent.CheckSteps()
	if p.in.options.GenerateOnly {
		err = errors.New("RollingSync is not supported with --generate-only, so no child is synced: let Flotilla sync, or remove spec.strategy")
	}
	if err != nil {
		p.fail(v1alpha1.ReasonValidationError, err)
		return children.Rollout{Step: 1}
	}
	members, names := p.members(before)
	// A commit reaches the fleet one repository and project at a time. What is equal before and after that has not missed a part.
	progress := p.in.fleet.Progress(p.in.inFleet(p.name), names)
	p.in.hub.Delivered()
	steady := !p.overtaken && reflect.DeepEqual(progress, p.in.fleet.Progress(p.in.inFleet(p.name), names)) && p.wanted.Reads.Holds(ctx, p.in.hub)
	if !steady {
		p.runAgainIn(0)
	}
	for i := range members {
		// An older report may not know of the sync that was last asked for.
		if m := &members[i]; steady && m.Live != nil && !live.Newer(m.Live.ResourceVersion, progress[i].Version) {
			m.Progress = progress[i]
		}
	}
	rollout := p.parent.Roll(members)
	p.record.rollout = make(map[types.NamespacedName]v1alpha1.RolloutStatus, len(members))
	for i, m := range members {
		status := &rollout.Statuses[i]
		if status.LastTransitionTime = m.Before.LastTransitionTime; status.Status != m.Before.Status {
			status.LastTransitionTime = new(metav1.Now().Rfc3339Copy())
		}
		p.record.rollout[names[i]] = *status
	}
	p.startSyncs(ctx, rollout.Due)
	return rollout
}

// members includes the children whose rows failed, which hold their steps back.
func (p *parentPass) members(before []v1alpha1.RolloutStatus) (members []children.Member, names []types.NamespacedName) {
	for _, app := range p.wanted.Applications {
		member := children.Member{Desired: app}
		if existing := p.existing[children.NameOf(app)]; existing != nil && p.parent.Owns(existing) {
			member.Live = existing
		}
		members = append(members, member)
	}
	if len(p.wanted.Failures) > 0 {
		for _, app := range p.parent.Surplus(p.wanted.Applications, p.existing) {
			members = append(members, children.Member{Live: app})
		}
	}
	stored := map[string]v1alpha1.RolloutStatus{}
	for _, status := range before {
		stored[status.Application] = status
	}
	for i := range members {
		name := children.NameOf(cmp.Or(members[i].Desired, members[i].Live))
		if names, members[i].Before = append(names, name), p.record.rollout[name]; p.record.rollout == nil {
			members[i].Before = stored[name.Name]
		}
	}
	return members, names
}

func (p *parentPass) startSyncs(ctx context.Context, due []children.Member) {
	for i, result := range parallel.Map(writesAtOnce, due, func(m children.Member) outcome {
		app := named(m.Live)
		patch := jsonPatch(resource.SetField("/operation", m.Operation()), resource.RequireVersion(m.Version))
		return outcome{app, p.in.client.Patch(ctx, app, patch)}
	}) {
		switch err := result.err; {
		case err == nil:
			p.noteWrite(result.app)
		case apierrors.IsConflict(err) || apierrors.IsNotFound(err):
			p.runAgainIn(firstBackoff)
		default:
			p.fail(v1alpha1.ReasonUpdateApplicationError, fmt.Errorf("cannot start the sync of the Application %q: %w", due[i].Live.Name, err))
		}
	}
}
