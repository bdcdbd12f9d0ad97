package children

import (
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	flotilla "github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/diff"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// alwaysPreserved are set on a child by people and by controllers.
var alwaysPreserved = []string{
	v1alpha1.AnnotationNotified, v1alpha1.AnnotationRefresh, v1alpha1.AnnotationHydrate, v1alpha1.AnnotationDeletionApproved,
	v1alpha1.AnnotationInputs, v1alpha1.AnnotationBroken, v1alpha1.AnnotationApproveDeletion, v1alpha1.AnnotationHeldDeletion,
	v1alpha1.AnnotationPin, flotilla.AnnotationPromotion, flotilla.AnnotationPromote, v1alpha1.AnnotationAncestry, v1alpha1.AnnotationOutbox,
	v1alpha1.AnnotationMemo, v1alpha1.AnnotationReport, v1alpha1.AnnotationListedAt,
}

// update plans the write to a live child. It is nil if the child needs no change, or may get none.
func (p *Parent) update(generated, live *v1alpha1.Application, ignores []ignore) (*Write, error) {
	owned := p.Owns(live)
	if !owned {
		if err := p.checkAdoption(live); err != nil {
			return nil, err
		}
	}
	// A child that is being deleted is made again once it is gone.
	if live.DeletionTimestamp != nil {
		return nil, nil
	}

	desired := p.own(generated)
	after := managedPart(live)
	// A paused child is adopted, so that its parent hears when it is resumed. Nothing else about it changes.
	followsTemplate := !v1alpha1.IsPaused(live) && (!owned || p.MayUpdate())
	if followsTemplate {
		after.Spec = desired.Spec
		after.Finalizers = keepHookFinalizers(desired.Finalizers, live.Finalizers)
		after.Labels = preserve(desired.Labels, live.Labels, p.Preserved.Labels)
		after.Annotations = preserve(desired.Annotations, live.Annotations, alwaysPreserved, p.Preserved.Annotations)
	}
	p.markAsChild(&after, &desired, live)
	if sameManagedPart(live, &after) {
		return nil, nil
	}
	return p.patch(generated, live, after, rulesFor(live.Name, ignores))
}

// patch plans the write that gives a live child another managed part, unless the rules ignore all that differs.
// It is apart from update, which runs for every child whose status has changed, so that that makes little garbage.
func (p *Parent) patch(generated, live *v1alpha1.Application, wanted v1alpha1.Application, rules []*diff.Paths) (*Write, error) {
	desired := p.own(generated)
	before := new(managedPart(live))
	if !v1alpha1.IsPaused(live) && !v1alpha1.IsPinned(live) {
		wanted.Operation = desired.Operation
	}
	after, err := keepIgnored(rules, &wanted, before)
	if err != nil {
		return nil, err
	}
	// No ignore rule may free a child from its parent, or from its parent's confinement.
	p.markAsChild(after, &desired, live)
	same, err := sameContent(before, after)
	if err != nil || same {
		return nil, err
	}

	// Lists are replaced whole, so a stale view of one could undo another's edit of a finalizer or of an ignored field.
	lock := !p.Owns(live) || len(rules) > 0 || !slices.Equal(before.Finalizers, after.Finalizers)
	patchType, patch, err := patchBetween(before, after, live.ResourceVersion, lock)
	if err != nil {
		return nil, err
	}
	return &Write{Desired: generated, Live: live, PatchType: patchType, Patch: patch}, nil
}

// managedPart is the part of a child that its parent writes. It shares its fields with the child.
func managedPart(app *v1alpha1.Application) v1alpha1.Application {
	return v1alpha1.Application{Spec: app.Spec, ObjectMeta: metav1.ObjectMeta{
		Namespace:       app.Namespace,
		Name:            app.Name,
		Labels:          app.Labels,
		Annotations:     app.Annotations,
		Finalizers:      app.Finalizers,
		OwnerReferences: app.OwnerReferences,
	}}
}

// sameManagedPart goes field by field, since a parent asks this of every child whose status has changed.
func sameManagedPart(a, b *v1alpha1.Application) bool {
	return maps.Equal(a.Labels, b.Labels) && maps.Equal(a.Annotations, b.Annotations) && slices.Equal(a.Finalizers, b.Finalizers) &&
		resource.Equal(a.OwnerReferences, b.OwnerReferences) && resource.Equal(a.Spec, b.Spec)
}

// markAsChild sets, in the updated child, what ties it to its parent.
func (p *Parent) markAsChild(updated, desired, live *v1alpha1.Application) {
	if live.Namespace != p.Namespace {
		updated.Labels = labels.Merge(updated.Labels, labels.Set{v1alpha1.LabelParentUID: string(p.Reference.UID)})
	}
	if p.shouldSetOwner(live) {
		others := slices.DeleteFunc(slices.Clone(live.OwnerReferences), isController)
		updated.OwnerReferences = slices.Concat(others, []metav1.OwnerReference{p.Reference})
	}
	boundary := desired.Annotations[v1alpha1.AnnotationConfinedTo]
	if p.isConfined() && updated.Annotations[v1alpha1.AnnotationConfinedTo] != boundary {
		updated.Annotations = labels.Merge(updated.Annotations, labels.Set{v1alpha1.AnnotationConfinedTo: boundary})
	}
}

func isController(owner metav1.OwnerReference) bool {
	return owner.Controller != nil && *owner.Controller
}

// shouldSetOwner reports whether a child's owner reference must be written.
//
// A stale reference, from a backup, is left alone if the child has finalizers.
// The garbage collector may be deleting that child at this moment, and the stale
// reference is what then tells the finalizer that the deletion was not meant.
func (p *Parent) shouldSetOwner(live *v1alpha1.Application) bool {
	if live.Namespace != p.Namespace {
		return false
	}
	owner := metav1.GetControllerOfNoCopy(live)
	if owner == nil {
		return true
	}
	return owner.UID != p.Reference.UID && len(live.Finalizers) == 0
}

func preserve(desired, live map[string]string, keyLists ...[]string) map[string]string {
	kept := make(map[string]string, len(desired))
	maps.Copy(kept, desired)
	for key, value := range live {
		if slices.ContainsFunc(keyLists, func(keys []string) bool { return slices.Contains(keys, key) }) {
			kept[key] = value
		}
	}
	return kept
}

func keepHookFinalizers(desired, live []string) []string {
	kept := slices.Clone(desired)
	for _, name := range live {
		isForHooks := strings.HasPrefix(name, v1alpha1.FinalizerPreDelete) || strings.HasPrefix(name, v1alpha1.FinalizerPostDelete)
		if isForHooks && !slices.Contains(kept, name) {
			kept = append(kept, name)
		}
	}
	if slices.Equal(slices.Sorted(slices.Values(kept)), slices.Sorted(slices.Values(live))) {
		return live
	}
	return kept
}
