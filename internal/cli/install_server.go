package cli

import (
	"errors"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/flotilla-cd/flotilla/internal/install"
)

// prepareServer upgrades a dashboard that is there, with its flags, even if this command line does not ask for one.
func (f *installFlags) prepareServer(command *cobra.Command, cluster client.Reader) error {
	args, err := install.ReadServerArgs(command.Context(), cluster, f.options.Namespace)
	if err != nil || args == nil {
		return err
	}
	if command.Flags().Changed("server") && !f.options.Server {
		return errors.New("--server=false removes nothing: delete the Deployment flotilla-server and its ClusterRoleBinding with kubectl")
	}
	f.options.Server = true
	f.options.ServerArgs = args
	return nil
}
