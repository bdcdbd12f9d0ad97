package health

import (
	"encoding/gob"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"syscall"
	"time"

	lua "github.com/yuin/gopher-lua"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

const (
	// workerVariable marks a process as a worker for health checks.
	workerVariable = "FLOTILLA_HEALTH_WORKER"
	// scriptMemoryLimit is what a worker may allocate beyond what it started with.
	scriptMemoryLimit = 256 << 20
	// The interpreter looks at the clock only between instructions. A worker that is
	// stuck within one, such as a pattern match, exits with exitStuck after stuckAfter.
	stuckAfter = 3 * scriptTimeLimit
	exitStuck  = 3
	// maxCompiledScripts bounds a worker's cache, which grows with each edit of a script.
	maxCompiledScripts = 256
)

// checkRequest is what the parent sends to a worker.
type checkRequest struct {
	Source   string
	OpenLibs bool
	// Object is in JSON.
	Object []byte
}

// result is the worker's answer to a checkRequest.
type result struct {
	Status  v1alpha1.HealthStatusCode
	Message string
	// Failed says that Message is the script's error.
	Failed bool
}

// RunWorkerIfAsked never returns in a process that was started to run Lua checks.
// Any program that runs such checks must call it first.
func RunWorkerIfAsked() {
	if os.Getenv(workerVariable) == "" {
		return
	}
	limitMemory()
	serve(os.Stdin, os.Stdout)
	os.Exit(0)
}

func limitMemory() {
	debug.SetMemoryLimit(scriptMemoryLimit / 2)
	debug.SetMaxStack(scriptMemoryLimit / 8)

	limit := dataSize() + scriptMemoryLimit
	// The call fails only if a lower limit is in force.
	_ = syscall.Setrlimit(syscall.RLIMIT_DATA, &syscall.Rlimit{Cur: limit, Max: limit})
}

// dataSize is what the process has mapped so far, or zero on a system that does not say.
func dataSize() uint64 {
	statm, err := os.ReadFile("/proc/self/statm")
	if err != nil {
		return 0
	}
	var other, dataPages uint64
	if _, err := fmt.Sscan(string(statm), &other, &other, &other, &other, &other, &dataPages); err != nil {
		return 0
	}
	return dataPages * uint64(os.Getpagesize()) //nolint:gosec // A page's size is positive.
}

// serve answers requests until the parent closes its end, or dies.
func serve(in io.Reader, out io.Writer) {
	decoder := gob.NewDecoder(in)
	encoder := gob.NewEncoder(out)
	cache := scriptCache{}

	for {
		var next checkRequest
		if err := decoder.Decode(&next); err != nil {
			return
		}

		watchdog := time.AfterFunc(stuckAfter, func() { os.Exit(exitStuck) })
		status, err := cache.run(next)
		watchdog.Stop()

		answer := result{Status: status.Status, Message: status.Message}
		if err != nil {
			answer = result{Failed: true, Message: truncate(err.Error())}
		}
		if err := encoder.Encode(answer); err != nil {
			return
		}
	}
}

// scriptCache holds compiled scripts by their source.
type scriptCache map[string]*lua.FunctionProto

func (c scriptCache) run(next checkRequest) (Status, error) {
	compiled, err := c.compile(next.Source)
	if err != nil {
		return Status{}, err
	}
	var object map[string]any
	if err := utiljson.Unmarshal(next.Object, &object); err != nil {
		return Status{}, err
	}
	return runLua(compiled, next.OpenLibs, object)
}

func (c scriptCache) compile(source string) (*lua.FunctionProto, error) {
	if compiled, found := c[source]; found {
		return compiled, nil
	}
	compiled, err := compileLua(source)
	if err != nil {
		return nil, err
	}
	if len(c) >= maxCompiledScripts {
		clear(c)
	}
	c[source] = compiled
	return compiled, nil
}
