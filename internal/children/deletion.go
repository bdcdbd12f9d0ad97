package children

import (
	"maps"
	"slices"
	"time"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/guard"
	"github.com/flotilla-cd/flotilla/internal/promotion"
)

// Surplus lists the parent's children that it no longer generates.
func (p *Parent) Surplus(desired []*v1alpha1.Application, existing Existing) []*v1alpha1.Application {
	left := maps.Clone(existing)
	for _, app := range desired {
		delete(left, NameOf(app))
	}
	return slices.DeleteFunc(Sorted(left), func(app *v1alpha1.Application) bool {
		return !p.Owns(app) || app.DeletionTimestamp != nil
	})
}

// Doubts are the reasons to distrust that a child which was not generated is unwanted.
type Doubts struct {
	// SetFailed is true if a part of the parent gave no child, or if a write failed.
	SetFailed bool
	Deployer  guard.Deployer
	// SuccessorPending names a new child that has yet to render, and SuccessorBroken one that failed to.
	SuccessorPending, SuccessorBroken string
	// MayEmpty is true if having no children is normal, as it is for pull requests.
	MayEmpty bool
	// Caution, if set, says why deleting a child needs approval however few go.
	Caution func(*v1alpha1.Application) string
	// Frozen, if set, says which freeze or sync window forbids deleting a child now.
	Frozen func(*v1alpha1.Application) string
	// Descendants returns what goes with the child of that namespace and name.
	Descendants func(*v1alpha1.Application) guard.Descendants
}

// Removal is a list of children, and the guards' verdict on each.
type Removal struct {
	Children []*v1alpha1.Application
	guard.Judgement
}

// With lists the children whose verdict has an outcome.
func (r Removal) With(outcome guard.Outcome) []*v1alpha1.Application {
	var found []*v1alpha1.Application
	for i, child := range r.Children {
		if r.Verdicts[i].Outcome == outcome {
			found = append(found, child)
		}
	}
	return found
}

// Held describes what is held, for the condition DeletionHeld. Both results are empty if nothing is.
func (r Removal) Held() (reason, message string) {
	for _, verdict := range r.Verdicts {
		if verdict.Outcome != guard.Hold || verdict.Guard == guard.MassDeletion {
			continue
		}
		var names []string
		for i, child := range r.Children {
			if r.Verdicts[i] == verdict {
				names = append(names, child.Name)
			}
		}
		return verdict.Guard, guard.HoldMessage(names, verdict.Message)
	}
	if r.Hold != nil && !r.Hold.Approved {
		return guard.MassDeletion, r.Hold.Message()
	}
	return "", ""
}

// JudgeSurplus passes the children that are no longer generated through the guards.
func (p *Parent) JudgeSurplus(surplus, desired []*v1alpha1.Application, doubts Doubts, now time.Time) Removal {
	if len(surplus) == 0 {
		return Removal{}
	}
	holder := guard.Holder(p.Reference.Kind, p.Namespace, p.Reference.Name)
	list := guard.Surplus{
		Policy:           p.Policy,
		SetFailed:        doubts.SetFailed,
		Deployer:         doubts.Deployer,
		SuccessorPending: doubts.SuccessorPending,
		SuccessorBroken:  doubts.SuccessorBroken,
		MayEmpty:         doubts.MayEmpty,
		Brake:            guard.Brake{Holder: holder, Annotations: p.Annotations, Shown: p.ShownHolds, Now: now},
	}
	for _, app := range desired {
		list.StayingChildren += 1 + doubts.Descendants(app).Count()
	}
	for _, app := range surplus {
		child := guard.Child{Application: app, Descendants: doubts.Descendants(app), Unpromoted: promotion.RemovalWaits(app)}
		if doubts.Caution != nil {
			child.Caution = doubts.Caution(app)
		}
		if doubts.Frozen != nil {
			child.Frozen = doubts.Frozen(app)
		}
		list.Children = append(list.Children, child)
	}
	return Removal{Children: surplus, Judgement: list.Judge()}
}

// JudgeTeardown passes the children of a parent that is being deleted through the guards.
// notMeant says why that deletion is not meant to take them, if that is so.
func (p *Parent) JudgeTeardown(family []*v1alpha1.Application, notMeant string) Removal {
	list := guard.Teardown{Children: family, Policy: p.Policy, NotMeant: notMeant, Next: p.nextInReverse(family)}
	return Removal{Children: family, Judgement: list.Judge()}
}

// nextInReverse returns a child of the last step, or nil if the order does not matter.
func (p *Parent) nextInReverse(family []*v1alpha1.Application) *v1alpha1.Application {
	if !p.Reverse {
		return nil
	}
	var next *v1alpha1.Application
	lastStep := 0
	for _, child := range family {
		step := p.StepOf(child)
		if step > lastStep && !v1alpha1.IsPaused(child) {
			next = child
			lastStep = step
		}
	}
	return next
}
