package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/change"
	"github.com/flotilla-cd/flotilla/internal/operate"
)

type syncFlags struct {
	// namesRevision is set for a rollback, whose user may not know which revision it comes to.
	namesRevision bool

	request    operate.SyncRequest
	resources  []string
	format     string
	async, yes bool
	timeout    time.Duration
}

func (f *syncFlags) bind(command *cobra.Command) {
	command.Flags().BoolVar(&f.request.Prune, "prune", false, "delete what has left git")
	command.Flags().BoolVar(&f.request.DryRun, "dry-run", false, "write nothing")
	command.Flags().BoolVar(&f.async, "async", false, "do not wait for the end")
	command.Flags().StringVar(&f.request.Reason, "reason", "", "why, to be shown while the app is pinned")
	command.Flags().BoolVarP(&f.yes, "yes", "y", false, "overrule a freeze without asking, which is the only way without a terminal")
	command.Flags().StringVarP(&f.format, "output", "o", "table", "table or wide; yaml or json for each app as the sync leaves it")
	bindTimeout(command, &f.timeout)
}

// requestFor asks whether to overrule a freeze, if it can see one. Otherwise the controller is the one to refuse.
func (a *appCommands) requestFor(command *cobra.Command, name types.NamespacedName, f *syncFlags) (operate.SyncRequest, error) {
	request := f.request
	if err := checkFormat(f.format, "table", "wide", "yaml", "json"); err != nil {
		return request, err
	}
	for _, text := range f.resources {
		selected, err := parseResource(text)
		if err != nil {
			return request, err
		}
		request.Only = append(request.Only, selected)
	}
	request.OverruleFreeze = f.yes
	if f.yes || request.DryRun || !isTerminal(os.Stdin) {
		return request, nil
	}
	app, err := a.client.App(command.Context(), name)
	if err != nil {
		return request, err
	}
	projects, _ := a.client.Projects(command.Context(), controlPlaneOf(app)) // Not everyone who may sync may read them.
	freeze := projects.FreezeOver(app.Spec.ProjectName(), time.Now())
	if freeze == "" {
		return request, nil
	}
	request.OverruleFreeze = true
	return request, confirm(command, fmt.Sprintf("The %s. Sync %s all the same?", freeze, name), "--yes")
}

func parseResource(text string) (operate.ObjectPattern, error) {
	pattern, excludes := strings.CutPrefix(text, "!")
	// A name may have colons of its own, as those of roles do.
	parts := strings.SplitN(pattern, ":", 3)
	if len(parts) < 3 || parts[1] == "" || parts[2] == "" {
		return operate.ObjectPattern{},
			fmt.Errorf("--resource is %q: write GROUP:KIND:NAME, such as apps:Deployment:web or :Service:shop/web", text)
	}
	selected := v1alpha1.SyncOperationResource{Group: parts[0], Kind: parts[1], Name: parts[2]}
	if namespace, name, hasNamespace := strings.Cut(selected.Name, "/"); hasNamespace {
		selected.Namespace = namespace
		selected.Name = name
	}
	return operate.ObjectPattern{SyncOperationResource: selected, Excludes: excludes}, nil
}

func (a *appCommands) syncCommand() *cobra.Command {
	var f syncFlags
	const short = "Sync apps, and exit with 1 if a sync fails"
	command := a.forEachApp("sync", short, func(command *cobra.Command, name types.NamespacedName) error {
		if command.Flags().NArg() == 0 {
			// A sync accepts a proposed app for good, which a selector must not do in passing.
			app, err := a.client.App(command.Context(), name)
			if err != nil {
				return err
			}
			if operate.Proposal(app) != "" {
				return announce(f.reporter(command), name, "is proposed, and is synced only by name")
			}
		}
		wanted, err := a.requestFor(command, name, &f)
		if err != nil {
			return err
		}
		request, err := a.client.Sync(command.Context(), name, wanted)
		if err != nil {
			return err
		}
		return a.followSync(command, name, request, &f)
	})
	f.bind(command)
	command.Flags().StringVar(&f.request.Revision, "revision", "", "sync this revision, and pin an automated app to it unless it is the newest")
	command.Flags().StringArrayVar(&f.resources, "resource", nil,
		"sync only this `GROUP:KIND:[NAMESPACE/]NAME`, and run no hook; * stands for any, and a leading ! leaves it out")
	return command
}

func (a *appCommands) rollbackCommand() *cobra.Command {
	f := syncFlags{namesRevision: true}
	command := &cobra.Command{
		Use:   "rollback NAME [ID]",
		Short: "Go back to an entry of an app's history, by default the one before the current, and pin the app there",
		Args:  cobra.RangeArgs(1, 2),
		RunE: func(command *cobra.Command, args []string) error {
			name := a.parseName(args[0])
			var id *int64
			if len(args) > 1 {
				number, err := strconv.ParseInt(args[1], 10, 64)
				if err != nil {
					return fmt.Errorf("%q is no ID: see flotilla app history, or name a commit with flotilla app sync --revision", args[1])
				}
				id = &number
			}
			wanted, err := a.requestFor(command, name, &f)
			if err != nil {
				return err
			}
			request, err := a.client.Rollback(command.Context(), name, id, wanted)
			if err != nil {
				return err
			}
			return a.followSync(command, name, request, &f)
		},
	}
	f.bind(command)
	return command
}

// reporter is where progress goes. With YAML or JSON, that is standard error.
func (f *syncFlags) reporter(command *cobra.Command) *cobra.Command {
	if !isData(f.format) {
		return command
	}
	aside := &cobra.Command{}
	aside.SetContext(command.Context())
	aside.SetOut(command.ErrOrStderr())
	aside.SetErr(command.ErrOrStderr())
	return aside
}

func (a *appCommands) followSync(command *cobra.Command, name types.NamespacedName, request v1alpha1.Info, f *syncFlags) error {
	syncErr := a.reportSync(f.reporter(command), name, request, f)
	if !isData(f.format) {
		return syncErr
	}
	app, err := a.client.App(command.Context(), name)
	if err != nil {
		return cmp.Or(syncErr, err)
	}
	return cmp.Or(syncErr, printData(command, f.format, app))
}

func (a *appCommands) reportSync(command *cobra.Command, name types.NamespacedName, request v1alpha1.Info, f *syncFlags) error {
	if f.async {
		return announce(command, name, "sync requested")
	}
	var lastSeen *v1alpha1.Application
	syncErr := a.awaitOperation(command, name, f.timeout, func(app *v1alpha1.Application) (bool, error) {
		lastSeen = app
		return operate.Outcome(app, request)
	})
	if syncErr != nil && (lastSeen == nil || apierrors.IsForbidden(syncErr)) {
		return fmt.Errorf("the sync was requested, but cannot be followed: %w", syncErr)
	}

	// The results of a failed sync say which object failed.
	printErr := printSyncResult(command, lastSeen)
	if lastSeen != nil && v1alpha1.IsPinned(lastSeen) {
		command.PrintErrf("warning: %s does not follow git: %s\n", name, operate.PinOf(lastSeen))
	}
	if err := cmp.Or(syncErr, printErr); err != nil {
		return err
	}
	result := lastSeen.Status.OperationState.SyncResult
	outcome := "sync succeeded"
	if f.namesRevision && result != nil {
		outcome += ", at " + operate.ShortRevisions(result.Revision, result.Revisions)
	}
	if sync := lastSeen.Status.OperationState.Operation.Sync; sync != nil && sync.DryRun {
		outcome += " (dry run: nothing was written)"
	}
	return announce(command, name, outcome)
}

// printSyncResult prints nothing for an app that is nil, or whose operation has not ended.
func printSyncResult(command *cobra.Command, app *v1alpha1.Application) error {
	if app == nil || app.Operation != nil {
		return nil
	}
	state := app.Status.OperationState
	if state == nil || state.SyncResult == nil {
		return nil
	}
	out := newTable(command)
	for _, result := range state.SyncResult.Resources {
		status := cmp.Or(string(result.Status), string(result.HookPhase))
		out.row("", result.Kind, result.Namespace, result.Name, status, result.Message)
	}
	return out.Flush()
}

// awaitOperation prints each state that an app passes through, until isDone says so or fails.
func (a *appCommands) awaitOperation(
	command *cobra.Command, name types.NamespacedName, timeout time.Duration, isDone func(*v1alpha1.Application) (bool, error),
) error {
	ctx, cancel := context.WithTimeout(command.Context(), timeout)
	defer cancel()
	lastState := ""
	err := a.client.FollowApp(ctx, name, func(app *v1alpha1.Application, gone bool) (bool, error) {
		if gone {
			return true, errors.New("it was deleted")
		}
		state := operate.State(app)
		if state != lastState {
			lastState = state
			fmt.Fprintln(command.OutOrStdout(), name, "is", state)
		}
		return isDone(app)
	})
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("timed out after %s, while %s is %s", timeout, name, lastState)
	}
	if apierrors.IsForbidden(err) {
		return fmt.Errorf("%s: %w", name, err)
	}
	if err != nil {
		return fmt.Errorf("%s: %s", name, change.Printable(err.Error()))
	}
	return nil
}
