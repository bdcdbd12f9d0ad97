// Package worker runs renders in child processes of this binary. Kustomize,
// Helm and Jsonnet cannot be cancelled and can exhaust memory: a process can be
// killed, and its death fails one app.
package worker

import (
	"context"
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/flotilla-cd/flotilla/internal/manifests/tool"
	"github.com/flotilla-cd/flotilla/internal/slots"
)

const (
	idleLife = 20 * time.Second
	// One worker waits longer for the next commit, since starting it takes as long as all else that a small commit needs.
	lastIdleLife = 2 * time.Minute
	// A render that takes longer than slowRender stops counting against the
	// pool's size, so that a few endless ones do not delay the rest.
	slowRender     = time.Second
	maxSlowRenders = 6

	// usualWorkers are allowed whatever the memory limit, and mostWorkers where there is none.
	usualWorkers = 4
	mostWorkers  = 32
	// workerBytes is the memory that is set aside for each worker.
	workerBytes = 64 << 20
)

// Limits bound one render.
type Limits struct {
	Time        time.Duration
	MemoryBytes int64
}

// Pool starts workers as they are needed. It is safe for concurrent use.
type Pool struct {
	limits Limits
	// slots bounds the renders by the machine, and throttle by the load.
	slots    *slots.Slots
	throttle *throttle

	mu   sync.Mutex
	idle []*process
	// lastUsed is the worker that has the longer life.
	lastUsed *process
}

// NewPool makes a Pool with no process yet.
func NewPool(limits Limits) *Pool {
	// GOMAXPROCS follows the container's CPU limit. A negative number only reads the memory limit.
	workers := poolSize(runtime.GOMAXPROCS(0), debug.SetMemoryLimit(-1))
	return &Pool{limits: limits, slots: slots.New(workers, maxSlowRenders, slowRender), throttle: newThrottle()}
}

// poolSize gives each CPU a worker, as far as memory allows.
func poolSize(cpus int, goMemoryLimit int64) int {
	// Go's limit is three quarters of the container's, so a third of it is what the workers have.
	affordable := min(goMemoryLimit/3/workerBytes, mostWorkers)
	return min(cpus, max(int(affordable), usualWorkers))
}

// Run renders a tool.Job, given as JSON. An error says that the worker died.
func (p *Pool) Run(ctx context.Context, job []byte, host tool.Host) (tool.Output, error) {
	if err := p.slots.Take(ctx); err != nil {
		return tool.Output{}, fmt.Errorf("%w: %w", ErrLost, err)
	}
	release := p.slots.Hold()
	defer release()
	endTurn, err := p.throttle.enter(ctx)
	if err != nil {
		return tool.Output{}, fmt.Errorf("%w: %w", ErrLost, err)
	}
	defer endTurn()
	answer := func(question tool.Question) tool.Answer {
		// The cluster may be far away, and the other renders need not wait for it.
		if question.Topic == tool.AskLookup {
			endTurn()
		}
		return host(question)
	}

	worker := p.takeIdle()
	if worker == nil {
		started, err := start(p.limits)
		if err != nil {
			return tool.Output{}, fmt.Errorf("%w: %w", ErrLost, err)
		}
		worker = started
	}

	cpuBefore := worker.earlierCPU
	output, err := worker.run(ctx, job, answer)
	p.throttle.count(worker.earlierCPU - cpuBefore)
	if err != nil {
		return tool.Output{}, err
	}
	// A kill can cross the worker's last message. The next app's render must not inherit that.
	if output.Tainted || worker.killed.Load() {
		worker.stop()
	} else {
		p.putIdle(worker)
	}
	return output, nil
}

// Warm has a worker ready for a render that is about to come.
func (p *Pool) Warm() {
	worker := p.takeIdle()
	if worker == nil {
		worker, _ = start(p.limits) // The render tries again, and reports the failure.
	}
	if worker != nil {
		p.putIdle(worker)
	}
}

// takeIdle returns the worker that was used last, or nil if none is idle.
func (p *Pool) takeIdle() *process {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) == 0 {
		return nil
	}
	worker := p.idle[len(p.idle)-1]
	p.idle = p.idle[:len(p.idle)-1]
	worker.idleTimer.Stop()
	return worker
}

func (p *Pool) putIdle(worker *process) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, worker)
	p.lastUsed = worker
	worker.idleSince = time.Now()
	worker.idleTimer = time.AfterFunc(idleLife, func() { p.stopIfIdle(worker) })
}

func (p *Pool) stopIfIdle(worker *process) {
	p.mu.Lock()
	defer p.mu.Unlock()
	i := slices.Index(p.idle, worker)
	if i < 0 {
		return
	}
	left := lastIdleLife - time.Since(worker.idleSince)
	if worker == p.lastUsed && left > 0 {
		worker.idleTimer.Reset(min(left, idleLife))
		return
	}
	p.idle = slices.Delete(p.idle, i, i+1)
	worker.stop()
}

// Close ends the idle workers.
func (p *Pool) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, worker := range p.idle {
		worker.stop()
	}
	p.idle = nil
}
