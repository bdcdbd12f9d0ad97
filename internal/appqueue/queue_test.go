package appqueue

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

// fixture is a running Queue in which an app's namespace stands for its cluster. It needs a synctest bubble.
type fixture struct {
	*Queue
	// stop returns once Run has.
	stop func()

	countsMu sync.Mutex
	counts   map[Name]int
}

type reconciler func(context.Context, Name) (time.Duration, error)

func succeed(context.Context, Name) (time.Duration, error) { return 0, nil }

func start(t *testing.T, reconcile reconciler, addedBefore ...Name) *fixture {
	f := &fixture{counts: map[Name]int{}}
	f.Queue = New(Options{
		Log:       slog.New(slog.DiscardHandler),
		ClusterOf: func(name Name) string { return name.Namespace },
		TeamOf:    func(Name) string { return "" },
		Reconcile: func(ctx context.Context, name Name) (time.Duration, error) {
			f.countsMu.Lock()
			f.counts[name]++
			f.countsMu.Unlock()
			return reconcile(ctx, name)
		},
	})
	for _, name := range addedBefore {
		f.Add(name)
	}

	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { f.Run(ctx) })
	f.stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(f.stop)
	return f
}

// begun counts the reconciles of each app, once nothing more can happen without time passing.
func (f *fixture) begun() map[Name]int {
	synctest.Wait()
	f.countsMu.Lock()
	defer f.countsMu.Unlock()
	return maps.Clone(f.counts)
}

func (f *fixture) clustersWithAQueue() []string {
	synctest.Wait()
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Sorted(maps.Keys(f.clusters))
}

var (
	web = Name{Namespace: "alive", Name: "web"}
	api = Name{Namespace: "alive", Name: "api"}
)

func hangInDeadCluster(ctx context.Context, name Name) (time.Duration, error) {
	if name.Namespace == "dead" {
		<-ctx.Done()
	}
	return 0, nil
}

func TestAppThatWasAddedBeforeRunIsReconciled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		assert.Equal(t, map[Name]int{web: 1}, start(t, succeed, web, web).begun())
	})
}

func TestWakesDuringAReconcileCauseOneMoreAfterIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := start(t, func(context.Context, Name) (time.Duration, error) {
			time.Sleep(time.Second)
			return 0, nil
		}, web)
		synctest.Wait()

		f.Add(web)
		f.Add(web)
		assert.Equal(t, 1, f.begun()[web])

		time.Sleep(time.Hour)
		assert.Equal(t, 2, f.begun()[web])
	})
}

func TestFailureAffectsOneAppAloneAndIsRetried(t *testing.T) {
	cases := map[string]func() error{
		"an error": func() error { return errors.New("failed") },
		"a panic":  func() error { panic("a bug") },
	}
	for name, fail := range cases {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := start(t, func(_ context.Context, name Name) (time.Duration, error) {
					if name == web {
						return 0, fail()
					}
					return 0, nil
				}, web)

				time.Sleep((1 + 2 + 4) * firstBackoff)
				assert.Equal(t, 4, f.begun()[web], "the delay doubles")

				time.Sleep(time.Hour)
				f.Add(api)
				assert.Equal(t, 1, f.begun()[api])
				assert.Greater(t, f.begun()[web], int(time.Hour/maxBackoff), "the delay is capped, and no worker is lost")
			})
		})
	}
}

func TestStuckClusterHoldsUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := start(t, hangInDeadCluster)
		for i := range 200 {
			f.Add(Name{Namespace: "dead", Name: fmt.Sprint(i)})
		}
		assert.Len(t, f.begun(), workersPerCluster)

		time.Sleep(time.Hour)
		assert.Len(t, f.begun(), workersPerCluster+maxSlow)

		f.Add(web)
		assert.Equal(t, 1, f.begun()[web])
	})
}

func TestLongQueueStartsAppsInBatches(t *testing.T) {
	for name, c := range map[string]struct {
		waiting, ended int
		after          time.Duration
		wantBegun      int
	}{
		"too few workers are free":     {waiting: 2 * batchSize, ended: batchSize - 1},
		"they have waited long enough": {waiting: 2 * batchSize, ended: 2, after: batchPatience, wantBegun: 2},
		"a whole batch is free":        {waiting: 2 * batchSize, ended: batchSize, wantBegun: batchSize},
		"a short queue does not wait":  {waiting: batchSize - 1, ended: 1, wantBegun: 1},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				end := make(chan struct{})
				var apps []Name
				for i := range workersPerCluster + c.waiting {
					apps = append(apps, Name{Name: fmt.Sprint(i)})
				}
				f := start(t, func(context.Context, Name) (time.Duration, error) {
					<-end
					return 0, nil
				}, apps...)
				defer close(end)
				assert.Len(t, f.begun(), workersPerCluster)

				for range c.ended {
					end <- struct{}{}
				}
				time.Sleep(c.after)

				assert.Len(t, f.begun(), workersPerCluster+c.wantBegun)
			})
		})
	}
}

func TestIdleWorkersDoNotWaitForABatch(t *testing.T) {
	for busy := range workersPerCluster {
		synctest.Test(t, func(t *testing.T) {
			f := start(t, hangInDeadCluster)
			for i := range 200 {
				if i == busy {
					synctest.Wait()
				}
				f.Add(Name{Namespace: "dead", Name: fmt.Sprint(i)})
			}
			assert.Len(t, f.begun(), workersPerCluster, "with %d workers busy before", busy)
		})
	}
}

func TestOnlyIdleQueuesAreDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := start(t, hangInDeadCluster, web, Name{Namespace: "dead", Name: "stuck"})
		assert.Equal(t, []string{"alive", "dead"}, f.clustersWithAQueue())

		time.Sleep(2 * idleLife)
		assert.Equal(t, []string{"dead"}, f.clustersWithAQueue())

		f.Add(web)
		assert.Equal(t, 2, f.begun()[web])
	})
}

func TestDelayedReconcileOutlivesItsClustersQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := start(t, func(context.Context, Name) (time.Duration, error) { return time.Hour, nil }, web)

		time.Sleep(time.Hour - time.Second)
		assert.Empty(t, f.clustersWithAQueue())
		assert.Equal(t, 1, f.begun()[web])

		time.Sleep(time.Second)
		assert.Equal(t, 2, f.begun()[web])
	})
}

func TestRunReturnsOnlyAfterEveryReconcile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ended := false
		f := start(t, func(context.Context, Name) (time.Duration, error) {
			time.Sleep(time.Minute)
			ended = true
			return 0, nil
		}, web)
		synctest.Wait()

		f.stop()

		assert.True(t, ended)
	})
}

func TestHeadStartHoldsTheOtherAppsUntilItEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := start(t, succeed)
		end := f.GiveHeadStart([]Name{web})
		f.Add(api)
		f.Add(web)
		assert.Equal(t, map[Name]int{web: 1}, f.begun())

		end()
		assert.Equal(t, map[Name]int{web: 1, api: 1}, f.begun())
		f.Add(api)
		assert.Equal(t, map[Name]int{web: 1, api: 2}, f.begun())
	})
}

func TestHeadStartsThatOverlapLoseNoApp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := start(t, succeed)
		endFirst := f.GiveHeadStart([]Name{web})
		f.Add(api)
		endSecond := f.GiveHeadStart([]Name{api})

		endFirst()
		assert.Equal(t, map[Name]int{api: 1}, f.begun())
		endSecond()
		assert.Equal(t, map[Name]int{api: 1}, f.begun())
	})
}

func TestHeadStartForNoAppHoldsNone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := start(t, succeed)
		f.GiveHeadStart(nil)
		f.Add(api)
		assert.Equal(t, map[Name]int{api: 1}, f.begun())
	})
}
