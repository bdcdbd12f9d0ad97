package controllers

import (
	"context"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

const (
	workersPerKind = 16
	firstBackoff   = 100 * time.Millisecond
	maxBackoff     = time.Minute
)

type requestQueue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// wakeups is a controller's source for the events that no watch shows, such as a
// commit. It also keeps the controller's workers from starting until the installation is ready.
type wakeups struct {
	ready <-chan struct{}
	// isInEveryReplica is false for a controller that only the leader runs.
	isInEveryReplica bool
	queue            atomic.Pointer[requestQueue]
}

// Start implements source.Source.
func (w *wakeups) Start(_ context.Context, queue requestQueue) error {
	w.queue.Store(&queue)
	return nil
}

// WaitForSync implements source.SyncingSource.
func (w *wakeups) WaitForSync(ctx context.Context) error {
	select {
	case <-w.ready:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (*wakeups) String() string { return "wake-ups" }

// wake does nothing before the controller has started, because that begins with every object.
func (w *wakeups) wake(name types.NamespacedName) {
	if queue := w.queue.Load(); queue != nil {
		(*queue).Add(reconcile.Request{NamespacedName: name})
	}
}

// newController has the settings that all controllers share.
func newController(mgr manager.Manager, name string, source *wakeups) *builder.Builder {
	return builder.ControllerManagedBy(mgr).
		Named(name).
		WatchesRawSource(source).
		WithOptions(controller.Options{
			MaxConcurrentReconciles: workersPerKind,
			NeedLeaderElection:      new(!source.isInEveryReplica),
			RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](firstBackoff, maxBackoff),
		})
}
