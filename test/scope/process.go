package scope

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"time"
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
	command.Stdout, command.Stderr, command.Env = output, output, append(os.Environ(), "TMPDIR="+dir)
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

// FreeAddress finds a port on loopback that nothing listens on.
func FreeAddress(t T) string {
	for {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		Check(t, err)
		Check(t, listener.Close())
		if _, taken := handedOut.LoadOrStore(listener.Addr().String(), true); !taken {
			return listener.Addr().String()
		}
	}
}

var handedOut sync.Map

// Await polls until check finds nothing wrong, and ends the scope with its last complaint if that takes too long.
func Await(t T, patience time.Duration, check func() error) {
	t.Helper()
	start := time.Now()
	for err := check(); err != nil; err = check() {
		if time.Since(start) > patience || t.Context().Err() != nil {
			t.Fatalf("gave up after %s: %v", time.Since(start).Round(time.Second), err)
		}
		// The delay stays a small part of the time waited, which the benchmark measures.
		time.Sleep(min(max(time.Since(start)/20, 5*time.Millisecond), 100*time.Millisecond))
	}
}
