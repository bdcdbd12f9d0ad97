package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/change"
	"github.com/flotilla-cd/flotilla/internal/operate"
)

// projectFlags are those of the commands that take projects, or --all.
type projectFlags struct {
	clusterFlags
	all bool
}

func (f *projectFlags) bind(command *cobra.Command) {
	command.PreRunE = f.connect
	f.bindNamespace(command.Flags())
	command.Flags().BoolVar(&f.all, "all", false, "every project")
}

// selectProjects fails before anything is written if one name is mistyped.
func (f *projectFlags) selectProjects(command *cobra.Command, names []string) (operate.Projects, []string, error) {
	if f.all == (len(names) > 0) {
		return nil, nil, errors.New("give either the names of projects or --all")
	}
	projects, err := f.client.Projects(command.Context(), f.namespace)
	if err != nil {
		return nil, nil, err
	}
	if len(projects) == 0 {
		return nil, nil, fmt.Errorf("there is no AppProject in namespace %s: name the control plane's with --namespace", f.namespace)
	}
	if f.all {
		return projects, projects.ProjectNames(), nil
	}
	for _, name := range names {
		if projects[name] == nil {
			return nil, nil, fmt.Errorf("there is no AppProject %s/%s: see kubectl get appprojects", f.namespace, name)
		}
	}
	return projects, names, nil
}

func freezeCommand() *cobra.Command {
	var f projectFlags
	var reason string
	var duration time.Duration
	command := &cobra.Command{
		Use:     "freeze [PROJECT...] --reason TEXT",
		Short:   "Stop automation from syncing, pruning or deleting the apps of projects, and of their descendants",
		Example: "  flotilla freeze prod --reason 'payments outage' --for 2h",
		RunE: func(command *cobra.Command, args []string) error {
			if strings.TrimSpace(reason) == "" {
				return errors.New("say why with --reason: it is shown on every app that waits")
			}
			if command.Flags().Changed("for") && duration < time.Second {
				return fmt.Errorf("--for is %s: give at least 1s, or leave it out to freeze until flotilla thaw", duration)
			}
			_, names, err := f.selectProjects(command, args)
			if err != nil {
				return err
			}
			freeze, frozen, err := f.client.Freeze(command.Context(), f.namespace, names, reason, duration)
			for _, name := range frozen {
				fmt.Fprintln(command.OutOrStdout(), change.Printable(freeze.Message(name)))
			}
			return err
		},
	}
	f.bind(command)
	command.Flags().StringVar(&reason, "reason", "", "why, for those whose changes wait")
	command.Flags().DurationVar(&duration, "for", 0, "end the freeze after this long, such as 90m or 48h; by default it lasts until flotilla thaw")
	return command
}

type thawFlags struct {
	projectFlags
	yes bool
}

func thawCommand() *cobra.Command {
	var f thawFlags
	command := &cobra.Command{
		Use:     "thaw [PROJECT...]",
		Aliases: []string{"unfreeze"},
		Short:   "Show what waits for a freeze, and end it",
		RunE:    f.run,
	}
	f.bind(command)
	command.Flags().BoolVarP(&f.yes, "yes", "y", false, "go ahead without asking, as it does without a terminal")
	return command
}

func (f *thawFlags) run(command *cobra.Command, args []string) error {
	before, names, err := f.selectProjects(command, args)
	if err != nil {
		return err
	}
	after := before.Thawed(names)
	anythingWaits, err := f.showWaiting(command, before, after)
	if err != nil {
		return err
	}
	if anythingWaits && !f.yes && isTerminal(os.Stdin) {
		if err := confirm(command, "Thaw, and let all this go ahead?", "--yes"); err != nil {
			return err
		}
	}

	hasNoFreeze := func(name string) bool { return before[name].Annotations[v1alpha1.AnnotationFreeze] == "" }
	thawed, err := f.client.Thaw(command.Context(), f.namespace, slices.DeleteFunc(slices.Clone(names), hasNoFreeze))
	for _, name := range names {
		inherited := after.FreezeOver(name, time.Now())
		switch {
		case inherited != "":
			command.PrintErrf("warning: project %q stays frozen, because %s\n", name, inherited)
		case slices.Contains(thawed, name):
			fmt.Fprintf(command.OutOrStdout(), "project %q is thawed\n", name)
		case hasNoFreeze(name) && !f.all:
			fmt.Fprintf(command.OutOrStdout(), "project %q has no freeze of its own\n", name)
		}
	}
	return err
}

// showWaiting prints what the thaw sets going, and reports whether there is any.
func (f *thawFlags) showWaiting(command *cobra.Command, before, after operate.Projects) (bool, error) {
	ctx := command.Context()
	selection := operate.Selection{}
	apps, err := operate.List[v1alpha1.Application](ctx, f.client, v1alpha1.KindApplication, selection)
	if apierrors.IsForbidden(err) {
		command.PrintErrln("warning: more may be waiting than is shown:", err)
		selection.Namespace = f.namespace
		apps, err = operate.List[v1alpha1.Application](ctx, f.client, v1alpha1.KindApplication, selection)
	}
	if err != nil {
		return false, err
	}

	now := time.Now()
	released := slices.DeleteFunc(apps, func(app *v1alpha1.Application) bool {
		project := app.Spec.ProjectName()
		isServedHere := cmp.Or(app.Status.ControllerNamespace, app.Namespace) == f.namespace
		return !isServedHere || before.FreezeOver(project, now) == "" || after.FreezeOver(project, now) != ""
	})
	waiting, err := f.client.WaitingAmong(ctx, released, selection)
	if apierrors.IsForbidden(err) {
		command.PrintErrln("warning: deletions may be waiting that are not shown:", err)
	} else if err != nil {
		return false, err
	}
	if len(waiting) == 0 {
		return false, nil
	}

	out := newTable(command)
	out.row("WAITING", "KIND", "ONCE IT IS THAWED")
	for _, entry := range waiting {
		out.row(entry.Name.String(), entry.Kind, entry.Action)
	}
	return true, out.Flush()
}
