package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/types"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/operate"
)

const defaultTimeout = 10 * time.Minute

func bindTimeout(command *cobra.Command, timeout *time.Duration) {
	command.Flags().DurationVar(timeout, "timeout", defaultTimeout, "how long to wait for each app")
	acceptSeconds(command.Flags().Lookup("timeout"))
}

type waitFlags struct {
	goal      operate.Goal
	resources []string
	format    string
	timeout   time.Duration
}

func (a *appCommands) waitCommand() *cobra.Command {
	var f waitFlags
	command := &cobra.Command{
		Use:   "wait [[KIND/]NAME...]",
		Short: "Refresh apps, or those of a set or a source, and wait until they are Synced and Healthy. Exit with 1 if one fails, or time runs out",
		RunE:  func(command *cobra.Command, args []string) error { return a.wait(command, args, &f) },
	}
	a.bindAppSelection(command.Flags())
	command.Flags().BoolVar(&f.goal.Synced, "sync", false, "wait only for Synced")
	command.Flags().BoolVar(&f.goal.Healthy, "health", false, "wait only for Healthy")
	command.Flags().BoolVar(&f.goal.Idle, "operation", false, "wait only for the running sync to end")
	command.Flags().StringVar(&f.goal.Revision, "revision", "", "also wait until this `commit`, or a descendant, is what runs")
	command.Flags().StringArrayVar(&f.resources, "resource", nil,
		"wait only for this `GROUP:KIND:[NAMESPACE/]NAME`; * stands for any, and a leading ! leaves it out")
	command.Flags().StringVarP(&f.format, "output", "o", "table", "table or wide; yaml or json for each app as the wait leaves it")
	bindTimeout(command, &f.timeout)
	return command
}

func (a *appCommands) wait(command *cobra.Command, args []string, f *waitFlags) error {
	if err := checkFormat(f.format, "table", "wide", "yaml", "json"); err != nil {
		return err
	}
	for _, text := range f.resources {
		pattern, err := parseResource(text)
		if err != nil {
			return err
		}
		f.goal.Objects = append(f.goal.Objects, pattern)
	}
	subjects, err := a.findSubjects(command.Context(), args)
	if err != nil {
		return err
	}

	progress := command.OutOrStdout()
	if isData(f.format) {
		progress = command.ErrOrStderr()
	}
	wait := operate.Wait{
		Client:  a.client,
		Goal:    f.goal,
		Timeout: f.timeout,
		Show:    func(app types.NamespacedName, state string) { fmt.Fprintln(progress, app, "is", state) },
		Warn:    func(message string) { command.PrintErrln("warning:", message) },
	}
	if err := wait.Run(command.Context(), subjects); err != nil || !isData(f.format) {
		return err
	}
	for _, app := range wait.Reached {
		if err := printData(command, f.format, app); err != nil {
			return err
		}
	}
	return nil
}

func (a *appCommands) findSubjects(ctx context.Context, args []string) (operate.Subjects, error) {
	subjects := operate.Subjects{Selection: a.selection(), Matches: a.isInProjects}
	if err := a.checkNamesOrSelector(args); err != nil {
		return subjects, err
	}
	for _, arg := range args {
		parent, err := a.findParentNamed(ctx, arg)
		switch {
		case err != nil:
			return subjects, err
		case parent != nil:
			subjects.Parents = append(subjects.Parents, parent)
		default:
			subjects.Apps = append(subjects.Apps, a.parseName(arg))
		}
	}
	return subjects, nil
}

// findParentNamed returns nil if the text names an Application, which it does unless only a set or a source has that name.
func (f *clusterFlags) findParentNamed(ctx context.Context, text string) (*operate.Parent, error) {
	kind, rest := cutKind(text)
	// A namespace may be named app.
	if kind == v1alpha1.KindApplication {
		return nil, nil
	}
	name := f.parseName(rest)
	if _, err := f.client.App(ctx, name); kind == "" && err == nil {
		return nil, nil
	}

	parents, err := f.client.Parents(ctx, operate.Selection{Namespace: name.Namespace, Name: name.Name})
	parents = slices.DeleteFunc(parents, func(parent *operate.Parent) bool { return kind != "" && parent.Kind != kind })
	switch {
	case len(parents) > 1:
		return nil, fmt.Errorf("%s names both a set and a source: write appset/%[1]s or appssource/%[1]s", text)
	case len(parents) == 1:
		return parents[0], nil
	case kind == "":
		// It may be an app that the commit adds.
		return nil, nil
	}
	return nil, cmp.Or(err, fmt.Errorf("there is no %s %s: see flotilla tree -A", kind, name))
}
