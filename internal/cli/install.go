package cli

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/flotilla-cd/flotilla/internal/install"
)

type installFlags struct {
	cluster clusterFlags
	options install.Options
	apply   bool
}

func installCommand() *cobra.Command {
	var f installFlags
	command := &cobra.Command{
		Use:     "install",
		Short:   "Print the objects that install Flotilla, or apply them",
		Example: "  flotilla install --image registry.example.com/flotilla:v1.0.0 --apply",
		Args:    cobra.NoArgs,
		RunE:    f.run,
	}
	flags := command.Flags()
	f.cluster.bindConnection(flags)
	flags.StringVarP(&f.options.Namespace, "namespace", "n", defaultControlPlane, "the control plane's namespace")
	flags.StringVar(&f.options.Image, "image", "flotilla:"+cmp.Or(release, "dev"), "the controller's image")
	flags.StringSliceVar(&f.options.ApplicationNamespaces, "application-namespaces", nil, "other namespaces to serve")
	flags.BoolVar(&f.options.SkipArgoCRDs, "skip-argo-crds", false, "leave out the CRDs that Argo CD has installed")
	flags.BoolVar(&f.apply, "apply", false, "apply them, and create the namespace, rather than print them")
	return command
}

func (f *installFlags) run(command *cobra.Command, _ []string) error {
	objects, err := install.Objects(f.options)
	if err != nil {
		return err
	}
	if f.apply {
		return f.applyAll(command, objects)
	}
	for _, object := range objects {
		if err := printData(command, "yaml", object); err != nil {
			return err
		}
	}
	return nil
}

func (f *installFlags) applyAll(command *cobra.Command, objects []*unstructured.Unstructured) error {
	ctx := command.Context()
	config, err := f.cluster.loadKubeconfig()
	if err != nil {
		return err
	}
	writer, err := client.New(config, client.Options{})
	if err != nil {
		return err
	}

	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: f.options.Namespace}}
	if err := writer.Create(ctx, namespace); client.IgnoreAlreadyExists(err) != nil {
		return err
	}
	for _, object := range objects {
		configuration := client.ApplyConfigurationFromUnstructured(object)
		if err := writer.Apply(ctx, configuration, client.FieldOwner("flotilla-install"), client.ForceOwnership); err != nil {
			return fmt.Errorf("%s %s: %w", object.GetKind(), object.GetName(), err)
		}
		fmt.Fprintln(command.OutOrStdout(), object.GetKind(), object.GetName(), "applied")
	}
	return nil
}
