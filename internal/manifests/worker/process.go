package worker

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"time"

	"github.com/flotilla-cd/flotilla/internal/manifests/tool"
)

// ErrLost marks a worker that died for no reason that lies in its job, which is worth another try.
var ErrLost = errors.New("the render process was lost")

// A worker is starved if it ran for less than one part in starvedShare of its time limit.
const starvedShare = 20

type process struct {
	limits  Limits
	command *exec.Cmd
	pipes   []*os.File
	encoder *gob.Encoder
	decoder *gob.Decoder
	stderr  head
	// earlierCPU is the processor time that finished jobs took.
	earlierCPU time.Duration
	// retire ends the process when it has been idle too long.
	retire *time.Timer
}

func start(limits Limits) (*process, error) {
	executable, err := os.Executable()
	if err != nil {
		return nil, err
	}
	jobs, jobsWriter, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer jobs.Close()
	replies, repliesWriter, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, jobsWriter.Close())
	}
	defer repliesWriter.Close()
	p := &process{limits: limits, pipes: []*os.File{jobsWriter, replies}, encoder: gob.NewEncoder(jobsWriter), decoder: gob.NewDecoder(replies)}
	p.command = &exec.Cmd{
		Path: executable, Args: []string{executable, "render-worker"}, Dir: "/", Stderr: &p.stderr,
		// With no PATH, a library that tried to run a program would find none.
		Env:        []string{memoryVariable + "=" + strconv.FormatInt(limits.MemoryBytes, 10), "GOMAXPROCS=1", "GOGC=200"},
		ExtraFiles: []*os.File{jobs, repliesWriter},
		// A terminal's interrupt is the parent's to handle.
		SysProcAttr: &syscall.SysProcAttr{Setpgid: true},
	}
	if err := p.command.Start(); err != nil {
		return nil, errors.Join(err, jobsWriter.Close(), replies.Close())
	}
	return p, nil
}

func (p *process) kill() { _ = p.command.Process.Kill() }

func (p *process) stop() {
	p.kill()
	_ = p.command.Wait() // It reports the kill.
	for _, pipe := range p.pipes {
		_ = pipe.Close()
	}
}

// run stops the process if it gives an error.
func (p *process) run(ctx context.Context, job []byte, host tool.Host) (tool.Output, error) {
	defer context.AfterFunc(ctx, p.kill)()
	deadline := time.Now().Add(p.limits.Time)
	timer := time.AfterFunc(p.limits.Time, p.kill)
	defer timer.Stop()
	for outgoing := (toWorker{Job: job}); ; {
		var incoming toParent
		if p.encoder.Encode(outgoing) != nil || p.decoder.Decode(&incoming) != nil {
			p.stop()
			return tool.Output{}, p.causeOfDeath(deadline)
		}
		if incoming.Done {
			p.earlierCPU = incoming.CPU
			return incoming.Output, nil
		}
		// Time spent on the network has limits of its own.
		paused, asked := incoming.Question.Topic >= tool.AskOpen && timer.Stop(), time.Now()
		outgoing = toWorker{Answer: host(incoming.Question)}
		if paused {
			deadline = deadline.Add(time.Since(asked))
			timer.Reset(time.Until(deadline))
		}
	}
}

func (p *process) causeOfDeath(deadline time.Time) error {
	said := func(text string) bool { return bytes.Contains(p.stderr, []byte(text)) }
	state, late := p.command.ProcessState, !time.Now().Before(deadline)
	switch {
	case said("out of memory") || said("cannot allocate memory") || said("stack overflow"):
		return fmt.Errorf("the render exceeds the memory limit of %d MiB: look for a loop or recursion with no end, or raise --render-memory", p.limits.MemoryBytes>>20)
	// No render can sleep, so one that had little of the processor is not to blame.
	case late && state.UserTime()+state.SystemTime()-p.earlierCPU < p.limits.Time/starvedShare:
		return fmt.Errorf("%w: it reached the time limit of %s with almost no processor time: check the controller's CPU limit, or raise --render-timeout", ErrLost, p.limits.Time)
	case late:
		return fmt.Errorf("the render exceeds the time limit of %s: look for a loop with no end, or raise --render-timeout", p.limits.Time)
	}
	return fmt.Errorf("%w (%s): check the controller's memory limit", ErrLost, state)
}

// head keeps the start of a stream.
type head []byte

func (h *head) Write(data []byte) (int, error) {
	*h = append(*h, data[:min(len(data), 4096-len(*h))]...)
	return len(data), nil
}
