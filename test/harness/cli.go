package harness

import (
	"context"
	"errors"
	"os/exec"
	"regexp"
	"strings"
	"time"

	"github.com/flotilla-cd/flotilla/test/scope"
)

// Output is how a command ended.
type Output struct {
	Stdout, Stderr string
	ExitCode       int
}

// Run runs a command in a folder. None may take longer than a minute, whatever its input.
func Run(t scope.T, binary, dir string, args ...string) Output {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()

	var stdout, stderr strings.Builder
	command := exec.CommandContext(ctx, binary, args...)
	command.Dir = dir
	command.Stdout = &stdout
	command.Stderr = &stderr
	err := command.Run()
	// An exit code is for the caller to judge. A failure to start, or a timeout, is not.
	_, exited := errors.AsType[*exec.ExitError](err)
	if !exited || ctx.Err() != nil {
		scope.Check(t, errors.Join(err, ctx.Err()))
	}
	return Output{Stdout: stdout.String(), Stderr: stderr.String(), ExitCode: command.ProcessState.ExitCode()}
}

var dashboardURL = regexp.MustCompile(`http://\S+#token=\w+`)

// StartDashboard runs flotilla ui, and gives the address that it prints.
func StartDashboard(t scope.T, binary, kubeconfig string, flags ...string) (url string) {
	t.Helper()
	process := scope.StartProcess(t, binary, append([]string{"ui", "--kubeconfig", kubeconfig}, flags...)...)
	scope.Await(t, time.Minute, func() error {
		output := scope.ReadFile(t, process.LogFile)
		url = dashboardURL.FindString(output)
		if url == "" {
			return errors.New("flotilla ui has printed no address: " + output)
		}
		return nil
	})
	return url
}
