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

	// A long queue starts its apps in batches. Their renders and requests then follow each other closely,
	// which takes about a tenth less CPU than waking the controller and a render worker for each alone.
	batchSize = workersPerCluster / 2
	// batchPatience is how long a free worker waits for the rest of its batch.
	batchPatience = 250 * time.Millisecond
)

// dispatch takes workers before it takes apps, so that an app can be woken many times while it waits, and run once.
func (q *Queue) dispatch(ctx context.Context, queue *clusterQueue, workers *sync.WaitGroup) {
	free := slots.New(workersPerCluster, maxSlow, slowReconcile)
	for free.Take(ctx) == nil {
		taken := 1
		if queue.Len() >= batchSize {
			taken += takeRestOfBatch(ctx, free)
		}
		for range taken {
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

// takeRestOfBatch says how many more workers it has taken.
func takeRestOfBatch(ctx context.Context, free *slots.Slots) (taken int) {
	ctx, cancel := context.WithTimeout(ctx, batchPatience)
	defer cancel()
	for taken < batchSize-1 && free.Take(ctx) == nil {
		taken++
	}
	return taken
}
