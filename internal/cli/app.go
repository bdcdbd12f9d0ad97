package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/types"
)

// appCommands makes the subcommands of app, which share one connection.
type appCommands struct{ clusterFlags }

func appCommand() *cobra.Command {
	a := &appCommands{}
	command := &cobra.Command{
		Use:   "app",
		Short: "Work with Applications, as the user of your kubeconfig",
		Args:  cobra.NoArgs,
		RunE:  func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	a.bindNamespace(command.PersistentFlags())

	subcommands := []*cobra.Command{
		a.listCommand(),
		a.getCommand(),
		a.resourcesCommand(),
		a.createCommand(),
		a.deleteCommand(),
		a.syncCommand(),
		a.diffCommand(),
		a.waitCommand(),
		a.historyCommand(),
		a.refreshCommand(),
		a.rollbackCommand(),
		a.unpinCommand(),
		a.pauseCommand("pause", "Stop syncing apps, and keep their parents from changing them", true),
		a.pauseCommand("resume", "Undo a pause", false),
	}
	for _, subcommand := range subcommands {
		subcommand.PreRunE = a.connect
		subcommand.ValidArgsFunction = a.completeAppNames
		command.AddCommand(subcommand)
	}
	return command
}

// forEachApp makes a command that takes names or a selector. It goes on after one app has failed.
func (a *appCommands) forEachApp(verb, short string, run func(*cobra.Command, types.NamespacedName) error) *cobra.Command {
	command := &cobra.Command{
		Use:   verb + " [NAME...]",
		Short: short,
		RunE: func(command *cobra.Command, args []string) error {
			names, err := a.selectApps(command, args)
			if err != nil {
				return err
			}
			var errs []error
			for _, name := range names {
				errs = append(errs, run(command, name))
			}
			return errors.Join(errs...)
		},
	}
	a.bindAppSelection(command.Flags())
	return command
}

func announce(command *cobra.Command, name types.NamespacedName, what string) error {
	_, err := fmt.Fprintln(command.OutOrStdout(), name, what)
	return err
}

func (a *appCommands) pauseCommand(verb, short string, paused bool) *cobra.Command {
	return a.forEachApp(verb, short, func(command *cobra.Command, name types.NamespacedName) error {
		if err := a.client.Pause(command.Context(), name, paused); err != nil {
			return err
		}
		return announce(command, name, verb+"d")
	})
}

func (a *appCommands) unpinCommand() *cobra.Command {
	return a.forEachApp("unpin", "Return rolled-back apps to what git says", func(command *cobra.Command, name types.NamespacedName) error {
		wasPinned, err := a.client.Unpin(command.Context(), name)
		if err != nil {
			return err
		}
		if !wasPinned {
			return announce(command, name, "is not pinned")
		}
		return announce(command, name, "unpinned")
	})
}

func (a *appCommands) deleteCommand() *cobra.Command {
	var cascade, yes bool
	command := a.forEachApp("delete", "Delete apps, and their objects", func(command *cobra.Command, name types.NamespacedName) error {
		question := fmt.Sprintf("Delete %s and its objects?", name)
		if !cascade {
			question = fmt.Sprintf("Delete %s, and leave its objects?", name)
		}
		if !yes {
			if err := confirm(command, question, "--yes"); err != nil {
				return err
			}
		}
		if err := a.client.Delete(command.Context(), name, cascade); err != nil {
			return err
		}
		return announce(command, name, "deleted")
	})
	command.Flags().BoolVar(&cascade, "cascade", true, "delete the app's objects too")
	bindYes(command, &yes)
	return command
}
