package controllers

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/engine"
	"github.com/flotilla-cd/flotilla/internal/live"
	"github.com/flotilla-cd/flotilla/internal/source"
)

const appsPerCluster = 16

// appReconciler keeps each Application's cluster as its sources say.
type appReconciler struct {
	*instance
	queue *queue
	// records holds an *appRecord for each name.
	records sync.Map
}

// appRecord is what outlasts a pass. All of it can be rebuilt.
type appRecord struct {
	echoes echoes
	// passing guards the rest.
	passing sync.Mutex
	retired bool
	appMemory
}

// appMemory belongs to one UID.
type appMemory struct {
	// last is the newest version known, which a write may have put ahead of the cache.
	last   *v1alpha1.Application
	engine engine.Memory
	view   *live.View
	fresh  freshness
	// wanted is the render of the spec, and pinned that of an operation which may differ from it.
	wanted, pinned rendition
	warnings       []string
	// behind asks the next pass to report the newest revision.
	behind bool
}

func newAppReconciler(in *instance) *appReconciler {
	r := &appReconciler{instance: in}
	r.queue = newQueue("application", in.log, r.reconcile)
	r.queue.slots, r.queue.laneOf, r.queue.groupOf = appsPerCluster, r.clusterOf, r.teamOf
	return r
}

func (r *appReconciler) clusterOf(name types.NamespacedName) string {
	if app := r.plane.app(name); app != nil {
		if cluster, err := r.plane.settings().Cluster(app.Spec.Destination); err == nil {
			return cluster.Server
		}
	}
	return ""
}

// teamOf tells apart the apps of different projects, and of different parents.
func (r *appReconciler) teamOf(name types.NamespacedName) string {
	if app := r.plane.app(name); app != nil {
		return strings.Join(append(parentKeys(app), app.Spec.ProjectName()), " ")
	}
	return ""
}

func (r *appReconciler) changed(before, after *v1alpha1.Application, specChanged bool) {
	if after == nil {
		r.fleet.Remove(before)
		r.queue.Add(client.ObjectKeyFromObject(before))
		return
	}
	if specChanged {
		r.fleet.Observe(after)
	}
	name := client.ObjectKeyFromObject(after)
	if record, known := r.records.Load(name); !known || !record.(*appRecord).echoes.absorb(after.ResourceVersion) {
		r.queue.Add(name)
	} else if record := record.(*appRecord); record.passing.TryLock() {
		record.share(after)
		record.passing.Unlock()
	}
}

// share drops the record's own copy of an app, once the cache has the same.
func (m *appMemory) share(cached *v1alpha1.Application) {
	if m.last != nil && cached != nil && m.last.ResourceVersion == cached.ResourceVersion {
		m.last = cached
	}
}

func (r *appReconciler) reconcile(ctx context.Context, name types.NamespacedName) (time.Duration, error) {
	found, _ := r.records.LoadOrStore(name, &appRecord{})
	record := found.(*appRecord)
	record.passing.Lock()
	defer record.passing.Unlock()
	if record.retired {
		return time.Millisecond, nil
	}
	stored := r.plane.app(name)
	if last := record.last; last != nil && (stored == nil || stored.UID != last.UID) {
		r.forget(ctx, record)
	} else if last != nil && live.Newer(last.ResourceVersion, stored.ResourceVersion) {
		stored = last
	}
	if stored == nil {
		record.retired = true
		r.records.Delete(name)
		return 0, nil
	}
	p := r.newPass(record, stored)
	err := p.run(ctx)
	record.share(r.plane.app(name))
	switch {
	// The version that won, or the deletion, is on its way through the watch.
	case errors.Is(err, errOvertaken), isPending(err):
		return p.Again, nil
	case err != nil:
		return p.Again, errors.New(p.redact(err.Error()))
	}
	return p.Again, nil
}

// isPending is true of errors that end by waking the app.
func isPending(err error) bool {
	return errors.Is(err, source.ErrPending) || errors.Is(err, live.ErrPending)
}

func (r *appReconciler) forget(ctx context.Context, record *appRecord) {
	r.fleet.Remove(record.last)
	r.leaveCluster(ctx, record)
	record.appMemory = appMemory{}
}

// leaveCluster first frees the hooks of an operation that was cut short, whose finalizers nobody else would remove.
func (r *appReconciler) leaveCluster(ctx context.Context, record *appRecord) {
	if record.view == nil {
		return
	}
	p := engine.Pass{App: record.last, Settings: r.plane.settings(), View: record.view}
	if err := p.ReleaseHooks(ctx); err != nil && !apierrors.IsNotFound(err) {
		r.log.Error(err, "Cannot remove a hook's finalizer", "application", client.ObjectKeyFromObject(record.last).String())
	}
	r.clusters.Close(record.view)
	record.view = nil
}
