package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/flotilla-cd/flotilla/internal/inspect"
)

type logsFlags struct {
	destinationFlags
	workloads inspect.Workloads
	options   inspect.LogOptions
	group     string
	filter    string
	matchCase bool
	prefix    bool
}

func (a *appCommands) logsCommand() *cobra.Command {
	var f logsFlags
	command := &cobra.Command{
		Use:     "logs NAME",
		Short:   "Print the logs of the pods of an app's workloads and hooks",
		Example: "  flotilla app logs web --kind Deployment --name api --tail 100 -f",
		Args:    cobra.ExactArgs(1),
		RunE:    func(command *cobra.Command, args []string) error { return a.printLogs(command, args[0], &f) },
	}
	flags := command.Flags()
	f.bindDestination(flags)
	flags.StringVar(&f.group, "group", "", "only the workloads of this API group")
	flags.StringVar(&f.workloads.Kind, "kind", "", "only the workloads of this kind, such as Deployment or Pod")
	flags.StringVar(&f.workloads.Name, "name", "", "only the workloads, or the pod, of this name")
	flags.StringVar(&f.workloads.Namespace, "resource-namespace", "", "only the workloads in this namespace")
	flags.StringVarP(&f.options.Container, "container", "c", "", "the container; by default each pod's default one, or its first")
	flags.BoolVarP(&f.options.Follow, "follow", "f", false, "go on to print what these pods log")
	flags.BoolVarP(&f.options.Previous, "previous", "p", false, "the logs from before the container's last restart")
	flags.Int64Var(&f.options.Tail, "tail", 0, "only this many of each pod's last lines; 0 for all")
	flags.Int64Var(&f.options.SinceSeconds, "since-seconds", 0, "only the lines of the last so many seconds")
	flags.StringVar(&f.filter, "filter", "", "only the lines that contain this text")
	flags.BoolVarP(&f.matchCase, "match-case", "m", false, "let --filter tell upper from lower case")
	flags.BoolVar(&f.prefix, "prefix", false, "start each line with its pod and container")
	return command
}

func (a *appCommands) printLogs(command *cobra.Command, name string, f *logsFlags) error {
	if f.options.SinceSeconds < 0 {
		return fmt.Errorf("--since-seconds is %d: give a positive number", f.options.SinceSeconds)
	}
	// The core group's name is empty.
	if command.Flags().Changed("group") {
		f.workloads.Group = &f.group
	}
	ctx := command.Context()
	app, err := a.client.App(ctx, a.parseName(name))
	if err != nil {
		return err
	}
	destination, err := a.connectToDestination(command, app, f.destinationFlags)
	if err != nil {
		return err
	}

	pods, searchErr := destination.Pods(ctx, app, f.workloads)
	switch {
	case len(pods) == 0 && searchErr != nil:
		return searchErr
	case len(pods) == 0:
		return fmt.Errorf("%s has no pod that matches: see flotilla app resources", app.Name)
	case searchErr != nil:
		command.PrintErrln("warning: some pods may be missing:", searchErr)
	}

	err = destination.Logs(ctx, pods, f.options, func(container, line string) error {
		if !f.keeps(line) {
			return nil
		}
		if f.prefix {
			line = "[" + container + "] " + line
		}
		_, err := fmt.Fprintln(command.OutOrStdout(), line)
		return err
	})
	if errors.Is(err, inspect.ErrTooManyPods) {
		return fmt.Errorf("%w: narrow them with --kind and --name, or leave out --follow", err)
	}
	return unlessInterrupted(ctx, err)
}

func (f *logsFlags) keeps(line string) bool {
	if f.matchCase || f.filter == "" {
		return strings.Contains(line, f.filter)
	}
	return strings.Contains(strings.ToLower(line), strings.ToLower(f.filter))
}
