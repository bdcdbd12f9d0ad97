// Package parallel works through a list on a few goroutines.
package parallel

import (
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"
)

// Map gives the outputs in the order of the inputs. A panic is raised again
// in the caller, so that it fails one reconcile and not the process.
func Map[In, Out any](workers int, inputs []In, do func(In) Out) []Out {
	// A new goroutine must first grow its stack, which costs more than most work on one input.
	if len(inputs) == 1 {
		return []Out{do(inputs[0])}
	}
	outputs := make([]Out, len(inputs))
	var taken atomic.Int64
	var panicked atomic.Value

	work := func() {
		defer func() {
			if cause := recover(); cause != nil {
				panicked.Store(fmt.Sprintf("%v\n%s", cause, debug.Stack()))
			}
		}()
		for {
			i := taken.Add(1) - 1
			if i >= int64(len(inputs)) {
				return
			}
			outputs[i] = do(inputs[i])
		}
	}

	var group sync.WaitGroup
	for range min(workers, len(inputs)) {
		group.Go(work)
	}
	group.Wait()

	if cause := panicked.Load(); cause != nil {
		panic(cause)
	}
	return outputs
}

// Each is Map for work with no output.
func Each[In any](workers int, inputs []In, do func(In)) {
	Map(workers, inputs, func(input In) struct{} {
		do(input)
		return struct{}{}
	})
}
