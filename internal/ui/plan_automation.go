package ui

import (
	"cmp"
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/inspect"
	"github.com/flotilla-cd/flotilla/internal/operate"
	"github.com/flotilla-cd/flotilla/internal/promotion"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// The verbs in this file write no object themselves. They let automation go on, so their plans say what that will delete.

func (p planner) pause(context.Context) (*plan, error) {
	run := func(ctx context.Context) error { return p.viewer.client.Pause(ctx, p.target(), true) }
	return &plan{Summary: "Stop syncing it, and keep its set or source from changing it", run: run}, nil
}

func (p planner) resume(ctx context.Context) (*plan, error) {
	if !v1alpha1.IsPaused(p.app) {
		return nil, fmt.Errorf("%s is not paused", p.Name)
	}
	made := &plan{
		Summary: "Undo the pause. It is synced only by hand",
		run:     func(ctx context.Context) error { return p.viewer.client.Pause(ctx, p.target(), false) },
	}
	if p.app.Spec.Automated() != nil {
		made.Summary = "Undo the pause, and let it sync by itself to whatever git has. That was last seen to be " + operate.Revision(p.app)
	}
	if !p.addIfAbandoned(ctx, made) {
		p.addWaitingDeletions(ctx, made, p.app)
	}
	return made, nil
}

// addWaitingDeletions adds what the controller deletes of an app as soon as nothing holds it back.
func (p planner) addWaitingDeletions(ctx context.Context, made *plan, app *v1alpha1.Application) {
	switch {
	case app.DeletionTimestamp != nil:
		addWholeApp(made, app, "it is being deleted")
	case prunesUnasked(app) && operate.SyncStatus(app) == v1alpha1.SyncStatusUnknown:
		made.Warnings = append(made.Warnings, "The app "+app.Name+" cannot be compared now. Once it can, it prunes whatever has left git.")
	default:
		p.addPending(ctx, made, app, deletionKinds{prunes: prunesUnasked(app), recreations: hasWaitingSync(app)})
	}
}

// addIfAbandoned reports whether only its pause keeps the app's parent from deleting it. No status says so.
func (p planner) addIfAbandoned(ctx context.Context, made *plan) bool {
	current := p.fleet.current.Load()
	own := current.app(p.target())
	if own == nil || own.Parent == "" {
		return false
	}
	parent := current.byID[own.Parent]
	if parent.Kind == v1alpha1.KindApplication {
		return p.addIfDroppedByApp(ctx, made, parent)
	}

	return p.addDropped(ctx, made, parent, []*row{own}).Has(own.ID)
}

// addDropped adds those of some children that their set or source no longer generates, and returns their IDs.
func (p planner) addDropped(ctx context.Context, made *plan, parent *row, children []*row) sets.Set[string] {
	generation, failure := render(ctx, p.server, "generation of "+parent.ID, p.app,
		func(ctx context.Context, client *operate.Client, _ *v1alpha1.Application, options inspect.Options) (inspect.Generation, error) {
			return inspect.Generate(ctx, client, parent.Node, options)
		})

	dropped := sets.New[string]()
	for _, child := range children {
		isDropped, err := generation.Drops(child.Name)
		failure = cmp.Or(failure, err)
		if isDropped {
			dropped.Insert(child.ID)
			doomed := deletion{Kind: child.Kind, Namespace: child.Namespace, Name: child.Name, Note: "its set or source no longer generates it"}
			made.Deletes = append(made.Deletes, doomed)
		}
	}
	if failure != nil {
		// The cause is about the parent, which the person may have no right to read.
		p.Log.Warn("Cannot tell whether an app is still generated", "parent", parent.ID, "cause", failure.Error())
		made.Warnings = append(made.Warnings, "A set or source could not be asked which apps it still generates. It deletes any other, with its objects.")
	}
	return dropped
}

// addIfDroppedByApp does not take the parent's status at its word, since another team may have written that.
func (p planner) addIfDroppedByApp(ctx context.Context, made *plan, parent *row) bool {
	deployer, err := p.Client.App(ctx, parent.NamespacedName())
	if err != nil || deploysRemotely(deployer) || !prunesUnasked(deployer) || len(listedObjects(deployer, p.isExtraApp)) == 0 {
		return false
	}
	deployed, err := p.openDeployed(ctx, deployer)
	if err == nil {
		_, err = deployed.Tree(ctx).FindLive(inspect.ObjectID(resource.NewKey(resource.Application, p.Namespace, p.Name)))
	}
	if err != nil {
		made.Warnings = append(made.Warnings, "Another app lists this one for pruning, and could not be confirmed as its owner. If it is, it deletes this app and its objects.")
		return false
	}
	addWholeApp(made, p.app, "the app that deploys it no longer has it")
	return true
}

func (p planner) isExtraApp(listed v1alpha1.ResourceStatus) bool {
	return listed.RequiresPruning && listed.Kind == v1alpha1.KindApplication && listed.Namespace == p.Namespace && listed.Name == p.Name
}

func (p planner) unpin(ctx context.Context) (*plan, error) {
	if !v1alpha1.IsPinned(p.app) {
		return nil, fmt.Errorf("%s is not pinned", p.Name)
	}
	made := &plan{Summary: "Let it follow git again"}
	made.run = func(ctx context.Context) error {
		_, err := p.viewer.client.Unpin(ctx, p.target())
		return err
	}
	unpinned := p.app.DeepCopy()
	delete(unpinned.Annotations, v1alpha1.AnnotationPin)
	p.addAutomatedSync(ctx, made, unpinned)
	return made, nil
}

// addAutomatedSync adds what automation will delete once the app is as given.
func (p planner) addAutomatedSync(ctx context.Context, made *plan, future *v1alpha1.Application) {
	kinds := deletionKinds{prunes: prunesUnasked(future), recreations: true}
	if !kinds.prunes && future.Spec.Automated() == nil {
		return
	}
	err := p.addRendered(ctx, made, future, kinds)
	switch {
	case err != nil && kinds.prunes:
		made.Warnings = append(made.Warnings, prunesUnknown(err))
	case err != nil:
		made.Warnings = append(made.Warnings, recreationsUnknown(future))
	}
}

func (p planner) promote(ctx context.Context) (*plan, error) {
	record := promotion.Read(p.app)
	candidate := record.Promotable()
	if candidate == nil {
		return nil, fmt.Errorf("%s has nothing that is ready to be promoted. %s", p.Name, operate.PromotionWait(p.app))
	}
	made := &plan{
		Summary: fmt.Sprintf("Promote %s from %s", candidate.Name(), promotion.LeaderOf(p.app)),
		basis:   candidate.ID(),
		run:     func(ctx context.Context) error { return p.viewer.client.Promote(ctx, p.target(), *candidate) },
	}
	if !candidate.Proven {
		made.Warnings = append(made.Warnings, "This cuts its soak short: "+operate.PromotionWait(p.app))
	}
	if pin := operate.PinOf(p.app); pin != "" {
		made.Warnings = append(made.Warnings, "It will not run that yet: "+pin)
	}
	if candidate.Removal != "" {
		addWholeApp(made, p.app, "its removal is what is promoted")
		return made, nil
	}

	promoted := p.app.DeepCopy()
	if err := (promotion.Record{Current: &candidate.Version}).Store(promoted); err != nil {
		return nil, err
	}
	p.addAutomatedSync(ctx, made, promoted)
	return made, nil
}
