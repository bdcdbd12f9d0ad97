package application

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	flotilla "github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/admission"
	"github.com/flotilla-cd/flotilla/internal/children"
	"github.com/flotilla-cd/flotilla/internal/engine"
	"github.com/flotilla-cd/flotilla/internal/fleet"
	"github.com/flotilla-cd/flotilla/internal/journal"
	"github.com/flotilla-cd/flotilla/internal/promotion"
)

// A follower is held at a version as a pinned app is: the pass's copy of the spec is what it
// runs, and renderNewest renders what git says. This file gathers the facts for promotion.Advance.

const (
	// leaderPatience is how long a follower writes nothing while its leaders catch up with a commit. Mostly that is one sync.
	leaderPatience = 5 * time.Second
	leaderRecheck  = 30 * time.Second
)

// errPromotionPending ends a reconcile that is to begin again, when a leader has caught up or with the settings that were promoted.
var errPromotionPending = errors.New("a promotion is under way")

// follower is a pass's state for an app that follows another.
type follower struct {
	policy promotion.Policy
	record promotion.Record
	// refusal is why what was promoted can no longer be admitted. The app then waits for its next promotion.
	refusal error
	// condition says what the app waits for. It has no type if the app runs what git says.
	condition v1alpha1.ApplicationCondition
}

// readFollower returns nil for an app that follows git. An app that has just become a follower goes on with what it runs.
func readFollower(app *v1alpha1.Application) (*follower, error) {
	policy, err := promotion.ReadPolicy(app)
	if err != nil {
		return nil, err
	}
	record := promotion.Read(app)
	if policy.Leader == "" {
		delete(app.Annotations, flotilla.AnnotationPromotion)
		delete(app.Annotations, flotilla.AnnotationPromote)
		return nil, nil
	}
	if record.Current == nil {
		record.Current = promotion.DeployedVersion(app)
	}
	return &follower{policy: policy, record: record}, record.Store(app)
}

// promoted is the version that a follower runs. It is nil for any other app, for a pinned one, and before the first promotion.
func (p *pass) promoted() *promotion.Version {
	if p.follower == nil || p.follower.refusal != nil || v1alpha1.IsPinned(p.app) {
		return nil
	}
	return p.follower.record.Current
}

// isUnpromoted is true of a follower that has nothing to run. It is compared with git, and never synced.
func (p *pass) isUnpromoted() bool {
	return p.follower != nil && p.promoted() == nil && !v1alpha1.IsPinned(p.app)
}

// admitRunning lets a follower go on to its next promotion if its last can no longer be admitted, as when its cluster has gone.
func (p *pass) admitRunning(ctx context.Context) (engine.Destination, error) {
	destination, err := p.admit(ctx, admission.Admit)
	if err == nil || p.promoted() == nil {
		return destination, err
	}
	p.follower.refusal = err
	p.app.Spec = *p.stored.Spec.DeepCopy()
	return p.admit(ctx, admission.Admit)
}

// promote moves a follower's record on. It reports whether the app now runs the newest render.
func (p *pass) promote(ctx context.Context, running engine.Rendered, newest *newestRender) (bool, error) {
	if p.follower == nil {
		return false, nil
	}
	// What a version renders to also depends on the cluster, so the stored digest may be out of date.
	if current := p.promoted(); current != nil && running.Target != nil {
		current.Digest = digestOf(&p.app.Spec, running)
	}
	situation := p.promotionSituation(newest)
	otherRevision := ""
	if situation.NeedsLeaders() {
		situation.Leaders, otherRevision = p.leaders(ctx, newest)
	}
	if p.awaitsLeaders(situation.Leaders) {
		return false, errPromotionPending
	}
	situation.Now = time.Now()

	before := p.follower.record.Current
	situation.Record = promotion.Advance(situation)
	delete(p.app.Annotations, flotilla.AnnotationPromote)
	if err := situation.Record.Store(p.app); err != nil {
		p.follower.condition = v1alpha1.ApplicationCondition{Type: flotilla.ConditionPromotionError, Message: err.Error()}
		return false, nil //nolint:nilerr // The app goes on with what it runs, and the condition says why.
	}
	p.follower.record = situation.Record
	p.follower.condition = p.describeWait(situation, newest, otherRevision)
	p.requeue.At(situation.SoakEndsAt())
	if situation.Record.Current == before {
		return false, nil
	}
	return p.switchTo(ctx, situation.Record.Current, newest)
}

func (p *pass) promotionSituation(newest *newestRender) promotion.Situation {
	_, refreshed := p.app.Annotations[v1alpha1.AnnotationRefresh]
	situation := promotion.Situation{
		Policy:    p.follower.policy,
		Record:    p.follower.record,
		Leaving:   p.app.Annotations[flotilla.AnnotationLeaving],
		Request:   promotion.ReadRequest(p.app),
		Refreshed: refreshed,
	}
	if newest.Target != nil {
		situation.Newest = &promotion.Version{Revision: newest.Revisions[0], Digest: newest.digest, Settings: promotion.SettingsOf(&p.stored.Spec)}
	}
	return situation
}

// switchTo has the app run a version that was just promoted. Mostly the same reconcile can go on to sync it.
func (p *pass) switchTo(ctx context.Context, version *promotion.Version, newest *newestRender) (bool, error) {
	p.record.reportNewestRevision = true
	// Apps that depend on this one must no longer take it to be done.
	p.Fleet.Readiness.Report(p.ticket, children.Progress{})
	if version.Digest == newest.digest && version.Equal(promotion.SettingsOf(&p.app.Spec)) {
		p.follower.refusal = nil
		return true, nil
	}
	if err := p.saveMetadata(ctx); err != nil {
		return false, err
	}
	p.requeue.Within(0)
	return false, errPromotionPending
}

// leaders also names a leader that reads another branch or repository, and so can prove nothing.
func (p *pass) leaders(ctx context.Context, newest *newestRender) (leaders []promotion.Leader, otherRevision string) {
	parent, _ := p.Plane.ParentOf(p.app)
	isLeaving := p.app.Annotations[flotilla.AnnotationLeaving] != ""
	read := func() []fleet.Leader {
		return p.Fleet.Proofs.Leaders(p.ticket, parent, p.follower.policy.Leader, isLeaving)
	}

	// A commit reaches the fleet one project at a time. One that has all leaders before and after its delivery has missed none.
	wereLevel := p.areLevel(ctx, read(), newest)
	p.Fleet.AwaitDelivery()
	found := read()
	areLevel := wereLevel && p.areLevel(ctx, found, newest)

	for _, leader := range found {
		leader.Known = leader.Known && areLevel
		if leader.Newest != "" && !newest.sharesRevisionWith(leader) {
			leader.Newest = ""
			otherRevision = leader.Name
		}
		leaders = append(leaders, leader.Leader)
	}
	return leaders, otherRevision
}

func (n *newestRender) sharesRevisionWith(leader fleet.Leader) bool {
	return leader.Ref.URL == n.ref.URL && leader.Ref.Revision == n.ref.Revision
}

// areLevel reports whether the leaders see the commit that the follower has rendered. If not, it has the repository asked again.
func (p *pass) areLevel(ctx context.Context, leaders []fleet.Leader, newest *newestRender) bool {
	if len(newest.Revisions) == 0 || newest.Revisions[0] == "" {
		return true
	}
	for _, leader := range leaders {
		if !newest.sharesRevisionWith(leader) {
			continue
		}
		// Another replica's bulletin is believed only if it has seen the same commits as this one.
		if leader.IsElsewhere {
			leader.Ref = newest.ref
		}
		snapshot, err := p.Hub.Snapshot(ctx, leader.Ref)
		if err != nil || snapshot.Revision() == newest.Revisions[0] {
			continue
		}
		if p.record.leadersAwaitedSince.IsZero() {
			p.record.leadersAwaitedSince = time.Now()
		}
		if p.hasListedSince(p.record.leadersAwaitedSince, leader.Ref, newest.ref) {
			p.requeue.Within(time.Second)
		}
		return false
	}
	return true
}

// awaitsLeaders is true for a short while after a leader has stopped being known. Each change to a leader wakes the app.
func (p *pass) awaitsLeaders(leaders []promotion.Leader) bool {
	isCatchingUp := func(leader promotion.Leader) bool { return !leader.Known && !leader.Absent }
	if !slices.ContainsFunc(leaders, isCatchingUp) {
		p.record.leadersAwaitedSince = time.Time{}
		return false
	}
	if p.record.leadersAwaitedSince.IsZero() {
		p.record.leadersAwaitedSince = time.Now()
	}
	left := leaderPatience - time.Since(p.record.leadersAwaitedSince)
	if left <= 0 {
		p.requeue.Within(leaderRecheck)
		return false
	}
	p.requeue.Within(left)
	return true
}

func (p *pass) describeWait(situation promotion.Situation, newest *newestRender, otherRevision string) v1alpha1.ApplicationCondition {
	failure := func(format string, args ...any) v1alpha1.ApplicationCondition {
		return v1alpha1.ApplicationCondition{Type: flotilla.ConditionPromotionError, Message: fmt.Sprintf(format, args...)}
	}
	isBroken := newest.Err != nil && situation.Leaving == "" && !newest.isAbsent()
	switch {
	case !situation.IsBehind() && p.follower.refusal == nil:
		return v1alpha1.ApplicationCondition{}
	case otherRevision != "":
		return failure("%s reads another revision or repository, and so proves nothing for this app: give both the same", otherRevision)
	case p.follower.refusal != nil:
		return failure("what was last promoted can no longer be deployed, because %v; %s", p.follower.refusal, situation.Describe(p.app))
	case isBroken && !p.isUnpromoted() && situation.LeadersRunNewest():
		return failure("the newest commit cannot be promoted, because it does not render: %v", newest.Err)
	}
	return v1alpha1.ApplicationCondition{Type: flotilla.ConditionPromotionPending, Message: situation.Describe(p.app)}
}

// proofAfter says how the app is doing, by the status that is about to be stored.
func (p *pass) proofAfter(progress children.Progress, now time.Time) fleet.Proof {
	proof := p.proof
	// A paused app does not get its parent's settings, so its health says nothing about them.
	proof.Ready = progress.Ready() && proof.Runs != "" && !v1alpha1.IsPaused(p.app)
	proof.IsDegraded = progress.Synced && p.app.Status.Health.Status == v1alpha1.HealthDegraded
	proof.IsPinned = v1alpha1.IsPinned(p.app)
	proof.HealthySince = now.Truncate(time.Second)
	if stored := p.stored.Status.Health; stored.LastTransitionTime != nil && stored.Status == p.app.Status.Health.Status {
		proof.HealthySince = stored.LastTransitionTime.UTC()
	}
	if p.follower != nil {
		proof.Follows = p.follower.policy.Leader
		proof.NewestNeeds = p.follower.record.FirstNeedOf(proof.Newest)
		for _, candidate := range p.follower.record.Waiting {
			proof.Waiting = append(proof.Waiting, candidate.Digest)
		}
	}
	return proof
}

// reportProof tells the apps that may follow this one.
func (p *pass) reportProof(proof fleet.Proof, now time.Time) {
	if p.app.Labels[flotilla.LabelEnvironment] != "" {
		p.Fleet.Proofs.Report(p.ticket, proof, now)
	}
}

// announcePromotion tells of a promotion that a write has stored.
func (p *pass) announcePromotion(before, after *v1alpha1.Application) {
	if before.Annotations[flotilla.AnnotationPromotion] == after.Annotations[flotilla.AnnotationPromotion] {
		return
	}
	older := promotion.Read(before)
	newer := promotion.Read(after)
	cause := promotion.LeaderOf(after) + " has proven it"
	if newer.By != "" {
		cause = newer.By + " asked for it"
	}

	switch {
	case newer.Removal != "" && older.Removal == "":
		p.log.Info("Removal promoted", cause)
		p.log.Event(journal.ReasonPromoted, "Its removal is promoted, because "+cause)
	case newer.Current == nil:
	case older.Current == nil && promotion.DeployedVersion(before) != nil:
		p.logAt([]string{newer.Current.Revision}).Info("Began to follow", "it stays at this commit until "+promotion.LeaderOf(after)+" proves another")
	case older.Current == nil || (older.Current.Digest != newer.Current.Digest && older.Current.Revision != newer.Current.Revision) ||
		!older.Current.Equal(newer.Current.Settings):
		p.logAt([]string{newer.Current.Revision}).Info("Promoted", cause)
		p.log.Event(journal.ReasonPromoted, fmt.Sprintf("Promoted to %s, because %s", newer.Current.Revision, cause))
	}
}

// creditPromoter has the history name the person whose promotion an automated sync carries out.
func (p *pass) creditPromoter() {
	request := p.app.Operation
	if p.promoted() != nil && request.InitiatedBy.Automated && request.Sync != nil && len(request.Sync.Resources) == 0 {
		request.InitiatedBy.Username = p.follower.record.By
	}
}
