package application

import (
	"context"
	"errors"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	flotilla "github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/children"
	"github.com/flotilla-cd/flotilla/internal/engine"
	"github.com/flotilla-cd/flotilla/internal/fleet"
	"github.com/flotilla-cd/flotilla/internal/manifests"
	"github.com/flotilla-cd/flotilla/internal/promotion"
	"github.com/flotilla-cd/flotilla/internal/readset"
	"github.com/flotilla-cd/flotilla/internal/resource"
	"github.com/flotilla-cd/flotilla/internal/source"
)

// A process does not render an app until something about it differs from its memo. Until then the
// app rests: nothing is written for it or deleted by it, and its status stays as it is.

var foundAtRest = promauto.With(metrics.Registry).NewCounter(prometheus.CounterOpts{
	Name: "flotilla_found_at_rest_total",
	Help: "Applications that this process found unchanged, without a render.",
})

// restState is how far a process has come with an app's memo.
type restState uint32

const (
	unchecked restState = iota
	resting
	// renderDue is resting, under other circumstances than the memo's. RenderResting ends it.
	renderDue
	// awake has a render in memory, or is about to.
	awake
)

// checkedMemo spares a reconcile that only waits for the cluster the work that the one before it did.
type checkedMemo struct {
	*memo
	// version is that of the app whose seal was found good. reads is nil until they have been found to hold.
	version string
	reads   *readset.Set
}

// stayAtRest stands in for the stages after Admit, if the app's memo holds. An error that it gives isPending.
func (p *pass) stayAtRest(ctx context.Context, destination engine.Destination) (progress children.Progress, isAtRest bool, err error) {
	// A sync that could not be stored has put other objects in place than the stored memo says.
	if p.Memos == nil || p.record.rest.load() == awake || p.record.unstored != nil {
		return progress, false, nil
	}
	checked := p.record.checkedMemo
	if checked == nil || checked.version != p.stored.ResourceVersion {
		checked = &checkedMemo{memo: p.Memos.open(p.stored), version: p.stored.ResourceVersion}
	}
	p.record.checkedMemo = nil
	err = errors.New("it has no memo, has been edited since, or the key has changed")
	if checked.memo != nil {
		progress, err = p.checkMemo(ctx, destination, checked)
	}
	if isPending(err) {
		p.record.checkedMemo = checked
	}
	if err == nil || isPending(err) {
		return progress, true, err
	}

	p.log.Debug("It needs a render", err.Error())
	p.record.rest.store(awake)
	if checked.memo != nil {
		p.record.hasNews.Store(true)
	}
	// A commit has touched it, and is reported even if the output is the same.
	if errors.Is(err, readset.ErrChanged) {
		p.record.reportNewestRevision = true
		p.record.restedAt = p.stored.ResourceVersion
	}
	return progress, false, nil
}

// readAhead is for an automated app that was at rest until a commit. Its status is sealed, and so says which objects it has.
func (p *pass) readAhead(ctx context.Context, destination engine.Destination, rendered engine.Rendered) {
	wasAtRest := p.record.restedAt == p.stored.ResourceVersion
	if wasAtRest && rendered.Err == nil && p.follower == nil && p.app.Spec.Automated() != nil {
		destination.ReadAhead(ctx, rendered.Target)
	}
}

func (p *pass) checkMemo(ctx context.Context, destination engine.Destination, checked *checkedMemo) (children.Progress, error) {
	// The watches fill while the repository is fetched.
	watchErr := destination.WatchForRest(checked.Method)
	if isPending(watchErr) && checked.reads.IsCurrent(ctx, p.Hub) {
		return children.Progress{}, watchErr
	}

	// A follower at rest runs what git says.
	request := p.request(destination)
	request.Revisions = nil
	if !p.isFresh(request.Refs()) {
		return children.Progress{}, source.ErrPending
	}
	recalled, err := p.Renderer.Recall(ctx, request, checked.Recipe)
	if err == nil {
		checked.reads = recalled.Reads
		err = watchErr
	}
	if isPending(err) && recalled.Reads != nil {
		p.Fleet.Await(ctx, p.ticket, recalled.Reads)
	}
	if err != nil {
		return children.Progress{}, err
	}

	fingerprint, err := destination.FingerprintAtRest(checked.Method)
	if err != nil {
		return children.Progress{}, err
	}
	p.reportOrphans(destination)
	if p.Memos.sealLive(destination.App, fingerprint) != checked.Live || len(p.conditions) > 0 {
		return children.Progress{}, engine.ErrNotAtRest
	}

	p.noteResting(recalled.HasOtherCapabilities || p.Memos.circumstances(destination.App) != checked.Circumstances)
	return p.reportAtRest(ctx, destination, request.Refs(), checked.memo, recalled), nil
}

func (p *pass) noteResting(isRenderDue bool) {
	if p.record.rest.load() == unchecked {
		foundAtRest.Inc()
	}
	p.isAtRest = true
	// No sync was interrupted, or the memo would not hold.
	p.record.hasCompared = true
	if !isRenderDue {
		p.record.rest.store(resting)
		return
	}
	// If RenderResting has just woken the app, this puts it off until the next call.
	p.record.rest.store(renderDue)
	p.RenderDue()
}

// reportAtRest tells the fleet all that a render and a comparison would have.
func (p *pass) reportAtRest(
	ctx context.Context, destination engine.Destination, refs []source.Ref, kept *memo, recalled manifests.Recalled,
) children.Progress {
	p.noteCommits(refs, recalled.Revisions, recalled.Reads, kept.Output)
	p.Fleet.Rendered(ctx, p.ticket, p.app, fleet.Render{Reads: recalled.Reads, Revisions: recalled.Revisions, Declared: destination.DeclaredAtRest()})
	p.Fleet.Changes.NothingToPrune(p.name)
	destination.View.End()

	revisions := recalled.Revisions
	if p.follower != nil {
		revisions = promotion.Revisions(p.app)
	} else if p.RevisionBehind != nil {
		p.record.refs = refs
	}
	p.reportRevisionsIfDue(revisions)
	if p.hasEnvironment() {
		p.proof.Runs = promotion.SettingsOf(&p.app.Spec).Digest(kept.Output)
		p.proof.Newest = p.proof.Runs
		p.proof.Ref = refs[0]
	}
	isHealthy := p.app.Status.Health.Status == v1alpha1.HealthHealthy
	return children.Progress{Target: kept.Output, Revisions: revisions, Synced: true, Healthy: isHealthy, Tried: kept.Tried}
}

// RenderResting has the apps rendered that rest on a memo from other circumstances, at a rate that leaves room for commits.
func (r *Reconciler) RenderResting(ctx context.Context, pace *rate.Limiter) {
	for name, found := range r.records.Range {
		if found.(*record).rest.load() != renderDue {
			continue
		}
		if pace.Wait(ctx) != nil {
			return
		}
		found.(*record).rest.store(awake)
		r.Wake(name.(types.NamespacedName))
	}
}

// updateMemo goes with a write that is made anyway, at the end of a reconcile that has compared the app.
func (p *pass) updateMemo(ctx context.Context, after v1alpha1.Application) {
	delete(p.app.Annotations, v1alpha1.AnnotationMemo)
	p.record.inMemo = nil
	after.Annotations = p.app.Annotations
	after.Finalizers = p.app.Finalizers
	written := p.newMemo(ctx, &after)
	if written == nil {
		return
	}
	if text := p.Memos.write(written, &after); text != "" {
		resource.Annotate(p.app, v1alpha1.AnnotationMemo, text)
		p.record.inMemo = p.concluded.rendered.Result
	}
}

// newMemo returns nil unless the next reconcile would have nothing to do, and nothing to say.
func (p *pass) newMemo(ctx context.Context, after *v1alpha1.Application) *memo {
	current := p.concluded
	status := &after.Status
	last := engine.LastAttempt(after)
	isQuiet := after.Operation == nil && p.operation.State() == engine.Idle && len(status.Conditions) == 0 && (last == nil || last.Outcome != engine.Failed)
	if p.Memos == nil || current.comparison == nil || status.Sync.Status != v1alpha1.SyncStatusSynced || !isQuiet || !p.runsNewest(current) {
		return nil
	}
	// A status that was too long no longer lists every object.
	if len(engine.ListedWithoutHooks(status)) != current.comparison.Size() {
		return nil
	}

	method, fingerprint, isAtRest := current.comparison.AtRest(p.app)
	request := current.destination.Request()
	request.Revisions = nil
	recipe, hasRecipe := current.rendered.Result.Recipe(&request)
	if !isAtRest || !hasRecipe || slices.Contains(current.rendered.Revisions, "") {
		return nil
	}
	return &memo{
		Recipe:        recipe,
		Output:        current.inputs.Output,
		Tried:         p.situation(*current).Tried(),
		Method:        method,
		Live:          p.Memos.sealLive(current.destination.App, fingerprint),
		Circumstances: p.Memos.circumstances(current.destination.App),
		Folders:       p.foldersNow(ctx, &request),
	}
}

// runsNewest is false of an app that is pinned, and of a follower that has anything to ask its leaders.
func (p *pass) runsNewest(current *evaluation) bool {
	if p.follower == nil {
		return !v1alpha1.IsPinned(p.app)
	}
	promoted := p.promoted()
	hasCandidates := len(p.follower.record.Waiting) > 0 || p.app.Annotations[flotilla.AnnotationLeaving] != ""
	return promoted != nil && !hasCandidates && current.rendered.Result == p.record.newest.Result &&
		promoted.Equal(promotion.SettingsOf(&p.stored.Spec))
}
