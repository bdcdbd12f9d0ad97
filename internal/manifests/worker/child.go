package worker

import (
	"bufio"
	"encoding/gob"
	"encoding/json"
	"io"
	"log"
	"os"
	"runtime"
	"runtime/debug"
	"strconv"
	"syscall"
	"time"

	"github.com/flotilla-cd/flotilla/internal/manifests/tool"
)

// memoryVariable both marks a process as a worker and gives its limit.
const memoryVariable = "FLOTILLA_WORKER_MEMORY"

// toWorker holds a job, or the answer to a question.
type toWorker struct {
	// Job is in JSON, which unlike gob tells an empty block from an absent one.
	Job    []byte
	Answer tool.Answer
}

// toParent holds a question, or a job's output.
type toParent struct {
	Question tool.Question
	Done     bool
	Output   tool.Output
	// CPU is the processor time of the worker's life so far.
	CPU time.Duration
}

// RunIfAsked never returns in a process that was started as a worker. Any
// program that renders must call it first.
func RunIfAsked() {
	memory, err := strconv.ParseInt(os.Getenv(memoryVariable), 10, 64)
	if err != nil {
		return
	}
	// The libraries log values, which may be secrets.
	log.SetOutput(io.Discard)
	// Their warnings would also crowd out the runtime's last words, which tell the parent why a worker died.
	if null, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0); err == nil {
		// Collecting the old file would close its descriptor.
		defer runtime.KeepAlive(os.Stderr)
		os.Stderr = null
	}
	debug.SetMemoryLimit(memory * 3 / 4)
	debug.SetMaxStack(int(memory / 8))
	limit := uint64(memory)                                                             //nolint:gosec // The parent gives a positive number.
	_ = syscall.Setrlimit(syscall.RLIMIT_DATA, &syscall.Rlimit{Cur: limit, Max: limit}) // A lower limit may be in force.
	serve(pipe(3), pipe(4))
}

// pipe waits in Go's poller. A blocking read would cost a thread switch for every file that a render asks for.
func pipe(descriptor int) *os.File {
	_ = syscall.SetNonblock(descriptor, true) // A bad descriptor fails its first use.
	return os.NewFile(uintptr(descriptor), "parent")
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // It cannot fail for these arguments.
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func serve(in io.Reader, out io.Writer) {
	// Reading on a goroutine of its own ends even an endless render when the parent dies.
	incoming := make(chan toWorker)
	go func() {
		for decoder := gob.NewDecoder(bufio.NewReader(in)); ; {
			var message toWorker
			if decoder.Decode(&message) != nil {
				os.Exit(0)
			}
			incoming <- message
		}
	}()
	encoder := gob.NewEncoder(out)
	send := func(message toParent) {
		if encoder.Encode(message) != nil {
			os.Exit(1)
		}
	}
	for message := range incoming {
		var job tool.Job
		if json.Unmarshal(message.Job, &job) != nil {
			os.Exit(1)
		}
		output := tool.Run(job, func(question tool.Question) tool.Answer {
			send(toParent{Question: question})
			return (<-incoming).Answer
		})
		send(toParent{Done: true, Output: output, CPU: cpuTime()})
	}
}
