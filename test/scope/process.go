package scope

import (
	"os"
	"os/exec"
	"path/filepath"
)

// Process is a program that ends with its scope.
type Process struct {
	*os.Process
	// LogFile receives both of its outputs.
	LogFile string

	ended chan struct{}
	err   error
}

// StartProcess gives the program a temporary folder of its own, so that it leaves nothing when it is killed.
func StartProcess(t T, program string, args ...string) *Process {
	t.Helper()
	dir := t.TempDir()
	output, err := os.Create(filepath.Join(dir, filepath.Base(program)+".log"))
	Check(t, err)
	defer output.Close()

	command := exec.Command(program, args...)
	command.Stdout = output
	command.Stderr = output
	command.Env = append(os.Environ(), "TMPDIR="+dir)
	Check(t, command.Start())

	p := &Process{Process: command.Process, LogFile: output.Name(), ended: make(chan struct{})}
	go func() {
		p.err = command.Wait()
		close(p.ended)
	}()
	t.Cleanup(func() { _ = p.Stop(os.Kill) })
	return p
}

// Stop sends a signal, waits for the end, and gives the exit status.
func (p *Process) Stop(signal os.Signal) error {
	_ = p.Signal(signal) // It may have ended already.
	<-p.ended
	return p.err
}

// Ended reports whether the program has exited.
func (p *Process) Ended() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}
