package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	flotilla "github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/operate"
	"github.com/flotilla-cd/flotilla/internal/promotion"
)

type promoteFlags struct {
	clusterFlags
	environment string
	all, yes    bool
	timeout     time.Duration
}

func promoteCommand() *cobra.Command {
	var f promoteFlags
	command := &cobra.Command{
		Use:     "promote APP... --to ENV",
		Short:   "Let an environment run the newest commit at which an app was Synced and Healthy in the one that it follows",
		PreRunE: f.connect,
		RunE:    f.run,
	}
	f.bindNamespace(command.Flags())
	command.Flags().StringVar(&f.environment, "to", "", "the environment")
	command.Flags().BoolVar(&f.all, "all", false, "promote every app that is ready")
	command.Flags().StringVarP(&f.selector, "selector", "l", "", "a label selector, to narrow --all")
	command.Flags().BoolVarP(&f.yes, "yes", "y", false, "cut a soak short without asking, which is the only way without a terminal")
	bindTimeout(command, &f.timeout)
	return command
}

func (f *promoteFlags) run(command *cobra.Command, args []string) error {
	if f.environment == "" {
		return errors.New("name the environment with --to")
	}
	if f.all == (len(args) > 0) {
		return errors.New("give either the names of apps, or --all")
	}
	followers, err := f.findFollowers(command.Context(), args)
	if err != nil {
		return err
	}

	if len(followers) == 0 {
		command.PrintErrf("No app in %s waits for a promotion.\n", f.environment)
	}

	// The refresh lets a script promote what it has just seen become healthy.
	var errs []error
	for _, result := range f.refreshAll(command.Context(), followers, false, f.timeout) {
		if result.err == nil {
			result.err = f.promote(command, result.app)
		}
		errs = append(errs, result.err)
	}
	return errors.Join(errs...)
}

func (f *promoteFlags) findFollowers(ctx context.Context, stems []string) ([]types.NamespacedName, error) {
	apps, err := operate.List[v1alpha1.Application](ctx, f.client, v1alpha1.KindApplication, f.selection())
	if err != nil {
		return nil, err
	}
	apps = slices.DeleteFunc(apps, func(app *v1alpha1.Application) bool { return app.Labels[flotilla.LabelEnvironment] != f.environment })
	if len(apps) == 0 {
		return nil, fmt.Errorf("no app in the namespace %s is in the environment %q: see flotilla envs", f.namespace, f.environment)
	}

	var names []types.NamespacedName
	for _, app := range apps {
		if f.all && operate.PromotionWait(app) != "" {
			names = append(names, client.ObjectKeyFromObject(app))
		}
	}
	for _, stem := range stems {
		app, err := f.findFollower(apps, stem)
		if err != nil {
			return nil, err
		}
		names = append(names, client.ObjectKeyFromObject(app))
	}
	return names, nil
}

// findFollower takes an app's name with or without its environment.
func (f *promoteFlags) findFollower(apps []*v1alpha1.Application, name string) (*v1alpha1.Application, error) {
	var found []*v1alpha1.Application
	for _, app := range apps {
		if promotion.Stem(app.Name, f.environment) == name || app.Name == name {
			found = append(found, app)
		}
	}
	switch {
	case len(found) == 0:
		return nil, fmt.Errorf("there is no app %s in the environment %s: see flotilla envs", name, f.environment)
	case len(found) > 1:
		return nil, fmt.Errorf("%s could mean %s or %s: give the whole name", name, found[0].Name, found[1].Name)
	case promotion.LeaderOf(found[0]) == "":
		return nil, fmt.Errorf("%s follows git, so there is nothing to promote: see follows in its AppsSource", found[0].Name)
	}
	return found[0], nil
}

func (f *promoteFlags) promote(command *cobra.Command, app *v1alpha1.Application) error {
	name := client.ObjectKeyFromObject(app)
	waits := operate.PromotionWait(app)
	candidate := promotion.Read(app).Promotable()
	switch {
	case waits == "":
		return announce(command, name, "already has all that git has for it")
	case f.all && (candidate == nil || !candidate.Proven):
		return announce(command, name, "is not promoted: "+waits)
	case candidate == nil:
		return fmt.Errorf("%s has nothing that is ready: %s", name, waits)
	case !candidate.Proven && !f.yes:
		if err := confirm(command, fmt.Sprintf("In %s, %s. Promote it now?", name, waits), "--yes"); err != nil {
			return err
		}
	}

	ctx, cancel := context.WithTimeout(command.Context(), f.timeout)
	defer cancel()
	if err := f.client.Promote(ctx, name, *candidate); err != nil {
		return fmt.Errorf("cannot promote %s: %w", name, err)
	}
	if v1alpha1.IsPinned(app) {
		command.PrintErrf("warning: %s will not run it yet: %s\n", name, operate.PinOf(app))
	}
	if candidate.Removal != "" {
		return announce(command, name, "is to be deleted")
	}
	return announce(command, name, "promoted to "+candidate.Name())
}
