package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/operate"
	"github.com/flotilla-cd/flotilla/internal/settings"
)

func (a *appCommands) list() *cobra.Command {
	var format string
	var watch bool
	command := &cobra.Command{
		Use: "list", Aliases: []string{"ls"}, Short: "List apps", Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			apps, err := operate.List[v1alpha1.Application](command.Context(), a.client, v1alpha1.KindApplication, a.selection())
			if err = cmp.Or(oneOf(format, "table", "wide", "name", "yaml", "json"), err); err != nil {
				return err
			}
			out := &appPrinter{table: newTable(command), command: command, format: format, qualified: a.allNamespaces, shown: map[string]string{}}
			if err := out.printAll(apps); err != nil || !watch {
				return err
			}
			return a.watch(command, a.selection(), out.printChange)
		},
	}
	a.bindSelection(command.Flags())
	command.Flags().StringVarP(&format, "output", "o", "table", "table, wide, name, yaml or json")
	command.Flags().BoolVarP(&watch, "watch", "w", false, "go on to print each change")
	return command
}

// watch ends without error when the user interrupts it.
func (a *appCommands) watch(command *cobra.Command, selection operate.Selection, show func(app *v1alpha1.Application, gone bool) error) error {
	err := operate.Follow(command.Context(), a.client, v1alpha1.KindApplication, selection, func(app *v1alpha1.Application, gone bool) (bool, error) {
		return false, show(app, gone)
	})
	return unlessInterrupted(command.Context(), err)
}

func unlessInterrupted(ctx context.Context, err error) error {
	if errors.Is(ctx.Err(), context.Canceled) {
		return nil
	}
	return err
}

// appPrinter prints an app again only if its row has changed.
type appPrinter struct {
	table     table
	command   *cobra.Command
	format    string
	qualified bool
	shown     map[string]string
}

func (p *appPrinter) printAll(apps []*v1alpha1.Application) error {
	if isData(p.format) {
		for _, app := range apps {
			p.isNews(app, app.ResourceVersion)
		}
		return printData(p.command, p.format, listOf(apps))
	}
	if len(apps) == 0 {
		p.command.PrintErrln("No Applications found. Use -n or -A to look elsewhere.")
	}
	if p.format != "name" {
		p.table.row(p.choose("NAMESPACE", "NAME", "SYNC", "HEALTH", "PROJECT", "REVISION", "DESTINATION", "SOURCE", "REASON")...)
	}
	for _, app := range apps {
		p.row(app, false)
	}
	return p.table.Flush()
}

func (p *appPrinter) printChange(app *v1alpha1.Application, gone bool) error {
	if !isData(p.format) {
		p.row(app, gone)
		return p.table.Flush()
	}
	if p.isNews(app, app.ResourceVersion) {
		return printData(p.command, p.format, app)
	}
	return nil
}

func (p *appPrinter) isNews(app *v1alpha1.Application, state string) bool {
	before := p.shown[string(app.UID)]
	p.shown[string(app.UID)] = state
	return before != state
}

func (p *appPrinter) row(app *v1alpha1.Application, gone bool) {
	sync, reason := string(cmp.Or(app.Status.Sync.Status, v1alpha1.SyncStatusUnknown)), operate.Reason(app)
	if gone {
		sync, reason = "Deleted", ""
	}
	cells := p.choose(app.Namespace, app.Name, sync, string(cmp.Or(app.Status.Health.Status, v1alpha1.HealthUnknown)),
		app.Spec.ProjectName(), operate.Revision(app), destinationOf(app), sourcesOf(app), reason)
	if p.format == "name" {
		cells = []string{app.Namespace + "/" + app.Name}
	}
	if p.isNews(app, strings.Join(cells, " ")) {
		p.table.row(cells...)
	}
}

func (p *appPrinter) choose(cells ...string) []string {
	if p.format != "wide" {
		cells = cells[:6]
	}
	if !p.qualified {
		cells = cells[1:]
	}
	return cells
}

func destinationOf(app *v1alpha1.Application) string {
	destination := app.Spec.Destination
	return strings.TrimSpace(cmp.Or(destination.Name, destination.Server) + " " + destination.Namespace)
}

func sourcesOf(app *v1alpha1.Application) string {
	var texts []string
	for _, source := range app.Spec.AllSources() {
		texts = append(texts, fmt.Sprintf("%s %s@%s", settings.DisplayURL(source.RepoURL), cmp.Or(source.Chart, source.Path), cmp.Or(source.TargetRevision, "HEAD")))
	}
	return strings.Join(texts, ", ")
}

func (a *appCommands) get() *cobra.Command {
	var format string
	var watch bool
	command := &cobra.Command{
		Use: "get NAME", Short: "Show an app, and why it is not Synced or Healthy", Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			app, err := a.client.App(command.Context(), a.name(args[0]))
			if err = cmp.Or(oneOf(format, "table", "yaml", "json"), err); err != nil {
				return err
			}
			show := func(app *v1alpha1.Application, _ bool) error {
				if isData(format) {
					return printData(command, format, app)
				}
				return describe(newTable(command), app)
			}
			if watch {
				return a.watch(command, operate.Selection{Namespace: app.Namespace, Name: app.Name}, show)
			}
			return show(app, false)
		},
	}
	command.Flags().StringVarP(&format, "output", "o", "table", "table, yaml or json")
	command.Flags().BoolVarP(&watch, "watch", "w", false, "go on to print each change")
	return command
}

func describe(out table, app *v1alpha1.Application) error {
	status := &app.Status
	out.row("Name:", app.Namespace+"/"+app.Name)
	out.row("Project:", app.Spec.ProjectName())
	out.row("Source:", sourcesOf(app))
	out.row("Destination:", destinationOf(app))
	out.row("Sync:", strings.TrimSpace(string(cmp.Or(status.Sync.Status, v1alpha1.SyncStatusUnknown))+" "+operate.Revision(app)))
	out.row("Health:", string(cmp.Or(status.Health.Status, v1alpha1.HealthUnknown)))
	reason := operate.Reason(app)
	if reason != "" {
		out.row("Why:", reason)
	}
	if app.Annotations[v1alpha1.AnnotationPaused] == "true" {
		out.row("Paused:", "yes")
	}
	for _, condition := range status.Conditions {
		if condition.Message != reason {
			out.row(condition.Type+":", condition.Message)
		}
	}
	if out.row(); len(status.Resources) > 0 {
		out.row("KIND", "NAMESPACE", "NAME", "SYNC", "HEALTH")
	}
	for _, r := range status.Resources {
		out.row(r.Kind, r.Namespace, r.Name, string(r.Status), string(cmp.Or(r.Health, &v1alpha1.HealthStatus{}).Status))
	}
	return out.Flush()
}

func (a *appCommands) history() *cobra.Command {
	var format string
	command := &cobra.Command{
		Use: "history NAME", Short: "List an app's past syncs", Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			app, err := a.client.App(command.Context(), a.name(args[0]))
			if err = cmp.Or(oneOf(format, "table", "yaml", "json"), err); err != nil {
				return err
			}
			if isData(format) {
				return printData(command, format, append([]v1alpha1.RevisionHistory{}, app.Status.History...))
			}
			out := newTable(command)
			out.row("ID", "DEPLOYED", "REVISION", "BY")
			for _, entry := range app.Status.History {
				out.row(fmt.Sprint(entry.ID), entry.DeployedAt.Format(time.RFC3339), operate.ShortRevisions(entry.Revision, entry.Revisions), cmp.Or(entry.InitiatedBy.Username, "automated"))
			}
			return out.Flush()
		},
	}
	command.Flags().StringVarP(&format, "output", "o", "table", "table, yaml or json")
	return command
}
