package cli

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/inspect"
	"github.com/flotilla-cd/flotilla/internal/operate"
)

func (a *appCommands) diffCommand() *cobra.Command {
	var rendering renderFlags
	var output changeFlags
	command := &cobra.Command{
		Use:   "diff NAME",
		Short: "Show what a sync of an app would change in its cluster",
		Args:  cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			if err := output.validate(); err != nil {
				return err
			}
			app, err := a.client.App(command.Context(), a.parseName(args[0]))
			if err != nil {
				return err
			}
			if pin := operate.PinOf(app); pin != "" {
				command.PrintErrln("warning: this compares the cluster with the pin, and not with git:", pin)
			}
			app, err = v1alpha1.WithPin(app)
			if err != nil {
				return err
			}
			options, err := rendering.inspectOptions(controlPlaneOf(app))
			if err != nil {
				return err
			}

			items, warnings, err := inspect.Diff(command.Context(), a.client, app, options)
			for _, warning := range warnings {
				command.PrintErrln("warning:", warning)
			}
			if err != nil {
				return err
			}
			return output.show(command, items, nil)
		},
	}
	rendering.bindRendering(command.Flags())
	output.bindChanges(command.Flags())
	return command
}

func controlPlaneOf(app *v1alpha1.Application) string {
	return cmp.Or(app.Status.ControllerNamespace, defaultControlPlane)
}
