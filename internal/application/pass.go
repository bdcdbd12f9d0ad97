package application

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/admission"
	"github.com/flotilla-cd/flotilla/internal/children"
	"github.com/flotilla-cd/flotilla/internal/controlplane"
	"github.com/flotilla-cd/flotilla/internal/desired"
	"github.com/flotilla-cd/flotilla/internal/engine"
	"github.com/flotilla-cd/flotilla/internal/fleet"
	"github.com/flotilla-cd/flotilla/internal/journal"
	"github.com/flotilla-cd/flotilla/internal/live"
	"github.com/flotilla-cd/flotilla/internal/promotion"
	"github.com/flotilla-cd/flotilla/internal/resource"
	"github.com/flotilla-cd/flotilla/internal/settings"
	"github.com/flotilla-cd/flotilla/internal/tenancy"
)

// childGrace lets a set's many new children share the listing of refs that made them.
const childGrace = 5 * time.Second

var applicationKind = v1alpha1.GroupVersion.WithKind(v1alpha1.KindApplication)

// pass is one reconcile of one Application. What a stage finds is not kept here, but handed to the next stage.
type pass struct {
	*Reconciler
	name     types.NamespacedName
	record   *record
	settings *settings.Settings
	ticket   fleet.Ticket
	log      journal.Journal

	// stored is the app as the API server has it. app is the copy that the stages change.
	stored, app *v1alpha1.Application
	operation   engine.Operation
	// pinAtStart is the annotation that app's sources come from.
	pinAtStart string
	// follower is nil unless the app follows another environment.
	follower *follower
	// annotationErr says why the annotations of a pin or a promotion cannot be used.
	annotationErr error
	// proof says which version the app runs, and which one git has. It is left empty if nobody can need to know.
	proof fleet.Proof
	// conditions replace those of the status when it is stored.
	conditions engine.Conditions
	// reported is what the status was last given. It is the zero value if the app was not admitted.
	reported reportedSpec
	// refreshed is true if a refresh has been answered, and that is yet to be stored.
	refreshed     bool
	statusWritten bool
	// isUnclaimed is true while the pass runs a sync that is not stored.
	isUnclaimed bool
	// hasUnwrittenChildren is true if the sync under way, or the one that this pass has ended, is yet to write an Application, a set or a source.
	hasUnwrittenChildren bool
	// hasReportedUnmade is true if the fleet was told of children that may be missing.
	hasReportedUnmade bool
	// isAtRest is true if the app's memo has stood in for the stages.
	isAtRest bool
	// concluded is set once the stages have ended with a render. The status that is stored next may get a memo.
	concluded *evaluation
	requeue   controlplane.Requeue
}

// converge takes the app through the stages. An error that it returns is worth trying again.
func (p *pass) converge(ctx context.Context) (children.Progress, error) {
	if p.annotationErr != nil {
		p.refuse(ctx, p.annotationErr)
		return children.Progress{}, nil //nolint:nilerr // Only an edit can help, and that wakes the app.
	}
	if p.awaitsExplanation() {
		return children.Progress{}, errExplanationPending
	}
	destination, err := p.admitRunning(ctx)
	if err != nil {
		p.refuse(ctx, err)
		return children.Progress{}, nil
	}
	progress, isAtRest, err := p.stayAtRest(ctx, destination)
	if isAtRest {
		return progress, err
	}
	engine.RecordOldDestination(destination.App)
	p.answerAncestry(ctx, destination)

	rendered, err := p.render(ctx, destination)
	if err != nil {
		return children.Progress{}, err
	}
	if p.mayBeBehind(rendered) {
		return children.Progress{}, errExplanationPending
	}
	if p.awaitsRemoval(rendered) {
		return children.Progress{}, errRemovalPending
	}
	p.readAhead(ctx, destination, rendered)
	current, err := p.compare(ctx, destination, rendered)
	if err != nil {
		return children.Progress{}, err
	}
	if destination.View.HasReadAhead() && !current.comparison.HasOnlyEdits(p.app) {
		return children.Progress{}, live.ErrPending
	}
	p.report(current)
	// A follower whose last promotion is no longer admitted may have been compared in another replica's cluster.
	if !p.Fleet.Share.Has(destination.App.Cluster.Server) {
		return p.progress(current), nil
	}

	wasSyncing := p.isSyncing()
	decision, err := p.decide(ctx, current)
	if err != nil {
		p.noteUnwrittenChildren(current, wasSyncing)
		return children.Progress{}, err
	}
	if decision.Action == engine.Resume {
		current, err = p.planAndRun(ctx, current)
	} else {
		err = p.carryOut(ctx, current, decision)
	}
	p.noteUnwrittenChildren(current, wasSyncing)
	if err != nil {
		return p.progress(current), err
	}

	if current.isWorthRetrying() {
		return p.progress(current), current.err
	}
	destination.View.End()
	p.concluded = &current
	return p.progress(current), nil
}

// newBarePass can only store annotations.
func (r *Reconciler) newBarePass(record *record, stored *v1alpha1.Application) *pass {
	p := &pass{
		Reconciler: r,
		name:       client.ObjectKeyFromObject(stored),
		record:     record,
		settings:   r.Plane.Settings(),
		stored:     stored,
		app:        stored.DeepCopy(),
	}
	p.log = journal.New(r.Log, r.Events, "app", controlplane.Reference(applicationKind, stored)).Redacting(p.redact)
	return p
}

func (r *Reconciler) newPass(record *record, stored *v1alpha1.Application) *pass {
	p := r.newBarePass(record, stored)
	p.ticket = r.Fleet.Begin(stored)
	p.pinAtStart = stored.Annotations[v1alpha1.AnnotationPin]
	var followerErr, runningErr error
	p.follower, followerErr = readFollower(p.app)
	p.app, runningErr = promotion.Running(p.app)
	p.annotationErr = cmp.Or(followerErr, runningErr)
	p.takeUpUnstored()
	p.operation = engine.OperationOf(p.app)

	var grace time.Duration
	if controlplane.ParentKey(stored) != "" {
		grace = childGrace
	}
	sourcesBefore := v1alpha1.SourceList(record.source, record.sources)
	if record.uid == "" {
		record.freshness.NotBefore(controlplane.CreatedBy(stored).Add(-grace))
		p.noteEdit()
		record.hadUnwrittenChildren = resource.ListsChildren(&stored.Status)
	} else if !resource.Equal(sourcesBefore, stored.Spec.AllSources()) || record.wasPinned != v1alpha1.IsPinned(stored) {
		record.freshness.NotBefore(time.Now().Add(-grace))
		p.noteEdit()
	}
	record.uid = stored.UID
	record.instance = stored.InstanceName(p.settings.Namespace)
	record.source = stored.Spec.Source
	record.sources = stored.Spec.Sources
	record.wasPinned = v1alpha1.IsPinned(stored)
	p.noteStored(stored)
	return p
}

func (p *pass) noteStored(stored *v1alpha1.Application) {
	p.stored = stored
	_, wantsRefresh := stored.Annotations[v1alpha1.AnnotationRefresh]
	state := stored.Status.OperationState
	wantsSync := stored.Operation != nil && (state == nil || state.Phase.Completed())
	p.record.freshness.Request("refresh", wantsRefresh)
	p.record.freshness.Request("sync", wantsSync)
}

// run is the frame around converge and finalize: whatever they have found is stored, once.
func (p *pass) run(ctx context.Context) error {
	if fleet.IsSkipped(p.app) {
		p.Fleet.Rendered(ctx, p.ticket, p.app, fleet.Render{Err: fleet.ErrSkipped, Absent: true})
		p.Fleet.Renders.ReconcileEnded(p.name, false)
		p.withdrawUnmade()
		// No commit wakes it any more, so its last proof would pass for every later one.
		p.reportProof(p.proofAfter(children.Progress{}, time.Now()), time.Now())
		return nil
	}

	// After a restart, what is yet to be delivered need not wait for a render.
	p.offerNotifications(ctx)

	var progress children.Progress
	err := p.containPanic(ctx, func() (err error) {
		if p.app.DeletionTimestamp != nil {
			return p.finalize(ctx)
		}
		progress, err = p.converge(ctx)
		return err
	})
	if isPending(err) || errors.Is(err, errConflict) || ctx.Err() != nil {
		return err
	}

	p.Fleet.Renders.ReconcileEnded(p.name, p.hasUnwrittenChildren)
	p.record.hadUnwrittenChildren = p.hasUnwrittenChildren
	p.withdrawUnmade()
	progress.Known = true
	now := time.Now().UTC()
	proof := p.proofAfter(progress, now)
	if p.app.DeletionTimestamp == nil {
		p.updateReport(progress, proof, now)
	}
	if err := p.save(ctx); err != nil {
		return err
	}
	p.record.hasNews.Store(true)
	p.record.reportNewestRevision = false
	p.warnOfMistakes()
	progress.Version = p.stored.ResourceVersion
	p.Fleet.Readiness.Report(p.ticket, progress)
	p.reportProof(proof, now)
	return err
}

type admitter func(*v1alpha1.Application, *settings.Settings, tenancy.Projects) (*admission.App, error)

// admit checks the app against its project, and opens its view of the cluster.
func (p *pass) admit(ctx context.Context, admit admitter) (engine.Destination, error) {
	app, err := admit(p.app, p.settings, p.Plane)
	if err != nil {
		return engine.Destination{}, err
	}
	identity, err := app.Project.Identity(p.app, app.Cluster)
	if err != nil {
		return engine.Destination{}, err
	}
	if p.record.server != app.Cluster.Server {
		p.leaveCluster(ctx, p.name, p.record)
	}
	p.record.server = app.Cluster.Server
	p.record.view, err = p.Clusters.View(p.name, app.Instance(), app.Cluster, p.settings, p.record.view)
	if err != nil {
		return engine.Destination{}, err
	}
	p.record.view.Begin(identity)
	return engine.Destination{App: app, View: p.record.view, Fleet: p.Fleet, Lineage: p.Plane.Lineage}, nil
}

// refuse blocks an app that was not admitted. Its objects stay as they are.
func (p *pass) refuse(ctx context.Context, cause error) {
	p.Fleet.Rendered(ctx, p.ticket, p.app, *p.outcomeOfRefusal(ctx, cause))
	p.Fleet.AwaitDelivery()
	p.leaveCluster(ctx, p.name, p.record)
	p.record.spec = engine.Rendered{}
	p.record.operation = engine.Rendered{}
	p.record.newest = engine.Rendered{}

	p.conditions.Add(v1alpha1.ConditionInvalidSpecError, cause.Error())
	engine.ReportRefused(&p.app.Status)
	p.answerRefresh()
	if p.operation.State() == engine.Requested {
		p.operation.Start(engine.Inputs{}, p.app.Spec.AllSources(), nil)
	}
	if p.operation.UnderWay() != nil {
		p.operation.Abandon(v1alpha1.OperationError, cause.Error())
		p.requeue.Within(0)
	}
}

// evaluation is one render of an app, set against its cluster.
type evaluation struct {
	destination engine.Destination
	rendered    engine.Rendered
	inputs      engine.Inputs
	// comparison is nil if err says why the render or the comparison failed.
	comparison *engine.Comparison
	err        error
}

// compare fails only with an error that isPending. Any other error is a part of the evaluation.
func (p *pass) compare(ctx context.Context, destination engine.Destination, rendered engine.Rendered) (evaluation, error) {
	result := evaluation{
		destination: destination,
		rendered:    rendered,
		inputs:      engine.InputsOf(destination.App, p.app.Spec.AllSources(), rendered),
		err:         rendered.Err,
	}
	if rendered.Err != nil {
		// The objects that were deployed earlier still give the app its health.
		if err := destination.WatchListed(); isPending(err) {
			return result, err
		}
		return result, nil
	}

	syncsAtOnce := func(comparison *engine.Comparison) bool {
		situation := p.situation(result)
		situation.Comparison = comparison
		return situation.DeploysNewCommit()
	}
	result.comparison, result.err = engine.CompareWithCluster(ctx, destination, rendered.Target, &p.record.dryRuns, syncsAtOnce)
	if isPending(result.err) {
		return result, result.err
	}
	if result.comparison != nil && result.comparison.HasRejection() {
		p.requeue.Within(engine.RecheckRejected)
	}
	return result, nil
}

func (e evaluation) isSpecError() bool {
	_, isSpec := errors.AsType[*desired.SpecError](e.err)
	return isSpec
}

// isWorthRetrying is true of a failure that may pass with no change to the app or its sources.
func (e evaluation) isWorthRetrying() bool {
	return e.err != nil && !e.isSpecError() && !e.rendered.FailedForGood()
}

// progress is what rollouts and depends-on learn about the app.
func (p *pass) progress(current evaluation) children.Progress {
	status := &p.app.Status
	if current.comparison == nil || status.Sync.Status == v1alpha1.SyncStatusUnknown {
		return children.Progress{}
	}
	return children.Progress{
		Target:    current.inputs.Output,
		Revisions: current.rendered.Revisions,
		Synced:    status.Sync.Status == v1alpha1.SyncStatusSynced,
		Healthy:   status.Health.Status == v1alpha1.HealthHealthy && p.syncFailure() == "",
		Busy:      p.operation.Deploys(current.inputs),
		Tried:     p.situation(current).Tried(),
	}
}

// markIfBroken stores what a later process needs, to tell an old failure from one that an object may have moved into.
func (p *pass) markIfBroken() {
	mark := p.Fleet.Changes.BrokenMark(p.name, p.app.Annotations[v1alpha1.AnnotationBroken])
	if mark == "" {
		delete(p.app.Annotations, v1alpha1.AnnotationBroken)
		return
	}
	resource.Annotate(p.app, v1alpha1.AnnotationBroken, mark)
}

func (p *pass) answerRefresh() {
	_, p.refreshed = p.app.Annotations[v1alpha1.AnnotationRefresh]
	delete(p.app.Annotations, v1alpha1.AnnotationRefresh)
}

// redact is the one step between any message and the status, an Event or the log.
func (p *pass) redact(text string) string {
	return p.record.secrets.all.Text(text)
}

// logAt names a commit in every line.
func (p *pass) logAt(revisions []string) journal.Journal {
	return p.log.With("commit", strings.Join(revisions, ","))
}
