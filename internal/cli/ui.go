package cli

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/inspect"
	"github.com/flotilla-cd/flotilla/internal/ui"
)

type uiFlags struct {
	cluster   clusterFlags
	rendering renderFlags
	address   string
}

func uiCommand() *cobra.Command {
	var f uiFlags
	command := &cobra.Command{
		Use:     "ui",
		Short:   "Serve a live dashboard on loopback, for every namespace that you may see",
		Args:    cobra.NoArgs,
		PreRunE: f.cluster.connect,
		RunE:    f.run,
	}
	flags := command.Flags()
	f.cluster.bindNamespace(flags)
	f.cluster.bindSelection(flags)
	f.rendering.bindRendering(flags)
	flags.StringVar(&f.address, "address", "127.0.0.1:0", "the loopback address to listen on; port 0 for any that is free")
	return command
}

func (f *uiFlags) run(command *cobra.Command, _ []string) error {
	ctx := command.Context()
	if !command.Flags().Changed("namespace") && !f.cluster.allNamespaces {
		f.cluster.allNamespaces = f.mayListAllNamespaces(ctx)
	}
	err := ui.ServeLocal(ctx, ui.Options{
		Address:      f.address,
		Client:       f.cluster.client,
		ControlPlane: f.cluster.namespace,
		Inspect: func(app *v1alpha1.Application) (inspect.Options, error) {
			return f.rendering.inspectOptions(controlPlaneOf(app))
		},
		Ready: func(url string) { fmt.Fprintln(command.OutOrStdout(), "The dashboard is at", url) },
		Log:   slog.New(slog.DiscardHandler),
	}, f.cluster.selection())
	return unlessInterrupted(ctx, err)
}

func (f *uiFlags) mayListAllNamespaces(ctx context.Context) bool {
	_, err := f.cluster.client.Of(v1alpha1.KindApplication, metav1.NamespaceAll).List(ctx, metav1.ListOptions{Limit: 1})
	return !apierrors.IsForbidden(err)
}
