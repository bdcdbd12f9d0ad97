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
	flotilla "github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// Existing holds a parent's children, and whatever else has the name of one.
type Existing = map[types.NamespacedName]*v1alpha1.Application

// NameOf is an Application's key in Existing.
func NameOf(app *v1alpha1.Application) types.NamespacedName {
	return types.NamespacedName{Namespace: app.Namespace, Name: app.Name}
}

// IsParentOf reports whether an object is the set or the source that an Application's owner reference names.
func IsParentOf(object resource.Key, app *v1alpha1.Application) bool {
	owner := metav1.GetControllerOfNoCopy(app)
	return owner != nil && owner.Kind == object.Kind && owner.Name == object.Name && app.Namespace == object.Namespace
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
	// ShownHolds are the messages of its stored DeletionHeld conditions.
	ShownHolds []string
	// SetName returns the name of the set with a UID. It is empty if there is none.
	SetName func(types.UID) string
}

// Follow takes on what a set's spec says about its children.
func (p *Parent) Follow(spec *v1alpha1.ApplicationSetSpec, mayOverridePolicy bool) {
	p.tolerate(spec.IgnoreApplicationDifferences, spec.PreservedFields)
	if policy := spec.SyncPolicy; policy != nil && mayOverridePolicy {
		p.Policy = cmp.Or(policy.ApplicationsSync, p.Policy)
	}
	if strategy := spec.Strategy; strategy != nil && strategy.Type == "RollingSync" && strategy.RollingSync != nil {
		p.Steps = strategy.RollingSync.Steps
		p.Reverse = len(p.Steps) > 0 && strings.EqualFold(strategy.DeletionOrder, "Reverse")
	}
}

// FollowSource takes on what a source's spec says about its children.
func (p *Parent) FollowSource(spec *flotilla.AppsSourceSpec) {
	p.tolerate(spec.IgnoreApplicationDifferences, spec.PreservedFields)
}

// tolerate notes what others may change in the children.
func (p *Parent) tolerate(ignore []v1alpha1.IgnoreApplicationDifferences, preserved *v1alpha1.PreservedFields) {
	p.Ignore = ignore
	if preserved != nil {
		p.Preserved.Annotations = slices.Concat(p.Preserved.Annotations, preserved.Annotations)
		p.Preserved.Labels = slices.Concat(p.Preserved.Labels, preserved.Labels)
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

// Owns reports whether an Application is the parent's child. It goes by name, so
// that a parent that is restored from a backup keeps its children. A confined
// parent could choose its name to take another's children, so it goes by UID.
func (p *Parent) Owns(app *v1alpha1.Application) bool {
	owner := metav1.GetControllerOfNoCopy(app)
	if app.Namespace != p.Namespace {
		return owner == nil && app.Labels[v1alpha1.LabelParentUID] == string(p.Reference.UID)
	}
	if owner == nil || owner.Kind != p.Reference.Kind || owner.Name != p.Reference.Name {
		return false
	}
	return owner.UID == p.Reference.UID || !p.isConfined()
}

// NameTaken is the failure of a parent that generates a child which another parent has.
func NameTaken(ownerKind, ownerName, loserKind, loserName string) error {
	return fmt.Errorf("it belongs to %s %s, and %s %s generates it too: change the name in one of the two",
		ownerKind, ownerName, loserKind, loserName)
}

// checkAdoption objects to taking an Application that the parent does not own.
func (p *Parent) checkAdoption(app *v1alpha1.Application) error {
	if owner := metav1.GetControllerOfNoCopy(app); owner != nil {
		return NameTaken(owner.Kind, owner.Name, p.Reference.Kind, p.Reference.Name)
	}
	if uid := app.Labels[v1alpha1.LabelParentUID]; uid != "" && p.SetName(types.UID(uid)) != "" {
		return NameTaken(v1alpha1.KindApplicationSet, p.SetName(types.UID(uid)), p.Reference.Kind, p.Reference.Name)
	}
	boundary := p.Annotations[v1alpha1.AnnotationConfinedTo]
	if p.isConfined() && app.Annotations[v1alpha1.AnnotationConfinedTo] != boundary {
		return fmt.Errorf("it already exists, and adopting it is not permitted beneath the confined project %q: choose another name", boundary)
	}
	return nil
}

// own returns a child as it is stored. The result shares the fields that it does not change.
func (p *Parent) own(app *v1alpha1.Application) v1alpha1.Application {
	child := *app
	// A pin or a promotion can name any source, so it must not come from a repository's files. Nor could anyone unpin such a child.
	if v1alpha1.IsPinned(app) || app.Annotations[flotilla.AnnotationPromotion] != "" {
		child.Annotations = maps.Clone(app.Annotations)
		delete(child.Annotations, v1alpha1.AnnotationPin)
		delete(child.Annotations, flotilla.AnnotationPromotion)
	}
	// Only a person may pin an app or overrule a freeze.
	if app.Operation != nil {
		child.Operation = app.Operation.DeepCopy()
		child.Operation.DropInfo(v1alpha1.InfoPin, v1alpha1.InfoOverrulesFreeze)
	}
	if app.Namespace == p.Namespace {
		child.OwnerReferences = []metav1.OwnerReference{p.Reference}
	} else {
		child.Labels = labels.Merge(app.Labels, labels.Set{v1alpha1.LabelParentUID: string(p.Reference.UID)})
	}
	if policy := app.Spec.SyncPolicy; len(p.Steps) > 0 && policy != nil && policy.Automated != nil {
		child.Spec.SyncPolicy = policy.DeepCopy()
		child.Spec.SyncPolicy.Automated.Enabled = new(false)
	}
	return child
}

// Write creates a child, or patches the live one.
type Write struct {
	// Desired shares its fields with what was generated, and Live is nil for a child to create.
	Desired, Live *v1alpha1.Application
	// PatchType says whether Patch is a merge patch or a JSON patch.
	PatchType types.PatchType
	Patch     []byte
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
			writes = append(writes, Write{Desired: new(p.own(app))})
			continue
		}
		write, err := p.update(app, live, ignores)
		if err != nil {
			failures = append(failures, fmt.Errorf("the Application %q: %w", app.Name, err))
		} else if write != nil {
			writes = append(writes, *write)
		}
	}
	return writes, failures
}

// Sorted lists Applications by name.
func Sorted(apps Existing) []*v1alpha1.Application {
	return slices.SortedFunc(maps.Values(apps), func(a, b *v1alpha1.Application) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Namespace, b.Namespace))
	})
}
