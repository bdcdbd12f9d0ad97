package cli

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/desired"
	"github.com/flotilla-cd/flotilla/internal/inspect"
	"github.com/flotilla-cd/flotilla/internal/source"
)

// appCommands make the subcommands of app, which share one connection.
type appCommands struct{ clusterFlags }

func appCommand() *cobra.Command {
	a := &appCommands{}
	command := &cobra.Command{Use: "app", Short: "Work with Applications, as the user of your kubeconfig", Args: cobra.NoArgs, RunE: func(c *cobra.Command, _ []string) error { return c.Help() }}
	a.bindNamespace(command.PersistentFlags())
	for _, sub := range []*cobra.Command{
		a.list(), a.get(), a.create(), a.delete(), a.sync(), a.diff(), a.wait(), a.history(), a.rollback(),
		a.pause("pause", "Stop syncing apps, and keep their parents from changing them", true), a.pause("resume", "Undo a pause", false),
	} {
		sub.PreRunE, sub.ValidArgsFunction = a.connect, a.completeNames(false)
		command.AddCommand(sub)
	}
	return command
}

// forEach makes a command that goes on after one app has failed.
func (a *appCommands) forEach(verb, short string, do func(*cobra.Command, types.NamespacedName) error) *cobra.Command {
	command := &cobra.Command{Use: verb + " [NAME...]", Short: short, RunE: func(command *cobra.Command, args []string) error {
		names, err := a.names(command, args)
		for _, name := range names {
			err = errors.Join(err, do(command, name))
		}
		return err
	}}
	a.bindSelection(command.Flags())
	return command
}

func announce(command *cobra.Command, name types.NamespacedName, what string) error {
	_, err := fmt.Fprintln(command.OutOrStdout(), name, what)
	return err
}

func (a *appCommands) pause(verb, short string, paused bool) *cobra.Command {
	return a.forEach(verb, short, func(command *cobra.Command, name types.NamespacedName) error {
		if err := a.client.Pause(command.Context(), name, paused); err != nil {
			return err
		}
		return announce(command, name, verb+"d")
	})
}

func (a *appCommands) delete() *cobra.Command {
	var cascade, yes bool
	command := a.forEach("delete", "Delete apps, and their objects", func(command *cobra.Command, name types.NamespacedName) error {
		question := fmt.Sprintf("Delete %s and its objects?", name)
		if !cascade {
			question = fmt.Sprintf("Delete %s, and leave its objects?", name)
		}
		if !yes {
			if err := confirm(command, question, "--yes"); err != nil {
				return err
			}
		}
		if err := a.client.Delete(command.Context(), name, cascade); err != nil {
			return err
		}
		return announce(command, name, "deleted")
	})
	command.Flags().BoolVar(&cascade, "cascade", true, "delete the app's objects too")
	bindYes(command, &yes)
	return command
}

func (a *appCommands) create() *cobra.Command {
	var file, appNamespace string
	var automated bool
	var policy v1alpha1.SyncPolicyAutomated
	given := v1alpha1.Application{Spec: v1alpha1.ApplicationSpec{Source: &v1alpha1.ApplicationSource{}, SyncPolicy: &v1alpha1.SyncPolicy{}}}
	command := &cobra.Command{
		Use: "create [NAME]", Short: "Create an app from flags, or apps from a file", Args: cobra.MaximumNArgs(1),
		Example: "  flotilla app create web --repo https://git.example.com/org/repo.git --path apps/web --dest-namespace web --automated\n  flotilla app create -f app.yaml --app-namespace team-a",
		RunE: func(command *cobra.Command, args []string) (err error) {
			if automated {
				given.Spec.SyncPolicy.Automated = &policy
			}
			if destination := &given.Spec.Destination; destination.Name == "" {
				destination.Server = cmp.Or(destination.Server, v1alpha1.InClusterServer)
			}
			apps := []v1alpha1.Application{given}
			if file != "" {
				if apps, err = readApps(command, file); err != nil {
					return err
				}
			}
			if len(args) > 0 && len(apps) > 1 {
				return fmt.Errorf("%s holds %d Applications, which cannot share one name: leave the name out", file, len(apps))
			}
			for _, app := range apps {
				name := a.name(cmp.Or(append(args, app.Name)...))
				app.Name, app.Namespace = name.Name, cmp.Or(appNamespace, app.Namespace, name.Namespace)
				err = errors.Join(err, a.store(command, &app))
			}
			return err
		},
	}
	flags, from, to := command.Flags(), given.Spec.Source, &given.Spec.Destination
	flags.StringVarP(&file, "file", "f", "", "a file of Applications; - for standard input")
	flags.StringVar(&appNamespace, "app-namespace", "", "the namespace of the Application itself")
	flags.StringVar(&given.Spec.Project, "project", v1alpha1.DefaultProject, "the AppProject")
	flags.StringVar(&from.RepoURL, "repo", "", "the repository's URL")
	flags.StringVar(&from.Path, "path", "", "the folder in the repository")
	flags.StringVar(&from.Chart, "helm-chart", "", "the chart in a chart repository")
	flags.StringVar(&from.TargetRevision, "revision", "", "the branch, tag, commit or chart version")
	flags.StringVar(&to.Server, "dest-server", "", "the cluster's address; by default the local one")
	flags.StringVar(&to.Name, "dest-name", "", "the cluster's name")
	flags.StringVar(&to.Namespace, "dest-namespace", "", "the namespace to deploy to")
	flags.BoolVar(&automated, "automated", false, "sync each commit")
	flags.BoolVar(&policy.Prune, "auto-prune", false, "with --automated, delete what leaves git")
	flags.BoolVar(&policy.SelfHeal, "self-heal", false, "with --automated, undo edits in the cluster")
	flags.StringArrayVar(&given.Spec.SyncPolicy.SyncOptions, "sync-option", nil, "a sync option, such as CreateNamespace=true")
	return command
}

func readApps(command *cobra.Command, file string) ([]v1alpha1.Application, error) {
	p := &preview{command: command, inputFlags: inputFlags{fetch: source.DefaultLimits()}}
	if err := p.readFile(file); err != nil {
		return nil, err
	}
	if p.failed > 0 || len(p.files.apps) == 0 {
		return nil, fmt.Errorf("%s must hold Applications, all of them valid", file)
	}
	return p.files.apps, nil
}

func (a *appCommands) store(command *cobra.Command, app *v1alpha1.Application) error {
	if app.Name == "" {
		return errors.New("give the app a name, or a file with -f")
	}
	if err := desired.Validate(app); err != nil {
		return fmt.Errorf("%s: %w", app.Name, err)
	}
	app.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(v1alpha1.KindApplication))
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(app)
	if delete(content, "status"); err == nil {
		_, err = a.client.Of(v1alpha1.KindApplication, app.Namespace).Create(command.Context(), &unstructured.Unstructured{Object: content}, metav1.CreateOptions{})
	}
	if err != nil {
		return err
	}
	return announce(command, types.NamespacedName{Namespace: app.Namespace, Name: app.Name}, "created")
}

func (a *appCommands) diff() *cobra.Command {
	var rendering renderFlags
	var showing changeFlags
	command := &cobra.Command{
		Use: "diff NAME", Short: "Show what a sync of an app would change in its cluster", Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			app, err := a.client.App(command.Context(), a.name(args[0]))
			if err = cmp.Or(showing.validate(), err); err != nil {
				return err
			}
			options, err := rendering.inspection(controlPlaneOf(app))
			if err != nil {
				return err
			}
			items, warnings, err := inspect.Diff(command.Context(), a.client, app, options)
			for _, warning := range warnings {
				command.PrintErrln("warning:", warning)
			}
			if err != nil {
				return err
			}
			return showing.show(items, nil)
		},
	}
	rendering.bindRendering(command.Flags())
	showing.bindChanges(command)
	return command
}

func controlPlaneOf(app *v1alpha1.Application) string {
	return cmp.Or(app.Status.ControllerNamespace, defaultControlPlane)
}
