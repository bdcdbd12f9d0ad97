package cli

import (
	"cmp"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/operate"
)

func (a *appCommands) resourcesCommand() *cobra.Command {
	var format, project string
	command := &cobra.Command{
		Use:   "resources NAME",
		Short: "List an app's objects",
		Args:  cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			if err := checkFormat(format, "table", "wide", "yaml", "json"); err != nil {
				return err
			}
			app, err := a.client.App(command.Context(), a.parseName(args[0]))
			if err != nil {
				return err
			}
			if project != "" && project != app.Spec.ProjectName() {
				return fmt.Errorf("%s is in project %q, and not in %q", app.Name, app.Spec.ProjectName(), project)
			}
			if isData(format) {
				return printData(command, format, emptyIfNil(app.Status.Resources))
			}

			out := newTable(command)
			out.row("GROUP", "KIND", "NAMESPACE", "NAME", "SYNC", "HEALTH", "MESSAGE")
			for _, object := range app.Status.Resources {
				health := cmp.Or(object.Health, &v1alpha1.HealthStatus{})
				out.row(object.Group, object.Kind, object.Namespace, object.Name, string(object.Status), string(health.Status), health.Message)
			}
			return out.Flush()
		},
	}
	command.Flags().StringVarP(&format, "output", "o", "table", "table, wide, yaml or json")
	command.Flags().StringVar(&project, "project", "", "fail unless the app is in this project")
	return command
}

func (a *appCommands) historyCommand() *cobra.Command {
	var format string
	command := &cobra.Command{
		Use:   "history NAME",
		Short: "List an app's past syncs: who started each, and who committed what",
		Args:  cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			if err := checkFormat(format, "table", "wide", "id", "yaml", "json"); err != nil {
				return err
			}
			app, err := a.client.App(command.Context(), a.parseName(args[0]))
			if err != nil {
				return err
			}
			return printHistory(command, format, operate.History(app))
		},
	}
	command.Flags().StringVarP(&format, "output", "o", "table", "table, wide, id, yaml or json")
	return command
}

func printHistory(command *cobra.Command, format string, history []operate.PastSync) error {
	if isData(format) {
		return printData(command, format, emptyIfNil(history))
	}
	out := newTable(command)
	if format != "id" {
		out.row("ID", "DEPLOYED", "REVISION", "BY", "AUTHOR", "SUBJECT")
	}
	for _, entry := range history {
		id := strconv.FormatInt(entry.ID, 10)
		if format == "id" {
			out.row(id)
			continue
		}
		revision := operate.ShortRevisions(entry.Revision, entry.Revisions)
		authors, subjects := entry.AuthorsAndSubjects()
		out.row(id, entry.DeployedAt.Format(time.RFC3339), revision, entry.By(), cmp.Or(authors, "-"), cmp.Or(subjects, "-"))
	}
	return out.Flush()
}
