package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/flotilla-cd/flotilla/internal/change"
	"github.com/flotilla-cd/flotilla/internal/inspect"
)

type checkFlags struct {
	cluster               clusterFlags
	rendering             renderFlags
	applicationNamespaces []string
}

func checkCommand() *cobra.Command {
	var f checkFlags
	command := &cobra.Command{
		Use:     "check",
		Short:   "Report what Flotilla would not support on a cluster that runs Argo CD, and its first writes",
		Args:    cobra.NoArgs,
		PreRunE: f.cluster.connect,
		RunE:    f.run,
	}
	flags := command.Flags()
	f.cluster.bindConnection(flags)
	f.rendering.bindRendering(flags)
	flags.StringVarP(&f.cluster.namespace, "namespace", "n", defaultControlPlane, "Argo CD's namespace")
	flags.StringSliceVar(&f.applicationNamespaces, "application-namespaces", nil, "the other namespaces that the controller will serve")
	return command
}

func (f *checkFlags) run(command *cobra.Command, _ []string) error {
	params, err := fetchParams(command.Context(), f.cluster.client.Config, f.cluster.namespace)
	if err != nil {
		return err
	}
	if _, err := applyParams(command.Flags(), params); err != nil {
		return err
	}
	options, err := f.rendering.inspectOptions(f.cluster.namespace)
	if err != nil {
		return err
	}
	report, err := inspect.Check(command.Context(), f.cluster.client, f.applicationNamespaces, options)
	if err != nil {
		return err
	}
	printReport(command.OutOrStdout(), report)
	if len(report.Blocked) > 0 {
		return fmt.Errorf("some apps or sets would be blocked (problems: %d)", len(report.Blocked))
	}
	return nil
}

func printReport(out io.Writer, report *inspect.Report) {
	fmt.Fprintf(out, "Applications: %d. ApplicationSets: %d. Nothing was written.\n", report.Apps, report.Sets)

	fmt.Fprintf(out, "\nNot supported, or failing: %d\n", len(report.Blocked))
	for _, blocked := range report.Blocked {
		fmt.Fprintln(out, " ", change.Printable(blocked.Error()))
	}

	fmt.Fprintf(out, "\nIgnored: %d\n", len(report.Ignored))
	for _, ignored := range report.Ignored {
		fmt.Fprintln(out, " ", ignored)
	}

	fmt.Fprint(out, "\nFirst writes:\n", change.Text(report.Writes, usesColour()))
}
