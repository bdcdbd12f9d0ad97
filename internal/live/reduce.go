package live

import (
	"fmt"
	"slices"
	"unique"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/diff"
	"github.com/flotilla-cd/flotilla/internal/health"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// noDirectives is shared by the many objects that have none.
var noDirectives = &resource.Directives{}

func intern(text string) string { return unique.Make(text).Value() }

// reduce makes the Object that is kept of a whole one. It runs no Lua.
// A panic fails this object alone, and shows on its app.
func (c *cluster) reduce(whole *unstructured.Unstructured) *Object {
	kind := whole.GroupVersionKind()
	o := &Object{
		Key: resource.Key{
			Group:     intern(kind.Group),
			Kind:      intern(kind.Kind),
			Namespace: intern(whole.GetNamespace()),
			Name:      whole.GetName(),
		},
		State:           State{UID: whole.GetUID()},
		Version:         intern(kind.Version),
		ResourceVersion: whole.GetResourceVersion(),
		Directives:      noDirectives,
	}

	err := catchPanic(c.ctx, func() error {
		c.readMetadata(o, whole)
		o.readDigests(whole)
		o.readManagers(whole)

		assessment := c.health.Assess(whole)
		o.Health = assessment.Health
		o.unchecked = assessment.Script != nil
		o.silence = newSilence(whole, assessment)
		return nil
	})
	if err != nil {
		o.Health = health.Status{Status: v1alpha1.HealthUnknown, Message: fmt.Sprintf("cannot read %s: %v", o.Key, err)}
		o.BadScript = true
	}
	return o
}

func (c *cluster) readMetadata(o *Object, whole *unstructured.Unstructured) {
	annotations := whole.GetAnnotations()
	o.Terminating = whole.GetDeletionTimestamp() != nil
	o.HasOwner = len(whole.GetOwnerReferences()) > 0
	o.ConfinedTo = annotations[v1alpha1.AnnotationConfinedTo]
	o.HookRun = annotations[v1alpha1.AnnotationHookRun]
	o.HookFinalizer = slices.Contains(whole.GetFinalizers(), v1alpha1.FinalizerHook)
	if directives := resource.ReadDirectives(annotations); !directives.IsZero() {
		o.Directives = &directives
	}
	o.readKindSpecificFields(whole)

	// The marker is what lets an app delete the object, so it comes after all that may forbid that.
	o.Marker = resource.ReadMarker(c.profile.Tracking, o.Key, whole.GetLabels(), annotations)
}

func (o *Object) readDigests(whole *unstructured.Unstructured) {
	o.Content = diff.Sum(diff.Content(whole.Object))

	o.Recorded = diff.HasRecord(whole.Object)
	o.Incomplete = diff.LacksOwnedFields(whole.Object, resource.FieldManager)
	o.HasSetReplicas = diff.HasSetReplicas(whole.Object)

	digest, appliedMetadata, isApplied := diff.SumApplied(whole.Object, resource.FieldManager)
	o.Applied = digest
	_, o.PausedByUs, _ = unstructured.NestedFieldNoCopy(appliedMetadata, "annotations", v1alpha1.AnnotationPaused)
	if (isApplied || o.Recorded) && diff.MayBeContested(whole.Object) {
		contested := diff.HistoryOf(whole.Object, nil, nil).Contested
		o.Contested = intern(contested.String())
		o.LostFields = !isApplied || (len(contested) > 0 && !appliedFields(whole).Contains(contested))
	}
}

func appliedFields(whole *unstructured.Unstructured) diff.Fields {
	applied, _ := diff.Applied(whole.Object, resource.FieldManager)
	return diff.FieldsOf(applied)
}

func (o *Object) readManagers(whole *unstructured.Unstructured) {
	var lastEditTime string
	for _, entry := range diff.Managers(whole.Object) {
		if entry.Operation == metav1.ManagedFieldsOperationUpdate && entry.Subresource == "" {
			o.Updaters = append(o.Updaters, intern(entry.Manager))
		}
		if entry.Manager != resource.FieldManager && entry.Subresource != "status" && entry.Time >= lastEditTime {
			o.LastEditor = intern(entry.Manager)
			lastEditTime = entry.Time
		}
	}
}

func (o *Object) readKindSpecificFields(whole *unstructured.Unstructured) {
	text := func(path ...string) string {
		value, _, _ := unstructured.NestedString(whole.Object, path...)
		return value
	}

	switch o.GroupKind() {
	case resource.Autoscaler:
		kind := schema.FromAPIVersionAndKind(text("spec", "scaleTargetRef", "apiVersion"), text("spec", "scaleTargetRef", "kind"))
		o.Subject = new(resource.NewKey(kind.GroupKind(), o.Namespace, text("spec", "scaleTargetRef", "name")))
	case resource.CRD:
		o.Subject = &resource.Key{Group: text("spec", "group"), Kind: text("spec", "names", "kind")}
	case resource.Claim:
		o.Subject = new(resource.NewKey(resource.StorageClass, "", text("spec", "storageClassName")))
	case resource.Application:
		o.Paused = text("metadata", "annotations", v1alpha1.AnnotationPaused) == "true"
	case resource.Set, resource.AppsSource:
		count, _, _ := unstructured.NestedInt64(whole.Object, "status", "resourcesCount")
		o.Children = int(count)
	}
}
