package harness

import (
	"context"
	"errors"
	"os/exec"
	"strings"
	"time"

	"github.com/flotilla-cd/flotilla/test/scope"
)

// Output is how a command ended.
type Output struct {
	Stdout, Stderr string
	ExitCode       int
}

// Run runs an offline command in a folder. None may take longer than a minute, whatever its input.
func Run(t scope.T, binary, dir string, args ...string) Output {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var stdout, stderr strings.Builder
	command := exec.CommandContext(ctx, binary, args...)
	command.Dir, command.Stdout, command.Stderr = dir, &stdout, &stderr
	err := command.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); !exited || ctx.Err() != nil {
		scope.Check(t, errors.Join(err, ctx.Err()))
	}
	return Output{Stdout: stdout.String(), Stderr: stderr.String(), ExitCode: command.ProcessState.ExitCode()}
}
