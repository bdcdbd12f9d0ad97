package controllers

import (
	"context"
	"fmt"
	"runtime/debug"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"

	"github.com/flotilla-cd/flotilla/internal/slots"
)

const (
	// A pass that takes longer than slowPass gives its slot up, while fewer than maxSlow of its lane have.
	slowPass = 2 * time.Second
	maxSlow  = 64

	firstBackoff, maxBackoff = 100 * time.Millisecond, time.Minute
)

type lane = workqueue.TypedRateLimitingInterface[types.NamespacedName]

// queue runs the passes of one kind. Each lane has slots of its own, so that a
// slow cluster holds up no other. One name may, for a moment, be in two lanes.
type queue struct {
	kind  string
	log   logr.Logger
	slots int
	// Within a lane, groups take turns.
	laneOf, groupOf func(types.NamespacedName) string
	// reconcile may ask to be run again. An error does too, with a growing delay.
	reconcile func(context.Context, types.NamespacedName) (again time.Duration, err error)

	mu    sync.Mutex
	lanes map[string]lane
	// serve is set while the queue runs.
	serve func(lane)
}

// newQueue makes one with a single lane.
func newQueue(kind string, log logr.Logger, reconcile func(context.Context, types.NamespacedName) (time.Duration, error)) *queue {
	const slots = 8
	none := func(types.NamespacedName) string { return "" }
	return &queue{kind: kind, log: log, slots: slots, reconcile: reconcile, lanes: map[string]lane{}, laneOf: none, groupOf: none}
}

// Add never blocks.
func (q *queue) Add(name types.NamespacedName) { q.lane(name).Add(name) }

func (q *queue) AddAfter(name types.NamespacedName, delay time.Duration) {
	q.lane(name).AddAfter(name, delay)
}

func (q *queue) lane(name types.NamespacedName) lane {
	key := q.laneOf(name)
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.lanes[key] == nil {
		q.lanes[key] = q.newLane()
		if q.serve != nil {
			q.serve(q.lanes[key])
		}
	}
	return q.lanes[key]
}

func (q *queue) newLane() lane {
	type name = types.NamespacedName
	ordered := workqueue.NewTypedWithConfig(workqueue.TypedQueueConfig[name]{Name: q.kind, Queue: &turns{groupOf: q.groupOf, waiting: map[string][]name{}}})
	delaying := workqueue.NewTypedDelayingQueueWithConfig(workqueue.TypedDelayingQueueConfig[name]{Name: q.kind, Queue: ordered})
	backoff := workqueue.NewTypedItemExponentialFailureRateLimiter[name](firstBackoff, maxBackoff)
	return workqueue.NewTypedRateLimitingQueueWithConfig(backoff, workqueue.TypedRateLimitingQueueConfig[name]{DelayingQueue: delaying})
}

// run returns once the context has ended, and every pass with it.
func (q *queue) run(ctx context.Context) {
	var passes sync.WaitGroup
	q.mu.Lock()
	q.serve = func(l lane) { passes.Go(func() { q.dispatch(ctx, l, &passes) }) }
	for _, l := range q.lanes {
		q.serve(l)
	}
	q.mu.Unlock()
	<-ctx.Done()
	q.mu.Lock()
	q.serve = nil
	q.mu.Unlock()
	passes.Wait()
}

func (q *queue) dispatch(ctx context.Context, l lane, passes *sync.WaitGroup) {
	context.AfterFunc(ctx, l.ShutDown)
	// The slot comes first, so that a name can be woken many times while it waits, and run once.
	for running := slots.New(q.slots, maxSlow, slowPass); running.Take(ctx) == nil; {
		name, stopped := l.Get()
		if stopped {
			return
		}
		passes.Go(func() {
			defer running.Hold()()
			q.process(ctx, l, name)
		})
	}
}

func (q *queue) process(ctx context.Context, l lane, name types.NamespacedName) {
	defer l.Done(name)
	start := time.Now()
	again, err := q.attempt(ctx, name)
	passDuration.WithLabelValues(q.kind).Observe(time.Since(start).Seconds())
	if again > 0 {
		q.AddAfter(name, again)
	}
	if err == nil {
		l.Forget(name)
	} else if ctx.Err() == nil {
		q.log.Error(err, "A pass failed, and will be tried again", q.kind, name.String())
		l.AddRateLimited(name)
	}
}

func (q *queue) attempt(ctx context.Context, name types.NamespacedName) (again time.Duration, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	return q.reconcile(ctx, name)
}
