package children

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/diff"
)

// alwaysPreserved are set on a child by people and by controllers.
var alwaysPreserved = []string{
	v1alpha1.AnnotationNotified, v1alpha1.AnnotationRefresh, v1alpha1.AnnotationHydrate, v1alpha1.AnnotationDeletionApproved,
	v1alpha1.AnnotationInputs, v1alpha1.AnnotationBroken, v1alpha1.AnnotationApproveDeletion, v1alpha1.AnnotationHeldDeletion,
}

type ignore struct {
	name  string
	paths *diff.Paths
}

func compileIgnores(rules []v1alpha1.IgnoreApplicationDifferences) ([]ignore, error) {
	ignores := make([]ignore, len(rules))
	for i, rule := range rules {
		paths, err := diff.NewPaths(rule.JSONPointers, rule.JQPathExpressions)
		if err != nil {
			return nil, fmt.Errorf("ignoreApplicationDifferences: %w", err)
		}
		ignores[i] = ignore{rule.Name, paths}
	}
	return ignores, nil
}

// update returns the merge patch for a live child. It is nil if the child needs no change, or may get none.
func (p *Parent) update(desired, live *v1alpha1.Application, ignores []ignore) ([]byte, error) {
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

	before := &v1alpha1.Application{Spec: live.Spec, ObjectMeta: metav1.ObjectMeta{
		Name:            live.Name,
		Labels:          live.Labels,
		Annotations:     live.Annotations,
		Finalizers:      live.Finalizers,
		OwnerReferences: live.OwnerReferences,
	}}
	after := *before
	switch {
	case v1alpha1.IsPaused(live):
		// A paused child is adopted, so that its parent hears when it is resumed. Nothing else about it changes.
		if live.Namespace != p.Namespace {
			after.Labels = labels.Merge(live.Labels, labels.Set{v1alpha1.LabelParentUID: string(p.Reference.UID)})
		}
	case !owned || p.MayUpdate():
		after.Spec = desired.Spec
		after.Finalizers = keepHookFinalizers(desired.Finalizers, live.Finalizers)
		after.Labels = preserve(desired.Labels, live.Labels, p.Preserved.Labels)
		after.Annotations = preserve(desired.Annotations, live.Annotations, slices.Concat(alwaysPreserved, p.Preserved.Annotations))
	}
	if p.shouldSetOwner(live) {
		others := slices.DeleteFunc(slices.Clone(live.OwnerReferences), isController)
		after.OwnerReferences = slices.Concat(others, []metav1.OwnerReference{p.Reference})
	}
	// No ignore rule may free a child from its parent's confinement.
	boundary := desired.Annotations[v1alpha1.AnnotationConfinedTo]
	if p.isConfined() && live.Annotations[v1alpha1.AnnotationConfinedTo] != boundary {
		after.Annotations = labels.Merge(after.Annotations, labels.Set{v1alpha1.AnnotationConfinedTo: boundary})
		ignores = nil
	}
	if equality.Semantic.DeepEqual(before, &after) {
		return nil, nil
	}

	patch, err := mergePatch(before, &after, ignores)
	if err != nil || string(patch) == "{}" {
		return nil, err
	}
	// Lists are replaced whole, so a stale view of one could drop another controller's entry.
	if !slices.Equal(before.Finalizers, after.Finalizers) || !owned {
		after.ResourceVersion = live.ResourceVersion
	}
	if !v1alpha1.IsPaused(live) {
		after.Operation = desired.Operation
	}
	return mergePatch(before, &after, ignores)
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

func mergePatch(before, after *v1alpha1.Application, ignores []ignore) ([]byte, error) {
	whole, live, err := compared(before, ignores)
	if err != nil {
		return nil, err
	}
	_, desired, err := compared(after, ignores)
	if err != nil {
		return nil, err
	}
	keepParentsOfIgnored(whole, live, desired)
	from, err := json.Marshal(live)
	if err != nil {
		return nil, err
	}
	to, err := json.Marshal(desired)
	if err != nil {
		return nil, err
	}
	return jsonpatch.CreateMergePatch(from, to)
}

// compared returns an Application's content with and without its ignored fields.
func compared(app *v1alpha1.Application, ignores []ignore) (whole, stripped map[string]any, err error) {
	app = app.DeepCopy()
	app.Spec.Normalize()
	whole, err = runtime.DefaultUnstructuredConverter.ToUnstructured(app)
	if err != nil {
		return nil, nil, err
	}
	stripped = whole
	for _, rule := range ignores {
		if rule.name != "" && rule.name != app.Name {
			continue
		}
		stripped, err = rule.paths.Remove(stripped)
		if err != nil {
			return nil, nil, err
		}
	}
	return whole, stripped, nil
}

// keepParentsOfIgnored stops a patch from removing a map that holds ignored fields.
func keepParentsOfIgnored(whole, live, desired map[string]any) {
	for key, value := range live {
		inner, isMap := value.(map[string]any)
		if !isMap || diff.Sum(inner) == diff.Sum(whole[key]) {
			continue
		}
		if desired[key] == nil {
			desired[key] = map[string]any{}
		}
		if wanted, isMap := desired[key].(map[string]any); isMap {
			keepParentsOfIgnored(whole[key].(map[string]any), inner, wanted)
		}
	}
}

func preserve(desired, live map[string]string, keys []string) map[string]string {
	kept := make(map[string]string, len(desired))
	maps.Copy(kept, desired)
	for _, key := range keys {
		if value, isSet := live[key]; isSet {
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
