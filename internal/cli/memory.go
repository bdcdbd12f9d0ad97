package cli

import (
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/go-logr/logr"
)

// limitMemory has Go collect garbage before the container runs out. The rest is left for the render workers.
func limitMemory(logger logr.Logger) {
	const share = 0.75
	limit, err := memlimit.Set(memlimit.WithRatio(share))
	if err == nil && limit > 0 && limit < math.MaxInt64 {
		logger.Info("Following the container's memory limit", "GOMEMLIMIT", limit)
	}
}

// collectLessOften suits a command that soon ends, where time counts for more than memory.
func collectLessOften() {
	limitMemory(logr.Discard())
	paceCollector(briefGCPercent)
}

// controllerPace fits the collector to what the controller is doing. Its start allocates much and keeps most of it, and so does a takeover.
type controllerPace struct {
	// countApps is nil until the controller has started.
	countApps atomic.Pointer[func() int]
	takeovers atomic.Int32
}

func newControllerPace() *controllerPace {
	pace := &controllerPace{}
	paceCollector(pace.percentFor)
	return pace
}

func (p *controllerPace) percentFor(liveBytes uint64) int {
	countApps := p.countApps.Load()
	if countApps == nil || p.takeovers.Load() > 0 {
		return startGCPercent(liveBytes)
	}
	return gcPercent(liveBytes, (*countApps)())
}

func (p *controllerPace) noteStarted(countApps func() int) {
	p.countApps.Store(&countApps)
	fitCollector(p.percentFor)
}

func (p *controllerPace) noteTakeover() {
	// This covers the rest of the wait for the Lease, and the first look at some thousands of apps.
	const takeoverTime = 20 * time.Second
	p.takeovers.Add(1)
	fitCollector(p.percentFor)
	time.AfterFunc(takeoverTime, func() { p.takeovers.Add(-1) })
}

// paceCollector calls fitCollector now and after every collection.
func paceCollector(percentFor func(liveBytes uint64) int) {
	fitCollector(percentFor)
	// Nothing refers to the new object, so the next collection runs its finalizer. A cleanup would wait for the end
	// of the sweep, which in a busy process is too late: a heap that has grown would get the percentage of a smaller one.
	runtime.SetFinalizer(new(*int), func(**int) { paceCollector(percentFor) })
}

// fitCollector fits GOGC to the heap, unless the user has set it.
func fitCollector(percentFor func(liveBytes uint64) int) {
	if os.Getenv("GOGC") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(percentFor(live[0].Value.Uint64()))
}

// gcPercent gives room for garbage in step with the apps, which make it. So a replica with a quarter of them needs far less.
func gcPercent(liveBytes uint64, apps int) int {
	const (
		// smallHeap is about what a process has with a thousand apps. It gets leastHeadroom, and a larger one a share of the rest.
		smallHeap     = 50 << 20
		leastHeadroom = 10 << 20
		shareOfRest   = 0.6
		// bytesPerApp is what a small app takes once it is deployed, with its share of the room.
		bytesPerApp = 26 << 10
		mostPercent = 300
	)
	live := float64(liveBytes + 1)
	// What the apps will take anyway is free for garbage until they do.
	notYetUsed := float64(max(smallHeap+leastHeadroom, apps*bytesPerApp)) - live
	headroom := max(shareOfRest*(live-smallHeap), leastHeadroom, notYetUsed)
	return int(min(100*headroom/live, mostPercent))
}

// startGCPercent lets a small heap reach a fixed size, and a large one double. More room would make the start the peak of a process's life.
func startGCPercent(liveBytes uint64) int {
	const heapBytes = 160 << 20
	return generousPercent(heapBytes-float64(liveBytes), liveBytes)
}

// briefGCPercent lets a small heap grow by a fixed amount, and a large one as Go does by default.
func briefGCPercent(liveBytes uint64) int {
	const headroomBytes = 384 << 20
	return generousPercent(headroomBytes, liveBytes)
}

// generousPercent turns room for garbage into a GOGC that is no less than Go's default.
func generousPercent(headroomBytes float64, liveBytes uint64) int {
	const (
		leastPercent = 100
		mostPercent  = 800
	)
	percent := 100 * headroomBytes / float64(liveBytes+1)
	return int(min(max(percent, leastPercent), mostPercent))
}
