// Package cli holds the commands of the flotilla binary.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/flotilla-cd/flotilla/internal/health"
	"github.com/flotilla-cd/flotilla/internal/manifests/worker"
)

const exitCodeFlag = "exit-code"

var errDifferences = errors.New("there are differences")

// release is set by the linker.
var release string

// Main runs the command that the process's arguments name, and gives its exit code.
func Main() int {
	releaseStartupPages()
	worker.RunIfAsked()
	health.RunWorkerIfAsked()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)

	root := Root()
	root.SetArgs(arguments())
	command, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if errors.Is(err, errDifferences) {
		return 1
	}
	command.PrintErrln("error:", err)
	if askedForExitCode(command) {
		return 2
	}
	return 1
}

// askedForExitCode reports whether 1 must be left to mean differences.
func askedForExitCode(command *cobra.Command) bool {
	asked, _ := command.Flags().GetBool(exitCodeFlag) // Most commands have no such flag.
	// The flag may come after one that could not be parsed.
	return asked || slices.Contains(os.Args, "--"+exitCodeFlag)
}

// unlessInterrupted lets a command that runs until Ctrl-C end without an error.
func unlessInterrupted(ctx context.Context, err error) error {
	if errors.Is(ctx.Err(), context.Canceled) {
		return nil
	}
	return err
}

// Root is the whole tree of commands.
func Root() *cobra.Command {
	root := &cobra.Command{
		Use:           "flotilla",
		Short:         "Flotilla deploys the apps in a git repository to Kubernetes",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(
		appCommand(),
		approveCommand(),
		checkCommand(),
		controllerCommand(),
		diffCommand(),
		discoverCommand(),
		envsCommand(),
		freezeCommand(),
		generateCommand(),
		healthCommand(),
		installCommand(),
		k8sAuthCommand(),
		manifestsCommand(),
		pluginServerCommand(),
		notifyCommand(),
		promoteCommand(),
		serverCommand(),
		thawCommand(),
		treeCommand(),
		uiCommand(),
		uninstallCommand(),
		versionCommand(),
	)
	return root
}

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			platform := runtime.GOOS + "/" + runtime.GOARCH
			_, err := fmt.Fprintf(command.OutOrStdout(), "flotilla %s (%s, %s)\n", version(), runtime.Version(), platform)
			return err
		},
	}
}

func version() string {
	if release != "" {
		return release
	}
	info, found := debug.ReadBuildInfo()
	if found && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
