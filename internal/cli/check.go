package cli

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/flotilla-cd/flotilla/internal/change"
	"github.com/flotilla-cd/flotilla/internal/inspect"
)

func checkCommand() *cobra.Command {
	var cluster clusterFlags
	var rendering renderFlags
	var namespaces []string
	command := &cobra.Command{
		Use: "check", Short: "Report what Flotilla would not support on a cluster that runs Argo CD, and its first writes", Args: cobra.NoArgs, PreRunE: cluster.connect,
		RunE: func(command *cobra.Command, _ []string) error {
			options, err := rendering.inspection(cluster.namespace)
			if err != nil {
				return err
			}
			report, err := inspect.Check(command.Context(), cluster.client, namespaces, options)
			if err != nil {
				return err
			}
			out := command.OutOrStdout()
			fmt.Fprintf(out, "Applications: %d. ApplicationSets: %d. Nothing was written.\n\nNot supported, or failing: %d\n", report.Apps, report.Sets, len(report.Blocked))
			for _, blocked := range report.Blocked {
				fmt.Fprintln(out, " ", change.Printable(blocked.Error()))
			}
			fmt.Fprintf(out, "\nIgnored: %d\n", len(report.Ignored))
			for _, ignored := range report.Ignored {
				fmt.Fprintln(out, " ", ignored)
			}
			fmt.Fprint(out, "\nFirst writes:\n", change.Text(report.Writes, usesColour()))
			if len(report.Blocked) > 0 {
				return fmt.Errorf("some apps or sets would be blocked (problems: %d)", len(report.Blocked))
			}
			return nil
		},
	}
	cluster.bindConnection(command.Flags())
	rendering.bindRendering(command.Flags())
	command.Flags().StringVarP(&cluster.namespace, "namespace", "n", defaultControlPlane, "Argo CD's namespace")
	command.Flags().StringSliceVar(&namespaces, "application-namespaces", nil, "the other namespaces that the controller will serve")
	return command
}

func usesColour() bool { return os.Getenv("NO_COLOR") == "" && isTerminal(os.Stdout) }
