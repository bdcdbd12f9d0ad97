package cli

import (
	"fmt"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/flotilla-cd/flotilla/internal/install"
)

type uninstallFlags struct {
	cluster     clusterFlags
	namespace   string
	yes, dryRun bool
}

func uninstallCommand() *cobra.Command {
	var f uninstallFlags
	command := &cobra.Command{
		Use:   "uninstall",
		Short: "Remove the controller, its claims and its finalizers, and leave every workload",
		Args:  cobra.NoArgs,
		RunE:  f.run,
	}
	f.cluster.bindConnection(command.Flags())
	command.Flags().StringVarP(&f.namespace, "namespace", "n", defaultControlPlane, "the control plane's namespace")
	command.Flags().BoolVar(&f.dryRun, "dry-run", false, "only list what would be removed")
	bindYes(command, &f.yes)
	return command
}

func (f *uninstallFlags) run(command *cobra.Command, _ []string) error {
	ctx := command.Context()
	cluster, err := f.cluster.newWriter()
	if err != nil {
		return err
	}
	uninstall, err := install.NewUninstall(ctx, cluster, f.namespace)
	if err != nil {
		return err
	}
	steps, err := uninstall.Plan(ctx)
	if err != nil {
		return err
	}

	out := newTable(command)
	for _, step := range steps {
		out.row(step.Action, step.Object)
	}
	if err := out.Flush(); err != nil || f.dryRun {
		return err
	}
	if !f.yes {
		if err := confirm(command, "Do all this?", "--yes"); err != nil {
			return err
		}
	}

	// The controller may have made more apps until it stopped, which only a second look finds. The last step waits for that.
	if err := runSteps(command, steps[:max(len(steps)-1, 0)]); err != nil {
		return err
	}
	late, err := uninstall.Plan(ctx)
	if err != nil {
		return err
	}
	if err := runSteps(command, late); err != nil {
		return err
	}
	_, err = fmt.Fprintln(command.OutOrStdout(), "Flotilla is uninstalled. The workloads, the apps, the CRDs and the namespace stay.")
	return err
}

func runSteps(command *cobra.Command, steps []install.Step) error {
	for _, step := range steps {
		if err := step.Run(command.Context()); err != nil {
			return fmt.Errorf("cannot %s %s: %w", step.Action, step.Object, err)
		}
	}
	return nil
}

// newWriter connects for the commands that write objects of any kind.
func (f *clusterFlags) newWriter() (client.Client, error) {
	config, err := f.loadKubeconfig()
	if err != nil {
		return nil, err
	}
	config.QPS = -1
	return client.New(config, client.Options{})
}
