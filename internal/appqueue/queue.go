// Package appqueue runs the reconciles of Applications.
//
// The other kinds use controller-runtime's queue. Applications need two things
// that it lacks, and that the benchmark's scenarios "fan-out" and "fairness"
// measure: each cluster has workers of its own, so that a dead one holds up no
// other, and teams take turns.
package appqueue

import (
	"context"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
)

const (
	firstBackoff = 100 * time.Millisecond
	maxBackoff   = 30 * time.Second
	// idleLife is how long a cluster's queue outlasts its last reconcile.
	idleLife = time.Minute
)

// Name identifies an Application.
type Name = types.NamespacedName

// Options connects a Queue to its reconciler.
type Options struct {
	Log *slog.Logger
	// Reconcile may ask to run again after a delay. An error does so too, with a growing delay.
	// While an app changes its cluster, it may be called twice at once for that app.
	Reconcile         func(context.Context, Name) (again time.Duration, err error)
	ClusterOf, TeamOf func(Name) string
}

// Queue is safe for concurrent use.
type Queue struct {
	options Options
	// delayed holds the apps that are to run later. Their cluster is looked up when they are due.
	delayed workqueue.TypedRateLimitingInterface[Name]

	mu       sync.Mutex
	clusters map[string]*clusterQueue
	// serve starts the workers of a cluster. It is nil unless Run is running.
	serve func(*clusterQueue)
	// headStart is nil unless some apps have one.
	headStart *headStart
}

type clusterQueue struct {
	workqueue.TypedInterface[Name]
	// running and lastUsed are guarded by the Queue's mutex.
	running  int
	lastUsed time.Time
}

// New makes a Queue that collects apps until Run is called.
func New(options Options) *Queue {
	backoff := workqueue.NewTypedItemExponentialFailureRateLimiter[Name](firstBackoff, maxBackoff)
	return &Queue{
		options:  options,
		delayed:  workqueue.NewTypedRateLimitingQueue(backoff),
		clusters: map[string]*clusterQueue{},
	}
}

// Add asks for a reconcile. It never blocks.
func (q *Queue) Add(name Name) {
	if q.holdBack(name) {
		return
	}
	cluster := q.options.ClusterOf(name)
	q.mu.Lock()
	defer q.mu.Unlock()
	queue := q.clusters[cluster]
	if queue == nil {
		config := workqueue.TypedQueueConfig[Name]{Name: "application", Queue: newTurns(q.options.TeamOf)}
		queue = &clusterQueue{TypedInterface: workqueue.NewTypedWithConfig(config)}
		q.clusters[cluster] = queue
		if q.serve != nil {
			q.serve(queue)
		}
	}
	queue.lastUsed = time.Now()
	queue.Add(name)
}

// Run returns once the context has ended, and every reconcile with it.
func (q *Queue) Run(ctx context.Context) {
	var workers sync.WaitGroup
	workers.Go(q.moveDue)
	q.mu.Lock()
	q.serve = func(queue *clusterQueue) {
		workers.Go(func() { q.dispatch(ctx, queue, &workers) })
	}
	for _, queue := range q.clusters {
		q.serve(queue)
	}
	q.mu.Unlock()

	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-time.After(idleLife):
			q.dropIdle()
		}
	}

	q.delayed.ShutDown()
	q.mu.Lock()
	q.serve = nil
	for _, queue := range q.clusters {
		queue.ShutDown()
	}
	q.mu.Unlock()
	workers.Wait()
}

func (q *Queue) moveDue() {
	for {
		name, stopped := q.delayed.Get()
		if stopped {
			return
		}
		q.Add(name)
		q.delayed.Done(name)
	}
}

// dropIdle frees the queues of clusters with nothing to do, which may never be used again.
func (q *Queue) dropIdle() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for cluster, queue := range q.clusters {
		if queue.running == 0 && queue.Len() == 0 && time.Since(queue.lastUsed) >= idleLife {
			queue.ShutDown()
			delete(q.clusters, cluster)
		}
	}
}

func (q *Queue) countRunning(queue *clusterQueue, change int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	queue.running += change
	queue.lastUsed = time.Now()
}

func (q *Queue) process(ctx context.Context, name Name) {
	again, err := q.reconcile(ctx, name)
	if again > 0 {
		q.delayed.AddAfter(name, again)
	}
	if err == nil {
		q.delayed.Forget(name)
		return
	}
	if ctx.Err() == nil {
		q.options.Log.Error("A reconcile failed, and will be tried again", "app", name.String(), "cause", err.Error())
		q.delayed.AddRateLimited(name)
	}
}

// reconcile turns a panic into the failure of one app.
func (q *Queue) reconcile(ctx context.Context, name Name) (again time.Duration, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	return q.options.Reconcile(ctx, name)
}
