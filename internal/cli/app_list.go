package cli

import (
	"path"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/types"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/operate"
	"github.com/flotilla-cd/flotilla/internal/settings"
)

func (a *appCommands) listCommand() *cobra.Command {
	var format string
	var watch bool
	var filter appFilter
	command := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List apps",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if err := checkFormat(format, "table", "wide", "name", "yaml", "json"); err != nil {
				return err
			}
			apps, err := a.listApps(command)
			if err != nil {
				return err
			}
			apps = slices.DeleteFunc(apps, func(app *v1alpha1.Application) bool { return !filter.keeps(app) })

			printer := &appPrinter{
				command:       command,
				table:         newTable(command),
				format:        format,
				withNamespace: a.allNamespaces,
				printed:       map[types.UID]string{},
			}
			if err := printer.printAll(apps); err != nil {
				return err
			}
			if !watch {
				return nil
			}
			return a.watch(command, a.selection(), apps, func(app *v1alpha1.Application, gone bool) error {
				if !filter.keeps(app) {
					return nil
				}
				return printer.printChange(app, gone)
			})
		},
	}
	a.bindAppSelection(command.Flags())
	command.Flags().StringVarP(&format, "output", "o", "table", "table, wide, name, yaml or json")
	command.Flags().BoolVarP(&watch, "watch", "w", false, "go on to print each change")
	command.Flags().StringVarP(&filter.repo, "repo", "r", "", "only the apps with a source in this repository")
	command.Flags().StringVarP(&filter.path, "path", "P", "", "only the apps with a source at this path")
	command.Flags().StringVarP(&filter.cluster, "cluster", "c", "", "only the apps whose destination has this name or server")
	return command
}

// appFilter keeps every app if it is empty.
type appFilter struct{ repo, path, cluster string }

func (f appFilter) keeps(app *v1alpha1.Application) bool {
	if f.cluster != "" && f.cluster != app.Spec.Destination.Name && f.cluster != app.Spec.Destination.Server {
		return false
	}
	if f.repo == "" && f.path == "" {
		return true
	}
	return slices.ContainsFunc(app.Spec.AllSources(), func(source v1alpha1.ApplicationSource) bool {
		repoFits := f.repo == "" || settings.RepositoryName(f.repo) == settings.RepositoryName(source.RepoURL)
		return repoFits && (f.path == "" || path.Clean(f.path) == path.Clean(source.Path))
	})
}

// watch ends without error when the user interrupts it.
func (a *appCommands) watch(
	command *cobra.Command, s operate.Selection, seen []*v1alpha1.Application, show func(app *v1alpha1.Application, gone bool) error,
) error {
	ctx := command.Context()
	err := operate.Follow(ctx, a.client, v1alpha1.KindApplication, s, seen, func(app *v1alpha1.Application, gone bool) (bool, error) {
		if !a.isInProjects(app) {
			return false, nil
		}
		return false, show(app, gone)
	})
	return unlessInterrupted(ctx, err)
}

// appPrinter prints an app again only if what it would print has changed.
type appPrinter struct {
	command       *cobra.Command
	table         table
	format        string
	withNamespace bool
	// printed holds each app's last row, or for YAML and JSON its last resource version.
	printed map[types.UID]string
}

func (p *appPrinter) printAll(apps []*v1alpha1.Application) error {
	if isData(p.format) {
		for _, app := range apps {
			p.printed[app.UID] = app.ResourceVersion
		}
		return printData(p.command, p.format, listOf(apps))
	}

	if len(apps) == 0 {
		p.command.PrintErrln("No Applications found. Use -n or -A to look elsewhere, and check any --selector or --project.")
	}
	if p.format != "name" {
		p.table.row(p.columns(appHeadings)...)
	}
	for _, app := range apps {
		p.printRow(app, false)
	}
	return p.table.Flush()
}

func (p *appPrinter) printChange(app *v1alpha1.Application, gone bool) error {
	if !isData(p.format) {
		p.printRow(app, gone)
		return p.table.Flush()
	}
	if !gone && p.printed[app.UID] == app.ResourceVersion {
		return nil
	}
	p.printed[app.UID] = app.ResourceVersion
	return printData(p.command, p.format, app)
}

func (p *appPrinter) printRow(app *v1alpha1.Application, gone bool) {
	row := appRow{
		namespace:   app.Namespace,
		name:        app.Name,
		sync:        string(operate.SyncStatus(app)),
		health:      string(operate.Health(app)),
		project:     app.Spec.ProjectName(),
		revision:    operate.Revision(app),
		conditions:  strings.Join(operate.Conditions(app), ","),
		destination: destinationOf(app),
		source:      sourcesOf(app),
		reason:      operate.Reason(app),
	}
	if gone {
		row.sync = "Deleted"
		row.conditions = ""
		row.reason = ""
	}

	cells := p.columns(row)
	line := strings.Join(cells, " ")
	if p.printed[app.UID] != line {
		p.printed[app.UID] = line
		p.table.row(cells...)
	}
}

type appRow struct {
	namespace, name, sync, health, project, revision, conditions, destination, source, reason string
}

var appHeadings = appRow{"NAMESPACE", "NAME", "SYNC", "HEALTH", "PROJECT", "REVISION", "CONDITIONS", "DESTINATION", "SOURCE", "REASON"}

// columns picks the cells that the format shows.
func (p *appPrinter) columns(row appRow) []string {
	if p.format == "name" {
		return []string{row.namespace + "/" + row.name}
	}
	var cells []string
	if p.withNamespace {
		cells = append(cells, row.namespace)
	}
	cells = append(cells, row.name, row.sync, row.health, row.project, row.revision, row.conditions)
	if p.format == "wide" {
		cells = append(cells, row.destination, row.source, row.reason)
	}
	return cells
}
