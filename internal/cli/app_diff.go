package cli

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	flotilla "github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/inspect"
	"github.com/flotilla-cd/flotilla/internal/operate"
	"github.com/flotilla-cd/flotilla/internal/promotion"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

func (a *appCommands) diffCommand() *cobra.Command {
	var rendering renderFlags
	var output changeFlags
	var refresh refreshFlags
	var revision string
	command := &cobra.Command{
		Use:   "diff NAME",
		Short: "Show what a sync of an app would change in its cluster",
		Args:  cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			if err := output.validate(); err != nil {
				return err
			}
			app, err := a.refreshedApp(command, args[0], refresh)
			if err != nil {
				return err
			}
			app, err = atRevision(command, app, revision)
			if err != nil {
				return err
			}
			options, err := rendering.inspectOptions(controlPlaneOf(app))
			if err != nil {
				return err
			}

			items, warnings, err := inspect.Diff(command.Context(), a.client, app, options)
			printWarnings(command, warnings)
			if err != nil {
				return err
			}
			return output.show(command, items, nil)
		},
	}
	rendering.bindRendering(command.Flags())
	output.bindChanges(command.Flags())
	refresh.bindRefresh(command.Flags())
	command.Flags().StringVar(&revision, "revision", "", "compare with this revision instead")
	return command
}

// atRevision pins a copy of an app to a revision. With none, it warns if the app has a pin of its own.
func atRevision(command *cobra.Command, app *v1alpha1.Application, revision string) (*v1alpha1.Application, error) {
	if revision == "" {
		if pin := operate.PinOf(app); pin != "" {
			command.PrintErrln("warning: this uses the pin, and not the newest commit:", pin)
		} else if waits := operate.PromotionWait(app); waits != "" && promotion.Read(app).Current != nil {
			command.PrintErrln("warning: this uses what was promoted, and not the newest commit:", waits)
		}
		return app, nil
	}
	app, err := promotion.Running(app)
	if err != nil {
		return nil, err
	}
	if len(app.Spec.AllSources()) != 1 {
		return nil, fmt.Errorf("%s has several sources, so one revision cannot say what to render: leave out --revision", app.Name)
	}
	app = app.DeepCopy()
	delete(app.Annotations, flotilla.AnnotationPromotion)
	resource.Annotate(app, v1alpha1.AnnotationPin, revision)
	return app, nil
}

func controlPlaneOf(app *v1alpha1.Application) string {
	return cmp.Or(app.Status.ControllerNamespace, defaultControlPlane)
}
