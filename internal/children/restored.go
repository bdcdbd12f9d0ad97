package children

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// A child that is restored before its parent can have no owner reference, or the garbage
// collector would take it again. An annotation names the parent in the meantime.

// AwaitParent notes the parent that a restored child belongs to.
func AwaitParent(child *v1alpha1.Application, owner *metav1.OwnerReference) {
	resource.Annotate(child, v1alpha1.AnnotationAwaitsParent, owner.Kind+"/"+owner.Name)
}

// OwnerOf names the parent in an app's own namespace: the one that owns it, or else the one that it awaits.
func OwnerOf(app metav1.Object) (kind, name string, found bool) {
	if owner := metav1.GetControllerOfNoCopy(app); owner != nil {
		return owner.Kind, owner.Name, true
	}
	return strings.Cut(app.GetAnnotations()[v1alpha1.AnnotationAwaitsParent], "/")
}

// TakeBack returns a copy of a child that awaits this parent, as the parent's own. It returns nil for any other app.
// The parent need not generate the child any more: it may be paused, or its deletion may be held.
func (p *Parent) TakeBack(app *v1alpha1.Application) *v1alpha1.Application {
	awaitsIt := app.Annotations[v1alpha1.AnnotationAwaitsParent] == p.Reference.Kind+"/"+p.Reference.Name
	if !awaitsIt || app.Namespace != p.Namespace || app.DeletionTimestamp != nil || p.checkAdoption(app) != nil {
		return nil
	}
	child := app.DeepCopy()
	delete(child.Annotations, v1alpha1.AnnotationAwaitsParent)
	child.OwnerReferences = slices.Concat(child.OwnerReferences, []metav1.OwnerReference{p.Reference})
	return child
}
