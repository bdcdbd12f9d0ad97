package live

import (
	"slices"
	"strconv"
	"unique"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/diff"
	"github.com/flotilla-cd/flotilla/internal/health"
	"github.com/flotilla-cd/flotilla/internal/resource"
)

// Object is what is kept of a live object. It is immutable.
type Object struct {
	resource.Key
	State
	// Version is the API version at which the digests were taken.
	Version         string
	ResourceVersion string
	Marker          resource.Marker
	Directives      *resource.Directives
	// HasOwner says that it has an owner reference, and so is its owner's to delete.
	HasOwner bool
	// Updaters are the field managers that wrote it other than by server-side apply.
	Updaters []string
	// LastEditor is the field manager, other than ours, that wrote it last.
	LastEditor string
	// HookRun names the attempt that created it, if it is a hook that Flotilla made.
	HookRun       string
	HookFinalizer bool
	// Subject is the workload that an autoscaler targets, or the kind that a CRD defines.
	Subject *resource.Key
	// ConfinedTo names the confined project that it descends from, if any.
	ConfinedTo string
	// Children is the number of Applications of a set or a source.
	Children int
	// Paused is set on a paused Application, and PausedByUs if a sync applied that annotation.
	Paused, PausedByUs bool
}

// State is the part of an Object whose change wakes its apps.
type State struct {
	UID types.UID
	// Content digests all but the status, and Applied the fields that Flotilla owns.
	Content, Applied diff.Digest
	Health           health.Status
	// BadScript says that Health is the failure of a Lua check.
	BadScript   bool
	Terminating bool
}

var noDirectives = &resource.Directives{}

func intern(text string) string { return unique.Make(text).Value() }

func (c *cluster) reduce(whole *unstructured.Unstructured) *Object {
	kind, annotations := whole.GroupVersionKind(), whole.GetAnnotations()
	o := &Object{
		Key:     resource.Key{Group: intern(kind.Group), Kind: intern(kind.Kind), Namespace: intern(whole.GetNamespace()), Name: whole.GetName()},
		State:   State{UID: whole.GetUID(), Content: diff.Sum(diff.Content(whole.Object)), Terminating: whole.GetDeletionTimestamp() != nil},
		Version: intern(kind.Version), ResourceVersion: whole.GetResourceVersion(), Directives: noDirectives,
		HasOwner: len(whole.GetOwnerReferences()) > 0, ConfinedTo: annotations[v1alpha1.AnnotationConfinedTo],
		HookRun: annotations[v1alpha1.AnnotationHookRun], HookFinalizer: slices.Contains(whole.GetFinalizers(), v1alpha1.FinalizerHook),
	}
	o.Marker = resource.ReadMarker(c.profile.Tracking, o.Key, whole.GetLabels(), annotations)
	if directives := resource.ReadDirectives(annotations); !directives.IsZero() {
		o.Directives = &directives
	}
	if applied, isApplied := diff.Applied(whole.Object, resource.FieldManager); isApplied {
		o.Applied = diff.Sum(applied)
		_, o.PausedByUs, _ = unstructured.NestedFieldNoCopy(applied, "metadata", "annotations", v1alpha1.AnnotationPaused)
	}
	var err error
	o.Health, err = c.health.Check(whole)
	o.BadScript = err != nil
	o.readManagers(whole)
	o.readSubject(whole)
	return o
}

func (o *Object) readManagers(whole *unstructured.Unstructured) {
	var latest string
	for _, entry := range diff.Managers(whole.Object) {
		if entry.Operation == metav1.ManagedFieldsOperationUpdate && entry.Subresource == "" {
			o.Updaters = append(o.Updaters, intern(entry.Manager))
		}
		if entry.Manager != resource.FieldManager && entry.Subresource != "status" && entry.Time >= latest {
			o.LastEditor, latest = intern(entry.Manager), entry.Time
		}
	}
}

func (o *Object) readSubject(whole *unstructured.Unstructured) {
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
	case resource.Application:
		o.Paused = text("metadata", "annotations", v1alpha1.AnnotationPaused) == "true"
	case resource.Set, resource.AppsSource:
		count, _, _ := unstructured.NestedInt64(whole.Object, "status", "resourcesCount")
		o.Children = int(count)
	}
}

// Newer compares two resource versions of one kind. Those that are not numbers,
// as an aggregated API's may be, count as newer whenever they differ.
func Newer(version, than string) bool {
	a, errA := strconv.ParseUint(version, 10, 64)
	b, errB := strconv.ParseUint(than, 10, 64)
	if errA != nil || errB != nil {
		return version != than
	}
	return a > b
}
