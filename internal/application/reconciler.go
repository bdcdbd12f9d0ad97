// Package application reconciles Applications. pass.go calls the stages of package
// engine in order, and status.go and store.go write the result, once.
package application

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/commitstatus"
	"github.com/flotilla-cd/flotilla/internal/controlplane"
	"github.com/flotilla-cd/flotilla/internal/deletion"
	"github.com/flotilla-cd/flotilla/internal/engine"
	"github.com/flotilla-cd/flotilla/internal/fleet"
	"github.com/flotilla-cd/flotilla/internal/journal"
	"github.com/flotilla-cd/flotilla/internal/live"
	"github.com/flotilla-cd/flotilla/internal/manifests"
	"github.com/flotilla-cd/flotilla/internal/monitor"
	"github.com/flotilla-cd/flotilla/internal/notify"
	"github.com/flotilla-cd/flotilla/internal/source"
)

// Reconciler keeps each Application's cluster as its sources say.
type Reconciler struct {
	Plane *controlplane.Plane
	// Client writes to the control plane.
	Client   client.Client
	Hub      *source.Hub
	Renderer *manifests.Renderer
	Clusters *live.Clusters
	Fleet    *fleet.Fleet
	Gate     *deletion.Gate
	Notifier *notify.Notifier
	Readings *commitstatus.Readings
	Log      *slog.Logger
	Events   *journal.Events
	Metrics  *monitor.Metrics
	// Wake asks for a reconcile of an app, and must not block.
	Wake func(types.NamespacedName)
	// ChildReconciled tells a parent that posts commit statuses of each reconcile of a child, and must not block.
	ChildReconciled func(fleet.Parent)
	// RevisionBehind, if set, is called when an app keeps reporting an older commit than it has rendered.
	RevisionBehind func()
	// Memos is nil if none are kept. RenderDue asks for a call of RenderResting, and must not block.
	Memos     *Memos
	RenderDue func()

	// records holds a *record for each name.
	records sync.Map
	recent  recentRenders
}

// Reconcile brings one app up to date. It may ask to run again after a delay.
func (r *Reconciler) Reconcile(ctx context.Context, name types.NamespacedName) (time.Duration, error) {
	found, _ := r.records.LoadOrStore(name, &record{})
	record := found.(*record)
	record.mu.Lock()
	defer record.mu.Unlock()
	if record.retired {
		return time.Millisecond, nil
	}

	stored := r.newest(name, record)
	if record.uid != "" && (stored == nil || stored.UID != record.uid) {
		r.forget(ctx, name, record)
	}
	if stored == nil {
		r.retire(name, record)
		return 0, nil
	}

	cluster := r.Fleet.ClusterOf(stored)
	ctx, leave, isOpen := r.Fleet.Share.Enter(ctx, cluster)
	if !isOpen {
		// A cluster that is still in the share is being gained or given away, and its apps are then woken or given up.
		if !r.Fleet.Share.Has(cluster) {
			r.giveUp(ctx, name, record)
		}
		return 0, nil
	}
	defer leave()
	if r.needsRead(record, stored) {
		return r.readWhole(ctx, record, stored)
	}

	defer r.Metrics.AppReconciled(stored, time.Now())
	p := r.newPass(record, stored)
	err := p.run(ctx)
	p.tellReportingParent()
	if record.inMemo != record.spec.Result {
		record.inMemo = nil
	}
	if record.inMemo != nil {
		r.recent.use(record)
	}
	// Whatever the reconcile was waiting for, or the version that won, wakes the app when it arrives.
	if err == nil || errors.Is(err, errConflict) || isPending(err) {
		return p.requeue.After, nil
	}
	return p.requeue.After, errors.New(p.log.Clean(err.Error()))
}

// IsOwnWrite reports whether a version that the watch shows is the echo of a reconcile's write, which needs no other reconcile.
func (r *Reconciler) IsOwnWrite(app *v1alpha1.Application) bool {
	found, known := r.records.Load(client.ObjectKeyFromObject(app))
	return known && found.(*record).ownWrites.absorb(app.ResourceVersion)
}

// ClusterOf says in which queue an app waits.
func (r *Reconciler) ClusterOf(name types.NamespacedName) string {
	app := r.Plane.App(name)
	if app == nil {
		return ""
	}
	// A destination that is not registered has no address, and such apps share one queue.
	cluster, _ := r.Plane.Settings().Cluster(app.Spec.Destination)
	return cluster.Server
}

// TeamOf tells apart the apps of different projects, and of different parents. Those that a new
// process has only yet to check are a team of their own, so that they do not stand in front of commits and drift.
func (r *Reconciler) TeamOf(name types.NamespacedName) string {
	app := r.Plane.App(name)
	if app == nil {
		return ""
	}
	found, isKnown := r.records.Load(name)
	hasNews := app.Status.Sync.Status == "" || app.Operation != nil || (isKnown && found.(*record).hasNews.Load())
	if !hasNews {
		return ""
	}
	return controlplane.ParentKey(app) + " " + app.Spec.ProjectName()
}

// isPending is true of the errors that end by waking the app.
func isPending(err error) bool {
	return errors.Is(err, source.ErrPending) || errors.Is(err, live.ErrPending) ||
		errors.Is(err, errPromotionPending) || errors.Is(err, errRemovalPending) || errors.Is(err, errExplanationPending)
}

func (r *Reconciler) forget(ctx context.Context, name types.NamespacedName, record *record) {
	r.Fleet.Remove(name, record.uid)
	r.dropMemory(ctx, name, record)
}

func (r *Reconciler) retire(name types.NamespacedName, record *record) {
	record.retired = true
	r.records.Delete(name)
}

func (r *Reconciler) dropMemory(ctx context.Context, name types.NamespacedName, record *record) {
	r.Metrics.ForgetApp(name)
	r.Notifier.Forget(record.uid)
	r.Readings.Forget(record.uid)
	r.leaveCluster(ctx, name, record)
	record.memory = memory{}
	record.rest.store(unchecked)
}

// leaveCluster first frees the hooks of an operation that was cut short, whose finalizers nobody else would remove.
// If the cluster has gone to another replica, the operation goes on there.
func (r *Reconciler) leaveCluster(ctx context.Context, name types.NamespacedName, record *record) {
	if record.view == nil {
		return
	}
	if ctx, leave, isOpen := r.Fleet.Share.Enter(ctx, record.server); isOpen {
		defer leave()
		if err := engine.ReleaseHooks(ctx, record.view, record.instance); err != nil {
			r.Log.Error("Cannot remove a hook's finalizer", "app", name.String(), "cause", err.Error())
		}
	}
	r.Clusters.Close(record.view)
	record.view = nil
}
