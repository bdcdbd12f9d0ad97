package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/types"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/change"
	"github.com/flotilla-cd/flotilla/internal/operate"
)

func bindTimeout(command *cobra.Command, timeout *time.Duration) {
	command.Flags().DurationVar(timeout, "timeout", 10*time.Minute, "how long to wait for each app")
}

// waitGoal is what app wait waits for. With none of its fields set, that is all three, and no error.
type waitGoal struct {
	synced, healthy, idle bool
}

func (g waitGoal) isReached(app *v1alpha1.Application) bool {
	all := g == waitGoal{}
	if all && operate.Failure(app) != "" {
		return false
	}
	if (all || g.synced) && app.Status.Sync.Status != v1alpha1.SyncStatusSynced {
		return false
	}
	if (all || g.healthy) && app.Status.Health.Status != v1alpha1.HealthHealthy {
		return false
	}
	if (all || g.idle) && app.Operation != nil {
		return false
	}
	return true
}

func (a *appCommands) waitCommand() *cobra.Command {
	var goal waitGoal
	var timeout time.Duration
	const short = "Wait until apps are Synced, Healthy, free of errors and not syncing, and exit with 1 if time runs out"
	command := a.forEachApp("wait", short, func(command *cobra.Command, name types.NamespacedName) error {
		isNamed := command.Flags().NArg() > 0
		return a.await(command, name, timeout, func(app *v1alpha1.Application) (bool, error) {
			// Nothing syncs a proposed app, so only someone who names it can mean to wait for it.
			awaitsAcceptance := operate.Proposal(app) != "" && app.Operation == nil
			return goal.isReached(app) || (awaitsAcceptance && !isNamed), nil
		})
	})
	command.Flags().BoolVar(&goal.synced, "sync", false, "wait only for Synced")
	command.Flags().BoolVar(&goal.healthy, "health", false, "wait only for Healthy")
	command.Flags().BoolVar(&goal.idle, "operation", false, "wait only for the running sync to end")
	bindTimeout(command, &timeout)
	return command
}

// await prints each state that an app passes through, until isDone says so or fails.
func (a *appCommands) await(
	command *cobra.Command, name types.NamespacedName, timeout time.Duration, isDone func(*v1alpha1.Application) (bool, error),
) error {
	ctx, cancel := context.WithTimeout(command.Context(), timeout)
	defer cancel()
	// A watch would wait in silence for an app that does not exist.
	if _, err := a.client.App(ctx, name); err != nil {
		return err
	}

	lastState := ""
	selection := operate.Selection{Namespace: name.Namespace, Name: name.Name}
	err := operate.Follow(ctx, a.client, v1alpha1.KindApplication, selection, func(app *v1alpha1.Application, gone bool) (bool, error) {
		if gone {
			return true, errors.New("it was deleted")
		}
		state := describeState(app)
		if state != lastState {
			lastState = state
			fmt.Fprintln(command.OutOrStdout(), name, "is", state)
		}
		return isDone(app)
	})
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("timed out after %s, while %s is %s", timeout, name, lastState)
	}
	if err != nil {
		return fmt.Errorf("%s: %s", name, change.Printable(err.Error()))
	}
	return nil
}

func describeState(app *v1alpha1.Application) string {
	state := fmt.Sprintf("%s, %s", operate.SyncStatus(app), operate.Health(app))
	reason := operate.Reason(app)
	if reason == "" {
		return state
	}
	return state + ": " + reason
}
