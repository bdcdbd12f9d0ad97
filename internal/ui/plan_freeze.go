package ui

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/parallel"
)

func (p planner) freeze(context.Context) (*plan, error) {
	project := p.app.Spec.ProjectName()
	run := func(ctx context.Context) error {
		if strings.TrimSpace(p.Reason) == "" {
			return errors.New("give a reason: it is shown on every app that waits")
		}
		_, _, err := p.viewer.client.Freeze(ctx, p.controlPlane, []string{project}, p.Reason, time.Duration(p.Minutes)*time.Minute)
		return err
	}
	summary := fmt.Sprintf("Freeze the project %s: automation leaves all of its apps alone, and those of its descendants", project)
	return &plan{Summary: summary, basis: project, run: run}, nil
}

func (p planner) thaw(ctx context.Context) (*plan, error) {
	project := p.app.Spec.ProjectName()
	// The plan tells of the project, so it is only for those who may change that.
	mayThaw, err := p.viewer.mayPatch(ctx, v1alpha1.KindAppProject, p.controlPlane, project)
	if err != nil {
		return nil, err
	}
	if !mayThaw {
		return nil, fmt.Errorf("you may not patch the AppProject %s", project)
	}
	before, err := p.Client.Projects(ctx, p.controlPlane)
	if err != nil {
		return nil, err
	}
	if before[project] == nil {
		return nil, fmt.Errorf("there is no AppProject %s", project)
	}

	made := &plan{Summary: fmt.Sprintf("Thaw the project %s, and let all that waits for it go ahead", project), basis: project}
	made.run = func(ctx context.Context) error {
		_, err := p.viewer.client.Thaw(ctx, p.controlPlane, []string{project})
		return err
	}
	now := time.Now()
	after := before.Thawed([]string{project})
	if inherited := after.FreezeOver(project, now); inherited != "" {
		made.Warnings = append(made.Warnings, "It stays frozen, because "+inherited)
	}
	isReleased := func(name string) bool { return before.FreezeOver(name, now) != "" && after.FreezeOver(name, now) == "" }
	return made, p.addReleased(ctx, made, isReleased)
}

// addReleased adds what waits in the projects that a thaw releases.
func (p planner) addReleased(ctx context.Context, made *plan, isReleased func(project string) bool) error {
	current := p.fleet.current.Load()
	sees, err := p.viewer.sightOf(ctx, current)
	if err != nil {
		return err
	}
	released := map[string]bool{}
	// heldChildren has, for each set or source that holds a deletion, its children that the thaw releases.
	heldChildren := map[string][]*row{}
	hidden := 0
	var waiting []*row
	for _, r := range current.rows {
		if _, isKnown := released[r.Project]; !isKnown {
			released[r.Project] = r.Project != "" && isReleased(r.Project)
		}
		parent := current.byID[r.Parent]
		isHeld := parent != nil && parent.Kind != v1alpha1.KindApplication && parent.Held != ""
		// An app that is Synced, and not being deleted, has no reason.
		if !released[r.Project] || r.Paused || (r.Reason == "" && !isHeld) {
			continue
		}
		if !sees(r) {
			hidden++
			continue
		}
		// A pin holds the deletion in its turn.
		if isHeld && !r.Pinned {
			heldChildren[parent.ID] = append(heldChildren[parent.ID], r)
		}
		if r.Reason != "" {
			waiting = append(waiting, r)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(heldChildren)) {
		dropped := p.addDropped(ctx, made, current.byID[id], heldChildren[id])
		waiting = slices.DeleteFunc(waiting, func(r *row) bool { return dropped.Has(r.ID) })
	}
	if hidden > 0 {
		made.Warnings = append(made.Warnings, "Apps that you may not see are released too, and may delete objects.")
	}
	return p.addAllWaiting(ctx, made, waiting)
}

// maxThawRenders keeps the plan for a large project within the time of a request.
const maxThawRenders = 100

// addAllWaiting renders the first of some apps, and goes by the status of the rest.
func (p planner) addAllWaiting(ctx context.Context, made *plan, waiting []*row) error {
	type part struct {
		plan
		err error
	}
	planPart := func(p planner) func(*row) part {
		return func(r *row) (result part) {
			var app *v1alpha1.Application
			app, result.err = p.viewer.client.App(ctx, r.NamespacedName())
			if result.err == nil {
				p.addWaitingDeletions(ctx, &result.plan, app)
			}
			return result
		}
	}
	rendered := min(len(waiting), maxThawRenders)
	parts := parallel.Map(rendersAtOnce, waiting[:rendered], planPart(p))
	p.goesByStatus = true
	parts = append(parts, parallel.Map(appsAtOnce, waiting[rendered:], planPart(p))...)

	for _, part := range parts {
		if part.err != nil {
			return part.err
		}
		made.Deletes = append(made.Deletes, part.Deletes...)
		made.Warnings = append(made.Warnings, part.Warnings...)
	}
	if rest := len(waiting) - rendered; rest > 0 {
		made.Warnings = append(made.Warnings, fmt.Sprintf("Only the first %d apps that wait were rendered. For the other %d, the list is the controller's: "+
			"a guard may spare some of it, and it lacks objects that are deleted and made again, as with Force=true.", rendered, rest))
	}
	return nil
}
