package health

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/flotilla-cd/flotilla/internal/slots"
)

const (
	// A check that takes longer than slowCheck stops counting against
	// maxFastChecks, so that a few endless ones do not delay the rest.
	slowCheck     = 200 * time.Millisecond
	maxFastChecks = 2
	maxSlowChecks = 2

	workerIdleTimeout = time.Minute
	// workerReplyTimeout is for a worker that cannot even keep its own time limit.
	workerReplyTimeout = 30 * time.Second
)

// ErrWorkerLost marks a check that failed through no fault of its script, and is worth another try.
var ErrWorkerLost = errors.New("the process that runs health checks was lost")

// workers serves every Checker, so that the number of processes does not grow with that of clusters.
var workers = &pool{slots: slots.New(maxFastChecks, maxSlowChecks, slowCheck)}

// pool starts worker processes as they are needed, and ends those that are idle.
type pool struct {
	slots *slots.Slots

	mu   sync.Mutex
	idle []*process
}

func (p *pool) run(ctx context.Context, next checkRequest) (Status, error) {
	if err := p.slots.Take(ctx); err != nil {
		return Status{}, fmt.Errorf("%w: %w", ErrWorkerLost, err)
	}
	release := p.slots.Hold()
	defer release()

	worker, err := p.take()
	if err != nil {
		return Status{}, fmt.Errorf("%w: %w", ErrWorkerLost, err)
	}
	answer, err := worker.run(next)
	if err != nil {
		return Status{}, err
	}
	p.put(worker)

	if answer.Failed {
		return Status{}, errors.New(answer.Message)
	}
	return Status{Status: answer.Status, Message: answer.Message}, nil
}

func (p *pool) take() (*process, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) == 0 {
		return startProcess()
	}

	last := len(p.idle) - 1
	worker := p.idle[last]
	p.idle = p.idle[:last]
	worker.idleTimer.Stop()
	return worker, nil
}

func (p *pool) put(worker *process) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, worker)
	worker.idleTimer = time.AfterFunc(workerIdleTimeout, func() { p.stopIfIdle(worker) })
}

func (p *pool) stopIfIdle(worker *process) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if i := slices.Index(p.idle, worker); i >= 0 {
		p.idle = slices.Delete(p.idle, i, i+1)
		worker.stop()
	}
}

// process is the parent's end of one worker.
type process struct {
	command   *exec.Cmd
	encoder   *gob.Encoder
	decoder   *gob.Decoder
	stderr    prefixBuffer
	idleTimer *time.Timer
}

func startProcess() (*process, error) {
	executable, err := os.Executable()
	if err != nil {
		return nil, err
	}

	p := &process{}
	p.command = &exec.Cmd{
		Path:   executable,
		Args:   []string{executable, "health-worker"},
		Dir:    "/",
		Env:    []string{workerVariable + "=1", "GOMAXPROCS=1"},
		Stderr: &p.stderr,
		// A terminal's interrupt is the parent's to handle.
		SysProcAttr: &syscall.SysProcAttr{Setpgid: true},
	}
	if zone, isSet := os.LookupEnv("TZ"); isSet {
		// A script's os.date and os.time use the local time zone.
		p.command.Env = append(p.command.Env, "TZ="+zone)
	}

	jobs, err := p.command.StdinPipe()
	if err != nil {
		return nil, err
	}
	results, err := p.command.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := p.command.Start(); err != nil {
		return nil, err
	}
	p.encoder = gob.NewEncoder(jobs)
	p.decoder = gob.NewDecoder(results)
	return p, nil
}

// run gives an error only if the process has died.
func (p *process) run(next checkRequest) (result, error) {
	timer := time.AfterFunc(workerReplyTimeout, p.kill)
	defer timer.Stop()

	var answer result
	err := p.encoder.Encode(next)
	if err == nil {
		err = p.decoder.Decode(&answer)
	}
	if err != nil {
		p.stop()
		return result{}, p.causeOfDeath()
	}
	return answer, nil
}

func (p *process) kill() { _ = p.command.Process.Kill() }

func (p *process) stop() {
	p.kill()
	_ = p.command.Wait() // It reports the kill.
}

// outOfMemory holds what Go's runtime, and its race detector, say when they are refused memory.
var outOfMemory = []string{"out of memory", "cannot allocate memory", "failed to allocate", "stack overflow"}

func (p *process) causeOfDeath() error {
	state := p.command.ProcessState
	printed := func(text string) bool { return bytes.Contains(p.stderr, []byte(text)) }

	switch {
	case state.ExitCode() == exitStuck:
		return errTimeLimit
	case slices.ContainsFunc(outOfMemory, printed):
		return fmt.Errorf("it needs more memory than the limit of %d MiB", scriptMemoryLimit>>20)
	case printed("panic: ") || printed("fatal error: "):
		return errors.New("it crashed the Lua interpreter")
	}
	return fmt.Errorf("%w (%s): check the controller's memory limit", ErrWorkerLost, state)
}

// prefixBuffer keeps the start of a stream, which is where the runtime says why it died.
type prefixBuffer []byte

func (b *prefixBuffer) Write(data []byte) (int, error) {
	const size = 4096
	kept := min(len(data), size-len(*b))
	*b = append(*b, data[:kept]...)
	return len(data), nil
}
