package cli

import (
	"errors"
	"fmt"
	"strings"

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
		Args:  suggestSubcommand,
		RunE:  func(command *cobra.Command, _ []string) error { return command.Help() },
		// The flags of a mistyped subcommand must not hide the suggestion.
		FParseErrWhitelist:         cobra.FParseErrWhitelist{UnknownFlags: true},
		SuggestionsMinimumDistance: 2,
	}
	a.bindNamespace(command.PersistentFlags())
	command.PersistentFlags().StringVarP(&a.appNamespace, "app-namespace", "N", "", "Argo CD's name for --namespace")

	subcommands := []*cobra.Command{
		a.listCommand(),
		a.getCommand(),
		a.resourcesCommand(),
		a.manifestsCommand(),
		a.logsCommand(),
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
	command.AddCommand(a.actionsCommand())
	return command
}

// suggestSubcommand does for a group of commands what cobra does only for the root.
func suggestSubcommand(command *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	remedy := "see " + command.CommandPath() + " --help"
	if similar := command.SuggestionsFor(args[0]); len(similar) > 0 {
		remedy = "did you mean " + strings.Join(similar, " or ") + "?"
	}
	return fmt.Errorf("%s has no command %q: %s", command.CommandPath(), args[0], remedy)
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
