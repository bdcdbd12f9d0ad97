package main

import (
	"context"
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

// meter follows the controller and its render workers.
type meter struct {
	t     scope.T
	pid   atomic.Int64
	audit *localcluster.Audit
	peak  atomic.Uint64
}

// tree lists the controller's process and its children.
func (m *meter) tree() []procfs.ProcStat {
	processes, _ := procfs.AllProcs()
	var tree []procfs.ProcStat
	for _, process := range processes {
		stat, err := process.Stat()
		pid := int(m.pid.Load())
		if err == nil && (stat.PID == pid || stat.PPID == pid) {
			tree = append(tree, stat)
		}
	}
	return tree
}

func (m *meter) cpu() time.Duration {
	ticks := 0
	for _, stat := range m.tree() {
		ticks += int(stat.UTime+stat.STime) + stat.CUTime + stat.CSTime
	}
	return time.Duration(ticks) * time.Second / clockTicks
}

func (m *meter) sampleMemory(ctx context.Context) {
	for ctx.Err() == nil {
		var total uint64
		for _, stat := range m.tree() {
			if process, err := procfs.NewProc(stat.PID); err == nil {
				memory, _ := process.ProcSMapsRollup() // A worker may have just exited.
				total += memory.Pss
			}
		}
		m.peak.Store(max(m.peak.Load(), total))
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
