// Package worker runs renders in child processes of this binary. Kustomize,
// Helm and Jsonnet cannot be cancelled and can exhaust memory: a process can be
// killed, and its death fails one app.
package worker

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/flotilla-cd/flotilla/internal/manifests/tool"
	"github.com/flotilla-cd/flotilla/internal/slots"
)

const (
	idleLife = 20 * time.Second
	// A render that takes longer than slowRender stops counting against the
	// pool's size, so that a few endless ones do not delay the rest.
	slowRender     = time.Second
	maxSlowRenders = 6
	maxWorkers     = 4
)

// Limits bound one render.
type Limits struct {
	Time        time.Duration
	MemoryBytes int64
}

// Pool starts workers as they are needed. It is safe for concurrent use.
type Pool struct {
	limits Limits
	slots  *slots.Slots

	mu   sync.Mutex
	idle []*process
}

// NewPool makes a Pool with no process yet.
func NewPool(limits Limits) *Pool {
	return &Pool{limits: limits, slots: slots.New(min(runtime.GOMAXPROCS(0), maxWorkers), maxSlowRenders, slowRender)}
}

// Run renders a tool.Job, given as JSON. An error says that the worker died.
func (p *Pool) Run(ctx context.Context, job []byte, host tool.Host) (tool.Output, error) {
	if err := p.slots.Take(ctx); err != nil {
		return tool.Output{}, fmt.Errorf("%w: %w", ErrLost, err)
	}
	defer p.slots.Hold()()
	worker, err := p.take()
	if err != nil {
		return tool.Output{}, fmt.Errorf("%w: %w", ErrLost, err)
	}
	output, err := worker.run(ctx, job, host)
	if err == nil && output.Tainted {
		worker.stop()
	} else if err == nil {
		p.put(worker)
	}
	return output, err
}

func (p *Pool) take() (*process, error) {
	p.mu.Lock()
	if last := len(p.idle) - 1; last >= 0 {
		worker := p.idle[last]
		p.idle = p.idle[:last]
		worker.retire.Stop()
		p.mu.Unlock()
		return worker, nil
	}
	p.mu.Unlock()
	return start(p.limits)
}

func (p *Pool) put(worker *process) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, worker)
	worker.retire = time.AfterFunc(idleLife, func() { p.stopIdle(func(other *process) bool { return other == worker }) })
}

// Close ends the idle workers.
func (p *Pool) Close() { p.stopIdle(func(*process) bool { return true }) }

func (p *Pool) stopIdle(selected func(*process) bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = slices.DeleteFunc(p.idle, func(worker *process) bool {
		if selected(worker) {
			worker.stop()
			return true
		}
		return false
	})
}
