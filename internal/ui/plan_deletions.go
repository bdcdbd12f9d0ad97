package ui

import (
	"context"
	"fmt"
	"slices"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/change"
	"github.com/flotilla-cd/flotilla/internal/inspect"
	"github.com/flotilla-cd/flotilla/internal/operate"
	"github.com/flotilla-cd/flotilla/internal/promotion"
)

// deletionKinds says which deletions a sync makes.
type deletionKinds struct {
	// prunes are of what has left git, and recreations of what is made again, such as with Force=true.
	prunes, recreations bool
}

// addRendered renders a copy of the app, and notes its revisions and what a sync of it would delete.
func (p planner) addRendered(ctx context.Context, made *plan, app *v1alpha1.Application, kinds deletionKinds) error {
	preview, err := p.preview(ctx, app)
	if err != nil {
		return err
	}
	made.Revisions = preview.Revisions
	if kinds.prunes {
		p.addPrunes(made, app, preview)
	}
	if kinds.recreations {
		p.addRecreations(made, app, preview)
	}
	return nil
}

// addPending adds what a sync would delete at the revisions that the controller has compared.
// The status says whether there is anything to prune. Only a render says which of it the guards spare, and what goes with it.
func (p planner) addPending(ctx context.Context, made *plan, app *v1alpha1.Application, kinds deletionKinds) {
	extra := listedObjects(app, func(listed v1alpha1.ResourceStatus) bool {
		return kinds.prunes && listed.RequiresPruning && p.isChosen(idOfListed(listed))
	})
	if p.goesByStatus {
		made.Deletes = append(made.Deletes, extra...)
		return
	}
	mayRecreate := kinds.recreations && p.mayRecreate(ctx, app)
	if len(extra) == 0 && !mayRecreate {
		return
	}

	preview, err := p.preview(ctx, atRevisions(app, comparedRevisions(app)))
	switch {
	case len(extra) == 0:
	case err != nil || preview.Approximate:
		made.Deletes = append(made.Deletes, extra...)
		made.Warnings = append(made.Warnings, "The list for "+app.Name+" is the controller's. A guard may spare some of it.")
	default:
		p.addPrunes(made, app, preview)
	}
	switch {
	case !mayRecreate:
	case err != nil:
		made.Warnings = append(made.Warnings, recreationsUnknown(app))
	default:
		p.addRecreations(made, app, preview)
	}
}

// mayRecreate spares most apps that are Synced a render, since their live objects have the options that git gives them.
func (p planner) mayRecreate(ctx context.Context, app *v1alpha1.Application) bool {
	if operate.SyncStatus(app) != v1alpha1.SyncStatusSynced {
		return true
	}
	deployed, err := p.openDeployed(ctx, app)
	return err != nil || deployed.MayRecreate(ctx)
}

func prunesUnknown(cause error) string {
	return "It will prune whatever that version lacks, which cannot be listed: " + cause.Error()
}

func recreationsUnknown(app *v1alpha1.Application) string {
	return "The app " + app.Name + " cannot be rendered here, so an object that is deleted and made again, as with Force=true, is not listed."
}

func (p planner) isChosen(id string) bool { return len(p.Only) == 0 || slices.Contains(p.Only, id) }

func (p planner) addPrunes(made *plan, app *v1alpha1.Application, preview inspect.Preview) {
	made.Warnings = append(made.Warnings, preview.Warnings...)
	made.Deletes = append(made.Deletes, p.deletionsAmong(app, preview.Objects)...)
}

func (p planner) addRecreations(made *plan, app *v1alpha1.Application, preview inspect.Preview) {
	if preview.Approximate {
		made.Warnings = append(made.Warnings, "The diff of "+app.Name+" is approximate, so an object that is deleted and made again, as with Force=true, may not be listed.")
	}
	for _, item := range preview.Recreations {
		if p.isChosen(inspect.ObjectID(item.Key())) {
			recreated := deletion{Kind: item.Kind, Namespace: item.Namespace, Name: item.Name, Note: item.Note, isRemote: deploysRemotely(app)}
			made.Deletes = append(made.Deletes, recreated)
		}
	}
}

// deletionsAmong counts what is held, since that goes once its hold lifts.
func (p planner) deletionsAmong(app *v1alpha1.Application, objects []change.Item) []deletion {
	var all []deletion
	isSelected := true
	for _, item := range objects {
		// What the status does not list descends from the item before it.
		i := slices.IndexFunc(app.Status.Resources, func(listed v1alpha1.ResourceStatus) bool { return isListed(item, listed) })
		if len(p.Only) > 0 && i >= 0 {
			isSelected = slices.Contains(p.Only, idOfListed(app.Status.Resources[i]))
		}
		if !isSelected || (item.Action != change.Deleted && item.Action != change.Held) {
			continue
		}
		doomed := deletion{Kind: item.Kind, Namespace: item.Namespace, Name: item.Name, Note: item.Note, isRemote: deploysRemotely(app)}
		if item.Action == change.Held {
			doomed.Note = "held for now: " + item.Note
		}
		all = append(all, doomed)
	}
	return all
}

func listedObjects(app *v1alpha1.Application, isWanted func(v1alpha1.ResourceStatus) bool) []deletion {
	var all []deletion
	for _, listed := range app.Status.Resources {
		if isWanted(listed) {
			all = append(all, deletion{Kind: listed.Kind, Namespace: listed.Namespace, Name: listed.Name, isRemote: deploysRemotely(app)})
		}
	}
	return all
}

func addWholeApp(made *plan, app *v1alpha1.Application, why string) {
	made.Deletes = append(made.Deletes, deletion{Kind: v1alpha1.KindApplication, Namespace: app.Namespace, Name: app.Name, Note: why})
}

func deploysRemotely(app *v1alpha1.Application) bool {
	// A pin that cannot be read moves nothing.
	running, _ := promotion.Running(app)
	return running.Spec.Destination.Server != v1alpha1.InClusterServer && running.Spec.Destination.Name != v1alpha1.InClusterName
}

// prunesUnasked is true of an app whose automation, or whose waiting sync, deletes what has left git.
func prunesUnasked(app *v1alpha1.Application) bool {
	if app.Operation != nil && app.Operation.Sync != nil && app.Operation.Sync.Prune && !app.Operation.Sync.DryRun {
		return true
	}
	automated := app.Spec.Automated()
	return automated != nil && automated.Prune
}

// hasWaitingSync is true of an app with a sync that writes as soon as nothing holds it back.
func hasWaitingSync(app *v1alpha1.Application) bool {
	if app.Operation != nil && app.Operation.Sync != nil && !app.Operation.Sync.DryRun {
		return true
	}
	return app.Spec.Automated() != nil && operate.SyncStatus(app) == v1alpha1.SyncStatusOutOfSync
}

func planApproval(ctx context.Context, v *viewer, wanted intent) (*plan, error) {
	hold, err := v.client.Hold(ctx, wanted.Kind, wanted.target())
	if err != nil {
		return nil, err
	}
	made := &plan{
		Summary:  "Release the deletion that is held because " + hold.Cause,
		Unlisted: hold.Count - len(hold.Items),
		basis:    hold.Digest,
		run: func(ctx context.Context) error {
			return v.client.Approve(ctx, wanted.Kind, wanted.target(), hold.Digest)
		},
	}
	isRemote := false
	if wanted.Kind == v1alpha1.KindApplication {
		holder, err := v.client.App(ctx, wanted.target())
		if err != nil {
			return nil, err
		}
		isRemote = deploysRemotely(holder)
	}
	for _, item := range hold.Items {
		made.Deletes = append(made.Deletes, deletion{Kind: item.Kind, Namespace: item.Namespace, Name: item.Name, Note: item.Reason, isRemote: isRemote})
	}
	return made, nil
}

func (p planner) confirm(context.Context) (*plan, error) {
	waiting := operate.AwaitingConfirmation(p.app)
	if len(waiting) == 0 {
		return nil, fmt.Errorf("no sync of %s waits at Prune=confirm", p.Name)
	}
	return &plan{
		Summary: "Let the running sync prune what is marked Prune=confirm",
		Deletes: listedObjects(p.app, func(listed v1alpha1.ResourceStatus) bool { return listed.RequiresDeletionConfirmation }),
		run:     func(ctx context.Context) error { return p.viewer.client.ConfirmPrunes(ctx, p.target(), waiting) },
	}, nil
}
