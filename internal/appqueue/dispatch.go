package appqueue

import (
	"context"
	"sync"
	"time"

	"github.com/flotilla-cd/flotilla/internal/slots"
)

const (
	workersPerCluster = 24
	// A reconcile that takes longer than slowReconcile stops counting as a worker, while fewer than maxSlow have.
	slowReconcile = 2 * time.Second
	maxSlow       = 64

	// Once all workers are busy, a long queue starts its apps in batches. Their renders and requests then follow
	// each other closely, which takes about a tenth less CPU than waking the controller and a render worker for each alone.
	batchSize = workersPerCluster / 2
	// batchPatience is how long a free worker waits for the rest of its batch.
	batchPatience = 250 * time.Millisecond
)

// dispatch takes workers before it takes apps, so that an app can be woken many times while it waits, and run once.
func (q *Queue) dispatch(ctx context.Context, queue *clusterQueue, workers *sync.WaitGroup) {
	free := slots.New(workersPerCluster, maxSlow, slowReconcile)
	for ctx.Err() == nil {
		for range takeWorkers(ctx, queue, free) {
			name, stopped := queue.Get()
			if stopped {
				return
			}
			q.countRunning(queue, 1)
			workers.Go(func() {
				release := free.Hold()
				q.process(ctx, name)
				queue.Done(name)
				q.countRunning(queue, -1)
				release()
			})
		}
	}
}

// takeWorkers says how many it has taken, which is none if the context ends first.
func takeWorkers(ctx context.Context, queue *clusterQueue, free *slots.Slots) (taken int) {
	// Workers that were idle start at once. Nothing says that the busy ones will soon end, and fill a batch.
	if free.TryTake() {
		return 1
	}
	if free.Take(ctx) != nil {
		return 0
	}
	taken = 1
	if queue.Len() < batchSize {
		return taken
	}

	ctx, cancel := context.WithTimeout(ctx, batchPatience)
	defer cancel()
	for taken < batchSize && free.Take(ctx) == nil {
		taken++
	}
	return taken
}
