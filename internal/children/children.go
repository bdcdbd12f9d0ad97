// Package children plans what a parent does to its Applications: create, update
// or delete. It does no I/O, and equal inputs give equal plans.
package children

import (
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/guard"
)

// Parent is a set, as far as its children go.
type Parent struct {
	Reference   metav1.OwnerReference
	Annotations map[string]string
	Policy      v1alpha1.ApplicationsSyncPolicy
	Preserved   v1alpha1.PreservedFields
	Ignore      []v1alpha1.IgnoreApplicationDifferences
}

// Owns goes by name and not by UID, so that a set that is restored from a backup keeps its children.
func (p *Parent) Owns(app *v1alpha1.Application) bool {
	owner := metav1.GetControllerOfNoCopy(app)
	return owner != nil && owner.Kind == p.Reference.Kind && owner.Name == p.Reference.Name
}

// Write creates a child, or patches the live one.
type Write struct {
	Desired, Live *v1alpha1.Application
	// Patch is a JSON merge patch.
	Patch []byte
}

// Writes plans the creations and updates. existing holds, by name, the
// Applications in the parent's namespace. A failure affects its own child alone.
func (p *Parent) Writes(desired []*v1alpha1.Application, existing map[string]*v1alpha1.Application) (writes []Write, failures []error) {
	ignores, err := compileIgnores(p.Ignore)
	if err != nil {
		return nil, []error{err}
	}
	for _, app := range desired {
		live := existing[app.Name]
		if live == nil {
			created := app.DeepCopy()
			created.OwnerReferences = []metav1.OwnerReference{p.Reference}
			writes = append(writes, Write{Desired: created})
			continue
		}
		patch, err := p.update(app, live, ignores)
		if err != nil {
			failures = append(failures, fmt.Errorf("the Application %q: %w", app.Name, err))
		} else if patch != nil {
			writes = append(writes, Write{Desired: app, Live: live, Patch: patch})
		}
	}
	return writes, failures
}

// Doubts are the reasons to distrust that a child which was not generated is unwanted.
type Doubts struct {
	SetFailed                         bool
	SuccessorPending, SuccessorBroken string
}

// Surplus lists the parent's children that it no longer generates.
func (p *Parent) Surplus(desired []*v1alpha1.Application, existing map[string]*v1alpha1.Application) []*v1alpha1.Application {
	left := maps.Clone(existing)
	for _, app := range desired {
		delete(left, app.Name)
	}
	var surplus []*v1alpha1.Application
	for _, name := range slices.Sorted(maps.Keys(left)) {
		if p.Owns(left[name]) && left[name].DeletionTimestamp == nil {
			surplus = append(surplus, left[name])
		}
	}
	return surplus
}

// Deletions passes the surplus through the guards. A hold explains why some are not deleted.
func (p *Parent) Deletions(surplus []*v1alpha1.Application, wanted int, doubts Doubts) (deletions []*v1alpha1.Application, hold guard.Verdict) {
	var doomed []guard.Doomed
	var held []string
	for _, app := range surplus {
		child := guard.Child{
			Application: app, Policy: p.Policy, SetFailed: doubts.SetFailed,
			SuccessorPending: doubts.SuccessorPending, SuccessorBroken: doubts.SuccessorBroken,
		}
		switch verdict := child.Judge(); verdict.Outcome {
		case guard.Delete:
			deletions, doomed = append(deletions, app), append(doomed, guard.Doomed{Name: app.Name, UID: app.UID})
		case guard.Hold, guard.Wait:
			hold, held = verdict, append(held, app.Name)
		}
	}
	if len(held) > 0 {
		hold.Message = fmt.Sprintf("deleting %s is held, because %s", guard.Names(held), hold.Message)
		return nil, hold
	}
	if hold = guard.Brake(p.Annotations, doomed, wanted+len(surplus), wanted == 0); hold.Outcome != guard.Delete {
		return nil, hold
	}
	return deletions, hold
}
