package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/types"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/change"
	"github.com/flotilla-cd/flotilla/internal/operate"
)

type syncFlags struct {
	operation v1alpha1.SyncOperation
	async     bool
	timeout   time.Duration
}

func bindTimeout(command *cobra.Command, timeout *time.Duration) {
	command.Flags().DurationVar(timeout, "timeout", 10*time.Minute, "how long to wait for each app")
}

func (f *syncFlags) bind(command *cobra.Command) {
	command.Flags().BoolVar(&f.operation.Prune, "prune", false, "delete what has left git")
	command.Flags().BoolVar(&f.operation.DryRun, "dry-run", false, "write nothing")
	command.Flags().BoolVar(&f.async, "async", false, "do not wait for the end")
	bindTimeout(command, &f.timeout)
}

func (a *appCommands) sync() *cobra.Command {
	var f syncFlags
	command := a.forEach("sync", "Sync apps, and exit with 1 if a sync fails", func(command *cobra.Command, name types.NamespacedName) error {
		request, err := a.client.Sync(command.Context(), name, f.operation)
		if err != nil {
			return err
		}
		return a.followSync(command, name, request, &f)
	})
	f.bind(command)
	command.Flags().StringVar(&f.operation.Revision, "revision", "", "sync this revision, rather than the app's own")
	return command
}

func (a *appCommands) rollback() *cobra.Command {
	var f syncFlags
	command := &cobra.Command{
		Use: "rollback NAME [ID]", Short: "Sync an entry of an app's history; by default the one before the last", Args: cobra.RangeArgs(1, 2),
		RunE: func(command *cobra.Command, args []string) error {
			var id *int64
			if len(args) > 1 {
				number, err := strconv.ParseInt(args[1], 10, 64)
				if id = &number; err != nil {
					return fmt.Errorf("%q is no ID: see flotilla app history", args[1])
				}
			}
			request, err := a.client.Rollback(command.Context(), a.name(args[0]), id, f.operation)
			if err != nil {
				return err
			}
			return a.followSync(command, a.name(args[0]), request, &f)
		},
	}
	f.bind(command)
	return command
}

func (a *appCommands) followSync(command *cobra.Command, name types.NamespacedName, request v1alpha1.Info, f *syncFlags) error {
	if f.async {
		return announce(command, name, "sync requested")
	}
	var last *v1alpha1.Application
	err := a.await(command, name, f.timeout, func(app *v1alpha1.Application) (bool, error) {
		last = app
		return operate.Outcome(app, request)
	})
	if last != nil && last.Operation == nil && last.Status.OperationState != nil && last.Status.OperationState.SyncResult != nil {
		out := newTable(command)
		for _, result := range last.Status.OperationState.SyncResult.Resources {
			out.row("", result.Kind, result.Namespace, result.Name, cmp.Or(string(result.Status), string(result.HookPhase)), result.Message)
		}
		err = cmp.Or(err, out.Flush())
	}
	if err != nil {
		return err
	}
	return announce(command, name, "sync succeeded")
}

func (a *appCommands) wait() *cobra.Command {
	var synced, healthy, idle bool
	var timeout time.Duration
	command := a.forEach("wait", "Wait until apps are Synced, Healthy and not syncing, and exit with 1 if time runs out", func(command *cobra.Command, name types.NamespacedName) error {
		if !synced && !healthy && !idle {
			synced, healthy, idle = true, true, true
		}
		return a.await(command, name, timeout, func(app *v1alpha1.Application) (bool, error) {
			return (!synced || app.Status.Sync.Status == v1alpha1.SyncStatusSynced) &&
				(!healthy || app.Status.Health.Status == v1alpha1.HealthHealthy) && (!idle || app.Operation == nil), nil
		})
	})
	command.Flags().BoolVar(&synced, "sync", false, "wait only for Synced")
	command.Flags().BoolVar(&healthy, "health", false, "wait only for Healthy")
	command.Flags().BoolVar(&idle, "operation", false, "wait only for the running sync to end")
	bindTimeout(command, &timeout)
	return command
}

// await prints each state that an app passes through.
func (a *appCommands) await(command *cobra.Command, name types.NamespacedName, timeout time.Duration, done func(*v1alpha1.Application) (bool, error)) error {
	ctx, cancel := context.WithTimeout(command.Context(), timeout)
	defer cancel()
	if _, err := a.client.App(ctx, name); err != nil {
		return err
	}
	var shown string
	err := operate.Follow(ctx, a.client, v1alpha1.KindApplication, operate.Selection{Namespace: name.Namespace, Name: name.Name}, func(app *v1alpha1.Application, gone bool) (bool, error) {
		if gone {
			return true, errors.New("it was deleted")
		}
		state := fmt.Sprint(cmp.Or(app.Status.Sync.Status, v1alpha1.SyncStatusUnknown), ", ", cmp.Or(app.Status.Health.Status, v1alpha1.HealthUnknown))
		if reason := operate.Reason(app); reason != "" {
			state += ": " + reason
		}
		if state != shown {
			shown = state
			fmt.Fprintln(command.OutOrStdout(), name, "is", state)
		}
		return done(app)
	})
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("timed out after %s, while %s is %s", timeout, name, shown)
	} else if err != nil {
		return fmt.Errorf("%s: %s", name, change.Printable(err.Error()))
	}
	return nil
}
