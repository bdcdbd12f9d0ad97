package ui

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/inspect"
	"github.com/flotilla-cd/flotilla/internal/operate"
	"github.com/flotilla-cd/flotilla/internal/promotion"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// sync refuses a proposed app, because a sync accepts it for good, which a selection must not do in passing.
func (p planner) sync(ctx context.Context) (*plan, error) {
	if operate.Proposal(p.app) != "" && !p.DryRun {
		return nil, fmt.Errorf("%s is proposed: accept it to sync it", p.Name)
	}
	return p.planSync(ctx)
}

func (p planner) accept(ctx context.Context) (*plan, error) {
	if operate.Proposal(p.app) == "" {
		return nil, fmt.Errorf("%s is not proposed", p.Name)
	}
	made, err := p.planSync(ctx)
	if err != nil {
		return nil, err
	}
	made.Warnings = append(made.Warnings, "It was proposed because "+operate.Proposal(p.app)+". Its first sync accepts it for good.")
	return made, nil
}

func (p planner) planSync(ctx context.Context) (*plan, error) {
	if err := operate.CheckCanSync(p.target(), p.app); err != nil {
		return nil, err
	}
	made := p.newSyncPlan(ctx)
	request, err := p.syncRequest(made)
	if err != nil {
		return nil, err
	}
	if revision := strings.TrimSpace(p.Revision); revision != "" {
		if err := p.viewer.checkMayChoose(ctx, p.app, []string{revision}); err != nil {
			return nil, err
		}
		// A branch may move, so the sync is of the commit that it names now.
		whole, kinds := p.withWhatFollows(made, true)
		if err := whole.addRendered(ctx, made, atRevisions(p.app, []string{revision}), kinds); err != nil {
			return nil, err
		}
		request.Revision = made.Revisions[0]
		made.Warnings = append(made.Warnings, "An app that syncs by itself is pinned to this revision, unless it is the newest.")
	} else {
		made.Revisions = comparedRevisions(p.app)
		if made.Revisions == nil || operate.SyncStatus(p.app) == v1alpha1.SyncStatusUnknown {
			return nil, fmt.Errorf("%s could not be compared, so nothing can say what a sync would do: %s", p.Name, operate.Reason(p.app))
		}
		request.Compared = made.Revisions
		whole, kinds := p.withWhatFollows(made, false)
		whole.addPending(ctx, made, p.app, kinds)
	}
	p.explainUnaskedPrunes(made)

	made.Summary = "Sync to " + operate.ShortRevisions("", made.Revisions)
	if len(p.Only) > 0 {
		made.Summary += ", only the chosen objects and with no hook"
	}
	made.run = func(ctx context.Context) error {
		_, err := p.viewer.client.Sync(ctx, p.target(), request)
		return err
	}
	return made, nil
}

func (p planner) rollback(ctx context.Context) (*plan, error) {
	if err := operate.CheckCanSync(p.target(), p.app); err != nil {
		return nil, err
	}
	past, err := p.findPastSync()
	if err != nil {
		return nil, err
	}
	made := p.newSyncPlan(ctx)
	request, err := p.syncRequest(made)
	if err != nil {
		return nil, err
	}
	earlier := asInEntry(p.app, past.RevisionHistory)
	made.History = &past.ID
	made.Revisions = v1alpha1.PinnedRevisions(earlier)
	if !p.DryRun {
		whole, kinds := p.withWhatFollows(made, true)
		err = whole.addRendered(ctx, made, earlier, kinds)
	}
	switch {
	case err != nil && p.Prune:
		return nil, fmt.Errorf("nothing can say what this would prune, so roll back without: %w", err)
	case err != nil && made.Prunes:
		made.Warnings = append(made.Warnings, prunesUnknown(err))
	case err != nil:
		made.Warnings = append(made.Warnings, recreationsUnknown(p.app))
	}
	p.explainUnaskedPrunes(made)

	made.Summary = fmt.Sprintf("Roll back to %s, as in the sync with the ID %d", operate.ShortRevisions("", made.Revisions), past.ID)
	if _, subjects := past.AuthorsAndSubjects(); subjects != "" {
		made.Summary += " (" + subjects + ")"
	}
	made.Warnings = append(made.Warnings, "An app that would be synced forward again is pinned there, until someone unpins it.")
	made.run = func(ctx context.Context) error {
		_, err := p.viewer.client.Rollback(ctx, p.target(), made.History, request)
		return err
	}
	return made, nil
}

func (p planner) findPastSync() (operate.PastSync, error) {
	entry := operate.FindPastSync(p.app, p.History)
	switch {
	case entry == nil && p.History == nil:
		return operate.PastSync{}, fmt.Errorf("the history of %s has no version before the current one", p.Name)
	case entry == nil:
		return operate.PastSync{}, fmt.Errorf("the history of %s no longer has the sync %d", p.Name, *p.History)
	}
	history := operate.History(p.app)
	return history[slices.IndexFunc(history, func(past operate.PastSync) bool { return past.ID == entry.ID })], nil
}

// withWhatFollows says which deletions the sync makes, or leaves to the app's automation, and gives a planner that lists them.
// Automation goes on after a sync of the whole app, and takes the whole app to a version that it is pinned to.
func (p planner) withWhatFollows(made *plan, pins bool) (planner, deletionKinds) {
	if p.DryRun {
		return p, deletionKinds{}
	}
	made.Prunes = p.Prune
	automated := p.app.Spec.Automated()
	if automated != nil && (pins || len(p.Only) == 0) {
		made.Prunes = p.Prune || automated.Prune
		p.Only = nil
	}
	return p, deletionKinds{prunes: made.Prunes, recreations: true}
}

func (p planner) explainUnaskedPrunes(made *plan) {
	if made.Prunes && !p.Prune && len(made.Deletes) > 0 {
		made.Warnings = append(made.Warnings, "The app prunes by itself, so what this version lacks is deleted even without Prune.")
	}
}

func (p planner) newSyncPlan(ctx context.Context) *plan {
	running, _ := promotion.Running(p.app)
	made := &plan{basis: []any{p.app.UID, running.Spec, p.Prune, p.DryRun, p.Only}}
	if !p.DryRun {
		freeze, _ := p.freezeOver(ctx, p.app, p.controlPlane) // The controller enforces a freeze in any case.
		made.Freeze = freeze.Message
	}
	return made
}

// syncRequest overrules only a freeze that the plan shows.
func (p planner) syncRequest(made *plan) (operate.SyncRequest, error) {
	request := operate.SyncRequest{Reason: p.Reason, OverruleFreeze: p.OverruleFreeze && made.Freeze != ""}
	request.Prune = p.Prune
	request.DryRun = p.DryRun
	if p.Revision != "" && p.app.Spec.HasMultipleSources() {
		return request, fmt.Errorf("%s has several sources, so one revision cannot say what to sync: roll back from its history", p.Name)
	}
	for _, id := range p.Only {
		i := slices.IndexFunc(p.app.Status.Resources, func(listed v1alpha1.ResourceStatus) bool { return idOfListed(listed) == id })
		if i < 0 {
			return request, fmt.Errorf("%s has no object %s", p.Name, id)
		}
		listed := p.app.Status.Resources[i]
		selected := v1alpha1.SyncOperationResource{Group: listed.Group, Kind: listed.Kind, Namespace: listed.Namespace, Name: listed.Name}
		request.Only = append(request.Only, operate.ObjectPattern{SyncOperationResource: selected})
	}
	return request, nil
}

func idOfListed(listed v1alpha1.ResourceStatus) string {
	return inspect.ObjectID(resource.ListedKey(listed))
}

func (p planner) refresh(context.Context) (*plan, error) {
	run := func(ctx context.Context) error {
		_, err := p.viewer.client.Refresh(ctx, p.target(), p.Hard)
		return err
	}
	return &plan{Summary: "Look at its sources now", run: run}, nil
}
