package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/change"
	"github.com/flotilla-cd/flotilla/internal/inspect"
	"github.com/flotilla-cd/flotilla/internal/ui"
)

func uiCommand() *cobra.Command {
	var cluster clusterFlags
	var rendering renderFlags
	var address string
	command := &cobra.Command{
		Use: "ui", Short: "Serve a live dashboard on loopback, for every namespace that you may see", Args: cobra.NoArgs, PreRunE: cluster.connect,
		RunE: func(command *cobra.Command, _ []string) error {
			if !command.Flags().Changed("namespace") && !cluster.allNamespaces {
				_, err := cluster.client.Of(v1alpha1.KindApplication, "").List(command.Context(), metav1.ListOptions{Limit: 1})
				cluster.allNamespaces = !apierrors.IsForbidden(err)
			}
			return unlessInterrupted(command.Context(), ui.Serve(command.Context(), ui.Options{
				Address: address, Client: cluster.client, Selection: cluster.selection(),
				Ready: func(url string) { fmt.Fprintln(command.OutOrStdout(), "The dashboard is at", url) },
				Diff: func(ctx context.Context, app *v1alpha1.Application) ([]change.Item, error) {
					options, err := rendering.inspection(controlPlaneOf(app))
					if err != nil {
						return nil, err
					}
					items, _, err := inspect.Diff(ctx, cluster.client, app, options)
					return items, err
				},
			}))
		},
	}
	cluster.bindNamespace(command.Flags())
	cluster.bindSelection(command.Flags())
	rendering.bindRendering(command.Flags())
	command.Flags().StringVar(&address, "address", "127.0.0.1:0", "the loopback address to listen on; port 0 for any that is free")
	return command
}
