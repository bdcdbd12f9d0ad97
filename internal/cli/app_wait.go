package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/change"
	"github.com/flotilla-cd/flotilla/internal/operate"
)

const defaultTimeout = 10 * time.Minute

func bindTimeout(command *cobra.Command, timeout *time.Duration) {
	command.Flags().DurationVar(timeout, "timeout", defaultTimeout, "how long to wait for each app")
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

// refreshAll asks for every refresh before it waits for any, so that apps of one repository share a look at it.
func (a *appCommands) refreshAll(
	command *cobra.Command, names []types.NamespacedName, hard bool, timeout time.Duration,
) ([]operate.Refresh, []error) {
	ctx, cancel := context.WithTimeout(command.Context(), timeout*time.Duration(len(names)))
	defer cancel()
	refreshes := make([]operate.Refresh, len(names))
	errs := make([]error, len(names))
	for i, name := range names {
		refreshes[i], errs[i] = a.client.Refresh(ctx, name, hard)
	}
	return refreshes, errs
}

// refreshQuietly prints nothing, so that it can come before output that a script reads.
func (a *appCommands) refreshQuietly(command *cobra.Command, name types.NamespacedName, hard bool) error {
	refresh, err := a.client.Refresh(command.Context(), name, hard)
	if err != nil {
		return err
	}
	quiet := &cobra.Command{}
	quiet.SetContext(command.Context())
	quiet.SetOut(io.Discard)
	return a.awaitAfter(quiet, name, defaultTimeout, refresh, atOnce)
}

func atOnce(*v1alpha1.Application) (bool, error) { return true, nil }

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
			refreshes, errs := a.refreshAll(command, names, hard, timeout)
			for i, name := range names {
				if errs[i] == nil {
					errs[i] = a.awaitAfter(command, name, timeout, refreshes[i], atOnce)
				}
			}
			return errors.Join(errs...)
		},
	}
	a.bindAppSelection(command.Flags())
	command.Flags().BoolVar(&hard, "hard", false, "render again, even if no source has changed")
	bindTimeout(command, &timeout)
	return command
}

func (a *appCommands) waitForAll(command *cobra.Command, args []string, goal waitGoal, timeout time.Duration) error {
	names, err := a.selectApps(command, args)
	if err != nil {
		return err
	}
	isDone := func(app *v1alpha1.Application) (bool, error) {
		// Nothing syncs a proposed app, so only someone who names it can mean to wait for it.
		awaitsAcceptance := operate.Proposal(app) != "" && app.Operation == nil
		return goal.isReached(app) || (awaitsAcceptance && len(args) == 0), nil
	}

	refreshes, errs := a.refreshAll(command, names, false, timeout)
	for i, name := range names {
		if apierrors.IsForbidden(errs[i]) {
			command.PrintErrf("warning: you may not patch %s, so it is not refreshed, and may pass on an older commit\n", name)
			errs[i] = nil
		}
		if errs[i] == nil {
			errs[i] = a.awaitAfter(command, name, timeout, refreshes[i], isDone)
		}
	}
	return errors.Join(errs...)
}

func (a *appCommands) waitCommand() *cobra.Command {
	var goal waitGoal
	var timeout time.Duration
	command := &cobra.Command{
		Use:   "wait [NAME...]",
		Short: "Refresh apps, wait until they are Synced, Healthy, free of errors and not syncing, and exit with 1 if time runs out",
		RunE:  func(command *cobra.Command, args []string) error { return a.waitForAll(command, args, goal, timeout) },
	}
	a.bindAppSelection(command.Flags())
	command.Flags().BoolVar(&goal.synced, "sync", false, "wait only for Synced")
	command.Flags().BoolVar(&goal.healthy, "health", false, "wait only for Healthy")
	command.Flags().BoolVar(&goal.idle, "operation", false, "wait only for the running sync to end")
	bindTimeout(command, &timeout)
	return command
}

// awaitAfter prints each state that an app passes through once it has answered a refresh, until isDone says so or fails.
func (a *appCommands) awaitAfter(
	command *cobra.Command, name types.NamespacedName, timeout time.Duration,
	refresh operate.Refresh, isDone func(*v1alpha1.Application) (bool, error),
) error {
	ctx, cancel := context.WithTimeout(command.Context(), timeout)
	defer cancel()
	// A watch would wait in silence for an app that does not exist.
	if _, err := a.client.App(ctx, name); err != nil {
		return err
	}

	lastState := "yet to be refreshed: check that a controller serves it, and can reach its repository and its cluster"
	isRefreshed := false
	selection := operate.Selection{Namespace: name.Namespace, Name: name.Name}
	err := operate.Follow(ctx, a.client, v1alpha1.KindApplication, selection, func(app *v1alpha1.Application, gone bool) (bool, error) {
		if gone {
			return true, errors.New("it was deleted")
		}
		isRefreshed = isRefreshed || refresh.IsAnsweredIn(app)
		if !isRefreshed {
			return false, nil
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
