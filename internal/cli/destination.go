package cli

import (
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/inspect"
)

// destinationFlags are those of the commands that read from an app's own cluster.
type destinationFlags struct{ destinationContext string }

func (f *destinationFlags) bindDestination(flags *pflag.FlagSet) {
	flags.StringVar(&f.destinationContext, "destination-context", "",
		"the kubeconfig's context for the app's cluster; by default another cluster is reached by its Secret")
}

func (a *appCommands) connectToDestination(command *cobra.Command, app *v1alpha1.Application, f destinationFlags) (*inspect.Cluster, error) {
	if f.destinationContext != "" {
		other := clusterFlags{kubeconfig: a.kubeconfig, context: f.destinationContext}
		config, err := other.loadKubeconfig()
		if err != nil {
			return nil, err
		}
		return inspect.Connect(config)
	}

	config, err := inspect.DestinationConfig(command.Context(), a.client, app, controlPlaneOf(app))
	if err != nil {
		return nil, fmt.Errorf("%w. To use your own access to that cluster, pass --destination-context", err)
	}
	return inspect.Connect(config)
}
