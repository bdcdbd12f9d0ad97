package parent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/children"
	"github.com/flotilla-cd/flotilla/internal/controlplane"
	"github.com/flotilla-cd/flotilla/internal/desired"
	"github.com/flotilla-cd/flotilla/internal/fleet"
	"github.com/flotilla-cd/flotilla/internal/guard"
	"github.com/flotilla-cd/flotilla/internal/journal"
)

var generations = promauto.With(metrics.Registry).NewCounter(prometheus.CounterOpts{
	Name: "flotilla_generations_total",
	Help: "Times that a parent's children were worked out anew.",
})

// pass is one reconcile of a parent whose children have been generated.
type pass struct {
	*Reconciler
	name   fleet.Parent
	record *record
	ticket fleet.ParentTicket
	log    journal.Journal
	rules  children.Parent

	wanted   *desired.Children
	existing children.Existing
	// generated has the names in wanted, once generatedNames has been called.
	generated sets.Set[types.NamespacedName]
	// unwrittenProjects are those that could not be made as they are generated. Their apps wait.
	unwrittenProjects sets.Set[string]

	// failures are those of the generators, and then those of writes.
	failures []desired.Failure
	// removal is the guards' answer for the children that are no longer generated.
	removal children.Removal
	// cacheIsBehind is true once a write has shown that the children are not known well enough to go on.
	cacheIsBehind    bool
	created, updated []types.NamespacedName
	// commitTrouble says why a commit status is not posted.
	commitTrouble string
	requeue       controlplane.Requeue
}

// converge makes a parent's children match what it generates.
func (r *Reconciler) converge(ctx context.Context, name fleet.Parent, record *record, log journal.Journal) (controlplane.Requeue, error) {
	ticket := r.Fleet.Renders.BeginParent(name)
	var requeue controlplane.Requeue
	// The finalizers come before any child, and do not wait for a repository.
	prepareErr := r.prepare(ctx, record)
	if apierrors.IsConflict(prepareErr) {
		requeue.Within(shortDelay)
		return requeue, nil
	}
	wanted, complete := r.generate(ctx, name, record, &requeue)
	// A fetch that a stop has cut short is no failure of the parent.
	if !complete || r.IsStopping() {
		r.Fleet.Renders.ParentStalled(name)
		return requeue, prepareErr
	}

	p := &pass{
		Reconciler: r,
		name:       name,
		record:     record,
		ticket:     ticket,
		log:        log.With("commit", r.commitsOf(ctx, wanted)),
		rules:      r.Plane.Describe(record.object),
		wanted:     wanted,
		failures:   slices.Clone(wanted.Failures),
		removal:    children.Removal{Judgement: guard.Judgement{Hold: guard.ReadHold(record.object.GetAnnotations())}},
		requeue:    requeue,
	}
	p.findExisting()
	if prepareErr != nil {
		p.fail(v1alpha1.ReasonCreateApplicationError, prepareErr)
	} else {
		p.takeBackRestored(ctx)
		p.writeProjects(ctx)
		p.writeChildren(ctx)
		p.deleteSurplus(ctx)
		p.deleteSurplusProjects(ctx)
	}
	if p.cacheIsBehind {
		p.requeue.Within(shortDelay)
	}
	p.reportUnmade()
	r.Fleet.Renders.ParentDone(ticket, record.object.GetGeneration())
	reportErr := p.reportCommits(ctx)
	err := errors.Join(reportErr, r.Kind.conclude(ctx, p))
	// Whoever waits for the refresh reads the status next.
	p.answerRefresh(ctx)

	// A generator's failure ends with a change that wakes the parent. That of a write may just pass.
	if ofWrites := p.failures[len(wanted.Failures):]; len(ofWrites) > 0 {
		err = errors.Join(err, errors.New(summarize(ofWrites)))
	}
	return p.requeue, err
}

// prepare makes sure that the parent's deletion will reach the controller, and that its intent can be told then.
func (r *Reconciler) prepare(ctx context.Context, record *record) error {
	missing := slices.DeleteFunc(r.Kind.finalizers(record.object), func(name string) bool {
		return controllerutil.ContainsFinalizer(record.object, name)
	})
	if len(missing) > 0 {
		held := record.object.DeepCopyObject().(client.Object)
		held.SetFinalizers(append(held.GetFinalizers(), missing...))
		if err := r.Client.Patch(ctx, held, controlplane.LockedPatch(record.object)); err != nil {
			return fmt.Errorf("cannot add the finalizer %s: %w", missing[0], err)
		}
		record.wrote(held)
	}
	if r.Plane.HasChildrenElsewhere(record.object) && !record.hasSentinel {
		return r.ensureSentinel(ctx, record)
	}
	return nil
}

// generate reports whether the children are known. If they are not, the parent is woken when they can be.
func (r *Reconciler) generate(
	ctx context.Context, name fleet.Parent, record *record, requeue *controlplane.Requeue,
) (*desired.Children, bool) {
	if period := r.Kind.pollPeriod(record.object); period > 0 {
		left := time.Until(record.nextPoll)
		if left <= 0 || left > period {
			record.freshness.NotBefore(time.Now())
			record.nextPoll = time.Now().Add(period)
		}
		requeue.At(record.nextPoll)
	}

	wanted := record.generated.Load()
	if !wanted.IsCurrent(ctx, r.World()) {
		wanted = r.Kind.generate(ctx, r, record)
		generations.Inc()
		record.generated.Store(wanted)
		r.Fleet.ParentReads(ctx, name, wanted.Reads)
	}

	complete := !wanted.Pending && r.Hub.Refresh(record.freshness.Since, func() { r.Wake(name.Name) }, wanted.Reads.Refs()...)
	// A service is asked again only on request. A new parent shares the answers that others have.
	if !r.Services.Refresh(record.freshness.AskedAt, wanted.Questions...) {
		requeue.Within(shortDelay)
		complete = false
	}
	// Whatever changed while the children were being generated was compared with the ones before, and woke nobody.
	if !wanted.IsCurrent(ctx, r.World()) {
		requeue.Within(0)
		complete = false
	}
	return wanted, complete
}

// commitsOf names, for the log, the first few commits that the generators read.
func (r *Reconciler) commitsOf(ctx context.Context, wanted *desired.Children) string {
	const maxShown = 3
	refs := wanted.Reads.Refs()
	var commits []string
	for _, ref := range refs[:min(len(refs), maxShown)] {
		if snapshot, err := r.Hub.Snapshot(ctx, ref); err == nil {
			commits = append(commits, snapshot.Revision())
		}
	}
	return strings.Join(commits, ",")
}

// answerRefresh removes the annotation once the refresh has worked. A child that is invalid does not count against that.
func (p *pass) answerRefresh(ctx context.Context) {
	if _, asked := p.record.object.GetAnnotations()[v1alpha1.AnnotationSetRefresh]; !asked {
		return
	}
	hasFailed := slices.ContainsFunc(p.failures, func(f desired.Failure) bool { return f.Reason != v1alpha1.ReasonValidationError })
	if hasFailed || p.cacheIsBehind {
		return
	}
	answered := p.record.object.DeepCopyObject().(client.Object)
	delete(answered.GetAnnotations(), v1alpha1.AnnotationSetRefresh)
	if err := p.Client.Patch(ctx, answered, client.MergeFrom(p.record.object)); err != nil {
		p.fail(v1alpha1.ReasonRefreshApplicationError, fmt.Errorf("cannot remove the refresh annotation: %w", err))
		return
	}
	p.record.freshness.Request("refresh", false)
}

func (p *pass) fail(reason string, err error) {
	p.failures = append(p.failures, desired.Failure{Reason: reason, Err: err})
}
