package cli

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/operate"
	"github.com/flotilla-cd/flotilla/internal/settings"
)

func (a *appCommands) getCommand() *cobra.Command {
	var format string
	var watch bool
	var refresh refreshFlags
	command := &cobra.Command{
		Use:   "get NAME",
		Short: "Show an app, and why it is not Synced or Healthy",
		Args:  cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			if err := checkFormat(format, "table", "wide", "yaml", "json"); err != nil {
				return err
			}
			app, err := a.refreshedApp(command, args[0], refresh)
			if err != nil {
				return err
			}

			show := func(app *v1alpha1.Application, _ bool) error {
				if isData(format) {
					return printData(command, format, app)
				}
				return describeApp(newTable(command), app)
			}
			if watch {
				return a.watch(command, operate.Selection{Namespace: app.Namespace, Name: app.Name}, []*v1alpha1.Application{app}, show)
			}
			return show(app, false)
		},
	}
	command.Flags().StringVarP(&format, "output", "o", "table", "table, wide, yaml or json")
	command.Flags().BoolVarP(&watch, "watch", "w", false, "go on to print each change")
	refresh.bindRefresh(command.Flags())
	return command
}

type refreshFlags struct{ normal, hard bool }

func (f *refreshFlags) bindRefresh(flags *pflag.FlagSet) {
	flags.BoolVar(&f.normal, "refresh", false, "have the controller look at its sources first")
	flags.BoolVar(&f.hard, "hard-refresh", false, "have the controller render it again first")
}

// refreshedApp reads an app, after the refresh that the flags ask for, if any.
func (a *appCommands) refreshedApp(command *cobra.Command, text string, f refreshFlags) (*v1alpha1.Application, error) {
	name := a.parseName(text)
	if f.normal || f.hard {
		if err := a.refreshQuietly(command, name, f.hard); err != nil {
			return nil, err
		}
	}
	return a.client.App(command.Context(), name)
}

func describeApp(out table, app *v1alpha1.Application) error {
	out.row("Name:", app.Namespace+"/"+app.Name)
	out.row("Project:", app.Spec.ProjectName())
	out.row("Source:", sourcesOf(app))
	out.row("Destination:", destinationOf(app))
	out.row("Sync:", strings.TrimSpace(string(operate.SyncStatus(app))+" "+operate.Revision(app)))
	out.row("Health:", string(operate.Health(app)))
	reason := operate.Reason(app)
	if reason != "" {
		out.row("Why:", reason)
	}
	if v1alpha1.IsPaused(app) {
		out.row("Paused:", "yes")
	}
	for _, condition := range app.Status.Conditions {
		isShown := condition.Type == v1alpha1.ConditionPaused || condition.Type == v1alpha1.ConditionPinned ||
			strings.Contains(reason, condition.Message)
		if !isShown {
			out.row(condition.Type+":", condition.Message)
		}
	}

	out.row()
	if len(app.Status.Resources) > 0 {
		out.row("KIND", "NAMESPACE", "NAME", "SYNC", "HEALTH")
	}
	for _, object := range app.Status.Resources {
		health := ""
		if object.Health != nil {
			health = string(object.Health.Status)
		}
		out.row(object.Kind, object.Namespace, object.Name, string(object.Status), health)
	}
	return out.Flush()
}

func destinationOf(app *v1alpha1.Application) string {
	destination := app.Spec.Destination
	return strings.TrimSpace(cmp.Or(destination.Name, destination.Server) + " " + destination.Namespace)
}

func sourcesOf(app *v1alpha1.Application) string {
	var texts []string
	for _, source := range app.Spec.AllSources() {
		url := settings.DisplayURL(source.RepoURL)
		revision := cmp.Or(source.TargetRevision, "HEAD")
		texts = append(texts, fmt.Sprintf("%s %s@%s", url, cmp.Or(source.Chart, source.Path), revision))
	}
	return strings.Join(texts, ", ")
}
