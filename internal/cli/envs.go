package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	flotilla "github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/operate"
)

type envsFlags struct {
	clusterFlags
	format string
}

func envsCommand() *cobra.Command {
	var f envsFlags
	command := &cobra.Command{
		Use:     "envs [[KIND/]SOURCE]",
		Short:   "Show what each app runs in each environment",
		Args:    cobra.MaximumNArgs(1),
		PreRunE: f.connect,
		RunE:    f.run,
	}
	f.bindNamespace(command.Flags())
	f.bindSelection(command.Flags())
	command.Flags().StringVarP(&f.format, "output", "o", "table", "table, yaml or json")
	return command
}

func (f *envsFlags) run(command *cobra.Command, args []string) error {
	if err := checkFormat(f.format, "table", "yaml", "json"); err != nil {
		return err
	}
	parent, err := f.findParent(command, args)
	if err != nil {
		return err
	}
	apps, err := operate.List[v1alpha1.Application](command.Context(), f.client, v1alpha1.KindApplication, f.selection())
	if err != nil {
		return err
	}

	deployments := operate.Deployments(apps, parent)
	if isData(f.format) {
		return printData(command, f.format, emptyIfNil(deployments))
	}
	if len(deployments) == 0 {
		command.PrintErrf("No app has the label %s. Give an AppsSource environments, or add it to a set's template.\n", flotilla.LabelEnvironment)
		return nil
	}
	out := newTable(command)
	out.row("APP", "ENVIRONMENT", "RUNS", "IMAGES", "SYNC", "HEALTH", "BEHIND", "REASON")
	for _, d := range deployments {
		images := cmp.Or(strings.Join(d.Images, ","), "-")
		runs := cmp.Or(d.Revision, "-")
		if d.Partial {
			runs += " (partly)"
		}
		out.row(d.App, d.Environment, runs, images, string(d.Sync), string(d.Health), cmp.Or(d.Behind, "-"), d.Reason)
	}
	return out.Flush()
}

// findParent gives the UID of the set or the source that is named, if any, and looks for apps in its namespace.
func (f *envsFlags) findParent(command *cobra.Command, args []string) (types.UID, error) {
	if len(args) == 0 {
		return "", nil
	}
	nodes, err := f.findNodes(command, args[0])
	if err != nil {
		return "", err
	}
	nodes = slices.DeleteFunc(nodes, func(node operate.Node) bool { return node.Kind == v1alpha1.KindApplication })
	if len(nodes) != 1 {
		return "", fmt.Errorf("%s does not name one set or source: write appset/NAME or appssource/NAME", args[0])
	}
	f.namespace = nodes[0].Namespace
	parent, err := f.client.Of(nodes[0].Kind, f.namespace).Get(command.Context(), nodes[0].Name, metav1.GetOptions{})
	if err != nil {
		return "", err
	}
	return parent.GetUID(), nil
}
