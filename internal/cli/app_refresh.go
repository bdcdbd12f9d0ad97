package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/types"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/operate"
	"github.com/flotilla-cd/flotilla/internal/parallel"
)

// refreshesAtOnce is high, so that the apps of one repository share a look at it.
const refreshesAtOnce = 100

// refreshed is an app once the controller has answered a refresh.
type refreshed struct {
	app *v1alpha1.Application
	err error
}

func (f *clusterFlags) refreshAll(ctx context.Context, names []types.NamespacedName, hard bool, timeout time.Duration) []refreshed {
	return parallel.Map(refreshesAtOnce, names, func(name types.NamespacedName) refreshed {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		app, err := f.client.Refreshed(ctx, name, hard)
		if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
			err = fmt.Errorf("timed out after %s, while %s is yet to be refreshed: "+
				"check that a controller serves it, and can reach its repository and its cluster", timeout, name)
		}
		return refreshed{app: app, err: err}
	})
}

// refreshQuietly prints nothing, so that it can come before output that a script reads.
func (a *appCommands) refreshQuietly(command *cobra.Command, name types.NamespacedName, hard bool) error {
	return a.refreshAll(command.Context(), []types.NamespacedName{name}, hard, defaultTimeout)[0].err
}

func (a *appCommands) refreshCommand() *cobra.Command {
	var hard bool
	var timeout time.Duration
	command := &cobra.Command{
		Use:   "refresh [NAME...]",
		Short: "Have the controller look at the apps' sources now, and wait until it has",
		RunE: func(command *cobra.Command, args []string) error {
			names, err := a.selectApps(command, args)
			if err != nil {
				return err
			}
			var errs []error
			for i, result := range a.refreshAll(command.Context(), names, hard, timeout) {
				if result.err == nil {
					result.err = announce(command, names[i], "is "+operate.State(result.app))
				}
				errs = append(errs, result.err)
			}
			return errors.Join(errs...)
		},
	}
	a.bindAppSelection(command.Flags())
	command.Flags().BoolVar(&hard, "hard", false, "render again, even if no source has changed")
	bindTimeout(command, &timeout)
	return command
}
