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
	// Their warnings would also crowd out the runtime's report of a crash, which tells the parent why a worker died.
	if null, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0); err == nil {
		// Collecting the old file would close its descriptor.
		defer runtime.KeepAlive(os.Stderr)
		os.Stderr = null
	}

	// Nobody can ask a worker for a heap profile.
	runtime.MemProfileRate = 0
	limitMemory(memory)
	serve(pipe(jobsDescriptor), pipe(repliesDescriptor))
}

// limitMemory makes the collector work harder near the limit, and the kernel refuse memory beyond it.
func limitMemory(limit int64) {
	debug.SetMemoryLimit(limit * 3 / 4)
	debug.SetMaxStack(int(limit / 8))

	data := uint64(limit) //nolint:gosec // The parent gives a positive number.
	// The call fails if a lower limit is already in force.
	_ = syscall.Setrlimit(syscall.RLIMIT_DATA, &syscall.Rlimit{Cur: data, Max: data})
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
	incoming := make(chan toWorker)
	go receive(in, incoming)

	encoder := gob.NewEncoder(out)
	send := func(message toParent) {
		if err := encoder.Encode(message); err != nil {
			os.Exit(1)
		}
	}
	askParent := func(question tool.Question) tool.Answer {
		send(toParent{Question: question})
		reply := <-incoming
		return reply.Answer
	}

	for message := range incoming {
		var job tool.Job
		if err := json.Unmarshal(message.Job, &job); err != nil {
			os.Exit(1)
		}
		output := tool.Run(job, askParent)
		send(toParent{Done: true, Output: output, CPU: cpuTime()})
	}
}

// receive runs on a goroutine of its own, so that even an endless render ends when the parent dies.
func receive(in io.Reader, incoming chan<- toWorker) {
	decoder := gob.NewDecoder(bufio.NewReader(in))
	for {
		var message toWorker
		if err := decoder.Decode(&message); err != nil {
			os.Exit(0)
		}
		incoming <- message
	}
}

// The parent passes its pipes as the first descriptors after standard error.
const (
	jobsDescriptor    = 3
	repliesDescriptor = 4
)
