package cli

import (
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/go-logr/logr"
)

// limitMemory has Go collect garbage before the container runs out. The rest is left for the render workers.
func limitMemory(logger logr.Logger) {
	const share = 0.75
	if os.Getenv("GOGC") == "" {
		paceCollector(gcPercent)
	}
	limit, err := memlimit.Set(memlimit.WithRatio(share))
	if err == nil && limit > 0 && limit < math.MaxInt64 {
		logger.Info("Following the container's memory limit", "GOMEMLIMIT", limit)
	}
}

// collectLessOften suits a command that soon ends, where time counts for more than memory.
func collectLessOften() {
	if os.Getenv("GOGC") == "" {
		paceCollector(briefGCPercent)
	}
}

// paceCollector fits GOGC to the heap, now and after every collection.
func paceCollector(percentFor func(liveBytes uint64) int) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(percentFor(live[0].Value.Uint64()))
	// Nothing refers to the new object, so the next collection runs its cleanup.
	runtime.AddCleanup(new(*int), func(struct{}) { paceCollector(percentFor) }, struct{}{})
}

// gcPercent saves memory in a large fleet, where it counts, and processor time in a small one.
func gcPercent(liveBytes uint64) int {
	const (
		leastPercent, usualPercent, mostPercent = 25, 50, 150
		leastHeadroom, mostHeadroom             = 15 << 20, 48 << 20
	)
	headroom := min(max(liveBytes*usualPercent/100, leastHeadroom), mostHeadroom)
	percent := 100 * float64(headroom) / float64(liveBytes+1)
	return int(min(max(percent, leastPercent), mostPercent))
}

// briefGCPercent lets a small heap grow by a fixed amount, and a large one as Go does by default.
func briefGCPercent(liveBytes uint64) int {
	const (
		leastPercent  = 100
		mostPercent   = 800
		headroomBytes = 192 << 20
	)
	percent := 100 * headroomBytes / float64(liveBytes+1)
	return int(min(max(percent, leastPercent), mostPercent))
}
