package controllers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/children"
	"github.com/flotilla-cd/flotilla/internal/desired"
	"github.com/flotilla-cd/flotilla/internal/fleet"
	"github.com/flotilla-cd/flotilla/internal/guard"
	"github.com/flotilla-cd/flotilla/internal/live"
)

const setsAtOnce = 8

// setReconciler keeps each ApplicationSet's children as its generators say.
type setReconciler struct {
	*instance
	queue *queue
	// records holds a *setRecord for each name.
	records sync.Map
}

// setRecord is what outlasts a pass. All of it can be rebuilt.
type setRecord struct {
	// last is the newest version known, which a write may have put ahead of the cache.
	last     *v1alpha1.ApplicationSet
	fresh    freshness
	nextPoll time.Time
	children *desired.Children
	// written holds the children whose last write the cache may not show yet.
	written map[string]written
	// successors are the children made since another stopped being generated. It is nil before the first plan.
	successors sets.Set[string]
	warnings   []string
	statusAt   time.Time
}

// setPass is one look at one set.
type setPass struct {
	*setReconciler
	name   types.NamespacedName
	set    *v1alpha1.ApplicationSet
	record *setRecord
	parent children.Parent
	// existing holds the set's children, and whatever else has the name of one.
	existing map[string]*v1alpha1.Application

	failures                  []desired.Failure
	hold                      guard.Verdict
	created, updated, deleted []string
	again                     time.Duration
}

func newSetReconciler(in *instance) *setReconciler {
	r := &setReconciler{instance: in}
	r.queue = &queue{
		kind: "applicationset", log: in.log, slots: setsAtOnce, reconcile: r.reconcile, lanes: map[string]lane{},
		laneOf: func(types.NamespacedName) string { return "" },
	}
	return r
}

func (r *setReconciler) reconcile(ctx context.Context, name types.NamespacedName) (time.Duration, error) {
	set := r.plane.sets.get(name)
	if set == nil || set.DeletionTimestamp != nil {
		r.records.Delete(name)
		r.fleet.RemoveSet(name)
		return 0, r.release(ctx, set)
	}
	record := r.recordOf(name, set)
	p := &setPass{setReconciler: r, name: name, set: record.last, record: record, parent: r.parentOf(record.last)}
	ticket := r.fleet.BeginSet(name)
	if !p.generate(ctx, ticket) {
		return p.again, nil
	}
	p.keepChildren(ctx)
	r.fleet.SetDone(ticket)
	p.answerRefresh(ctx)
	err := p.report(ctx)
	// The generators' failures end with a change that wakes the set. Those of writes may just pass.
	if ofWrites := p.failures[len(record.children.Failures):]; len(ofWrites) > 0 {
		err = errors.Join(err, errors.New(summarize(ofWrites)))
	}
	return p.again, err
}

func (r *setReconciler) recordOf(name types.NamespacedName, set *v1alpha1.ApplicationSet) *setRecord {
	found, _ := r.records.Load(name)
	record, _ := found.(*setRecord)
	if record == nil || record.last.UID != set.UID {
		record = &setRecord{last: set, written: map[string]written{}}
		record.fresh.notBefore(createdBy(set))
		r.records.Store(name, record)
	}
	record.observe(set)
	return record
}

func (s *setRecord) observe(set *v1alpha1.ApplicationSet) {
	if live.Newer(s.last.ResourceVersion, set.ResourceVersion) {
		return
	}
	if s.last.Generation != set.Generation {
		s.fresh.notBefore(time.Now())
	}
	if s.last.Generation != set.Generation || !sameMetadata(&s.last.ObjectMeta, &set.ObjectMeta) {
		s.children = nil
	}
	_, refresh := set.Annotations[v1alpha1.AnnotationSetRefresh]
	s.last = set
	s.fresh.ask("refresh", refresh)
}

func (r *setReconciler) parentOf(set *v1alpha1.ApplicationSet) children.Parent {
	parent := children.Parent{
		Reference:   *metav1.NewControllerRef(set, v1alpha1.GroupVersion.WithKind(v1alpha1.KindApplicationSet)),
		Annotations: set.Annotations, Policy: r.options.Policy, Preserved: r.options.Preserved, Ignore: set.Spec.IgnoreApplicationDifferences,
	}
	if policy := set.Spec.SyncPolicy; policy != nil && !r.options.ForcePolicy {
		parent.Policy = cmp.Or(policy.ApplicationsSync, parent.Policy)
	}
	if fields := set.Spec.PreservedFields; fields != nil {
		parent.Preserved.Annotations = slices.Concat(parent.Preserved.Annotations, fields.Annotations)
		parent.Preserved.Labels = slices.Concat(parent.Preserved.Labels, fields.Labels)
	}
	return parent
}

func (p *setPass) runAgainIn(delay time.Duration) {
	if delay = max(delay, time.Millisecond); p.again == 0 || delay < p.again {
		p.again = delay
	}
}

// generate reports whether the set's children are known. If not, it is woken when they can be.
func (p *setPass) generate(ctx context.Context, ticket fleet.Ticket) bool {
	record := p.record
	if period := pollPeriod(p.set.Spec.Generators); period > 0 {
		if left := time.Until(record.nextPoll); left <= 0 || left > period {
			record.fresh.notBefore(time.Now())
			record.nextPoll = time.Now().Add(period)
		}
		p.runAgainIn(time.Until(record.nextPoll))
	}
	world := desired.World{
		Settings: p.plane.settings(), Sources: p.hub, Projects: p.plane,
		Git: desired.GitOptions{HiddenDirectories: p.options.HiddenDirectories, DoublestarFiles: p.options.DoublestarFiles},
	}
	if !record.children.Holds(ctx, world) {
		record.children = desired.Generate(ctx, p.set, world)
		p.fleet.SetReads(ctx, ticket, record.children.Reads)
	}
	queue, name := p.queue, p.name
	if record.children.Pending || !p.hub.Refresh(record.fresh.since, func() { queue.Add(name) }, record.children.Reads.Refs()...) {
		return false
	}
	// The listing that made it fresh may have ended after it was generated. That has woken the set.
	return record.children.Reads.Holds(ctx, p.hub)
}

// pollPeriod is the shortest requeueAfterSeconds, or zero if the repository's own poll will do.
func pollPeriod(generators []v1alpha1.Generator) time.Duration {
	const longest = 1 << 30
	var shortest time.Duration
	for _, g := range generators {
		var period time.Duration
		switch {
		case g.Git != nil && g.Git.RequeueAfterSeconds != nil:
			period = time.Duration(min(max(*g.Git.RequeueAfterSeconds, 0), longest)) * time.Second
		case g.Matrix != nil:
			period = pollPeriod(g.Matrix.Generators)
		case g.Merge != nil:
			period = pollPeriod(g.Merge.Generators)
		}
		if period > 0 && (shortest == 0 || period < shortest) {
			shortest = period
		}
	}
	return shortest
}

func (p *setPass) answerRefresh(ctx context.Context) {
	if _, asked := p.set.Annotations[v1alpha1.AnnotationSetRefresh]; !asked {
		return
	}
	unexplained := func(f desired.Failure) bool { return f.Reason != v1alpha1.ReasonValidationError }
	if slices.ContainsFunc(p.failures, unexplained) {
		return
	}
	answered := p.set.DeepCopy()
	delete(answered.Annotations, v1alpha1.AnnotationSetRefresh)
	if err := p.client.Patch(ctx, answered, client.MergeFrom(p.set)); err != nil {
		p.fail(v1alpha1.ReasonRefreshApplicationError, fmt.Errorf("cannot remove the refresh annotation: %w", err))
		return
	}
	p.record.fresh.ask("refresh", false)
}

func (p *setPass) fail(reason string, err error) {
	p.failures = append(p.failures, desired.Failure{Reason: reason, Err: err})
}

// release lets a deleted set go. The garbage collector takes its children, unless its policy protects them.
func (r *setReconciler) release(ctx context.Context, set *v1alpha1.ApplicationSet) error {
	if set == nil {
		return nil
	}
	if policy := r.parentOf(set).Policy; policy == v1alpha1.PolicyCreateOnly || policy == v1alpha1.PolicyCreateUpdate {
		for _, child := range r.plane.childrenOf(client.ObjectKeyFromObject(set)) {
			orphan := child.DeepCopy()
			orphan.OwnerReferences = nil
			if err := r.client.Patch(ctx, orphan, client.MergeFrom(child)); client.IgnoreNotFound(err) != nil {
				return err
			}
		}
	}
	return r.dropResourcesFinalizer(ctx, set)
}

func (r *setReconciler) dropResourcesFinalizer(ctx context.Context, object client.Object) error {
	freed := object.DeepCopyObject().(client.Object)
	if !controllerutil.RemoveFinalizer(freed, v1alpha1.FinalizerResources) {
		return nil
	}
	return client.IgnoreNotFound(r.client.Patch(ctx, freed, client.MergeFromWithOptions(object, client.MergeFromWithOptimisticLock{})))
}
