package controlplane

import (
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/intern"
)

// Compact makes an app that was just decoded smaller. Its parts may then share memory, so only a deep copy of it may be changed.
func Compact(app *v1alpha1.Application) {
	// Whether an app names its kind would otherwise depend on how it was read.
	app.TypeMeta = metav1.TypeMeta{}
	app.ManagedFields = nil
	intern.Fields(app)
	shareWithSiblings(app)

	// A status repeats the sources, with all their Helm values, up to twelve times.
	status := &app.Status
	shareSources(&app.Spec, &status.Sync.ComparedTo.Source, &status.Sync.ComparedTo.Sources)
	for i := range status.History {
		shareSources(&app.Spec, &status.History[i].Source, &status.History[i].Sources)
	}
	status.History = trim(status.History)
	status.Resources = trim(status.Resources)
	if status.OperationState != nil && status.OperationState.SyncResult != nil {
		result := status.OperationState.SyncResult
		shareSources(&app.Spec, &result.Source, &result.Sources)
		result.Resources = trim(result.Resources)
	}
}

// The children of one parent mostly have these parts in common.
var (
	sharedOwners   intern.Values[[]metav1.OwnerReference]
	sharedPolicies intern.Values[*v1alpha1.SyncPolicy]
	sharedSources  intern.Values[*v1alpha1.ApplicationSource]
)

func shareWithSiblings(app *v1alpha1.Application) {
	parent := ParentKey(app)
	app.OwnerReferences = sharedOwners.Value(parent, app.OwnerReferences)
	app.Spec.SyncPolicy = sharedPolicies.Value(parent, app.Spec.SyncPolicy)
	// A set often deploys one folder to many clusters.
	if source := app.Spec.Source; source != nil {
		app.Spec.Source = sharedSources.Value(source.Path+source.Chart, source)
	}
}

func shareSources(spec *v1alpha1.ApplicationSpec, source **v1alpha1.ApplicationSource, sources *[]v1alpha1.ApplicationSource) {
	if reflect.DeepEqual(*source, spec.Source) {
		*source = spec.Source
	}
	if reflect.DeepEqual(*sources, spec.Sources) {
		*sources = spec.Sources
	}
}

// trim drops the spare capacity that decoding leaves.
func trim[S ~[]E, E any](list S) S {
	if len(list) == cap(list) {
		return list
	}
	return slices.Clip(slices.Clone(list))
}
