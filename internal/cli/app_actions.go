package cli

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/flotilla-cd/flotilla/internal/actions"
	"github.com/flotilla-cd/flotilla/internal/inspect"
)

// actionFlags pick objects of an app.
type actionFlags struct {
	destinationFlags
	group, kind, name, namespace string
}

func (f *actionFlags) bind(command *cobra.Command) {
	flags := command.Flags()
	f.bindDestination(flags)
	flags.StringVar(&f.group, "group", "", "only the objects of this API group")
	flags.StringVar(&f.kind, "kind", "", "only the objects of this kind, such as Deployment")
	flags.StringVar(&f.name, "resource-name", "", "only the objects of this name")
	flags.StringVar(&f.namespace, "resource-namespace", "", "only the objects in this namespace")
}

func (f *actionFlags) picks(object *inspect.Object) bool {
	fits := func(wanted, value string) bool { return wanted == "" || strings.EqualFold(wanted, value) }
	return fits(f.group, object.Group) && fits(f.kind, object.Kind) && fits(f.name, object.Name) && fits(f.namespace, object.Namespace)
}

func (a *appCommands) actionsCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "actions",
		Short: "Restart, scale, suspend and otherwise act on an app's live objects",
		Args:  suggestSubcommand,
		RunE:  func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	for _, subcommand := range []*cobra.Command{a.listActionsCommand(), a.runActionCommand()} {
		subcommand.PreRunE = a.connect
		subcommand.ValidArgsFunction = a.completeAppNames
		command.AddCommand(subcommand)
	}
	return command
}

// pickedObjects is those of an app that the flags pick, and that have actions.
type pickedObjects struct {
	cluster *inspect.Cluster
	tree    *inspect.Tree
	objects []*inspect.Object
}

func (a *appCommands) pickObjects(command *cobra.Command, name string, f *actionFlags) (pickedObjects, error) {
	app, err := a.client.App(command.Context(), a.parseName(name))
	if err != nil {
		return pickedObjects{}, err
	}
	cluster, err := a.connectToDestination(command, app, f.destinationFlags)
	if err != nil {
		return pickedObjects{}, err
	}
	picked := pickedObjects{cluster: cluster, tree: inspect.DeployedIn(cluster, app).Tree(command.Context())}
	// The person has read these objects with their own rights, so nothing needs a render to be kept from them.
	picked.tree.ShowLiveMessages(nil)
	for _, object := range picked.tree.Objects {
		switch {
		case !f.picks(object):
		case object.Unreadable != "" && actions.Exist(object.Key().GroupKind()):
			return picked, fmt.Errorf("cannot read %s: %s", object.Key(), object.Unreadable)
		case len(object.Actions) > 0:
			picked.objects = append(picked.objects, object)
		}
	}
	return picked, nil
}

func (a *appCommands) listActionsCommand() *cobra.Command {
	var f actionFlags
	var format string
	command := &cobra.Command{
		Use:   "list NAME",
		Short: "List the actions of an app's objects",
		Args:  cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			if err := checkFormat(format, "table", "yaml", "json"); err != nil {
				return err
			}
			picked, err := a.pickObjects(command, args[0], &f)
			if err != nil {
				return err
			}
			if isData(format) {
				return printData(command, format, emptyIfNil(picked.objects))
			}
			out := newTable(command)
			out.row("KIND", "NAMESPACE", "NAME", "ACTION", "DISABLED", "EFFECT")
			for _, object := range picked.objects {
				for _, action := range object.Actions {
					out.row(object.Kind, object.Namespace, object.Name, action.Name, strconv.FormatBool(action.Disabled), action.Description)
				}
			}
			return out.Flush()
		},
	}
	f.bind(command)
	command.Flags().StringVarP(&format, "output", "o", "table", "table, yaml or json")
	return command
}

func (a *appCommands) runActionCommand() *cobra.Command {
	var f actionFlags
	var all bool
	var parameters map[string]string
	command := &cobra.Command{
		Use:   "run NAME ACTION",
		Short: "Run an action on one of an app's objects",
		Example: "  flotilla app actions run web restart --kind Deployment\n" +
			"  flotilla app actions run web scale --resource-name api --param replicas=3",
		Args: cobra.ExactArgs(2),
		RunE: func(command *cobra.Command, args []string) error {
			picked, err := a.pickObjects(command, args[0], &f)
			if err != nil {
				return err
			}
			return picked.run(command, args[1], parameters, all)
		},
	}
	f.bind(command)
	command.Flags().BoolVar(&all, "all", false, "run it on every object that matches, if several do")
	command.Flags().StringToStringVar(&parameters, "param", nil, "a parameter of the action, such as replicas=3")
	return command
}

func (p pickedObjects) run(command *cobra.Command, action string, parameters map[string]string, all bool) error {
	targets := slices.DeleteFunc(p.objects, func(object *inspect.Object) bool {
		return !slices.ContainsFunc(object.Actions, func(offered actions.Action) bool { return offered.Name == action })
	})
	if len(targets) == 0 {
		return fmt.Errorf("no object that matches has the action %q: see flotilla app actions list", action)
	}
	if len(targets) > 1 && !all {
		return fmt.Errorf("%d objects match, such as %s and %s: pick one with --kind and --resource-name, or pass --all",
			len(targets), targets[0].Key(), targets[1].Key())
	}
	var errs []error
	for _, object := range targets {
		if err := p.tree.Act(command.Context(), p.cluster, object, action, parameters); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", object.Key(), err))
			continue
		}
		fmt.Fprintf(command.OutOrStdout(), "%s: %s done\n", object.Key(), action)
	}
	return errors.Join(errs...)
}
