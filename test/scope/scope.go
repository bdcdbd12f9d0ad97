// Package scope lets the demo and the benchmark use the same fixtures as the tests.
package scope

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"syscall"
)

// T is the part of testing.TB that fixtures need.
type T interface {
	Helper()
	Context() context.Context
	Cleanup(func())
	TempDir() string
	Fatalf(format string, args ...any)
	Failed() bool
	Logf(format string, args ...any)
}

// Check ends the scope if there is an error.
func Check(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// Run calls body and then its cleanups, and reports whether all went well. An
// interrupt ends the scope's context.
func Run(body func(T)) (ok bool) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	p := &program{ctx: ctx}
	untilExit(func() { body(p) })
	for _, cleanup := range slices.Backward(p.cleanups) {
		untilExit(cleanup)
	}
	return !p.failed
}

// untilExit survives the Goexit with which Fatalf ends a step.
func untilExit(step func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		step()
	}()
	<-done
}

type program struct {
	ctx      context.Context
	cleanups []func()
	failed   bool
}

func (*program) Helper()                    {}
func (p *program) Context() context.Context { return p.ctx }
func (p *program) Cleanup(cleanup func())   { p.cleanups = append(p.cleanups, cleanup) }
func (p *program) Failed() bool             { return p.failed }

func (*program) Logf(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }

func (p *program) Fatalf(format string, args ...any) {
	p.failed = true
	p.Logf("error: "+format, args...)
	runtime.Goexit()
}

func (p *program) TempDir() string {
	dir, err := os.MkdirTemp("", "flotilla-")
	Check(p, err)
	p.Cleanup(func() { Check(p, os.RemoveAll(dir)) })
	return dir
}
