package cli

import (
	"cmp"
	"errors"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/inspect"
	"github.com/flotilla-cd/flotilla/internal/operate"
)

const defaultControlPlane = "argocd"

// clusterFlags are those of the commands that use the caller's kubeconfig.
type clusterFlags struct {
	kubeconfig, context, namespace, selector string
	allNamespaces                            bool
	projects                                 []string
	// appNamespace goes before namespace.
	appNamespace string

	client *operate.Client
}

func (f *clusterFlags) bindConnection(flags *pflag.FlagSet) {
	flags.StringVar(&f.kubeconfig, "kubeconfig", "",
		"the kubeconfig file; by default $KUBECONFIG, ~/.kube/config, or the pod's own account")
	flags.StringVar(&f.context, "context", "", "the kubeconfig's context")
}

func (f *clusterFlags) bindNamespace(flags *pflag.FlagSet) {
	f.bindConnection(flags)
	flags.StringVarP(&f.namespace, "namespace", "n", "", "the namespace; by default the context's, or else argocd")
}

func (f *clusterFlags) bindSelection(flags *pflag.FlagSet) {
	flags.BoolVarP(&f.allNamespaces, "all-namespaces", "A", false, "look in every namespace")
	flags.StringVarP(&f.selector, "selector", "l", "", "a label selector")
}

// bindAppSelection is bindSelection for the commands that take only Applications.
func (f *clusterFlags) bindAppSelection(flags *pflag.FlagSet) {
	f.bindSelection(flags)
	flags.StringSliceVarP(&f.projects, "project", "p", nil, "only the apps of these projects")
}

func (f *clusterFlags) isInProjects(app *v1alpha1.Application) bool {
	return len(f.projects) == 0 || slices.Contains(f.projects, app.Spec.ProjectName())
}

// listApps lists those that the selector and the projects match.
func (f *clusterFlags) listApps(command *cobra.Command) ([]*v1alpha1.Application, error) {
	apps, err := operate.List[v1alpha1.Application](command.Context(), f.client, v1alpha1.KindApplication, f.selection())
	return slices.DeleteFunc(apps, func(app *v1alpha1.Application) bool { return !f.isInProjects(app) }), err
}

// loadKubeconfig also fills in the namespace, if no flag has named one.
func (f *clusterFlags) loadKubeconfig() (*rest.Config, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = f.kubeconfig
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: f.context})
	config, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("no cluster is configured: pass --kubeconfig, or set KUBECONFIG")
	}
	if err != nil {
		return nil, err
	}
	f.namespace = cmp.Or(f.appNamespace, f.namespace, f.namespaceOfContext(loader), defaultControlPlane)
	return config, nil
}

// namespaceOfContext is empty if the context names none. The loader's own Namespace would then say "default".
func (f *clusterFlags) namespaceOfContext(loader clientcmd.ClientConfig) string {
	raw, err := loader.RawConfig()
	if err != nil {
		return ""
	}
	context := raw.Contexts[cmp.Or(f.context, raw.CurrentContext)]
	if context == nil {
		return ""
	}
	return context.Namespace
}

// connect has the signature of a command's PreRunE.
func (f *clusterFlags) connect(*cobra.Command, []string) error {
	config, err := f.loadKubeconfig()
	if err != nil {
		return err
	}
	f.client, err = operate.Connect(config)
	return err
}

func (f *clusterFlags) selection() operate.Selection {
	if f.allNamespaces {
		return operate.Selection{Labels: f.selector}
	}
	return operate.Selection{Namespace: f.namespace, Labels: f.selector}
}

// renderFlags are those of the commands that render against a cluster.
type renderFlags struct {
	inputFlags
	repoFlags
}

func (f *renderFlags) bindRendering(flags *pflag.FlagSet) {
	f.bindLimits(flags)
	f.bindLocalPlugins(flags)
	f.bindRepos(flags)
}

func (f *renderFlags) inspectOptions(controlPlane string) (inspect.Options, error) {
	folders, err := f.openFolders(f.fetch)
	if err != nil {
		return inspect.Options{}, err
	}
	return inspect.Options{ControlPlane: controlPlane, Folders: folders, Fetch: f.fetch, Render: f.render, Git: f.git}, nil
}
