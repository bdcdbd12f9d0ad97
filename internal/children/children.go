// Package children plans what a parent does to its Applications: create, update,
// delete, or sync in a rollout. It does no I/O, and equal inputs give equal plans.
package children

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/guard"
)

// Existing holds a parent's children, and whatever else has the name of one.
type Existing = map[types.NamespacedName]*v1alpha1.Application

// NameOf is an Application's key in Existing.
func NameOf(app *v1alpha1.Application) types.NamespacedName {
	return types.NamespacedName{Namespace: app.Namespace, Name: app.Name}
}

// Parent is a set or a source, as far as its children go.
type Parent struct {
	Reference   metav1.OwnerReference
	Namespace   string
	Annotations map[string]string
	Policy      v1alpha1.ApplicationsSyncPolicy
	Preserved   v1alpha1.PreservedFields
	Ignore      []v1alpha1.IgnoreApplicationDifferences
	// Steps, if any, stage the children's syncs.
	Steps []v1alpha1.RolloutStep
	// Reverse deletes the children one by one, the last step first, when the parent is deleted.
	Reverse bool
	// Named gives the name of the set with a UID, or empty if there is none.
	Named func(types.UID) string
}

// Follow takes on what a set's spec says about its children.
func (p *Parent) Follow(spec *v1alpha1.ApplicationSetSpec, mayOverridePolicy bool) {
	p.Ignore = spec.IgnoreApplicationDifferences
	if policy := spec.SyncPolicy; policy != nil && mayOverridePolicy {
		p.Policy = cmp.Or(policy.ApplicationsSync, p.Policy)
	}
	if fields := spec.PreservedFields; fields != nil {
		p.Preserved.Annotations = slices.Concat(p.Preserved.Annotations, fields.Annotations)
		p.Preserved.Labels = slices.Concat(p.Preserved.Labels, fields.Labels)
	}
	if strategy := spec.Strategy; strategy != nil && strategy.Type == "RollingSync" && strategy.RollingSync != nil {
		p.Steps = strategy.RollingSync.Steps
		p.Reverse = len(p.Steps) > 0 && strings.EqualFold(strategy.DeletionOrder, "Reverse")
	}
}

func (p *Parent) isConfined() bool { return p.Annotations[v1alpha1.AnnotationConfinedTo] != "" }

// MayUpdate reports whether the policy lets existing children be changed.
func (p *Parent) MayUpdate() bool {
	return p.Policy == v1alpha1.PolicySync || p.Policy == v1alpha1.PolicyCreateUpdate
}

// MayDelete reports whether the policy lets children be deleted.
func (p *Parent) MayDelete() bool {
	return p.Policy == v1alpha1.PolicySync || p.Policy == v1alpha1.PolicyCreateDelete
}

// Owns goes by name, so that a parent that is restored from a backup keeps its
// children. A confined one could choose its name to take another's, so it cannot.
func (p *Parent) Owns(app *v1alpha1.Application) bool {
	owner := metav1.GetControllerOfNoCopy(app)
	if app.Namespace != p.Namespace {
		return owner == nil && app.Labels[v1alpha1.LabelParentUID] == string(p.Reference.UID)
	}
	return owner != nil && owner.Kind == p.Reference.Kind && owner.Name == p.Reference.Name && (owner.UID == p.Reference.UID || !p.isConfined())
}

// checkAdoption objects to taking an Application that the parent does not own.
func (p *Parent) checkAdoption(app *v1alpha1.Application) error {
	if owner := metav1.GetControllerOfNoCopy(app); owner != nil {
		return fmt.Errorf("it belongs to %s %s: change the name in one of the two", owner.Kind, owner.Name)
	}
	if uid := app.Labels[v1alpha1.LabelParentUID]; uid != "" && p.Named(types.UID(uid)) != "" {
		return fmt.Errorf("it belongs to ApplicationSet %s: change the name in one of the two", p.Named(types.UID(uid)))
	}
	if boundary := p.Annotations[v1alpha1.AnnotationConfinedTo]; p.isConfined() && app.Annotations[v1alpha1.AnnotationConfinedTo] != boundary {
		return fmt.Errorf("it already exists, and adopting it is not permitted beneath the confined project %q: choose another name", boundary)
	}
	return nil
}

// own gives a child as it is stored. It shares what it does not change.
func (p *Parent) own(app *v1alpha1.Application) *v1alpha1.Application {
	child := *app
	if app.Namespace == p.Namespace {
		child.OwnerReferences = []metav1.OwnerReference{p.Reference}
	} else {
		child.Labels = labels.Merge(app.Labels, labels.Set{v1alpha1.LabelParentUID: string(p.Reference.UID)})
	}
	if policy := app.Spec.SyncPolicy; len(p.Steps) > 0 && policy != nil && policy.Automated != nil {
		child.Spec.SyncPolicy = policy.DeepCopy()
		child.Spec.SyncPolicy.Automated.Enabled = new(false)
	}
	return &child
}

// Write creates a child, or patches the live one.
type Write struct {
	Desired, Live *v1alpha1.Application
	// Patch is a JSON merge patch.
	Patch []byte
}

// Writes plans the creations and updates. A failure affects its own child alone.
func (p *Parent) Writes(desired []*v1alpha1.Application, existing Existing) (writes []Write, failures []error) {
	ignores, err := compileIgnores(p.Ignore)
	if err != nil {
		return nil, []error{err}
	}
	for _, app := range desired {
		live := existing[NameOf(app)]
		if live == nil {
			writes = append(writes, Write{Desired: p.own(app).DeepCopy()})
			continue
		}
		patch, err := p.update(p.own(app), live, ignores)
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
	// MayEmpty says that having no children is normal, as for pull requests.
	MayEmpty bool
	// Caution, if set, says why deleting a child needs approval however few go.
	Caution func(*v1alpha1.Application) string
}

// Surplus lists the parent's children that it no longer generates.
func (p *Parent) Surplus(desired []*v1alpha1.Application, existing Existing) []*v1alpha1.Application {
	left := maps.Clone(existing)
	for _, app := range desired {
		delete(left, NameOf(app))
	}
	return slices.DeleteFunc(Sorted(left), func(app *v1alpha1.Application) bool { return !p.Owns(app) || app.DeletionTimestamp != nil })
}

// Sorted lists Applications by name.
func Sorted(apps Existing) []*v1alpha1.Application {
	return slices.SortedFunc(maps.Values(apps), func(a, b *v1alpha1.Application) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Namespace, b.Namespace))
	})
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
			entry := guard.Doomed{Name: app.Name, UID: app.UID}
			if doubts.Caution != nil {
				entry.Caution = doubts.Caution(app)
			}
			deletions, doomed = append(deletions, app), append(doomed, entry)
		case guard.Hold, guard.Wait:
			hold, held = verdict, append(held, app.Name)
		}
	}
	if len(held) > 0 {
		hold.Message = fmt.Sprintf("deleting %s is held, because %s", guard.Names(held), hold.Message)
		return nil, hold
	}
	if hold = guard.Brake(p.Annotations, doomed, wanted+len(surplus), wanted == 0 && !doubts.MayEmpty); hold.Outcome != guard.Delete {
		return nil, hold
	}
	return deletions, hold
}

// Teardown picks the children that a deleted parent must delete, and wait for, next. The rest are the garbage collector's.
func (p *Parent) Teardown(family []*v1alpha1.Application) []*v1alpha1.Application {
	if p.Reverse && len(family) > 0 {
		if last := slices.MaxFunc(family, func(a, b *v1alpha1.Application) int { return p.StepOf(a) - p.StepOf(b) }); p.StepOf(last) > 0 {
			return []*v1alpha1.Application{last}
		}
	}
	return slices.DeleteFunc(family, func(app *v1alpha1.Application) bool { return app.Namespace == p.Namespace })
}
