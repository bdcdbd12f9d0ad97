package cli

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
	flags.Int32Var(&f.options.Replicas, "replicas", 1, "how many replicas of the controller share the clusters")
	flags.BoolVar(&f.options.SkipArgoCRDs, "skip-argo-crds", false, "leave out the CRDs that Argo CD has installed")
	flags.BoolVar(&f.options.Server, "server", false, "add the shared dashboard, which needs oidc.config in argocd-cm")
	flags.BoolVar(&f.apply, "apply", false, "apply them rather than print them; an installation that is there keeps its flags")
	return command
}

func (f *installFlags) run(command *cobra.Command, _ []string) error {
	if f.options.Replicas < 1 {
		return fmt.Errorf("--replicas is %d: use at least 1", f.options.Replicas)
	}
	if f.apply {
		return f.applyAll(command)
	}
	objects, err := install.Objects(f.options)
	if err != nil {
		return err
	}
	for _, object := range objects {
		if err := printData(command, "yaml", object); err != nil {
			return err
		}
	}
	return nil
}

// keepFlags takes over from a running installation whatever this command line does not say.
func (f *installFlags) keepFlags(command *cobra.Command, running *install.Running) {
	f.options.Args = running.Args
	if command.Flags().Changed("application-namespaces") {
		f.options.Args = install.WithoutNamespacesFlag(running.Args)
	}
	// Only the default image, which has no registry, follows this binary's version.
	if !command.Flags().Changed("image") && !strings.HasPrefix(running.Image, "flotilla:") {
		f.options.Image = running.Image
		command.PrintErrln("warning: --image is not given, so the image stays", running.Image)
	}
	if !command.Flags().Changed("replicas") {
		f.options.Replicas = running.Replicas
	}
	if !command.Flags().Changed("skip-argo-crds") {
		f.options.SkipArgoCRDs = running.SkippedArgoCRDs
	}
	command.PrintErrln("Upgrading, and keeping the controller's arguments:", strings.Join(f.options.Args, " "))
}

func (f *installFlags) applyAll(command *cobra.Command) error {
	ctx := command.Context()
	writer, err := f.cluster.newWriter()
	if err != nil {
		return err
	}
	running, err := install.ReadRunning(ctx, writer, f.options.Namespace)
	if err != nil {
		return err
	}
	if running != nil {
		f.keepFlags(command, running)
	}
	if err := f.prepareServer(command, writer); err != nil {
		return err
	}
	objects, err := install.Objects(f.options)
	if err != nil {
		return err
	}

	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: f.options.Namespace}}
	if err := writer.Create(ctx, namespace); client.IgnoreAlreadyExists(err) != nil {
		return err
	}
	for _, object := range objects {
		configuration := client.ApplyConfigurationFromUnstructured(object)
		if err := writer.Apply(ctx, configuration, client.FieldOwner(install.FieldManager), client.ForceOwnership); err != nil {
			return fmt.Errorf("%s %s: %w", object.GetKind(), object.GetName(), err)
		}
		fmt.Fprintln(command.OutOrStdout(), object.GetKind(), object.GetName(), "applied")
	}
	return nil
}
