// Package cli holds the commands of the flotilla binary.
package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/flotilla-cd/flotilla/internal/manifests/worker"
)

// Main runs the command that the process's arguments name, and gives its exit code.
func Main() int {
	worker.RunIfAsked()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)

	root := &cobra.Command{
		Use:          "flotilla",
		Short:        "Flotilla deploys the apps in a git repository to Kubernetes",
		SilenceUsage: true,
	}
	root.SetErrPrefix("error:")
	root.AddCommand(controllerCommand(), discoverCommand(), generateCommand(), manifestsCommand(), versionCommand())
	if root.ExecuteContext(ctx) != nil {
		return 1
	}
	return 0
}

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print the version", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprintf(cmd.OutOrStdout(), "flotilla %s (%s, %s/%s)\n", version(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
			return err
		},
	}
}

func version() string {
	info, _ := debug.ReadBuildInfo()
	return cmp.Or(cmp.Or(info, &debug.BuildInfo{}).Main.Version, "(devel)")
}
