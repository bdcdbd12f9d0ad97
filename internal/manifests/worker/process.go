package worker

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/flotilla-cd/flotilla/internal/manifests/tool"
)

// ErrLost marks a worker that died for no reason that lies in its job, which is worth another try.
var ErrLost = errors.New("the render process was lost")

// ErrTimeout marks a render that used up its time. It may be endless, or only slowed by a busy machine.
var ErrTimeout = errors.New("the render exceeds the time limit")

// maxStderrBytes is enough for the first words of the runtime's report of a crash.
const maxStderrBytes = 4096

// A worker is starved if it ran for less than one part in starvedShare of its time limit.
const starvedShare = 20

// process is the parent's handle on one worker.
type process struct {
	limits  Limits
	command *exec.Cmd
	pipes   []*os.File
	encoder *gob.Encoder
	decoder *gob.Decoder
	stderr  stderrStart
	// earlierCPU is the processor time that finished jobs took.
	earlierCPU time.Duration
	// idleTimer ends the process when it has been idle too long.
	idleTimer *time.Timer
	idleSince time.Time
	// killed says that the process must not be given another job.
	killed atomic.Bool
}

func start(limits Limits) (*process, error) {
	executable, err := os.Executable()
	if err != nil {
		return nil, err
	}
	jobsReader, jobsWriter, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer jobsReader.Close()
	repliesReader, repliesWriter, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, jobsWriter.Close())
	}
	defer repliesWriter.Close()

	p := &process{
		limits:  limits,
		pipes:   []*os.File{jobsWriter, repliesReader},
		encoder: gob.NewEncoder(jobsWriter),
		decoder: gob.NewDecoder(repliesReader),
	}
	p.command = &exec.Cmd{
		Path:   executable,
		Args:   []string{executable, "render-worker"},
		Dir:    "/",
		Stderr: &p.stderr,
		// With no PATH, a library that tried to run a program would find none.
		Env:        []string{memoryVariable + "=" + strconv.FormatInt(limits.MemoryBytes, 10), "GOMAXPROCS=1", "GOGC=60"},
		ExtraFiles: []*os.File{jobsReader, repliesWriter},
		// A terminal's interrupt is the parent's to handle.
		SysProcAttr: &syscall.SysProcAttr{Setpgid: true},
	}
	if err := p.command.Start(); err != nil {
		return nil, errors.Join(err, jobsWriter.Close(), repliesReader.Close())
	}
	return p, nil
}

func (p *process) kill() {
	p.killed.Store(true)
	_ = p.command.Process.Kill() // It may have ended by itself.
}

func (p *process) stop() {
	p.kill()
	_ = p.command.Wait() // It reports the kill.
	for _, pipe := range p.pipes {
		_ = pipe.Close()
	}
}

// run renders one job, and answers the worker's questions with host. After an error the process has been stopped.
func (p *process) run(ctx context.Context, job []byte, host tool.Host) (tool.Output, error) {
	stopWatchingContext := context.AfterFunc(ctx, p.kill)
	defer stopWatchingContext()
	timeLimit := startWatchdog(p.limits.Time, p.kill)
	defer timeLimit.stop()

	outgoing := toWorker{Job: job}
	for {
		incoming, err := p.exchange(outgoing)
		if err != nil {
			timedOut := timeLimit.stop()
			p.stop()
			return tool.Output{}, p.causeOfDeath(timedOut)
		}
		if incoming.Done {
			p.earlierCPU = incoming.CPU
			return incoming.Output, nil
		}

		timeLimit.paused.Store(true)
		outgoing = toWorker{Answer: host(incoming.Question)}
		timeLimit.paused.Store(false)
	}
}

// exchange sends a message, and waits for the worker's next one.
func (p *process) exchange(outgoing toWorker) (toParent, error) {
	var incoming toParent
	if err := p.encoder.Encode(outgoing); err != nil {
		return incoming, err
	}
	err := p.decoder.Decode(&incoming)
	return incoming, err
}

func (p *process) causeOfDeath(timedOut bool) error {
	state := p.command.ProcessState
	jobCPU := state.UserTime() + state.SystemTime() - p.earlierCPU
	switch {
	case outOfMemory.Match(p.stderr):
		return fmt.Errorf("the render exceeds the memory limit of %d MiB: "+
			"look for a loop or recursion with no end, or raise --render-memory", p.limits.MemoryBytes>>20)
	case timedOut && jobCPU < p.limits.Time/starvedShare:
		// No render can sleep, so one that had little of the processor is not to blame.
		return fmt.Errorf("%w: it reached the time limit of %s with almost no processor time: "+
			"check the controller's CPU limit, or raise --render-timeout", ErrLost, p.limits.Time)
	case timedOut:
		return fmt.Errorf("%w of %s: look for a loop with no end, or raise --render-timeout", ErrTimeout, p.limits.Time)
	}
	return fmt.Errorf("%w (%s): check the controller's memory limit", ErrLost, state)
}

// outOfMemory matches what the Go runtime prints when it meets the worker's limits.
var outOfMemory = regexp.MustCompile(`out of memory|cannot allocate memory|stack overflow`)

// stderrStart keeps the start of a worker's standard error, and drops the rest.
type stderrStart []byte

func (s *stderrStart) Write(data []byte) (int, error) {
	room := maxStderrBytes - len(*s)
	*s = append(*s, data[:min(len(data), room)]...)
	return len(data), nil
}
