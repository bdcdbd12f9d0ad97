package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/types"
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

	client *operate.Client
}

func (f *clusterFlags) bindConnection(flags *pflag.FlagSet) {
	flags.StringVar(&f.kubeconfig, "kubeconfig", "", "the kubeconfig file; by default $KUBECONFIG, ~/.kube/config, or the pod's own account")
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

// restConfig also settles the namespace.
func (f *clusterFlags) restConfig() (*rest.Config, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = f.kubeconfig
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: f.context})
	config, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("no cluster is configured: pass --kubeconfig, or set KUBECONFIG")
	}
	if raw, err := loader.RawConfig(); err == nil {
		if context := raw.Contexts[cmp.Or(f.context, raw.CurrentContext)]; context != nil {
			f.namespace = cmp.Or(f.namespace, context.Namespace)
		}
	}
	f.namespace = cmp.Or(f.namespace, defaultControlPlane)
	return config, err
}

func (f *clusterFlags) connect(*cobra.Command, []string) error {
	config, err := f.restConfig()
	if err == nil {
		f.client, err = operate.Connect(config)
	}
	return err
}

func (f *clusterFlags) selection() operate.Selection {
	if f.allNamespaces {
		return operate.Selection{Labels: f.selector}
	}
	return operate.Selection{Namespace: f.namespace, Labels: f.selector}
}

func (f *clusterFlags) name(text string) types.NamespacedName {
	if namespace, name, qualified := strings.Cut(text, "/"); qualified {
		return types.NamespacedName{Namespace: namespace, Name: name}
	}
	return types.NamespacedName{Namespace: f.namespace, Name: text}
}

// names are those given, or else those that the selector matches.
func (f *clusterFlags) names(command *cobra.Command, args []string) (names []types.NamespacedName, err error) {
	if (len(args) == 0) == (f.selector == "") {
		return nil, errors.New("give either the names of apps or --selector")
	}
	for _, arg := range args {
		names = append(names, f.name(arg))
	}
	if len(names) > 0 {
		return names, nil
	}
	apps, err := operate.List[v1alpha1.Application](command.Context(), f.client, v1alpha1.KindApplication, f.selection())
	for _, app := range apps {
		names = append(names, types.NamespacedName{Namespace: app.Namespace, Name: app.Name})
	}
	if err == nil && len(names) == 0 {
		err = fmt.Errorf("no Application matches %q", f.selector)
	}
	return names, err
}

// completeNames offers Applications, or with parents, sets and sources too.
func (f *clusterFlags) completeNames(parents bool) cobra.CompletionFunc {
	return func(command *cobra.Command, _ []string, typed string) (names []string, _ cobra.ShellCompDirective) {
		if f.connect(command, nil) != nil {
			return nil, cobra.ShellCompDirectiveError
		}
		wanted := f.name(typed)
		hierarchy, err := f.client.Hierarchy(command.Context(), operate.Selection{Namespace: wanted.Namespace})
		if err != nil {
			return nil, cobra.ShellCompDirectiveError
		}
		for _, node := range hierarchy.Nodes() {
			if rest, matches := strings.CutPrefix(node.Name, wanted.Name); matches && (parents || node.Kind == v1alpha1.KindApplication) {
				names = append(names, typed+rest)
			}
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	}
}

// renderFlags are those of the commands that render against a cluster.
type renderFlags struct {
	inputFlags
	repoFlags
}

func (f *renderFlags) bindRendering(flags *pflag.FlagSet) {
	f.bindLimits(flags)
	f.bindRepos(flags)
}

func (f *renderFlags) inspection(controlPlane string) (inspect.Options, error) {
	folders, err := f.openFolders(f.fetch)
	return inspect.Options{ControlPlane: controlPlane, Folders: folders, Fetch: f.fetch, Render: f.render, Git: f.git}, err
}
