// Package parent reconciles ApplicationSets and AppsSources, the two kinds that make
// Applications. pass.go has the order of one reconcile, and teardown.go that of a deletion.
// surplus.go deletes the children that are no longer generated, once deployer.go finds the parent's own spec settled.
package parent

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/flotilla-cd/flotilla/internal/commitstatus"
	"github.com/flotilla-cd/flotilla/internal/controlplane"
	"github.com/flotilla-cd/flotilla/internal/deletion"
	"github.com/flotilla-cd/flotilla/internal/desired"
	"github.com/flotilla-cd/flotilla/internal/fleet"
	"github.com/flotilla-cd/flotilla/internal/journal"
	"github.com/flotilla-cd/flotilla/internal/notify"
	"github.com/flotilla-cd/flotilla/internal/scm"
	"github.com/flotilla-cd/flotilla/internal/source"
)

// shortDelay is how soon to look again when the cache is known to be behind.
const shortDelay = 100 * time.Millisecond

// Kind is what differs between sets and sources. Its values are Sets and Sources.
type Kind interface {
	// GroupVersionKind names the kind.
	GroupVersionKind() schema.GroupVersionKind
	// finalizers are those that a parent must have before it makes children.
	finalizers(parent client.Object) []string
	// pollPeriod is zero if the repositories' own poll will do.
	pollPeriod(parent client.Object) time.Duration
	generate(ctx context.Context, r *Reconciler, record *record) *desired.Children
	// conclude follows the writes and the deletions, and stores the status.
	conclude(ctx context.Context, p *pass) error
	// patchStatus sends a JSON patch, and returns the parent as it was stored.
	patchStatus(ctx context.Context, p *pass, patch []byte) (client.Object, error)
}

// Reconciler keeps each parent's children as the parent says.
type Reconciler struct {
	Kind  Kind
	Plane *controlplane.Plane
	// Client reads from the API server, and not from the cache.
	Client   client.Client
	Writer   *controlplane.Writer
	Hub      *source.Hub
	Services *scm.Cache
	Fleet    *fleet.Fleet
	Gate     *deletion.Gate
	Notifier *notify.Notifier
	Readings *commitstatus.Readings
	Poster   *commitstatus.Poster
	Log      *slog.Logger
	Events   *journal.Events
	// World returns what generators depend on, as it is now.
	World func() desired.World
	// Wake asks for a reconcile of a parent of this kind, and must not block.
	Wake func(types.NamespacedName)
	// IsStopping is true once the process has been told to end. Its fetches and writes fail from then on, before a reconcile's context ends.
	IsStopping func() bool
	// GenerateOnly is true if another controller syncs the children.
	GenerateOnly bool
	// LeadsSince is when this replica took the parents over. It is zero in a process that has no other replica.
	LeadsSince time.Time

	// records holds a *record for each name.
	records sync.Map
}

// Reconcile implements reconcile.Reconciler.
func (r *Reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	name := fleet.Parent{Kind: r.Kind.GroupVersionKind().Kind, Name: request.NamespacedName}
	object := r.Plane.Parent(name)
	if object == nil {
		r.Fleet.RemoveParent(name)
		return reconcile.Result{}, r.forget(ctx, name.Name)
	}

	record := r.recordOf(object)
	log := journal.New(r.Log, r.Events, "parent", controlplane.Reference(r.Kind.GroupVersionKind(), object)).With("kind", name.Kind)
	var requeue controlplane.Requeue
	var err error
	if record.object.GetDeletionTimestamp() == nil {
		requeue, err = r.converge(ctx, name, record, log)
		err = errors.Join(err, r.notify(ctx, record, &requeue))
	} else {
		r.Fleet.RemoveParent(name)
		r.closeCommits(record)
		requeue, err = r.tearDown(ctx, record, log)
	}
	if err != nil && !r.IsStopping() {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: requeue.After}, nil
}

// CountGenerated says how many children the parents want, whether or not those exist yet.
func (r *Reconciler) CountGenerated() int {
	count := 0
	for _, found := range r.records.Range {
		generated := found.(*record).generated.Load()
		if generated != nil {
			count += len(generated.Applications)
		}
	}
	return count
}

func (r *Reconciler) recordOf(object client.Object) *record {
	name := client.ObjectKeyFromObject(object)
	found, _ := r.records.Load(name)
	known, _ := found.(*record)
	if known == nil || known.object.GetUID() != object.GetUID() {
		known = newRecord(object)
		// The last leader may have made the children from a newer commit than this replica has listed.
		known.freshness.NotBefore(r.LeadsSince)
		r.records.Store(name, known)
	}
	known.observe(object)
	return known
}

// storeAnnotations replaces a parent's annotations, with an optimistic lock. It writes nothing if they are the same.
func (r *Reconciler) storeAnnotations(ctx context.Context, record *record, annotations map[string]string) (wrote bool, err error) {
	before := record.object
	if maps.Equal(annotations, before.GetAnnotations()) {
		return false, nil
	}
	after := before.DeepCopyObject().(client.Object)
	after.SetAnnotations(annotations)
	if err := r.Client.Patch(ctx, after, controlplane.LockedPatch(before)); err != nil {
		return false, err
	}
	record.wrote(after)
	return true, nil
}

func (r *Reconciler) forget(ctx context.Context, name types.NamespacedName) error {
	found, known := r.records.Load(name)
	if !known {
		return nil
	}
	// A set whose finalizers were removed by hand goes without its teardown.
	record := found.(*record)
	if record.hasSentinel {
		if err := r.releaseSentinel(ctx, record); err != nil {
			return err
		}
	}
	r.records.Delete(name)
	r.closeCommits(record)
	r.Notifier.Forget(record.object.GetUID())
	return nil
}

// WakeAll is for a change to the settings, which also say who is notified.
func (r *Reconciler) WakeAll() {
	for name := range r.records.Range {
		r.Wake(name.(types.NamespacedName))
	}
}

// WakeAffected runs the parents whose children a change to the projects, the namespaces or a service has put in doubt.
func (r *Reconciler) WakeAffected(ctx context.Context) {
	for name, found := range r.records.Range {
		if !found.(*record).generated.Load().IsCurrent(ctx, r.World()) {
			r.Wake(name.(types.NamespacedName))
		}
	}
}

// ChildStatusChanged runs a parent once its children's statuses have come to rest.
func (r *Reconciler) ChildStatusChanged(name types.NamespacedName) {
	found, known := r.records.Load(name)
	if !known {
		r.Wake(name)
		return
	}
	record := found.(*record)
	size := 0
	if generated := record.generated.Load(); generated != nil {
		size = len(generated.Applications)
	}
	record.statusChanges.trigger(statusInterval(size), func() { r.Wake(name) })
}
