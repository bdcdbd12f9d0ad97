package cli

import (
	"cmp"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/operate"
)

// statusListCommand makes a command that prints one of the lists in an app's status.
func statusListCommand[T any](
	a *appCommands, verb, short string, items func(*v1alpha1.ApplicationStatus) []T, headings []string, cells func(T) []string,
) *cobra.Command {
	var format string
	command := &cobra.Command{
		Use:   verb + " NAME",
		Short: short,
		Args:  cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			if err := checkFormat(format, "table", "yaml", "json"); err != nil {
				return err
			}
			app, err := a.client.App(command.Context(), a.parseName(args[0]))
			if err != nil {
				return err
			}
			if isData(format) {
				return printData(command, format, emptyIfNil(items(&app.Status)))
			}

			out := newTable(command)
			out.row(headings...)
			for _, item := range items(&app.Status) {
				out.row(cells(item)...)
			}
			return out.Flush()
		},
	}
	command.Flags().StringVarP(&format, "output", "o", "table", "table, yaml or json")
	return command
}

func (a *appCommands) resourcesCommand() *cobra.Command {
	objects := func(status *v1alpha1.ApplicationStatus) []v1alpha1.ResourceStatus { return status.Resources }
	headings := []string{"GROUP", "KIND", "NAMESPACE", "NAME", "SYNC", "HEALTH", "MESSAGE"}
	cells := func(object v1alpha1.ResourceStatus) []string {
		health := cmp.Or(object.Health, &v1alpha1.HealthStatus{})
		return []string{object.Group, object.Kind, object.Namespace, object.Name, string(object.Status), string(health.Status), health.Message}
	}
	return statusListCommand(a, "resources", "List an app's objects", objects, headings, cells)
}

func (a *appCommands) historyCommand() *cobra.Command {
	entries := func(status *v1alpha1.ApplicationStatus) []v1alpha1.RevisionHistory { return status.History }
	headings := []string{"ID", "DEPLOYED", "REVISION", "BY"}
	cells := func(entry v1alpha1.RevisionHistory) []string {
		revision := operate.ShortRevisions(entry.Revision, entry.Revisions)
		return []string{strconv.FormatInt(entry.ID, 10), entry.DeployedAt.Format(time.RFC3339), revision, initiatorOf(entry)}
	}
	return statusListCommand(a, "history", "List an app's past syncs", entries, headings, cells)
}

func initiatorOf(entry v1alpha1.RevisionHistory) string {
	if entry.InitiatedBy.Automated {
		return cmp.Or(entry.InitiatedBy.Username, "automated")
	}
	return cmp.Or(entry.InitiatedBy.Username, "someone")
}
