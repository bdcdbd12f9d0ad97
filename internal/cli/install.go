package cli

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/flotilla-cd/flotilla/internal/install"
)

func installCommand() *cobra.Command {
	var cluster clusterFlags
	var options install.Options
	var apply bool
	command := &cobra.Command{
		Use: "install", Short: "Print the objects that install Flotilla, or apply them", Args: cobra.NoArgs,
		Example: "  flotilla install --image registry.example.com/flotilla:v1.0.0 --apply",
		RunE: func(command *cobra.Command, _ []string) error {
			objects, err := install.Objects(options)
			for i := 0; i < len(objects) && err == nil && !apply; i++ {
				err = printData(command, "yaml", objects[i])
			}
			if err != nil || !apply {
				return err
			}
			config, err := cluster.restConfig()
			if err != nil {
				return err
			}
			writer, err := client.New(config, client.Options{})
			if err != nil {
				return err
			}
			if err := writer.Create(command.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: options.Namespace}}); client.IgnoreAlreadyExists(err) != nil {
				return err
			}
			for _, object := range objects {
				if err := writer.Apply(command.Context(), client.ApplyConfigurationFromUnstructured(object), client.FieldOwner("flotilla-install"), client.ForceOwnership); err != nil {
					return fmt.Errorf("%s %s: %w", object.GetKind(), object.GetName(), err)
				}
				fmt.Fprintln(command.OutOrStdout(), object.GetKind(), object.GetName(), "applied")
			}
			return nil
		},
	}
	flags := command.Flags()
	cluster.bindConnection(flags)
	flags.StringVarP(&options.Namespace, "namespace", "n", defaultControlPlane, "the control plane's namespace")
	flags.StringVar(&options.Image, "image", "flotilla:"+cmp.Or(release, "dev"), "the controller's image")
	flags.StringSliceVar(&options.ApplicationNamespaces, "application-namespaces", nil, "other namespaces to serve")
	flags.BoolVar(&options.SkipArgoCRDs, "skip-argo-crds", false, "leave out the CRDs that Argo CD has installed")
	flags.BoolVar(&apply, "apply", false, "apply them, and create the namespace, rather than print them")
	return command
}
