package main

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/procfs"

	"github.com/flotilla-cd/flotilla/test/localcluster"
	"github.com/flotilla-cd/flotilla/test/scope"
)

const (
	sampleGap = 250 * time.Millisecond
	// clockTicks is USER_HZ, which Linux fixes at 100.
	clockTicks = 100
)

// quietGap is how long the controller must send no request for a phase to be over. It is longer than the delay of a set's status.
func quietGap() time.Duration {
	return 2*time.Second + time.Duration(min(*apps, 5000))*5*time.Millisecond
}

// cost is what one phase took.
type cost struct {
	time, cpu time.Duration
	requests  int
	memory    uint64
}

// meter follows the controller's replicas and their render workers. It adds up their CPU, and takes the memory of the largest.
type meter struct {
	t scope.T
	// replicas holds each one's process ID.
	replicas sync.Map
	audit    *localcluster.Audit
	peak     atomic.Uint64
}

// trees lists each replica's process and its children.
func (m *meter) trees() map[int][]procfs.ProcStat {
	processes, _ := procfs.AllProcs()
	trees := map[int][]procfs.ProcStat{}
	for _, process := range processes {
		stat, err := process.Stat()
		for _, root := range []int{stat.PID, stat.PPID} {
			if _, isReplica := m.replicas.Load(root); isReplica && err == nil {
				trees[root] = append(trees[root], stat)
			}
		}
	}
	return trees
}

func (m *meter) cpu() time.Duration {
	ticks := 0
	for _, tree := range m.trees() {
		for _, stat := range tree {
			ticks += int(stat.UTime+stat.STime) + stat.CUTime + stat.CSTime
		}
	}
	return time.Duration(ticks) * time.Second / clockTicks
}

func memoryOf(tree []procfs.ProcStat) (total uint64) {
	for _, stat := range tree {
		if process, err := procfs.NewProc(stat.PID); err == nil {
			memory, _ := process.ProcSMapsRollup() // A worker may have just exited.
			total += memory.Pss
		}
	}
	return total
}

func (m *meter) sampleMemory(ctx context.Context) {
	for ctx.Err() == nil {
		for _, tree := range m.trees() {
			m.peak.Store(max(m.peak.Load(), memoryOf(tree)))
		}
		time.Sleep(sampleGap)
	}
}

// measure times a phase, and counts its costs until the controller is quiet.
func (m *meter) measure(phase func()) cost {
	m.peak.Store(0)
	cpu := m.cpu()
	requests := len(m.audit.Requests())
	start := time.Now()
	phase()
	elapsed := time.Since(start)

	seen := -1
	for seen != len(m.audit.Requests()) && m.t.Context().Err() == nil {
		seen = len(m.audit.Requests())
		time.Sleep(quietGap())
	}
	return cost{
		time:     elapsed,
		cpu:      m.cpu() - cpu,
		requests: len(m.audit.Requests()) - requests,
		memory:   m.peak.Load(),
	}
}
