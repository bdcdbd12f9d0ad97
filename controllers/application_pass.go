package controllers

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/children"
	"github.com/flotilla-cd/flotilla/internal/desired"
	"github.com/flotilla-cd/flotilla/internal/engine"
	"github.com/flotilla-cd/flotilla/internal/fleet"
	"github.com/flotilla-cd/flotilla/internal/resource"
	"github.com/flotilla-cd/flotilla/internal/source"
)

// childGrace lets a set's many children share the ref listing that made them.
const childGrace = 5 * time.Second

var errSkipped = errors.New("it has the annotation " + v1alpha1.AnnotationSkipReconcile)

// appPass is one look at one Application.
type appPass struct {
	engine.Pass
	in     *appReconciler
	name   types.NamespacedName
	record *appRecord
	ticket fleet.Ticket
	// first says that the app is new to this process, and wrote that the pass has stored something.
	first, wrote bool
	// current says that the status must name the newest revision, even if nothing else in it changes.
	current, refreshed bool

	// comparison sets the spec's render against the cluster, unless failure says why it cannot.
	comparison *engine.Comparison
	failure    error
}

func (r *appReconciler) newPass(record *appRecord, stored *v1alpha1.Application) *appPass {
	p := &appPass{in: r, name: client.ObjectKeyFromObject(stored), record: record, first: record.last == nil}
	p.Pass = engine.Pass{
		App: stored.DeepCopy(), Memory: &record.engine, Settings: r.plane.settings(), Fleet: r.fleet, Delivered: r.hub.Delivered, Save: p.save,
	}
	var grace time.Duration
	if isChild(stored) {
		grace = childGrace
	}
	if p.first {
		record.fresh.notBefore(createdBy(stored).Add(-grace))
	} else if !equality.Semantic.DeepEqual(record.last.Spec.AllSources(), stored.Spec.AllSources()) {
		record.fresh.notBefore(time.Now().Add(-grace))
	}
	p.remember(stored)
	return p
}

func (p *appPass) remember(stored *v1alpha1.Application) {
	_, refresh := stored.Annotations[v1alpha1.AnnotationRefresh]
	state := stored.Status.OperationState
	p.record.last = stored
	p.record.fresh.ask("refresh", refresh)
	p.record.fresh.ask("sync", stored.Operation != nil && (state == nil || state.Phase.Completed()))
}

func (p *appPass) run(ctx context.Context) error {
	p.ticket = p.Fleet.Begin(p.App)
	if skip, _ := strconv.ParseBool(p.App.Annotations[v1alpha1.AnnotationSkipReconcile]); skip {
		p.Fleet.Rendered(ctx, p.ticket, p.App, fleet.Render{Err: errSkipped, Absent: true})
		return nil
	}
	step := p.converge
	if p.App.DeletionTimestamp != nil {
		step = p.finalize
	}
	err := step(ctx)
	if isPending(err) || errors.Is(err, errOvertaken) || ctx.Err() != nil {
		return err
	}
	p.markIfBroken()
	if err := p.save(ctx); err != nil {
		return err
	}
	p.record.behind = false
	p.warn()
	p.Fleet.Report(p.ticket, p.progress())
	return err
}

// markIfBroken stores what a later process needs, to tell an old failure from one that an object may have moved into.
func (p *appPass) markIfBroken() {
	if p.Project == nil || p.failure != nil {
		p.Delivered()
	}
	if mark := p.Fleet.BrokenMark(p.name, p.App.Annotations[v1alpha1.AnnotationBroken]); mark != "" {
		resource.Annotate(p.App, v1alpha1.AnnotationBroken, mark)
	} else {
		delete(p.App.Annotations, v1alpha1.AnnotationBroken)
	}
}

func (p *appPass) progress() children.Progress {
	status, wanted := &p.App.Status, &p.record.wanted
	progress := children.Progress{Known: true, Version: p.App.ResourceVersion}
	if p.comparison == nil || status.Sync.Status == v1alpha1.SyncStatusUnknown {
		return progress
	}
	progress.Target, progress.Revisions = wanted.target.Digest, wanted.revisions
	progress.Synced, progress.Healthy = status.Sync.Status == v1alpha1.SyncStatusSynced, status.Health.Status == v1alpha1.HealthHealthy
	progress.Busy, _ = p.Syncing(wanted.target)
	progress.Tried = p.Tried(p.comparison, wanted.revisions)
	return progress
}

// converge renders, compares and syncs. An error that it returns is worth trying again.
func (p *appPass) converge(ctx context.Context) (err error) {
	if p.Project, p.Cluster, err = desired.Admit(p.App, p.Settings, p.in.plane); err == nil {
		err = p.openView()
	}
	if err != nil {
		p.Fleet.Rendered(ctx, p.ticket, p.App, fleet.Render{Err: err})
		p.refuse(ctx, err)
		return nil
	}
	if err := p.renderSpec(ctx); err != nil {
		return err
	}
	if err := p.compare(ctx); err != nil {
		return err
	}
	if err := p.operate(ctx); err != nil {
		p.report()
		return err
	}
	p.report()
	if _, isSpec := errors.AsType[*desired.SpecError](p.failure); isSpec || p.failure == nil || p.record.wanted.failedForGood() {
		p.View.End()
		return nil
	}
	return p.failure
}

func (p *appPass) openView() error {
	identity, err := p.Project.Identity(p.App, p.Cluster)
	if err != nil {
		return err
	}
	p.View, err = p.in.clusters.View(p.name, p.App.InstanceName(p.Settings.Namespace), p.Cluster, p.Settings, p.record.view)
	if p.record.view = p.View; err == nil {
		p.View.Begin(identity)
	}
	return err
}

// refuse blocks an app that was not admitted. Its objects stay as they are.
func (p *appPass) refuse(ctx context.Context, cause error) {
	p.in.leaveCluster(ctx, p.record)
	p.record.wanted, p.record.pinned = rendition{}, rendition{}
	p.Note(v1alpha1.ConditionInvalidSpecError, cause.Error())
	p.ReportUnknown()
	p.answerRefresh()
	if p.Running() == nil && p.App.Operation != nil {
		p.Start("", p.App.Spec.AllSources(), nil)
	}
	if p.Running() != nil {
		p.Abort(v1alpha1.OperationError, cause.Error(), false)
	}
}

func (p *appPass) answerRefresh() {
	_, p.refreshed = p.App.Annotations[v1alpha1.AnnotationRefresh]
	delete(p.App.Annotations, v1alpha1.AnnotationRefresh)
}

// renderSpec fails only with an error that isPending. Any other is kept in the rendition.
func (p *appPass) renderSpec(ctx context.Context) error {
	wanted := &p.record.wanted
	request := desired.Request(p.App, p.Settings, p.Project, p.ForCharts())
	if !p.isFresh(request.Refs()) {
		return source.ErrPending
	}
	previous := wanted.result
	if p.App.Annotations[v1alpha1.AnnotationRefresh] == "hard" {
		wanted.result = nil
	}
	p.render(ctx, request, wanted)
	wanted.changed = wanted.changed || (previous != nil && previous != wanted.result && !isPending(previous.Err))
	if isPending(wanted.err) || ctx.Err() != nil {
		p.Fleet.Await(ctx, p.ticket, wanted.result.Reads)
		return cmp.Or(ctx.Err(), wanted.err)
	}
	outcome := fleet.Render{Reads: wanted.result.Reads, Revisions: wanted.revisions, Cluster: p.Cluster.Server, Err: wanted.err, Absent: wanted.result.NoPath}
	if wanted.err == nil {
		p.Declare(wanted.target, &outcome)
		p.KeepHookFinalizers(wanted.target)
	}
	p.Fleet.Rendered(ctx, p.ticket, p.App, outcome)
	p.answerRefresh()
	return nil
}

func (p *appPass) isFresh(refs []source.Ref) bool {
	// The callback may wait long, and must not keep the whole pass alive.
	queue, name := p.in.queue, p.name
	return p.in.hub.Refresh(p.record.fresh.since, func() { queue.Add(name) }, refs...)
}

// compare fails only with an error that isPending. Any other is kept as the pass's failure.
func (p *appPass) compare(ctx context.Context) error {
	if p.comparison, p.failure = nil, p.record.wanted.err; p.failure == nil {
		p.comparison, p.failure = p.Compare(ctx, p.record.wanted.target)
	} else if err := p.WatchListed(); isPending(err) {
		return err
	}
	if isPending(p.failure) {
		return p.failure
	}
	return nil
}

func (p *appPass) report() {
	// All but the word of the sync policy is worked out anew.
	p.Conditions = slices.DeleteFunc(p.Conditions, func(c v1alpha1.ApplicationCondition) bool {
		return !slices.Contains([]string{v1alpha1.ConditionSyncError, v1alpha1.ConditionSelfHealWarning, v1alpha1.ConditionSyncBlocked}, c.Type)
	})
	if _, isSpec := errors.AsType[*desired.SpecError](p.failure); isSpec {
		p.Note(v1alpha1.ConditionInvalidSpecError, p.failure.Error())
	} else if p.failure != nil {
		p.Note(v1alpha1.ConditionComparisonError, p.failure.Error())
	}
	if p.failure != nil {
		p.ReportUnknown()
	} else {
		p.Report(p.comparison)
	}
	p.reportSources()
}
