package controllers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/children"
	"github.com/flotilla-cd/flotilla/internal/desired"
	"github.com/flotilla-cd/flotilla/internal/fleet"
	"github.com/flotilla-cd/flotilla/internal/guard"
	"github.com/flotilla-cd/flotilla/internal/live"
)

// parentKind is what differs between the kinds that make Applications.
type parentKind interface {
	kind() string
	// get gives nil for an absent parent.
	get(types.NamespacedName) client.Object
	describe(client.Object) children.Parent
	// finalizers are those that the parent must have before it makes children.
	finalizers(client.Object) []string
	// pollPeriod is zero if the repositories' own poll will do.
	pollPeriod(client.Object) time.Duration
	generate(context.Context, *parentPass, desired.World) *desired.Children
	// conclude follows the writes and deletions, and stores the status.
	conclude(context.Context, *parentPass) error
}

// parentReconciler keeps each parent's children as the parent says.
type parentReconciler struct {
	*instance
	parentKind
	queue *queue
	// records holds a *parentRecord for each name.
	records sync.Map
	// orphaning holds the UIDs of the parents that were deleted with --cascade=orphan. The finalizer that says so is soon gone.
	orphaning sync.Map
}

// parentRecord is what outlasts a pass. All of it can be rebuilt.
type parentRecord struct {
	// These two alone are used outside a pass.
	children      atomic.Pointer[desired.Children]
	statusChanges lull
	// last is the newest version known, which a write may have put ahead of the cache.
	last     client.Object
	fresh    freshness
	nextPoll time.Time
	// written holds the children whose last write the cache may not show yet.
	written map[types.NamespacedName]written
	// settled holds, for each wanted child that needed no write, the version of which that was true.
	settled map[*v1alpha1.Application]string
	// successors are the children made since another stopped being generated. It is nil before the first plan.
	successors sets.Set[types.NamespacedName]
	rollout    map[types.NamespacedName]v1alpha1.RolloutStatus
	// troubles are the Warnings last given, by reason.
	troubles   map[string]string
	statusPace *rate.Limiter
}

// parentPass is one look at one parent.
type parentPass struct {
	in     *parentReconciler
	name   types.NamespacedName
	object client.Object
	record *parentRecord
	parent children.Parent

	wanted   *desired.Children
	existing children.Existing
	failures []desired.Failure
	hold     guard.Verdict
	// overtaken says that the cache was behind, so that the children are not known well enough to go on.
	overtaken                 bool
	created, updated, deleted []string
	again                     time.Duration
}

func newParentReconciler(in *instance, kind parentKind) *parentReconciler {
	r := &parentReconciler{instance: in, parentKind: kind}
	r.queue = newQueue(strings.ToLower(kind.kind()), in.log, r.reconcile)
	return r
}

// inFleet keeps a set and a source of one name apart.
func (r *parentReconciler) inFleet(name types.NamespacedName) fleet.Name {
	return fleet.Name{Namespace: name.Namespace, Name: r.kind() + "/" + name.Name}
}

func (in *instance) wakeParent(name fleet.Name) {
	kind, own, _ := strings.Cut(name.Name, "/")
	in.parents[kind].queue.Add(types.NamespacedName{Namespace: name.Namespace, Name: own})
}

func (r *parentReconciler) changed(before, after *metav1.ObjectMeta) {
	either := cmp.Or(after, before)
	name := types.NamespacedName{Namespace: either.Namespace, Name: either.Name}
	switch {
	case after == nil:
		r.orphaning.Delete(before.UID)
	case slices.Contains(after.Finalizers, metav1.FinalizerOrphanDependents):
		r.orphaning.Store(after.UID, true)
	case before == nil:
		r.fleet.BeginSet(r.inFleet(name))
	}
	if before == nil || after == nil || before.Generation != after.Generation || !sameMetadata(before, after) {
		r.queue.Add(name)
	}
}

func (in *instance) world() desired.World {
	return desired.World{
		Settings: in.plane.settings(), Sources: in.hub, Projects: in.plane, Serves: in.plane.serves, Services: in.services, AllowedAPIs: in.options.AllowedSCMProviders,
		Git: desired.GitOptions{HiddenDirectories: in.options.HiddenDirectories, DoublestarFiles: in.options.DoublestarFiles},
	}
}

// wakeAffected runs the parents whose children a change to the settings, projects or namespaces has put in doubt.
func (r *parentReconciler) wakeAffected(ctx context.Context) {
	for name, record := range r.records.Range {
		if !record.(*parentRecord).children.Load().Holds(ctx, r.world()) {
			r.queue.Add(name.(types.NamespacedName))
		}
	}
}

func (r *parentReconciler) childStatusChanged(name types.NamespacedName) {
	found, known := r.records.Load(name)
	if !known {
		r.queue.AddAfter(name, lullLength)
		return
	}
	record, size := found.(*parentRecord), 0
	if family := record.children.Load(); family != nil {
		size = len(family.Applications)
	}
	record.statusChanges.await(statusGap(size), func() { r.queue.Add(name) })
}

func (r *parentReconciler) reconcile(ctx context.Context, name types.NamespacedName) (time.Duration, error) {
	object := r.get(name)
	if !r.plane.sees(name.Namespace) {
		object = nil
	}
	if object == nil || object.GetDeletionTimestamp() != nil {
		r.records.Delete(name)
		r.fleet.RemoveSet(r.inFleet(name))
		return 0, r.release(ctx, object)
	}
	record := r.recordOf(name, object)
	if err := r.addFinalizers(ctx, record); err != nil {
		return 0, err
	}
	p := &parentPass{in: r, name: name, object: record.last, record: record, parent: r.describe(record.last)}
	ticket := r.fleet.BeginSet(r.inFleet(name))
	if !p.generate(ctx, ticket) {
		return p.again, nil
	}
	p.keepChildren(ctx)
	r.fleet.SetDone(ticket)
	p.answerRefresh(ctx)
	err := r.conclude(ctx, p)
	// The generators' failures end with a change that wakes the parent. Those of writes may just pass.
	if ofWrites := p.failures[len(p.wanted.Failures):]; len(ofWrites) > 0 {
		err = errors.Join(err, errors.New(summarize(ofWrites)))
	}
	return p.again, err
}

func (r *parentReconciler) recordOf(name types.NamespacedName, object client.Object) *parentRecord {
	found, _ := r.records.Load(name)
	record, _ := found.(*parentRecord)
	if record == nil || record.last.GetUID() != object.GetUID() {
		record = &parentRecord{last: object, written: map[types.NamespacedName]written{}, statusPace: rate.NewLimiter(1, statusBurst)}
		record.fresh.notBefore(createdBy(object))
		r.records.Store(name, record)
	}
	record.observe(object)
	return record
}

func (s *parentRecord) observe(object client.Object) {
	if live.Newer(s.last.GetResourceVersion(), object.GetResourceVersion()) {
		return
	}
	if s.last.GetGeneration() != object.GetGeneration() {
		s.fresh.notBefore(time.Now())
	}
	if s.last.GetGeneration() != object.GetGeneration() || !maps.Equal(s.last.GetAnnotations(), object.GetAnnotations()) {
		s.children.Store(nil)
	}
	_, refresh := object.GetAnnotations()[v1alpha1.AnnotationSetRefresh]
	s.last = object
	s.fresh.ask("refresh", refresh)
}

func (p *parentPass) runAgainIn(delay time.Duration) {
	if delay = max(delay, time.Millisecond); p.again == 0 || delay < p.again {
		p.again = delay
	}
}

// generate reports whether the children are known. If not, the parent is woken when they can be.
func (p *parentPass) generate(ctx context.Context, ticket fleet.Ticket) bool {
	record, in := p.record, p.in
	if period := in.pollPeriod(p.object); period > 0 {
		if left := time.Until(record.nextPoll); left <= 0 || left > period {
			record.fresh.notBefore(time.Now())
			record.nextPoll = time.Now().Add(period)
		}
		p.runAgainIn(time.Until(record.nextPoll))
	}
	if p.wanted = record.children.Load(); !p.wanted.Holds(ctx, in.world()) {
		p.wanted = in.generate(ctx, p, in.world())
		generations.Inc()
		record.children.Store(p.wanted)
		in.fleet.SetReads(ctx, ticket, p.wanted.Reads)
	}
	queue, name := in.queue, p.name
	fresh := !p.wanted.Pending && in.hub.Refresh(record.fresh.since, func() { queue.Add(name) }, p.wanted.Reads.Refs()...)
	// A service is asked again only on request: a new parent shares the answers that others have.
	if !in.services.Refresh(record.fresh.askedAt, p.wanted.Questions...) {
		p.runAgainIn(firstBackoff)
		fresh = false
	}
	// Whatever changed while they were being made was compared with the ones before.
	if !p.wanted.Holds(ctx, in.world()) {
		p.runAgainIn(0)
		return false
	}
	return fresh
}

func (p *parentPass) answerRefresh(ctx context.Context) {
	if _, asked := p.object.GetAnnotations()[v1alpha1.AnnotationSetRefresh]; !asked {
		return
	}
	unexplained := func(f desired.Failure) bool { return f.Reason != v1alpha1.ReasonValidationError }
	if slices.ContainsFunc(p.failures, unexplained) {
		return
	}
	answered := p.object.DeepCopyObject().(client.Object)
	delete(answered.GetAnnotations(), v1alpha1.AnnotationSetRefresh)
	if err := p.in.client.Patch(ctx, answered, client.MergeFrom(p.object)); err != nil {
		p.fail(v1alpha1.ReasonRefreshApplicationError, fmt.Errorf("cannot remove the refresh annotation: %w", err))
		return
	}
	p.record.fresh.ask("refresh", false)
}

func (p *parentPass) fail(reason string, err error) {
	p.failures = append(p.failures, desired.Failure{Reason: reason, Err: err})
}
