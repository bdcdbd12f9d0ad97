package plugin

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

const (
	maxOutputBytes = 64 << 20
	// maxMessageBytes of standard error leave room in a condition for the rest of the message.
	maxMessageBytes = 2 << 10
	// stopGrace is the time between SIGTERM and SIGKILL.
	stopGrace = 5 * time.Second
)

var errFlood = fmt.Errorf("its output exceeds the limit of %d MiB: look for a loop with no end, or split the app", maxOutputBytes>>20)

// processes runs the commands of one Call. What one of them starts in the background lasts until endAll.
type processes struct {
	dir    string
	env    []string
	groups []int
}

// exitError is a command that ended by itself, and badly.
type exitError struct {
	*exec.ExitError
	// message is the end of its standard error, with what leads up to it.
	message string
}

func (e *exitError) Error() string { return "it ended with " + e.ExitError.Error() + e.message }

// meansNoMatch tells a discovery command that found nothing from one that broke.
func (e *exitError) meansNoMatch() bool {
	// grep and test say no with 1, which xargs turns into 123. Shells keep the higher codes for commands that did not run or were killed.
	const xargsFailure = 123
	code := e.ExitCode()
	return code == 1 || code == xargsFailure || (code > 0 && code < xargsFailure && e.message == "")
}

// run drops the command's output if it is given no buffer.
func (p *processes) run(ctx context.Context, c command, output *bytes.Buffer) error {
	if !c.isSet() {
		return errors.New("plugin.yaml has no such command")
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)

	words := c.words()
	process := exec.CommandContext(ctx, words[0], words[1:]...) //nolint:gosec // Running it is what plugin.yaml is for.
	process.Dir = p.dir
	process.Env = append(process.Environ(), p.env...)
	process.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	process.Cancel = func() error { return syscall.Kill(-process.Process.Pid, syscall.SIGTERM) }
	process.WaitDelay = stopGrace
	var stderr tail
	process.Stderr = &stderr
	if output != nil {
		process.Stdout = &boundedWriter{into: output, exceeded: func() { cancel(errFlood) }}
	}

	if err := process.Start(); err != nil {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		return fmt.Errorf("it cannot be started: %w", err)
	}
	p.groups = append(p.groups, process.Process.Pid)
	err := process.Wait()

	if ctx.Err() != nil {
		return fmt.Errorf("%w%s", context.Cause(ctx), stderr.quote())
	}
	if exit, exited := errors.AsType[*exec.ExitError](err); exited {
		return &exitError{ExitError: exit, message: stderr.quote()}
	}
	if !errors.Is(err, exec.ErrWaitDelay) {
		return err
	}
	if output != nil {
		return errors.New("it left a process in the background that may still be writing its output: wait for that, or redirect it")
	}
	return nil
}

func (p *processes) endAll() {
	for _, group := range p.groups {
		if syscall.Kill(-group, syscall.SIGKILL) == nil {
			go reap(group)
		}
	}
}

// reap collects the orphans of a process group, which fall to the first process of a container.
func reap(group int) {
	for {
		_, err := syscall.Wait4(-group, nil, 0, nil)
		if err != nil && !errors.Is(err, syscall.EINTR) {
			return
		}
	}
}

type boundedWriter struct {
	into     *bytes.Buffer
	exceeded func()
}

func (w *boundedWriter) Write(data []byte) (int, error) {
	if w.into.Len()+len(data) > maxOutputBytes {
		w.exceeded()
		return 0, errFlood
	}
	return w.into.Write(data)
}

// tail keeps the end of a command's standard error, which is where the cause of a failure is.
type tail struct {
	text []byte
	cut  bool
}

func (t *tail) Write(data []byte) (int, error) {
	t.text = append(t.text, data...)
	if excess := len(t.text) - maxMessageBytes; excess > 0 {
		t.text = append(t.text[:0], t.text[excess:]...)
		t.cut = true
	}
	return len(data), nil
}

// quote is empty if the command said nothing.
func (t *tail) quote() string {
	text := strings.TrimSpace(strings.ToValidUTF8(string(t.text), "?"))
	if text == "" {
		return ""
	}
	if t.cut {
		// Half a secret value would escape masking, so the word that was cut goes.
		_, text, _ = strings.Cut(strings.Replace(text, "\n", " ", 1), " ")
		text = "... " + text
	}
	return ". It said: " + text
}
